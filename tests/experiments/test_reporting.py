"""The report's page in headless Chromium, on content whose right order is known."""

import pytest

from msvdtr_tf.experiments.reporting import render
from msvdtr_tf.scoring import METRICS

MARKUP = "</script><script>document.title='ran'</script><!--<img/src=x>$style"


def system(name, scores):
    maps = [{"over": "source", "columns": [MARKUP, "</s>"], "weights": [[800, 200]]}]
    return {
        "name": name,
        "task": "translate",
        "architecture": "cgru",
        "language": "tr",
        "parameters": 1234,
        "history": [{"epoch": e, "loss": 3 / e, "val_loss": 2 / e, "chrf": 0} for e in (1, 2, 3)],
        "items": 3,
        "metrics": ["chrf", "ter"],
        "scores": {"chrf": 50.04, "ter": 50},
        "signatures": {"chrf": "a", "ter": "b"},
        "outputs": [
            {
                "words": [["bir", True], [MARKUP, False]],
                "scores": {"chrf": score, "ter": 100 - score},
                "pieces": [MARKUP],
                "maps": maps,
            }
            for score in scores
        ],
    }


@pytest.fixture
def page(browser, tmp_path):
    references = {"a": [MARKUP], "b": ["IŞIKTA bir kedi"], "__proto__": list("123456")}
    content = {
        "split": "test",
        "total": 3,
        "metrics": METRICS,
        "systems": [system(MARKUP, [50, 9, 70]), system("second", [45, 60, 100])],
        "items": [
            {"clip": clip, "line": 1, "source": MARKUP, "references": texts}
            for clip, texts in references.items()
        ],
        "strips": [],
    }
    (tmp_path / "page.html").write_text(render(content), "utf-8")
    browser.open(tmp_path / "page.html")
    yield browser
    assert browser.problems() == []


def test_markup_stays_text(page):
    page.click("#attention")
    for selector in (".name", ".source", ".references li", ".stray:not(nav *)", ".row", ".column"):
        assert page.each(selector)[0] == MARKUP
    assert page.evaluate("[document.title, document.scripts.length, document.images.length]") == [
        "msvdtr-tf report",
        2,
        0,
    ]


def test_items_sort_by_score(page):
    for control, value, expected in [
        ("#order", "best", ["__proto__", "a", "b"]),
        ("#system", "1", ["__proto__", "b", "a"]),
        ("#metric", "ter", ["__proto__", "b", "a"]),
        ("#order", "worst", ["a", "b", "__proto__"]),
        ("#order", "gap", ["b", "__proto__", "a"]),
        ("#order", "split", ["a", "b", "__proto__"]),
    ]:
        page.choose(control, value)
        assert page.each("article h2") == expected, value
    assert page.each(".score")[:2] == ["TER 50.0", "TER 55.0"]


def test_finding_ignores_turkish_case(page):
    page.choose("#search", "ışıkta")
    assert page.each("article:not([hidden]) h2") == ["b"]


def test_curves_and_maps_are_drawn_from_the_numbers(page):
    assert page.each("figcaption") == ["Training loss", "Validation loss", "Validation chrF"]
    heights = page.each("#curves figure:first-child g:first-of-type circle", "cy.baseVal.value")
    assert (heights[1] - heights[0]) / (heights[2] - heights[1]) == pytest.approx(3, abs=0.01)
    assert page.each(".map") == []
    page.click("article:first-child .output:first-child summary")
    assert page.each(".map i", "style.getPropertyValue('--share')") == ["100%", "25%"]

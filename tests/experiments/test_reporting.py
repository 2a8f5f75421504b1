"""The report's page in headless Chromium, on content whose right order is known."""

import base64
import io
import json

import pytest
from PIL import Image

from msvdtr_tf.experiments.reporting import render
from msvdtr_tf.scoring import METRICS

MARKUP = "</script><script>document.title='ran'</script><!--<img/src=x>$style"
REFERENCES = {
    "a": [MARKUP, "Küçük bir kız Ankara'da"],
    "vid12": ["IŞIKTA ÜÇ kedi", "İki kirpi"],
    "__proto__": [*"αβγδε", "kır çiçeği"],
}
FRAMES = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
SHOWN = "article:not([hidden]) h2"
CURVE = "#curves figure:first-child"


def system(name, scores, loss):
    frames = {"columns": ["1", "2", "3"], "weights": [[100, 700, 200], [350, 0, 650]]}
    maps = [
        {"over": "source", "columns": [MARKUP, "</s>"], "weights": [[800, 200], [400, 600]]},
        {"over": "frames", **frames, "film": "film"},
    ]
    return {
        "name": name,
        "task": "mmt",
        "architecture": "attentive-cgru",
        "language": "tr",
        "parameters": 1234,
        "history": [{"epoch": e, "loss": loss / e, "val_loss": 1, "chrf": 0} for e in (1, 2, 3)],
        "items": 500,
        "metrics": ["chrf", "ter"],
        "scores": {"chrf": 50.04, "ter": 50},
        "intervals": {"chrf": [41.26, 58.8], "ter": None},
        "signatures": {"chrf": "a", "ter": "b"},
        "outputs": [
            {
                "words": [["bir", True], [MARKUP, False]],
                "scores": {"chrf": score, "ter": 100 - score},
                "pieces": ["bir", MARKUP],
                "maps": maps,
            }
            for score in scores
        ],
    }


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    film, png = Image.new("RGB", (3, 1)), io.BytesIO()
    film.putdata(FRAMES)
    film.resize((192, 64), Image.Resampling.NEAREST).save(png, "PNG")
    content = {
        "split": "test",
        "total": 500,
        "leftOut": ["vid1", "vid345"],
        "metrics": METRICS,
        "systems": [system(MARKUP, [50, 9, 70], loss=3), system("second", [45, 60, 100], loss=6)],
        "items": [
            {"id": clip, "clip": clip, "source": MARKUP, "references": texts}
            for clip, texts in REFERENCES.items()
        ],
        "strips": [],
        "films": {"film": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"},
    }
    path = tmp_path_factory.mktemp("report") / "page.html"
    path.write_text(render(content), "utf-8")
    return path


def opened(browser, file, *screen):
    browser.resize(*screen)
    browser.open("about:blank")  # or a page whose address has a fragment might not load afresh
    browser.open(file)
    yield browser
    browser.call("Emulation.setEmulatedMedia", features=[])
    browser.resize(0, 0)  # the browser's own size
    assert browser.problems() == []


@pytest.fixture
def page(browser, file):
    yield from opened(browser, file, 1200, 600)


@pytest.fixture
def phone(browser, file):
    yield from opened(browser, file, 390, 700, True)


def box_of(page, selector):
    return page.each(selector, "getBoundingClientRect().toJSON()")[0]


def is_on_screen(page, selector):
    """Whether the first match is what one sees at its own middle."""
    box = box_of(page, selector)
    seen = f"document.elementFromPoint({box['x'] + box['width'] / 2}, {box['bottom'] - 5})"
    return page.evaluate(f"document.querySelector({json.dumps(selector)}).contains({seen})")


def colours_of(page, selectors, tmp_path):
    """The pixel that is drawn in the middle of each selector's first match."""
    page.screenshot(tmp_path / "screen.png")
    with Image.open(tmp_path / "screen.png") as screen:
        boxes = [box_of(page, selector) for selector in selectors]
        middles = [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes]
        return [screen.getpixel(middle)[:3] for middle in middles]


def frame_cell(row, column):
    """A cell of the map over frames. Its grid has the heads first, and then the rows."""
    return f".map:last-child i:nth-of-type({3 * row + column + 1})"


def test_markup_stays_text(page):
    page.click("#attention")
    for selector in (".name", ".source", ".references li", ".text .stray", ".column"):
        assert page.each(selector)[0] == MARKUP
    assert page.each(".row")[1] == MARKUP
    page.choose("#search", MARKUP)
    assert page.each("mark")[0] == MARKUP
    page.choose("#search", f"{MARKUP}!")
    assert MARKUP in page.each("#note")[0]
    assert page.each("title") == ["msvdtr-tf report"]
    assert (len(page.each("script")), page.each("img:not(.frame img)")) == (2, [])


def test_items_sort_by_score(page):
    for control, value, expected in [
        ("#order", "best", ["__proto__", "a", "vid12"]),
        ("#system", "1", ["__proto__", "vid12", "a"]),
        ("#metric", "ter", ["__proto__", "vid12", "a"]),
        ("#order", "worst", ["a", "vid12", "__proto__"]),
        ("#order", "gap", ["vid12", "__proto__", "a"]),
        ("#order", "split", ["a", "vid12", "__proto__"]),
    ]:
        page.choose(control, value)
        assert page.each(SHOWN) == expected, value
    assert page.each(".score")[:2] == ["TER 50.0", "TER 55.0"]


def test_sorting_from_the_end_of_the_list_shows_its_start(page):
    page.click("#attention")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert not is_on_screen(page, SHOWN)
    page.choose("#order", "worst")
    assert is_on_screen(page, SHOWN)


def test_a_search_matches_from_the_start_of_a_word_and_marks_the_match(page):
    for typed, ids, marks in [
        ("üç", ["vid12"], ["ÜÇ"]),
        ("u\u0308c\u0327 ", ["vid12"], ["ÜÇ"]),
        ("ışıkta  üç", ["vid12"], ["IŞIKTA ÜÇ"]),
        ("iki", ["vid12"], ["İki"]),
        ("kucuk", ["a"], ["Küçük"]),
        ("kır", ["__proto__"], ["kır"]),
        ("KIR", ["vid12", "__proto__"], ["kir", "kır"]),
        ("12", ["vid12"], ["12"]),
        ("da", [], []),
        ("", list(REFERENCES), []),
    ]:
        page.choose("#search", typed)
        assert (page.each(SHOWN), page.each("mark")) == (ids, marks), typed


def test_a_match_among_the_folded_references_is_unfolded(page):
    page.choose("#search", "çiçeğ")
    assert page.each("mark", "checkVisibility()") == [True]


def test_a_search_says_why_it_misses_an_id(page):
    for typed, shown, reason in [
        ("vid345", "0 shown", "vid345 was left out."),
        ("vid1", "1 shown", "vid1 was left out."),  # though it finds vid12
        ("vid9", "0 shown", "No word or id here starts with “vid9”."),
    ]:
        page.choose("#search", typed)
        count, note = page.each("#count, #note")
        assert count == shown
        assert note.startswith(reason)
        assert note.endswith("--max-items 500.")
    page.choose("#search", "vid12")
    assert page.each("#note") == [""]


def test_after_back_the_controls_and_the_list_are_as_they_were_left(page):
    page.tap("#search")
    page.type("kir")
    page.press("Shift+Tab")  # to the metric
    page.press("ArrowDown")
    page.press("Shift+Tab")  # to the order
    page.press("ArrowDown")
    page.tap("#attention")
    page.open("about:blank")
    page.back()
    assert page.each("#order, #metric, #search", "value") == ["best", "ter", "kir"]
    assert page.each(SHOWN) == ["__proto__", "vid12"]
    assert page.each(".score")[0] == "TER 30.0"
    assert set(page.each("#attention", "checked") + page.each(".attention", "open")) == {True}


def test_curves_and_maps_are_drawn_from_the_numbers(page):
    assert page.each("figcaption") == ["Training loss", "Validation loss", "Validation chrF"]
    heights = page.each(f"{CURVE} g:first-of-type circle", "cy.baseVal.value")
    assert (heights[1] - heights[0]) / (heights[2] - heights[1]) == pytest.approx(3, abs=0.01)
    assert page.each(".map") == []
    page.click("article:first-child .output:first-child summary")
    shares = page.each(".map:last-child i", "style.getPropertyValue('--share')")
    assert shares == ["14%", "100%", "29%", "50%", "0%", "93%"]
    assert page.each(".key") == ["0%80.0%", "0%70.0%"]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_more_attention_is_darker(page, theme, tmp_path):
    scheme = {"name": "prefers-color-scheme", "value": theme}
    page.call("Emulation.setEmulatedMedia", features=[scheme])
    page.click("#attention")
    page.each("article:first-child .map:last-child", "scrollIntoView({block: 'center'})")
    cells = [frame_cell(1, 1), frame_cell(1, 0), frame_cell(0, 1)]
    none, half, most = map(sum, colours_of(page, cells, tmp_path))
    assert none > half + 100 > most + 200


def test_the_keyboard_reads_a_curve(page):
    page.press("Tab")  # to the signatures
    page.press("Tab")
    for key, legend in [
        ("ArrowRight", ["At epoch 3", f"{MARKUP} 1.00", "second 2.00"]),
        ("ArrowLeft", ["At epoch 2", f"{MARKUP} 1.50", "second 3.00"]),
        ("Home", ["At epoch 1", f"{MARKUP} 3.00", "second 6.00"]),
    ]:
        page.press(key)
        assert page.each(f"{CURVE} .legend li") == legend


def test_the_keyboard_reads_a_map(page):
    page.tap("#search")
    page.press("Tab")  # to the checkbox
    page.press("Tab")
    page.press("Enter")
    page.wait_for("document.querySelector('.map')")
    page.press("Tab")  # to the map over the source
    page.press("Tab")
    for key, reading in [
        ("ArrowUp", "bir → frame 2: 70.0%"),
        ("ArrowLeft", "bir → frame 1: 10.0%"),
        ("ArrowDown", f"{MARKUP} → frame 1: 35.0%"),
        ("End", f"{MARKUP} → frame 3: 65.0%"),
    ]:
        page.press(key)
        assert page.each(".reading")[1] == reading
        assert is_on_screen(page, ".map:last-child .cursor"), key
        assert is_on_screen(page, ".map:last-child .reading"), key


def test_a_finger_reads_a_curve(phone):
    phone.tap(f"{CURVE} circle:nth-of-type(2)", touch=True)
    phone.wait_for("document.querySelector('.legend li').textContent === 'At epoch 2'")
    assert phone.each(f"{CURVE} .legend li")[2] == "second 3.00"


def test_a_finger_reads_a_map_and_is_shown_the_frame(phone, tmp_path):
    phone.tap(".attention summary", touch=True)
    phone.wait_for("document.querySelector('.map')")
    phone.tap(frame_cell(0, 2), touch=True)
    phone.wait_for(f"document.querySelector('{frame_cell(0, 2)}.cursor')")
    assert phone.each(".reading")[1] == "bir → frame 3: 20.0%"
    assert colours_of(phone, ["figcaption .frame"], tmp_path) == [FRAMES[2]]


def test_a_phone_shows_the_scores_without_scrolling(phone):
    assert phone.each("#systems [data-head=chrF] > *") == ["50.0", "41.3 to 58.8"] * 2
    for metric in ("chrF", "TER"):
        assert is_on_screen(phone, f"#systems tr:last-child [data-head={metric}] b")
    phone.click("#attention")
    assert phone.evaluate("document.documentElement.scrollWidth") == 390

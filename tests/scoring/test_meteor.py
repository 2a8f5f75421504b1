import shutil
import subprocess

import pytest

from msvdtr_tf.scoring import compare, score
from msvdtr_tf.scoring.meteor import JAR

pytestmark = pytest.mark.skipif(shutil.which("java") is None, reason="METEOR needs Java")

PAIRS = [
    ("kediler evde süt içiyor", "kedi evde süt içiyor"),
    ("bir adam gitar çalıyor", "bir adam gitar çalıyor"),
    ("the man is cutting the onions", "a man slices an onion"),
    ("die katzen trinken und der hund schläft", "der hund schläft und die katze trinkt"),
    ("le chat de la maison mange", "les chats mangent de la viande"),
    ("el perro y los gatos a pes", "los perros y el gato a pes"),
    ("hiç", "başka bir şey"),
]
OUTPUTS = {id: output for id, (output, _) in enumerate(PAIRS)}
REFERENCES = {id: [reference] for id, (_, reference) in enumerate(PAIRS)}


@pytest.mark.parametrize(
    ("language", "code", "matchers"),
    [
        *((language, language, "exact stem") for language in ("tr", "de", "fr", "es")),
        ("cs", "cz", "exact"),
        ("az", "other", "exact"),
    ],
)
@pytest.mark.slow
def test_scores_equal_the_jars_own(tmp_path, language, code, matchers):
    files = [tmp_path / "outputs", tmp_path / "references"]
    for file, lines in zip(files, zip(*PAIRS, strict=True), strict=True):
        file.write_text("\n".join(lines), encoding="utf-8")
    command = ["java", "-jar", JAR, *files, "-l", code, "-m", matchers]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lines = [line for line in printed.splitlines() if line.startswith(("Segment", "Final score"))]
    *by_item, total = (100 * float(line.split()[-1]) for line in lines)

    ours = score(OUTPUTS, REFERENCES, language=language, metrics=["meteor"])
    assert ours.scores["meteor"] == pytest.approx(total)
    assert ours.item_scores["meteor"] == pytest.approx(by_item)
    assert f"|as:{code}|" in ours.signatures["meteor"]


@pytest.mark.slow
def test_the_stock_switch_gives_coco_captions_figures_on_turkish():
    references = {id: [*texts, "bir kedi süt içer", *texts] for id, texts in REFERENCES.items()}
    # From pycocoevalcap 1.2's Meteor().compute_score, which is slow to start.
    total, by_item = (
        0.32445652,
        [0.3887663, 1.0, 0.19231652, 0.32733695, 0.27067948, 0.40498078, 0.0],
    )
    ours = score(OUTPUTS, references, language="tr", metrics=["meteor"], stock_meteor=True)
    assert ours.scores["meteor"] == pytest.approx(100 * total)
    assert ours.item_scores["meteor"] == pytest.approx([100 * item for item in by_item])


@pytest.mark.parametrize("normalization", ["caption", "none"])
def test_meteor_stays_in_step_after_line_breaks_bars_and_empty_lines(normalization):
    rows = [
        ("adam\r\nkoşuyor", "adam koşuyor", 100),
        ("kedi  süt içiyor", "kedi ||| süt içiyor", 100),
        ("kedi ||| uyuyor", "kedi uyuyor", 100),
        ("", "bir kuş", 0),
        ("bir kuş", "", 0),
        ("IŞIKTA İKİ KADIN.", "ışıkta iki kadın .", 100),
    ]
    outputs, references, expected = zip(*rows, strict=True)
    found = score(outputs, references, metrics=["meteor"], normalization=normalization)
    assert found.item_scores["meteor"] == pytest.approx(expected)


def test_each_compared_system_gets_its_own_meteor():
    systems = {"ours": OUTPUTS, "perfect": {id: texts[0] for id, texts in REFERENCES.items()}}
    found = compare(systems, REFERENCES, metrics=["meteor"], resamples=50).estimates
    low, high = found["ours"]["meteor"].interval
    assert 0 < low < found["ours"]["meteor"].score < high < 100
    assert found["perfect"]["meteor"].interval == pytest.approx((100, 100))

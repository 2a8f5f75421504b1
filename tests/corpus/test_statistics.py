import logging
from importlib.util import find_spec

import pytest

from msvdtr_tf.corpus import Corpus, Row, Span, describe, plot_distributions

TRAIN = [
    Row("a_0_4", {"en": "I RUN!", "tr": "İKİ KADIN IŞIKTA"}),
    Row("a_4_6", {"en": "i run", "tr": "iki kadın ışıkta ."}),
]
CORPUS = Corpus(
    {"train": TRAIN, "test": [Row("b_0_3", {"tr": "Ankara'da Ankara’da"})]},
    ("en", "tr"),
    {span.id: span for span in (Span("a", 0, 4), Span("a", 4, 6), Span("b", 0, 3))},
)


def test_words_are_counted_without_case_or_punctuation():
    counted = describe(CORPUS)
    assert (counted.videos, counted.clips, counted.mean_seconds, counted.captions) == (2, 3, 3, 3)
    english, turkish = counted.languages.values()
    assert (english.captions, english.words, english.vocabulary) == (2, 4, 2)
    assert (turkish.words, turkish.vocabulary, turkish.words_per_caption) == (8, 4, {2: 1, 3: 2})
    assert counted.splits["test"].languages["tr"].vocabulary == 1


def test_an_untagged_plot_has_only_words(tmp_path):
    plot_distributions(describe(CORPUS), tmp_path / "plot.svg")
    drawing = (tmp_path / "plot.svg").read_text()
    assert "Words in a caption" in drawing
    assert "Nouns" not in drawing


def test_english_nouns_and_verbs_are_counted_and_plotted(tmp_path):
    pytest.importorskip("HanTa")
    rows = [Row(None, {"en": "A man is slicing an onion with a knife."})] * 3
    counted = describe(Corpus({"train": rows}, ("en",)), tag=["en"], sample=2)
    tagged = counted.languages["en"].tagged
    assert (tagged.captions, tagged.nouns_per_caption, tagged.verbs) == (2, {3: 2}, 2)
    plot_distributions(counted, tmp_path / "plot.svg")
    assert "Verbs in a caption" in (tmp_path / "plot.svg").read_text()


@pytest.mark.skipif(not find_spec("zemberek"), reason="the tagging extra is not installed")
@pytest.mark.slow
def test_turkish_nouns_and_verbs_leave_logging_alone():
    root = logging.getLogger()
    before = root.level, root.handlers[:]
    rows = [Row(None, {"tr": "Koşan adam mutfakta soğanı kesiyor."})]
    tagged = describe(Corpus({"train": rows}, ("tr",)), tag=["tr"]).languages["tr"].tagged
    assert (tagged.nouns, tagged.verbs) == (3, 2)
    assert (root.level, root.handlers) == before

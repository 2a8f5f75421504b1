import pytest

from msvdtr_tf.corpus import Corpus, choose_languages
from msvdtr_tf.errors import UserError


@pytest.mark.parametrize(
    ("known", "source", "target", "needs_source", "chosen"),
    [
        ("en tr", None, None, False, (None, "tr")),
        ("en", None, None, False, (None, "en")),
        ("en tr", None, "English", False, (None, "en")),
        ("de en tr", None, None, True, ("en", "tr")),
        ("en de", None, None, True, ("en", "de")),
        ("en tr", None, "en", True, ("tr", "en")),
        ("en tr", "tr", None, True, ("tr", "en")),
        ("de tr", None, None, True, ("de", "tr")),
    ],
)
def test_defaults(known, source, target, needs_source, chosen):
    corpus = Corpus(languages=tuple(known.split()))
    assert choose_languages(corpus, source, target, needs_source) == chosen


@pytest.mark.parametrize(
    ("known", "source", "target", "needs_source", "message"),
    [
        ("en de", None, None, False, "Choose one with `target`"),
        ("en", None, "tr", False, "`target` is tr"),
        ("en", None, None, True, "needs two languages"),
        ("en tr", "en", "English", True, "both en"),
        ("de fr tr", None, None, True, "Choose one with `source`"),
    ],
)
def test_what_cannot_be_chosen_names_the_parameter(known, source, target, needs_source, message):
    with pytest.raises(UserError, match=message):
        choose_languages(Corpus(languages=tuple(known.split())), source, target, needs_source)

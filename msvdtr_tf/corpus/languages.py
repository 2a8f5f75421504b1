"""Chooses a corpus's source and target language, and identifies the language of a text."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from msvdtr_tf.corpus.model import Corpus
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.language import normalize
from msvdtr_tf.language.codes import canonical

DEFAULT_SOURCE, DEFAULT_TARGET = "en", "tr"
# Language identification is often wrong on short texts. So the expected language is kept unless
# another one has at least this probability, and is this many times more probable.
_LIKELY = 0.15
_TIMES_LIKELIER = 50
_SAMPLE = 300


def choose_languages(
    corpus: Corpus, source: str | None, target: str | None, needs_source: bool
) -> tuple[str | None, str]:
    """Choose which of a corpus's languages a model reads and writes.

    Args:
        corpus: The corpus.
        source: The language to read. The default is `en`, or the only other language there is.
        target: The language to write. The default is `tr`, or the only other language there is.
        needs_source: Whether the model reads text. A captioner does not.

    Returns:
        The source, or None if none is needed, and the target, as the corpus names them.

    Raises:
        UserError: If the corpus lacks a language, or the choice is not clear.
    """
    known = corpus.languages
    if not needs_source:
        return None, require_language(known, target, "`target`") or _default(known, "`target`")
    if len(known) < 2:
        raise UserError(
            f"Translation needs two languages, and the data has only {', '.join(known)}. Give it "
            "a column, or a parallel file, for each."
        )
    source = require_language(known, source, "`source`")
    target = require_language(known, target, "`target`")
    if source is not None and source == target:
        raise UserError(f"`source` and `target` are both {source}. Name two columns.")
    if source is None and DEFAULT_SOURCE in known and target != DEFAULT_SOURCE:
        source = DEFAULT_SOURCE
    target = target or _default([name for name in known if name != source], "`target`")
    return source or _default([name for name in known if name != target], "`source`"), target


def require_language(known: Sequence[str], asked: str | None, flag: str) -> str | None:
    """Return the corpus's name for `asked`, or refuse it. The message calls the option `flag`."""
    if asked is None or asked in known:
        return asked
    if canonical(asked) not in known:
        raise UserError(
            f"{flag} is {asked}, and the data has no such text. {suggest(asked, known)}"
        )
    return canonical(asked)


def _default(known: Sequence[str], flag: str) -> str:
    usual = DEFAULT_SOURCE if flag == "`source`" else DEFAULT_TARGET
    if usual not in known and len(known) != 1:
        raise UserError(f"The data has text in {', '.join(known)}. Choose one with {flag}.")
    return usual if usual in known else known[0]


def guess_language(texts: Sequence[str], expected: Sequence[str]) -> str:
    """Return the most probable `expected` language, unless the texts are clearly in another."""
    sample = " ".join(dict.fromkeys(texts[:: len(texts) // _SAMPLE + 1]))
    ranked = _identifier().rank(sample[:50_000])
    chances = dict(ranked)
    likeliest = max(expected, key=lambda language: chances.get(language, 0.0))
    found = _rival(ranked, likeliest) or likeliest
    return "ind" if found == "id" else found  # "id" is the name of the clips' column


def foreign_language(text: str, language: str) -> str | None:
    """Return the language that `text` is clearly in, if that is not `language`."""
    return _rival(_identifier().rank(normalize(text, "caption", language)), language)


def can_identify(language: str) -> bool:
    """Tell whether the language identifier knows a language."""
    return language in _identifier().labels


def _rival(ranked: list[tuple[str, float]], language: str) -> str | None:
    best, chance = ranked[0]
    expected = dict(ranked).get(language, 0.0)
    is_language = best != "zxx"  # its label for numbers and signs
    return best if is_language and chance > max(_LIKELY, _TIMES_LIKELIER * expected) else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # slow, and seldom needed

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

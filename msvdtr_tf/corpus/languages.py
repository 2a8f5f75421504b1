"""Which of a corpus's languages is the source, and which the target."""

from collections.abc import Sequence

from msvdtr_tf.corpus.model import Corpus
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.language.codes import canonical

DEFAULT_SOURCE, DEFAULT_TARGET = "en", "tr"


def choose_languages(
    corpus: Corpus, source: str | None, target: str | None, needs_source: bool
) -> tuple[str | None, str]:
    """Return the source (None unless it is needed) and the target.

    They default to `en` and `tr`, or to the only language that is left.
    """
    known = corpus.languages
    if not needs_source:
        return None, require_language(known, target, "--target") or _default(known, "--target")
    if len(known) < 2:
        raise UserError(
            f"Translation needs two languages, and the data has only {', '.join(known)}. Give it "
            "a column, or a parallel file, for each."
        )
    source = require_language(known, source, "--source")
    target = require_language(known, target, "--target")
    if source is not None and source == target:
        raise UserError(f"--source and --target are both {source}. Name two columns.")
    if source is None and DEFAULT_SOURCE in known and target != DEFAULT_SOURCE:
        source = DEFAULT_SOURCE
    target = target or _default([name for name in known if name != source], "--target")
    return source or _default([name for name in known if name != target], "--source"), target


def require_language(known: Sequence[str], asked: str | None, flag: str) -> str | None:
    """Return the corpus's name for the language asked for with `flag`, if one was."""
    if asked is None or asked in known:
        return asked
    if canonical(asked) not in known:
        raise UserError(
            f"{flag} is {asked}, and the data has no such text. {suggest(asked, known)}"
        )
    return canonical(asked)


def _default(known: Sequence[str], flag: str) -> str:
    usual = DEFAULT_SOURCE if flag == "--source" else DEFAULT_TARGET
    if usual not in known and len(known) != 1:
        raise UserError(f"The data has text in {', '.join(known)}. Choose one with {flag}.")
    return usual if usual in known else known[0]

"""What a script needs to write training pairs as a translator with placeholders will see them."""

from collections.abc import Sequence
from typing import NamedTuple

from msvdtr_tf.text.protection.marks import HINTS, PLACEHOLDERS
from msvdtr_tf.text.protection.protector import Protector
from msvdtr_tf.text.tokenizer import Tokenizer, in_batches

_ANY_LENGTH = 1_000_000


class SourceToken(NamedTuple):
    """A word, a punctuation mark or a protected span of an English sentence.

    Attributes:
        text: The token as it was written.
        kind: `word` or `punctuation` if the model reads it, and `edge` for a symbol around the
            sentence. The kinds that get a placeholder are `name`, `number`, `quote`, `symbol`,
            `noun`, `adjective` and `verb`.
        shown: The token as the model would read it, with the space before it.
    """

    text: str
    kind: str
    shown: str


def split_source(tokenizer: Tokenizer, sentences: Sequence[str]) -> list[list[SourceToken]]:
    """Cut sentences into tokens exactly as `en-tr` does before it translates them.

    Args:
        tokenizer: A source tokenizer with known words and a lexicon.
        sentences: English sentences.

    Returns:
        The tokens of each sentence.
    """
    protector = Protector(tokenizer, ("en", "tr"), _ANY_LENGTH)
    rows = (row for batch in in_batches(sentences) for row in protector.split(batch))
    return [[SourceToken(*token) for token in row] for row in rows]


def placeholder(number: int, kind: str) -> str:
    """Return a placeholder as `en-tr` reads it.

    Args:
        number: Which of the eight it is, from 0.
        kind: The kind of token that it stands for.

    Returns:
        The placeholder, after a sign for its kind unless it is a name. The Turkish has no sign.
    """
    return f"{HINTS.get(kind, '')} {PLACEHOLDERS[number]}".strip()

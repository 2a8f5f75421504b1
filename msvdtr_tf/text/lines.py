"""Writes sentences as lines of pieces or ids, and reads such lines back."""

from collections.abc import Iterable, Iterator

from msvdtr_tf.errors import UserError
from msvdtr_tf.text.segmenter import split_words
from msvdtr_tf.text.tokenizer import Tokenizer, in_batches, segment_all


def encode_lines(tokenizer: Tokenizer, lines: Iterable[str], *, ids: bool) -> Iterator[str]:
    if not ids:
        return map(" ".join, segment_all(tokenizer, lines))
    rows = (row for batch in in_batches(lines) for row in tokenizer(batch).to_list())
    return (" ".join(map(str, row)) for row in rows)


def decode_pieces(tokenizer: Tokenizer, lines: Iterable[str], name: str, *, ids: bool) -> list[str]:
    """Turn lines that `encode_lines` wrote back into text. `name` is the file named in errors."""
    if not ids:
        return [tokenizer.join(split_words(line)) for line in lines]
    known = {str(id_): id_ for id_ in range(tokenizer.vocabulary_size)}
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows.append([known[field] for field in line.split()])
        except KeyError as error:
            raise UserError(
                f"{name}, line {number}: {error} is not an id from 0 to {len(known) - 1}. "
                "Use the tokenizer that wrote it, or leave out `ids` for pieces."
            ) from error
    texts = (text for batch in in_batches(rows) for text in tokenizer.detokenize(batch).numpy())
    return [text.decode() for text in texts]

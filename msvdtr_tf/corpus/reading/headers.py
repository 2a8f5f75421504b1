"""Finds the header of a table, and what its names mean."""

import re
from collections.abc import Sequence

from msvdtr_tf.corpus.reading.cells import clean, is_id, is_prose, share
from msvdtr_tf.corpus.reading.hints import words_of
from msvdtr_tf.corpus.reading.table import Record, filled
from msvdtr_tf.language.codes import canonical, fold, language_code

# A column's role is one of these, or else the language of its text.
ID, START, END, SPLIT, LANGUAGE, SKIP = "id", "start", "end", "split", "language", "-"
TEXT, SOURCE, TARGET = "text", "source", "target"
UNNAMED = (TEXT, SOURCE, TARGET)
NOT_TEXT = (ID, START, END, SPLIT, LANGUAGE, SKIP)

_ID_NAMES = [
    re.compile(pattern)  # the first that matches names the clip: a bare "id" may number the rows
    for pattern in (
        "(clip|klip)(id|name|file|path|adi)?",
        "(video|vid|image|img|photo|youtube|resim|goruntu)(id|name|file|filename|path|adi|no)?",
        "file|filename|filepath|path|dosya|dosyaadi",
        "id|ids|key|name|kimlik",
    )
]
_NAMES = {
    START: re.compile("(start|begin|baslangic)(time|s|sec|seconds)?"),
    END: re.compile("(end|stop|bitis)(time|s|sec|seconds)?"),
    SPLIT: re.compile("split|set|subset|partition|bolum"),
    LANGUAGE: re.compile("language|lang|dil"),
    SOURCE: re.compile("(source|src|kaynak)(text|sentence|caption)?"),
    TARGET: re.compile("(target|tgt|trg|hedef)(text|sentence|caption)?|translation|ceviri"),
    TEXT: re.compile(
        "(caption|cap|description|desc|sentence|sent|text|reference|ref|comment|aciklama|altyazi"
        r"|cumle|metin)s?(text)?\d*"
    ),
}
_TITLE_ROWS = 20


def role_named(name: str, asked: Sequence[str]) -> str | None:
    """Return the role that a header's cell names. `asked` are the user's languages."""
    name = clean(name)
    if own := next((language for language in asked if fold(language) == fold(name)), None):
        return canonical(own)
    words = words_of(name)
    if id_rank(name) is not None:
        return ID
    for role, pattern in _NAMES.items():
        if pattern.fullmatch("".join(words)):
            return role
    # en, en-US, Turkish, caption_tr, enCap, Türkçe açıklama
    name = re.sub(r"^([a-z]{2})[-_][A-Z]{2}$", r"\1", name)
    words = [word for word in words_of(name) if word not in ("lc", "nopunc", "tok", "raw")]
    own_names = {fold(language): language for language in asked}
    named = [code for word in words if (code := language_code(word) or own_names.get(word))]
    rest = "".join(word for word in words if not (language_code(word) or word in own_names))
    is_text = not rest.strip("0123456789") or any(_NAMES[role].fullmatch(rest) for role in UNNAMED)
    return named[0] if len(named) == 1 and is_text else None


def id_rank(name: str) -> int | None:
    joined = "".join(words_of(name))
    return next((rank for rank, names in enumerate(_ID_NAMES) if names.fullmatch(joined)), None)


def find_header(records: list[Record], asked: Sequence[str]) -> int | None:
    """Return the index of the header among the records. Only titles may stand above it."""
    top = [
        (index, [clean(cell) for cell in cells])
        for index, (_, cells) in enumerate(records[:200])
        if filled(cells)
    ]
    rows = [cells for _, cells in top]
    wide = any(len(filled(cells)) > 1 for cells in rows)
    for position, (index, cells) in enumerate(top[:_TITLE_ROWS]):
        count = len(filled(cells))
        above = [filled(title) for title in rows[:position]]
        if (wide and count < 2) or (not wide and position):
            continue
        if any(len(title) > 1 and any(map(is_id, title[:1])) for title in above):
            break
        below_titles = all(len(title) == 1 for title in above)
        known = [name for name in filled(cells) if role_named(name, asked)]
        unknown = [name for name in filled(cells) if name not in known]
        if len(known) > 1 and len(set(known)) > 1 and (below_titles or not unknown):
            return index
        if not below_titles or any(is_id(name) or len(name.split()) > 2 for name in unknown):
            continue
        if known or _stands_out(cells, rows[position + 1 :]):
            return index
    return None


def _stands_out(cells: list[str], below: list[list[str]]) -> bool:
    """Whether single words stand above a column of ids and a column of sentences."""
    columns = [filled([row[i] for row in below if i < len(row)]) for i in range(len(cells))]
    return (
        len(below) > 1
        and not any(map(is_prose, cells))
        and any(share(is_id, column) == 1 for column in columns)
        and any(share(is_prose, column) > 0.8 for column in columns)
    )

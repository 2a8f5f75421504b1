"""Gives each column of a table its role, from the user's word, the header or the cells."""

import re
from collections.abc import Sequence

from msvdtr_tf.corpus.reading.cells import clean, is_id, is_prose, seconds, share
from msvdtr_tf.corpus.reading.headers import (
    END,
    ID,
    LANGUAGE,
    NOT_TEXT,
    SKIP,
    SOURCE,
    SPLIT,
    START,
    TARGET,
    TEXT,
    UNNAMED,
    id_rank,
    role_named,
)
from msvdtr_tf.corpus.reading.hints import split_named
from msvdtr_tf.corpus.reading.table import Record, filled
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import canonical, language_code

_SAMPLE = 2000


def sample_columns(records: list[Record], width: int) -> list[list[str]]:
    """Return the filled cells of each column, from records spread over the table."""
    rows = [cells for _, cells in records[:: len(records) // _SAMPLE + 1]]
    return [
        filled([clean(cells[index][:500]) for cells in rows if index < len(cells)])
        for index in range(width)
    ]


def ambiguous(name: str, cause: str, example: str = "id,-,en,tr") -> UserError:
    return UserError(
        f"{name}: {cause}. Say what each column holds with --columns, as in --columns {example} "
        "(- skips a column)."
    )


def roles_given(columns: str, width: int, name: str) -> list[str]:
    names = [word.strip() or SKIP for word in columns.split(",")]
    roles = [SKIP if word in (SKIP, "_") else role_named(word, ()) or word for word in names]
    if len(roles) != width:
        raise UserError(
            f"--columns names {len(roles)} columns, and {name} has {width}. Name each one, with - "
            "for those to skip, or set the --delimiter."
        )
    if any(roles.count(role) > 1 for role in NOT_TEXT if role != SKIP):
        raise UserError(f"--columns {columns} names one thing twice. Only a language may recur.")
    return [canonical(role) for role in roles]


def roles_from_header(
    header: list[str], columns: list[list[str]], asked: Sequence[str], name: str
) -> list[str]:
    roles = [role_named(cell, asked) or SKIP for cell in header]
    ranks = {i: id_rank(header[i]) or 0 for i, role in enumerate(roles) if role == ID}
    best = [i for i in ranks if ranks[i] == min(ranks.values())]
    best = [i for i in best if re.search("(?i)id$", header[i].strip())] or best
    for index, role in enumerate(roles):
        column = columns[index]
        is_other_code = role == SKIP and re.fullmatch("[a-z]{2}", header[index].strip())
        if (role == ID and index != best[0]) or (role == SPLIT and not share(split_named, column)):
            roles[index] = SKIP
        elif is_other_code and share(is_prose, column) > 0.5:
            roles[index] = header[index].strip()
    named = [role for role in roles if role not in NOT_TEXT + UNNAMED]
    for index, role in enumerate(roles):
        # Beside a named language, or a description, "source" is where a row came from.
        is_note = len(named) > 1 or share(is_prose, columns[index]) < 0.3
        has_rival = named or (role != TEXT and TEXT in roles)
        if role in UNNAMED and has_rival and is_note:
            roles[index] = SKIP
    if roles.count(TEXT) == 1 and TARGET in roles:
        roles[roles.index(TEXT)] = SOURCE
    unknown = [i for i, role in enumerate(roles) if role == SKIP and clean(header[i])]
    unknown = [i for i in unknown if not role_named(header[i], asked)]
    if all(role in NOT_TEXT for role in roles):
        prose = [i for i in unknown if share(is_prose, columns[i]) >= 0.3]
        prose = prose or [i for i in unknown if len(unknown) == 1]
        if not prose or len(prose) > 2:
            listed = ", ".join(map(clean, header))
            raise ambiguous(name, f"it is unclear which of its columns ({listed}) hold the text")
        for index, role in zip(prose, (SOURCE, TARGET) if prose[1:] else (TEXT,), strict=True):
            roles[index] = role
    # Further right, a column of numbers is more likely a score.
    ids = [
        i
        for i in unknown
        if roles[i] == SKIP and share(_is_name if i else is_id, columns[i]) >= 0.9
    ]
    if ID not in roles and len(ids) == 1:
        roles[ids[0]] = ID
    return roles


def roles_from_cells(columns: list[list[str]], name: str) -> list[str]:
    roles = [_role_of(column) if len(columns) > 1 else TEXT for column in columns]
    if (
        roles[0] == TEXT
        and TEXT in roles[1:]
        and ID not in roles
        and not share(is_prose, columns[0])
    ):
        roles[0] = ID  # ids that are plain words
    ids = [i for i, role in enumerate(roles) if role == ID]
    numbers = [i for i in ids if share(lambda cell: seconds(cell) is not None, columns[i]) == 1]
    names = [i for i in ids if i not in numbers]
    times = [i for i in numbers if i > (names or ids)[0]]
    for index in ids:
        roles[index] = SKIP
    if len(times) == 2 and _rise(columns[times[0]], columns[times[1]]):
        roles[times[0]], roles[times[1]] = START, END
    candidates = names or [i for i in numbers if roles[i] == SKIP]
    # Two ids may be two names of a clip, as in MSVD. Otherwise the clip's is the one that recurs.
    kinds = {index: len(set(columns[index])) for index in candidates}
    if candidates:
        roles[min(candidates, key=kinds.__getitem__)] = ID
    texts = [i for i, role in enumerate(roles) if role == TEXT]
    unclear_ids = len(candidates) > 1 and len(set(kinds.values())) == 1 and not names
    if not texts or unclear_ids:
        first = " | ".join(column[0][:30] for column in columns if column)
        raise ambiguous(name, f"it has no header, and its columns ({first}) are unclear")
    if len(texts) == 2:
        roles[texts[0]], roles[texts[1]] = SOURCE, TARGET
    elif len(texts) > 2:
        raise ambiguous(name, f"it has no header, and {len(texts)} of its columns hold text")
    return roles


def _role_of(column: list[str]) -> str:
    if not column:
        return SKIP
    if share(split_named, column) == 1:
        return SPLIT
    if share(language_code, column) > 0.8:
        return LANGUAGE
    is_key = share(lambda cell: is_id(cell) or seconds(cell) is not None, column) >= 0.7
    return ID if is_key else TEXT


def _is_name(cell: str) -> bool:
    return is_id(cell) and any(map(str.isalpha, cell))


def _rise(starts: list[str], ends: list[str]) -> bool:
    pairs = zip(starts, ends, strict=False)
    return all((seconds(start) or 0) < (seconds(end) or 0) for start, end in pairs)

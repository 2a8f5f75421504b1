"""Finds a table's header, and each column's role: the clip id, a time, a language's text, etc."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET, can_identify, guess_language
from msvdtr_tf.corpus.reading.files import split_named, words_of
from msvdtr_tf.corpus.reading.table import Record, clean, filled, is_id, is_prose, seconds, share
from msvdtr_tf.corpus.reading.text_marks import NOTE_COLUMNS
from msvdtr_tf.errors import UserError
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
        "(video|vid|image|img|photo|youtube|resim|goruntu)(id|key|name|file|filename|path|adi|no)?",
        "file|filename|filepath|path|dosya|dosyaadi",
        "id|ids|key|name|kimlik",
    )
]
_VAGUEST = len(_ID_NAMES) - 1
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "sn", "saniye"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds", "milisaniye"), 0.001),
    **dict.fromkeys(("min", "mins", "minutes", "dk", "dakika"), 60.0),
}
_TIME_NAME = f"(time|timestamp|zamani)?(in)?({'|'.join(_UNITS)})?"
_BRACKETS = re.compile(r"(?<=\S)\s*[(\[]([^()\[\]]*)[)\]]$")
_COUNT = re.compile(r"\d+(\.0)?")
_CREDIT = re.compile(r"(?i)\bCC[- ]?(BY|0)\b|attribution:|copyright|©|https?://")
_NAMES = {
    START: re.compile(f"(start|begin|baslangic){_TIME_NAME}"),
    END: re.compile(f"(end|stop|bitis){_TIME_NAME}"),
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
_SAMPLE = 2000


def role_named(name: str, asked: Sequence[str]) -> str | None:
    """Return the role that a column's name stands for. `asked` are the user's languages."""
    role = _role_of_name(name, asked)
    if role is None and (brackets := _BRACKETS.search(name := clean(name)[:200])):
        role = _role_of_name(name[: brackets.start()], asked)
        if role in (START, END) and ":" not in brackets[1] and fold(brackets[1]) not in _UNITS:
            return None  # frame numbers, for example, are not times
    return role


@lru_cache(maxsize=16)
def seconds_per_unit(name: str) -> float:
    """Return 0.001 for a column named "start (ms)", and 1 for a column without a unit."""
    return _UNITS.get("".join(words_of(name)[-1:]), 1.0)


def _role_of_name(name: str, asked: Sequence[str]) -> str | None:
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
    """Return how surely a column's name means the clip (0 is surest), or None if it does not."""
    joined = "".join(words_of(name))
    return next((rank for rank, names in enumerate(_ID_NAMES) if names.fullmatch(joined)), None)


def find_header(records: list[Record], asked: Sequence[str]) -> int | None:
    """Return the index of the header among the records, or None if there is no good evidence.

    Two column names with different roles are evidence enough. One name, such as "Hi" for Hindi,
    may be an ordinary word, so the cells below must agree with it. Only titles may come first.
    """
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
        roles = {name: role for name in filled(cells) if (role := role_named(name, asked))}
        unknown = [name for name in filled(cells) if name not in roles]
        sure = {role for name, role in roles.items() if not _ends_sentence(name)}
        if len(sure) > 1 and (below_titles or not unknown):
            return index
        is_wordy = any(is_id(name) or len(name.split()) > 2 for name in unknown)
        if not below_titles or (is_wordy and len(roles) < 2):
            continue
        if _stands_out(cells, rows[position + 1 :]) or (sure and not wide):
            return index
        if roles and _agree(cells, roles, sample_columns(records[index + 1 :], len(cells))):
            return index
    return None


def _ends_sentence(cell: str) -> bool:
    return cell.endswith((".", "!", "?", "…"))


def _agree(names: list[str], roles: dict[str, str], columns: list[list[str]]) -> bool:
    """Tell whether the columns hold what the names above them say."""

    def is_sentence(cell: str) -> bool:
        return not is_id(cell) and (cell.count(" ") > 2 or _ends_sentence(cell))

    def holds(role: str | None, column: list[str]) -> bool:
        if role in NOT_TEXT:
            return share(is_sentence, column) < 0.5
        if role is None or role in UNNAMED or not column or not can_identify(role):
            return True
        return guess_language(column, [role, DEFAULT_SOURCE, DEFAULT_TARGET]) == role

    pairs = list(zip(names, columns, strict=True))
    if any(share(is_id, column) == 1 and not is_id(name) for name, column in pairs):
        return True
    is_sentences = all(map(_ends_sentence, filled(names))) and set(roles.values()) <= set(UNNAMED)
    return not is_sentences and all(holds(roles.get(name), column) for name, column in pairs)


def _stands_out(cells: list[str], below: list[list[str]]) -> bool:
    """Tell whether single words stand above a column of ids and a column of sentences."""
    columns = [filled([row[i] for row in below if i < len(row)]) for i in range(len(cells))]
    return (
        len(below) > 1
        and not any(is_prose(cell) or is_id(cell) for cell in cells)
        and any(share(is_id, column) == 1 for column in columns)
        and any(share(is_prose, column) > 0.8 for column in columns)
    )


def sample_columns(records: list[Record], width: int) -> list[list[str]]:
    """Return the filled cells of each column, from records spread over the table."""
    rows = [cells for _, cells in records[:: len(records) // _SAMPLE + 1]]
    return [
        filled([clean(cells[index][:500]) for cells in rows if index < len(cells)])
        for index in range(width)
    ]


def ambiguous(name: str, cause: str, example: str = "id,-,en,tr") -> UserError:
    """Return the error for a table whose columns the user has to name."""
    return UserError(
        f"{name}: {cause}. Say what each column holds with `columns`, as in `columns='{example}'` "
        "(- skips a column)."
    )


def roles_given(columns: str, width: int, name: str) -> list[str]:
    """Return the roles that the user gave in `columns`."""
    names = [word.strip() or SKIP for word in columns.split(",")]
    roles = [SKIP if word in (SKIP, "_") else role_named(word, ()) or word for word in names]
    if len(roles) != width:
        raise UserError(
            f"`columns` names {len(roles)} columns, and {name} has {width}. Name each one, with - "
            "for those to skip, or set the `delimiter`."
        )
    if any(roles.count(role) > 1 for role in NOT_TEXT if role != SKIP):
        raise UserError(f"`columns='{columns}'` names one thing twice. Only languages may repeat.")
    return [canonical(role) for role in roles]


def roles_from_header(
    header: list[str], columns: list[list[str]], asked: Sequence[str], name: str
) -> list[str]:
    """Return each column's role from its name, and from its cells where the name is unknown."""
    exact = [_role_of_name(cell, asked) for cell in header]
    # "Turkish (old)" gives way to a plain "Turkish", and "comment (old)" to any column of text.
    taken = {*exact, *(UNNAMED if set(exact) - {None, *NOT_TEXT} else ())}
    roles = [
        role or (SKIP if (loose := role_named(cell, asked)) in taken else loose or SKIP)
        for cell, role in zip(header, exact, strict=True)
    ]
    ranks = {i: id_rank(header[i]) or 0 for i, role in enumerate(roles) if role == ID}
    # Beside a surer id, WebVid's "name" is its sentence.
    wordy = [i for i in ranks if ranks[i] == _VAGUEST and share(is_prose, columns[i]) >= 0.5]
    best = [i for i in ranks if ranks[i] == min(ranks.values())]
    best = [i for i in best if re.search("(?i)id$", header[i].strip())] or best
    for index, role in enumerate(roles):
        column = columns[index]
        is_other_code = role == SKIP and re.fullmatch("[a-z]{2}|ind", header[index].strip())
        if (role == ID and index != best[0]) or (role == SPLIT and not share(split_named, column)):
            roles[index] = SKIP
        elif is_other_code and share(is_prose, column) > 0.5:
            roles[index] = header[index].strip()
    named = [role for role in roles if role not in NOT_TEXT + UNNAMED]
    for index, role in enumerate(roles):
        # Beside a named language, or a description, "source" is where a row came from.
        is_note = len(named) > 1 or not _has_prose(columns[index])
        is_alone = role == SOURCE and TARGET not in roles and any(map(_has_prose, columns))
        has_rival = named or (role != TEXT and TEXT in roles) or is_alone
        if role in UNNAMED and has_rival and is_note:
            roles[index] = SKIP
    if roles.count(TEXT) == 1 and TARGET in roles:
        roles[roles.index(TEXT)] = SOURCE
    unknown = [i for i, role in enumerate(roles) if role == SKIP and clean(header[i])]
    unknown = [i for i in unknown if i in wordy or not role_named(header[i], asked)]
    unknown = [i for i in unknown if fold(clean(header[i])) not in NOTE_COLUMNS]
    if all(role in NOT_TEXT for role in roles):
        prose = [i for i in unknown if _has_prose(columns[i])]
        prose = [i for i in prose if not _is_prompt(columns[i])] or prose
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
    files = [i for i in ids if share(_is_local_file, columns[i]) >= 0.9]
    files = [i for i in files if not re.search("(?i)thumb|poster|preview|mask|url", header[i])]
    # A bare "id" beside the names of files only numbers the rows.
    is_count = best and ranks[best[0]] == _VAGUEST and all(map(_COUNT.fullmatch, columns[best[0]]))
    if len(files) == 1 and (is_count or not best):
        roles = [ID if i in files else SKIP if role == ID else role for i, role in enumerate(roles)]
    elif not best and len(ids) == 1:
        roles[ids[0]] = ID
    return roles


def roles_from_cells(columns: list[list[str]], name: str) -> list[str]:
    """Return each column's role in a table without a header."""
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
    texts = [i for i, role in enumerate(roles) if role == TEXT]
    credits = [i for i in texts if share(_CREDIT.search, columns[i]) >= 0.8]
    for index in credits if credits != texts else ():
        roles[index] = SKIP
        texts.remove(index)
    # Of several id columns, the clip's has the fewest distinct values, since its captions share it.
    kinds = {index: len(set(columns[index])) for index in candidates}
    unclear_ids = len(candidates) > 1 and len(set(kinds.values())) == 1 and not names
    if candidates and not unclear_ids:
        roles[min(candidates, key=kinds.__getitem__)] = ID
    if not texts or (unclear_ids and len(texts) == 1):  # sentence pairs need no id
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


def _has_prose(column: list[str]) -> bool:
    return share(is_prose, column) >= 0.3


def _is_prompt(column: list[str]) -> bool:
    """Tell whether a column only repeats a few texts, as one of instructions to a model does."""
    return len(column) > 2 and len(set(column)) <= max(1, len(column) // 100)


def _is_name(cell: str) -> bool:
    return is_id(cell) and any(map(str.isalpha, cell))


def _is_local_file(cell: str) -> bool:
    return without_media_ending(cell) != cell and "://" not in cell


def _rise(starts: list[str], ends: list[str]) -> bool:
    pairs = zip(starts, ends, strict=False)
    return all((seconds(start) or 0) < (seconds(end) or 0) for start, end in pairs)

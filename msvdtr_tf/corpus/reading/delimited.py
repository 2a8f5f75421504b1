"""Reads TSV, CSV, `source ||| target` pairs, `<clip> <caption>` lines and plain sentences."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from msvdtr_tf.corpus.model import ReadOptions
from msvdtr_tf.corpus.reading.columns import END, ID, START, TEXT, role_named
from msvdtr_tf.corpus.reading.files import DataFile
from msvdtr_tf.corpus.reading.table import TIME_SPAN, Record, Table, filled, is_id, share, too_long
from msvdtr_tf.errors import UserError, suggest

PLAIN = "one sentence a line"
_SIGNS = {"tab": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " ", "none": ""}
PAIR_SIGN = "|||"
_SAMPLE = 500
_TIMED = re.compile(
    rf"(?:(?!\d+[.:]\d)(\S+)\s+)?{TIME_SPAN.pattern}(?:\s*(?:##|[:|])|\s)(?=.*[^\W\d]|$)(.*)"
)


def read_delimited(
    lines: list[str], file: DataFile, options: ReadOptions, asked: Sequence[str]
) -> Table:
    """Split lines into cells, at the delimiter that `options` names or the content shows."""
    name = file.name
    if max(map(len, lines), default=0) > options.max_line_length:
        number = next(n for n, line in enumerate(lines, 1) if len(line) > options.max_line_length)
        raise too_long(f"{name}:{number}", len(lines[number - 1]), options.max_line_length)
    sign = _sign_called(options.delimiter) if options.delimiter is not None else None
    if lines and lines[0].startswith("```") and lines[-1] == "```":  # copied from Markdown
        lines = ["", *lines[1:-1]]
    if lines and (declared := re.fullmatch('"?sep=(.)"?', lines[0])):  # Excel's own hint
        lines, sign = ["", *lines[1:]], declared[1] if sign is None else sign
    if sign is None:
        sign = (
            _find_sign_after_ids(lines)
            if file.hints.is_sentences
            else _find_sign(lines, file.ending, asked)
        )
    if sign in ("", " ") and options.delimiter is None and (timed := _timed_lines(lines, file)):
        return timed
    if not sign:
        return Table(name, PLAIN, [(number, [line]) for number, line in enumerate(lines, 1)])
    if sign == " ":
        records = [(number, line.split(maxsplit=1)) for number, line in enumerate(lines, 1)]
        return Table(name, "<clip> <caption> lines", records)
    if sign == PAIR_SIGN:
        records = [(number, line.split(sign)) for number, line in enumerate(lines, 1)]
        return Table(name, "|||-separated", records)
    csv.field_size_limit(max(csv.field_size_limit(), 2 * options.max_line_length))
    called = next((word for word in _SIGNS if _SIGNS[word] == sign), sign)
    if sign == "\t":
        return Table(name, "tab-separated", _tab_records(lines, name), joiner=" ")
    first = next((line for line in lines if sign in line), "")
    padded = bool(first) and first.count(sign) == first.count(sign + " ")
    records = _quoted_records(lines, name, sign, padded)
    return Table(name, f"{called}-separated", records, joiner=sign + " " * padded)


def _timed_lines(lines: list[str], file: DataFile) -> Table | None:
    """Read lines such as `video 0.5 4.2##text`, or return None if most are not of that kind."""
    sample = [_unquoted(line) for line in filled(lines[:_SAMPLE])]
    found = list(filter(None, map(_TIMED.fullmatch, sample)))
    is_sure = len(found) > 2 or any(re.search("##|-->", line) for line in sample)
    is_parallel = file.hints.is_sentences and not file.hints.clip
    if is_parallel or not is_sure or len(found) < 0.7 * len(sample):
        return None
    first = 0 if 2 * sum(bool(each[1]) for each in found) >= len(found) else 1  # the id, if any
    table = Table(file.name, "lines with times", [], [ID, START, END, TEXT][first:])
    for number, line in enumerate(lines, 1):
        if cells := _TIMED.fullmatch(_unquoted(line)):
            table.records.append((number, list(cells.groups("")[first:])))
        elif line.strip():
            table.dropped.append((number, "line without times"))
    return table


def _unquoted(line: str) -> str:
    """Remove the quotes that a spreadsheet puts around a whole line."""
    line = line.strip()
    return line[1:-1].replace('""', '"') if line[:1] == line[-1:] == '"' else line


def read_records(lines: list[str], name: str) -> list[Record]:
    """Read a table of words or names, split at tabs, commas or semicolons."""
    sign = max("\t,;", key=lambda sign: sum(sign in line for line in lines))
    records = (
        _tab_records(lines, name) if sign == "\t" else _quoted_records(lines, name, sign, True)
    )
    return [(number, cells) for number, cells in records if filled(cells)]


def _sign_called(name: str) -> str:
    sign = "\t" if name == "\\t" else _SIGNS.get(name.lower(), name)
    if (len(sign) > 1 and sign != PAIR_SIGN) or sign in ('"', "\n", "\r"):
        raise UserError(f"`delimiter` cannot be {name!r}. {suggest(name, _SIGNS)}")
    return sign


def _find_sign_after_ids(lines: list[str]) -> str:
    """Find the delimiter of a file such as train.en, which has none unless lines start with ids."""
    sample = filled(lines[:_SAMPLE])
    if share(lambda line: "\t" in line, sample) >= 0.9:
        return "\t"
    is_keyed = share(lambda line: " " in line and is_id(line.partition(" ")[0]), sample) == 1
    return " " if is_keyed and len(sample) >= 5 else ""


def _find_sign(lines: list[str], ending: str, asked: Sequence[str]) -> str:
    """Find the delimiter. Sentences have commas too, so it takes a header, ids or a file ending."""
    sample = [line for line in lines[:_SAMPLE] if line.strip()]
    sample = [line for line in sample if not line.startswith("# ")] or sample
    if share(lambda line: PAIR_SIGN in line and "\t" not in line, sample) > 0.5:
        return PAIR_SIGN
    tables = {
        sign: [
            next(csv.reader([line[:2000].replace("\r", " ")], delimiter=sign)) for line in sample
        ]
        for sign in "\t;|,"
    }
    for sign, rows in tables.items():
        if any(_is_header(cells, asked) for cells in rows[:20]):
            return sign
    widths = {sign: Counter(map(len, rows)) for sign, rows in tables.items()}
    cut = {sign: 1 - counts[1] / max(len(sample), 1) for sign, counts in widths.items()}
    if cut["\t"] >= 0.5:
        return "\t"
    for sign in ";|,":
        if share(is_id, [cells[0].strip() for cells in tables[sign] if len(cells) > 1]) >= 0.8 and (
            cut[sign] >= 0.8
        ):
            return sign
    starts = [line.split()[0] for line in sample if len(line.split()) > 1]
    # A sentence may open with a number, so plain numbers are ids only if many lines have one.
    if share(is_id, starts) >= 0.9 and (len(starts) > 2 or not "".join(starts).isdigit()):
        return " "
    if ending in (".csv", ".tsv"):
        regular = [sign for sign in ";|," if cut[sign] >= 0.8]
        if regular and (ending == ".csv" or len(widths[regular[0]]) == 1):
            return regular[0]
    return "," if ending == ".csv" else ""


def _is_header(cells: list[str], asked: Sequence[str]) -> bool:
    names = filled(cells)
    return len(names) > 1 and sum(1 for name in names if role_named(name, asked)) > 1


def _tab_records(lines: list[str], name: str) -> list[Record]:
    """Split at tabs. A quote is text, unless the file shows that a spreadsheet added it."""
    plain = [(number, line.split("\t")) for number, line in enumerate(lines, 1)]
    quoted = [cell for _, cells in plain for cell in cells if cell.startswith('"')]
    if not quoted:
        return plain
    try:
        records = _quoted_records(lines, name, "\t", padded=False)
    except UserError:
        return plain
    rows = [cells for _, cells in records if len(cells) > 1]
    if len(set(map(len, rows))) != 1 or any("\t" in cell for cells in rows for cell in cells):
        return plain
    first = next(filled(cells) for _, cells in plain if len(filled(cells)) > 0)
    breaks_lines = len(records) < len(plain)
    doubles_quotes = any('""' in cell[1:] for cell in quoted)
    quotes_all = all(cell.startswith('"') for cell in first) and len(quoted) >= len(rows)
    return records if breaks_lines or doubles_quotes or quotes_all else plain


def _quoted_records(lines: list[str], name: str, sign: str, padded: bool) -> list[Record]:
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=sign, skipinitialspace=padded, strict=True)
    records, number = [], 1
    try:
        for cells in reader:
            if reader.line_num > number and _swallows_rows(cells, sign, padded):
                raise UserError(
                    f"{name}:{number} has an open quote that joins the rows down to line "
                    f"{reader.line_num} into one cell. Close or remove the quote, or remove the "
                    "line breaks if it really is one cell."
                )
            records.append((number, cells))
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}:{number} has a quoted cell that is too long or does not close ({error}). "
            'Put the whole cell in quotes and write a quote inside it as "", or raise '
            "`max_line_length`."
        ) from error
    return records


def _swallows_rows(cells: list[str], sign: str, padded: bool) -> bool:
    """Tell whether a cell with line breaks is really several rows between two stray quotes."""
    for cell in cells:
        below = filled(cell.split("\n")[1:])
        starts = [line.partition(sign)[0].strip() for line in below if sign in line]
        if cell is not cells[0] and is_id(cells[0]):
            if any(is_id(start) and start.isdigit() == cells[0].isdigit() for start in starts):
                return True
        else:  # In a sentence, a space follows a comma. Between cells, there is usually none.
            signs = cell.count(sign) - (0 if padded else cell.count(sign + " "))
            if signs >= len(below) * (len(cells) - 1) > 0:
                return True
    return False

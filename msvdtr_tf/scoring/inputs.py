"""Pairs the outputs of one or more systems with their references, by id or by line."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.corpus import Corpus, ReadOptions, Row, match_ids, msvd, read_lines
from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.reading.columns import (
    ID,
    NOT_TEXT,
)
from msvdtr_tf.corpus.reading.id_map import find_id_map
from msvdtr_tf.corpus.reading.layout import (
    CAPTION_NUMBER,
)
from msvdtr_tf.corpus.reading.table import filled
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.scoring.entries import (
    Entry,
    TextFile,
    language_of,
    open_file,
    read_captions,
    read_entries,
)
from msvdtr_tf.scoring.metrics import Hypotheses, References, check_pairing

logger = logging.getLogger(__name__)

FORMATS = ("keyed", "plain")
_MEND = "Every output needs references; `subset` leaves out the references that have no output."


@dataclass(frozen=True)
class Inputs:
    """The arguments for `score` and `compare`, as read from files.

    Attributes:
        systems: Each system's outputs, under the name of its file.
        references: The references, by id or in the order of the lines.
        language: The language of the text.
        groups: The clip of each item, if known, so that `compare` can resample whole clips.
    """

    systems: dict[str, Hypotheses]
    references: References
    language: str
    groups: list[str] | None = None


def read_inputs(
    outputs: Sequence[str | Path],
    references: Sequence[str | Path],
    *,
    format: str | None = None,
    language: str | None = None,
    clips: str | Path | None = None,
    subset: bool = False,
    encoding: str | None = None,
    max_line_length: int = ReadOptions.max_line_length,
) -> Inputs:
    """Read the outputs of one or more systems, and their references.

    Args:
        outputs: One file for each system. `-` is standard input.
        references: One or more files of references.
        format: `keyed` pairs by id and `plain` by line. By default the files decide.
        language: The text's language, which selects a table's column or rows. By default the
            only language that the references name, or else `tr`.
        clips: A file with the clip id of each item, one a line, for `Inputs.groups`. Plain
            outputs scored against a corpus's table take its ids by default.
        subset: Leave out the references of ids that the first system lacks.
        encoding: The encoding of all files, if it is not UTF-8, UTF-16 or Windows-1254.
        max_line_length: The most characters in a caption of a keyed file. ROUGE-L's time and
            memory grow with its square.

    Returns:
        The arguments for `score` and `compare`. Ids are spelled as the first system spells them.

    Raises:
        UserError: If a file cannot be read, or the outputs and references do not pair up.
    """
    if format not in (None, *FORMATS):
        raise UserError(f"There is no format called {format!r}. {suggest(format or '', FORMATS)}")
    if not outputs or not references:
        raise UserError("Name at least one file of outputs and one of references.")
    language = base_language(language) if language else None
    output_files = [open_file(path, format, encoding, language, by_line=False) for path in outputs]
    by_line = not any(ID in file.roles for file in output_files)
    reference_files = [open_file(path, format, encoding, language, by_line) for path in references]
    files = [*output_files, *reference_files]
    keyed = format == "keyed" if format else _are_keyed(output_files, reference_files)
    language = language or language_of(reference_files[0], keyed)

    systems: Sequence[Hypotheses]
    pooled: References
    groups = None
    if keyed:
        first, *others = (_keyed_outputs(file, language, max_line_length) for file in output_files)
        systems = [first, *(_respelled(system, first) for system in others)]
        pooled = _keyed_references(reference_files, language, max_line_length, first, subset)
    else:
        columns = [_by_line(file, files, language, format == "plain") for file in files]
        _trim_blank_ends(files, columns)
        systems = [[_only_output(entry) for entry in rows] for rows in columns[: len(outputs)]]
        for file, rows in zip(reference_files, columns[len(outputs) :], strict=True):
            check_pairing(files[0].name, systems[0], file.name, [entry.texts for entry in rows])
        by_row = zip(*columns[len(outputs) :], strict=True)
        pooled = [tuple(text for entry in row for text in entry.texts) for row in by_row]
        if any(entry.id for entry in columns[len(outputs)]):
            groups = [entry.id for entry in columns[len(outputs)]]

    named: dict[str, Hypotheses] = {}
    source = ", ".join(file.name for file in reference_files)
    for number, file in enumerate(output_files, 1):
        system = systems[number - 1]
        check_pairing(file.name, system, source, pooled, mend=_MEND)
        named[f"{file.name} ({number})" if file.name in named else file.name] = system
    if clips is not None:
        groups = _read_clips(Path(clips), len(pooled), encoding)
    return Inputs(named, pooled, language, groups)


def _are_keyed(outputs: Sequence[TextFile], references: Sequence[TextFile]) -> bool:
    """Decide whether to pair the files by id. Refuse them if only some have ids."""
    files = [*outputs, *references]
    if all(ID in file.roles for file in files) and not _open_with_counts(outputs[0], references[0]):
        if any(file.is_table for file in files):
            return True
        logger.warning(
            "The files are paired by line. If they open with ids, pass `format='keyed'`."
        )
    with_ids = [file for file in outputs if file.is_table and ID in file.roles]
    with_ids += [file for file in references if file.is_table and not _has_row_for_line(file)]
    if with_ids and (plain := next((file for file in files if ID not in file.roles), None)):
        raise UserError(
            f"{with_ids[0].name} has ids, but {plain.name} has none. Give both as id<TAB>text, or "
            "pass `format='plain'` to pair whole lines in order."
        )
    return False


def _open_with_counts(outputs: TextFile, references: TextFile) -> bool:
    """Tell whether the outputs start with numbers that are words, as in "3 men", and not ids."""
    starts = {line.split()[0] for line in filled(outputs.lines) if not outputs.is_table}
    is_numbered = bool(starts) and all(map(str.isdigit, starts))
    return is_numbered and starts.isdisjoint(re.findall(r"\w+", " ".join(references.lines)))


def _has_row_for_line(file: TextFile) -> bool:
    """Tell whether a table's rows can be paired with plain lines. `id<TAB>text` lines cannot."""
    is_headed = file.layout is not None and file.header is not file.layout.table.header
    is_parallel = sum(role not in NOT_TEXT for role in file.roles) > 1
    return file.is_table and (is_headed or is_parallel or ID not in file.roles)


def _only_output(entry: Entry) -> str:
    if len(entry.texts) > 1:
        raise UserError(f"{entry.place} holds several outputs. Keep one column of text.")
    return entry.texts[0]


def _keyed_outputs(file: TextFile, language: str, max_length: int) -> dict[str, str]:
    entries = read_captions(file, language, max_length)
    if len({entry.id for entry in entries}) < len(entries):  # perhaps spans of one video
        entries = read_captions(file, language, max_length, as_clips=True)
    first: dict[str, Entry] = {}
    for entry in entries:
        if first.setdefault(entry.id, entry) is not entry:
            raise UserError(
                f"{entry.place} is a second output for the id {entry.id!r}, after "
                f"{first[entry.id].place}. Keep one for each id; only references may repeat an id."
            )
    return {id: _only_output(entry) for id, entry in first.items()}


def _keyed_references(
    files: Sequence[TextFile],
    language: str,
    max_length: int,
    outputs: Collection[str],
    subset: bool,
) -> dict[str, list[str]]:
    """Collect all references under the outputs' ids, matching x.avi to x only where needed."""
    written = [read_captions(file, language, max_length) for file in files]
    agree = {entry.id for entries in written for entry in entries}.issuperset(outputs)
    pooled: dict[str, list[str]] = {}
    for file, entries in zip(files, written, strict=True):
        matches: dict[str, str] = {}
        if not (agree and (subset or any(entry.id in outputs for entry in entries))):
            entries = read_captions(file, language, max_length, as_clips=True)
            aliases = file.layout.table.aliases if file.layout else {}
            if entries and msvd.is_msvd_id(without_media_ending(entries[0].id)):
                aliases = aliases or find_id_map(Path(file.name).parent)
            matches = _match((entry.id for entry in entries), outputs, aliases)
        for entry in entries:
            pooled.setdefault(matches.get(entry.id, entry.id), []).extend(entry.texts)
    if not subset:
        return pooled
    kept = {id: texts for id, texts in pooled.items() if id in outputs}
    logger.info("Scoring %d of the references' %d ids.", len(kept), len(pooled))
    return kept


def _match(ids: Iterable[str], outputs: Iterable[str], aliases: dict[str, str]) -> dict[str, str]:
    """Map ids to the outputs' ids for the same clips, as `fit` maps them to video files."""
    spelled = {CAPTION_NUMBER.sub("", id): id for id in outputs}
    clips = {id: CAPTION_NUMBER.sub("", id) for id in ids}
    rows = [Row(clip, {}, "", 0) for clip in clips.values()]
    matches = match_ids(Corpus({"test": rows}, (), {}, aliases, {}), spelled)
    return {id: spelled[matches[clip]] for id, clip in clips.items() if clip in matches}


def _respelled(system: dict[str, str], first: Mapping[str, str]) -> dict[str, str]:
    """Spell a system's ids as the first system does, unless that would merge two of them."""
    matches = _match(system, first, {})
    respelled = {matches.get(id, id): text for id, text in system.items()}
    return respelled if system.keys() != first.keys() and len(respelled) == len(system) else system


def _by_line(file: TextFile, files: Sequence[TextFile], language: str, forced: bool) -> list[Entry]:
    """Return a file's items in order: a table's rows, or else its whole lines."""
    is_table = _has_row_for_line(file)
    if forced:  # outputs that are themselves JSON or CSV can be scored as text
        is_table &= bool(file.header) and any(f.is_tabbed or not f.header for f in files)
    if file.layout and file.layout.table.joiner and len(file.roles) == 1:
        # In a single column, the first line is no header if another file has as many lines.
        rows = (f.layout.records if f.layout and f.header else f.lines for f in files)
        is_table &= len(file.lines) not in map(len, rows)
    if is_table:
        return read_entries(file, language)
    return [Entry("", [line], file.name) for line in file.lines]


def _trim_blank_ends(files: Sequence[TextFile], columns: Sequence[list[Entry]]) -> None:
    """Remove the blank lines that a file has beyond the end of the shortest one."""
    shortest = min(map(len, columns))
    for file, column in zip(files, columns, strict=True):
        if column[shortest:] and not any(filled(entry.texts) for entry in column[shortest:]):
            logger.info("%s: left out the blank lines after line %d.", file.name, shortest)
            del column[shortest:]


def _read_clips(path: Path, items: int, encoding: str | None) -> list[str]:
    clips = [line.strip() for line in read_lines(path, encoding)]
    if len(clips) != items:
        raise UserError(
            f"{path} has {len(clips)} lines for {items} items. Give each item's clip id on a line."
        )
    if "" in clips:
        raise UserError(f"{path}:{clips.index('') + 1} is blank. Give that item's clip id.")
    return clips

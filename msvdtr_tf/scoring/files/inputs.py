"""Reads the files of one scoring job, and pairs them by id or by line."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.corpus import ReadOptions, read_lines
from msvdtr_tf.corpus.reading.table import too_long
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.scoring.files.columns import Entry, languages_among
from msvdtr_tf.scoring.files.sentence_file import SentenceFile, open_sentences
from msvdtr_tf.scoring.items import Hypotheses, References, check_pairing

logger = logging.getLogger(__name__)

FORMATS = ("keyed", "plain")
_DEFAULT_LANGUAGE = "tr"
_MEND = "Every output needs references; --subset leaves out the references that have no output."
_LINES_TO_JUDGE_LANGUAGE = 50


@dataclass(frozen=True)
class Inputs:
    """Each file's outputs under its name, and what `score` and `compare` need beside them."""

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
    """Read one file for each system and one or more of references. `-` is standard input.

    Args:
        format: `keyed` pairs by id and `plain` by line. By default the files decide.
        language: The text's language, and its column in a table with a header. By default the
            only language that the references' header names, or else `tr`.
        clips: A file with the clip id of each item, one a line, for `Inputs.groups`. Plain
            outputs scored against a corpus's table take its ids by default.
        subset: Leave out the references of ids that the first system lacks.
        encoding: Of every file, where it is not UTF-8, UTF-16 or Windows-1254.
        max_line_length: The most characters in a caption of a keyed file. ROUGE-L's time and
            memory grow with its square.
    """
    if format not in (None, *FORMATS):
        raise UserError(f"There is no format called {format!r}. {suggest(format or '', FORMATS)}")
    if not outputs or not references:
        raise UserError("Name at least one file of outputs and one of references.")
    output_files = [open_sentences(path, format, encoding) for path in outputs]
    reference_files = [open_sentences(path, format, encoding) for path in references]
    keyed = format == "keyed" if format else _are_keyed(output_files, reference_files)
    language = base_language(language) if language else _language_of(reference_files[0], keyed)

    systems: list[Hypotheses]
    pooled: References
    groups = None
    if keyed:
        systems = [
            _keyed_outputs(_captions([file], language, max_line_length)) for file in output_files
        ]
        captions = _captions(reference_files, language, max_line_length)
        pooled = _keyed_references(captions, systems[0] if subset else None)
    else:
        sentences = [file.sentences(language) for file in output_files]
        columns = [file.sentences(language) for file in reference_files]
        _trim_blank_ends([*output_files, *reference_files], [*sentences, *columns])
        systems = list(sentences)
        for file, column in zip(reference_files, columns, strict=True):
            check_pairing(output_files[0].name, systems[0], file.name, column)
        pooled = list(zip(*columns, strict=True))
        if reference_files[0].header and reference_files[0].has_ids:
            groups = [entry.id for entry in reference_files[0].entries(language)]

    named: dict[str, Hypotheses] = {}
    source = ", ".join(file.name for file in reference_files)
    for number, (file, system) in enumerate(zip(output_files, systems, strict=True), 1):
        check_pairing(file.name, system, source, pooled, mend=_MEND)
        named[f"{file.name} ({number})" if file.name in named else file.name] = system
    if clips is not None:
        groups = _read_clips(Path(clips), len(pooled), encoding)
    return Inputs(named, pooled, language, groups)


def _language_of(references: SentenceFile, keyed: bool) -> str:
    named = languages_among(references.header)
    if len(named) == 1 and named[0] != _DEFAULT_LANGUAGE:
        logger.info("The language is %r, as the header of %s says.", named[0], references.name)
        return named[0]
    enough = len(references.lines) >= _LINES_TO_JUDGE_LANGUAGE and not references.is_json
    if keyed and enough and not any(re.search("[ıİğĞşŞ]", line) for line in references.lines):
        logger.warning(
            "%s is scored as Turkish but has none of its letters. Name the language with --lang.",
            references.name,
        )
    return _DEFAULT_LANGUAGE


def _are_keyed(outputs: Sequence[SentenceFile], references: Sequence[SentenceFile]) -> bool:
    files = [*outputs, *references]
    if all(file.has_ids for file in files):
        return True
    # A corpus's table also serves plain outputs, such as a multimodal translator's.
    with_ids = [file for file in outputs if file.has_ids]
    with_ids += [file for file in references if file.has_ids and not file.header]
    if with_ids:
        plain = next(file for file in files if not file.has_ids)
        raise UserError(
            f"{with_ids[0].name} has ids, but {plain.name} has none. Give both as id<TAB>text, or "
            "pass --format plain to pair whole lines in order."
        )
    return False


def _trim_blank_ends(files: Sequence[SentenceFile], columns: Sequence[list[str]]) -> None:
    """Remove the blank lines that a file has beyond the end of the shortest one."""
    shortest = min(map(len, columns))
    for file, column in zip(files, columns, strict=True):
        if len(column) > shortest and not "".join(column[shortest:]).strip():
            logger.info("%s: left out the blank lines after line %d.", file.name, shortest)
            del column[shortest:]


def _captions(files: Sequence[SentenceFile], language: str, max_length: int) -> Iterator[Entry]:
    for file in files:
        for entry in file.entries(language):
            if len(entry.text) > max_length:
                raise too_long(entry.place, len(entry.text), max_length)
            yield entry


def _keyed_outputs(entries: Iterable[Entry]) -> dict[str, str]:
    first: dict[str, Entry] = {}
    for entry in entries:
        if entry.id in first:
            raise UserError(
                f"{entry.place} is a second output for the id {entry.id!r}, after "
                f"{first[entry.id].place}. Keep one for each id; only references may repeat an id."
            )
        first[entry.id] = entry
    return {id: entry.text for id, entry in first.items()}


def _keyed_references(entries: Iterable[Entry], only: Hypotheses | None) -> dict[str, list[str]]:
    pooled: dict[str, list[str]] = {}
    for entry in entries:
        pooled.setdefault(entry.id, []).append(entry.text)
    if only is None:
        return pooled
    kept = {id: texts for id, texts in pooled.items() if id in only}
    logger.info("Scoring %d of the references' %d ids.", len(kept), len(pooled))
    return kept


def _read_clips(path: Path, items: int, encoding: str | None) -> list[str]:
    clips = [line.strip() for line in read_lines(path, encoding)]
    if len(clips) != items:
        raise UserError(
            f"{path} has {len(clips)} lines for {items} items. Give each item's clip id on a line."
        )
    if "" in clips:
        raise UserError(f"{path}:{clips.index('') + 1} is blank. Give that item's clip id.")
    return clips

"""Turns a corrected review sheet into a corpus."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.corpus.building.corrections import Correction, Corrections, read_corrections
from msvdtr_tf.corpus.building.sheet import DROP, OK
from msvdtr_tf.corpus.building.translators import expect_languages
from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.storage.locks import new_folder

# What became of a row. The first three are the values of the column "review".
EDITED, APPROVED, UNREVIEWED = "edited", "approved", "unreviewed"
DROPPED, SET_ASIDE = "dropped", "set aside"


@dataclass(frozen=True)
class MergeReport:
    """`edit_rate` is the TER of the drafts against their reviewed forms: word edits in 100 words.

    `missing` counts the rows that were deleted from the sheet.
    """

    written: int
    edited: int
    approved: int
    unreviewed: int
    dropped: int
    set_aside: int
    missing: int
    edit_rate: float | None


def merge_sheet(
    sheet: Path,
    folder: Path,
    reviewed_only: bool = False,
    source: str | None = None,
    target: str | None = None,
) -> MergeReport:
    """Write train, val and test files to a new folder, each row marked with its review."""
    corrections = read_corrections(Path(sheet))
    expect_languages(sheet, (corrections.source, corrections.target), source, target)
    outcomes = [(row, _outcome(row)) for row in corrections.rows]
    wanted = (EDITED, APPROVED) if reviewed_only else (EDITED, APPROVED, UNREVIEWED)
    kept = [(row, outcome) for row, outcome in outcomes if outcome in wanted]
    if not kept:
        kind = "reviewed" if reviewed_only else "translated"
        raise UserError(f"{sheet} has no {kind} rows. Correct some, or set their status to {OK}.")
    with new_folder(Path(folder)) as partial:
        _write(corrections, kept, partial)
    counts = Counter(outcome for _, outcome in outcomes)
    return MergeReport(
        written=len(kept),
        edited=counts[EDITED],
        approved=counts[APPROVED],
        unreviewed=counts[UNREVIEWED],
        dropped=counts[DROPPED],
        set_aside=counts[SET_ASIDE],
        missing=corrections.missing,
        edit_rate=_edit_rate([row for row, outcome in kept if outcome != UNREVIEWED]),
    )


def _outcome(row: Correction) -> str:
    if row.is_set_aside and not row.translation:
        return SET_ASIDE
    if row.status == DROP or not row.translation or not row.sentence:
        return DROPPED
    if row.translation != row.draft:
        return EDITED
    return APPROVED if row.status == OK else UNREVIEWED


def _write(corrections: Corrections, kept: list[tuple[Correction, str]], folder: Path) -> None:
    header = ["id", "start", "end", corrections.source, corrections.target, "review"]
    table = [
        [row.clip, row.start, row.end, row.sentence, row.translation, outcome]
        for row, outcome in kept
    ]
    used = [index for index in range(len(header)) if any(cells[index] for cells in table)]
    splits: dict[str, list[list[str]]] = defaultdict(lambda: [header])
    for (row, _), cells in zip(kept, table, strict=True):
        splits[row.split].append(cells)
    for split, lines in splits.items():
        text = "".join("\t".join(cells[index] for index in used) + "\n" for cells in lines)
        write_text(folder / f"{split}.tsv", text)
    pairs = {
        without_media_ending(row.clip): row.alias for row, _ in kept if row.alias and not row.start
    }
    if pairs:
        text = "".join(f"{clip}\t{alias}\n" for clip, alias in pairs.items())
        write_text(folder / "id_mapping.txt", text)


def _edit_rate(reviewed: list[Correction]) -> float | None:
    from sacrebleu.metrics import TER  # slow to import

    rows = [row for row in reviewed if not row.is_set_aside]
    if not rows:
        return None
    drafts, corrected = [row.draft for row in rows], [row.translation for row in rows]
    return TER(case_sensitive=True).corpus_score(drafts, [corrected]).score

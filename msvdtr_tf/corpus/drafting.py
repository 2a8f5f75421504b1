"""Translates a corpus by machine, and marks the translations that a reviewer should check first."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import regex

from msvdtr_tf.corpus.checking import VERY_UNEQUAL, LengthRatio
from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.languages import can_identify, foreign_language, require_language
from msvdtr_tf.corpus.model import Corpus, Row
from msvdtr_tf.corpus.sheet import MOST_ROWS, REVIEW, SET_ASIDE, SheetRow, cell_text, write_sheet
from msvdtr_tf.corpus.translators import Translation, Translator, translate_all
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize
from msvdtr_tf.storage.locks import exclusively

logger = logging.getLogger(__name__)

_LONGEST = 600
_ADDRESS = regex.compile(r"(?i)https?://|\bwww\.|\w@\w+\.\w")
_LETTER = regex.compile(r"[\p{L}\p{M}]")
_ONE_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{P}\d]+")
_GARBLED = regex.compile(r"\ufffd|(\p{L})\1{4}")
_REPEATED = regex.compile(r"\b(\w+(?: \w+){0,3})(?: \1\b){2}|\b(\w+ \w+) \2\b")
_NUMBER = regex.compile(r"\d+")


@dataclass(frozen=True)
class DraftReport:
    """What `draft_sheet` wrote.

    Attributes:
        drafted: Rows with a draft translation.
        flagged: Those of them that show a sign of a mistranslation.
        set_aside: The number of noisy sentences that were not translated, by reason.
    """

    drafted: int
    flagged: int
    set_aside: dict[str, int]


def check_sheet_name(sheet: Path) -> None:
    """Refuse a name that does not end in .xlsx, or that is taken."""
    if sheet.suffix.lower() != ".xlsx":
        raise UserError(f"A review sheet is a workbook, so end its name in .xlsx: {sheet}.")
    if sheet.exists():
        raise UserError(f"{sheet} exists and may hold corrections. Choose another `sheet`.")


def draft_sheet(
    corpus: Corpus,
    translator: Translator,
    sheet: Path,
    keep_noisy: bool = False,
    batch_size: int = 256,
) -> DraftReport:
    """Translate a corpus by machine, and write the drafts to a workbook for review.

    Each distinct sentence is translated once, and a translation that the corpus already has is
    kept as the draft. After an interruption, the same call continues where it stopped.

    Args:
        corpus: The corpus, with text in the translator's source language.
        translator: What translates, and between which languages.
        sheet: The new .xlsx file.
        keep_noisy: Also translate the sentences that look like noise, such as web addresses.
        batch_size: How many sentences the translator gets at once.

    Returns:
        The counts of drafted, flagged and noisy rows.

    Raises:
        UserError: If the sheet exists, the corpus does not fit a workbook or lacks the source
            language, or the translator fails.
    """
    sheet = Path(sheet)
    check_sheet_name(sheet)
    source, target = translator.source, translator.target
    rows = _rows_to_draft(corpus, source, target)
    is_caption = rows[0][1].clip is not None
    sentences = list(dict.fromkeys(row.texts[source] for _, row in rows if target not in row.texts))
    noise = {} if keep_noisy else {text: noise_in(text, source, is_caption) for text in sentences}
    journal = sheet.with_name(sheet.name + ".progress")
    with exclusively(sheet):
        wanted = [sentence for sentence in sentences if not noise.get(sentence)]
        drafts = translate_all(wanted, translator, journal, batch_size)
        pairs = [
            (text, Translation(row.texts[target]) if target in row.texts else drafts.get(text))
            for _, row in rows
            for text in [row.texts[source]]
        ]
        drafted = {(text, draft) for text, draft in pairs if draft is not None}
        lengths = LengthRatio((text, draft.text) for text, draft in drafted)
        doubts = {pair: doubt_about(*pair, source, target, lengths) for pair in drafted}
        review, aside = [], []
        for number, ((split, row), (text, draft)) in enumerate(zip(rows, pairs, strict=True), 1):
            clip = row.clip or ""
            alias, span = corpus.aliases.get(without_media_ending(clip)), corpus.spans.get(clip)
            place = (number, split, row.clip, alias, span, text)
            if draft is None:
                aside.append(SheetRow(*place, "", None, noise[text] or ""))
            else:
                doubt, reasons = doubts[text, draft]
                review.append(SheetRow(*place, draft.text, round(doubt, 3), ", ".join(reasons)))
        review.sort(key=lambda row: (-(row.doubt or 0), row.sentence))  # equal sentences together
        check_sheet_name(sheet)  # hours may have passed
        write_sheet(sheet, source, target, {REVIEW: review, SET_ASIDE: aside})
        journal.unlink(missing_ok=True)
    flagged = sum(1 for row in review if row.why)
    return DraftReport(len(review), flagged, dict(Counter(row.why for row in aside).most_common()))


def _rows_to_draft(corpus: Corpus, source: str, target: str) -> list[tuple[str, Row]]:
    require_language(corpus.languages, source, "The source language")
    if source == target:
        raise UserError(f"The source and the target are both {source}. Name another `target`.")
    every = [(split, row) for split, rows in corpus.splits.items() for row in rows]
    rows = [(split, row) for split, row in every if source in row.texts]
    if len(rows) < len(every):
        logger.warning("Left out %d rows that have no %s text.", len(every) - len(rows), source)
    if others := [name for name in corpus.languages if name not in (source, target)]:
        logger.warning("The sheet holds two languages, so %s is left out.", ", ".join(others))
    if len(rows) > MOST_ROWS:
        raise UserError(f"Excel shows {MOST_ROWS:,} rows, not {len(rows):,}. Draft it in parts.")
    for _, row in rows:  # refused now, and not after hours of translating
        for text in filter(None, map(row.texts.get, (source, target))):
            cell_text(text, row.place)
    return rows


def noise_in(text: str, language: str, is_caption: bool) -> str | None:
    """Return why a sentence should be set aside, or None."""
    if len(text) > _LONGEST:
        return "very long"
    if _ADDRESS.search(text):
        return "web or mail address"
    if 2 * len(_LETTER.findall(text)) < len(text.replace(" ", "")):
        return "mostly not letters"
    if _GARBLED.search(text):
        return "garbled"
    if is_caption and _ONE_WORD.fullmatch(text):
        return "one word"
    if can_identify(language) and foreign_language(text, language):
        return "other language"
    return None


def doubt_about(
    sentence: str, draft: Translation, source: str, target: str, lengths: LengthRatio
) -> tuple[float, list[str]]:
    """Score how doubtful a draft is, and list the reasons.

    Each sign of a mistranslation adds 1. A low score from the translator adds up to 1 more.
    """
    words, original = (
        normalize(draft.text, "caption", target),
        normalize(sentence, "caption", source),
    )
    if not words:
        return 9.0, ["empty"]
    inequality = lengths.inequality(sentence, draft.text)
    numbers = set(_NUMBER.findall(sentence))
    signs = {
        "not translated": normalize(draft.text, "caption", source) == original,
        "other language": can_identify(target) and foreign_language(draft.text, target),
        "unequal length": inequality > VERY_UNEQUAL,
        "repeats itself": _REPEATED.search(words) and not _REPEATED.search(original),
        "numbers differ": numbers and numbers != set(_NUMBER.findall(draft.text)),
        "unknown word": "<unk>" in draft.text or "⁇" in draft.text,
        "translator unsure": draft.doubtful,
    }
    reasons = [reason for reason, seen in signs.items() if seen]
    sureness = 1 / inequality if draft.score is None else math.exp(min(draft.score, 0))
    return len(reasons) + 1 - sureness, reasons

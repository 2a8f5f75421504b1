"""Counts a corpus's words and parts of speech, and plots them as the paper's Figure 3 does."""

import logging
import random
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import regex

from msvdtr_tf.corpus import msvd
from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.model import Corpus, Row
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.language import normalize
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.atomic import atomic_path

logger = logging.getLogger(__name__)

Histogram = dict[int, int]  # how many captions have each count
_INSTALL_HINT = "Install the taggers, in msvdtr-tf's source folder, with: pip install '.[tagging]'"
_PACKAGES = {"en": "HanTa", "tr": "zemberek"}
_ENGLISH_TOKEN = regex.compile(r"\w+(?=n't)|n't|'\w+|\w+(?:-\w+)*|\S")
PLOT_ENDINGS = (".png", ".svg", ".pdf")
_SHOWN = 0.995  # the share of captions plotted, so that an outlier does not stretch the axis


@dataclass(frozen=True)
class PartsOfSpeech:
    """Counts of common nouns and main verbs.

    Attributes:
        captions: How many captions were tagged.
        nouns: The nouns in those captions.
        verbs: The verbs in those captions.
        nouns_per_caption: How many captions have each number of nouns.
        verbs_per_caption: How many captions have each number of verbs.
    """

    captions: int
    nouns: int
    verbs: int
    nouns_per_caption: Histogram
    verbs_per_caption: Histogram


@dataclass(frozen=True)
class LanguageStatistics:
    """Counts for one language, in lower case and without punctuation.

    Attributes:
        captions: The number of texts.
        words: The number of words in them.
        vocabulary: The number of distinct words.
        words_per_caption: How many captions have each number of words.
        tagged: The counts of nouns and verbs, if they were asked for.
    """

    captions: int
    words: int
    vocabulary: int
    words_per_caption: Histogram
    tagged: PartsOfSpeech | None = None


@dataclass(frozen=True)
class Statistics:
    """The size of a corpus or of one of its splits.

    Attributes:
        videos: The number of videos. Spans of one video count once.
        clips: The number of clips.
        mean_seconds: The mean length of a clip, if all are time spans or have MSVD's names.
        captions: The number of rows.
        languages: The counts for each language.
        splits: The same figures for each split.
    """

    videos: int
    clips: int
    mean_seconds: float | None
    captions: int
    languages: dict[str, LanguageStatistics]
    splits: dict[str, "Statistics"] = field(default_factory=dict)


def only_split(corpus: Corpus, split: str) -> Corpus:
    """Return the corpus without its other splits."""
    if split not in corpus.splits:
        raise UserError(f"The data has no {split} split. {suggest(split, corpus.splits)}")
    return replace(corpus, splits={split: corpus.splits[split]})


def describe(corpus: Corpus, tag: Iterable[str] = (), sample: int | None = 2000) -> Statistics:
    """Count the clips, captions and words of a corpus and of each of its splits.

    Args:
        corpus: The corpus.
        tag: The languages in which to count nouns and verbs too: `en`, `tr` or both.
        sample: How many captions to tag, drawn with a fixed seed. None tags them all.

    Returns:
        The counts.

    Raises:
        UserError: If a language in `tag` has no tagger, or the `tagging` extra is not installed.
    """
    taggers = {language: tagger_for(language) for language in tag}
    whole = {language: _WordCounts() for language in corpus.languages}
    splits = {}
    for split, rows in corpus.splits.items():
        counts = {language: _WordCounts.of(rows, language) for language in corpus.languages}
        splits[split] = _statistics(only_split(corpus, split), counts)
        for language, counted in counts.items():
            whole[language].vocabulary.update(counted.vocabulary)
            whole[language].lengths.update(counted.lengths)
    statistics = replace(_statistics(corpus, whole), splits=splits)
    for language, tagger in taggers.items():
        texts = [row.texts[language] for row in corpus.rows() if language in row.texts]
        if sample is not None and sample < len(texts):
            texts = random.Random(0).sample(texts, sample)
        unique = list(dict.fromkeys(texts))
        tags = {
            text: tagger(text) for text in progress_bar(unique, f"Tagging {language}", "caption")
        }
        nouns, verbs = [tags[text].nouns for text in texts], [tags[text].verbs for text in texts]
        tagged = PartsOfSpeech(
            len(texts),
            sum(nouns),
            sum(verbs),
            _histogram(Counter(nouns)),
            _histogram(Counter(verbs)),
        )
        statistics.languages[language] = replace(statistics.languages[language], tagged=tagged)
    return statistics


@dataclass
class _WordCounts:
    vocabulary: set[str] = field(default_factory=set)
    lengths: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, rows: list[Row], language: str) -> "_WordCounts":
        counts = cls()
        texts = Counter(row.texts[language] for row in rows if language in row.texts)
        for text, times in texts.items():
            words = normalize(text, "caption", language).split()
            counts.vocabulary.update(words)
            counts.lengths[len(words)] += times
        return counts


def _statistics(corpus: Corpus, counts: dict[str, _WordCounts]) -> Statistics:
    clips = {without_media_ending(clip) for clip in corpus.clip_ids()}
    lengths = [_seconds(corpus, clip) for clip in clips]
    known = [length for length in lengths if length is not None]
    return Statistics(
        videos=len({corpus.spans[clip].video if clip in corpus.spans else clip for clip in clips}),
        clips=len(clips),
        mean_seconds=fmean(known) if known and len(known) == len(clips) else None,
        captions=sum(map(len, corpus.splits.values())),
        languages={
            language: LanguageStatistics(
                captions=counted.lengths.total(),
                words=sum(length * times for length, times in counted.lengths.items()),
                vocabulary=len(counted.vocabulary),
                words_per_caption=_histogram(counted.lengths),
            )
            for language, counted in counts.items()
        },
    )


def _seconds(corpus: Corpus, clip: str) -> float | None:
    if span := corpus.spans.get(clip):
        return span.end - span.start
    return msvd.seconds_in_name(clip) or msvd.seconds_in_name(corpus.aliases.get(clip, ""))


def _histogram(counts: Counter[int]) -> Histogram:
    return dict(sorted(counts.items()))


class Counts(NamedTuple):
    """Common nouns and main verbs, as NOUN and VERB in Universal Dependencies."""

    nouns: int
    verbs: int


Tagger = Callable[[str], Counts]


def languages_to_tag(languages: Iterable[str], required: bool) -> list[str]:
    """Return the languages that have a tagger. Unless `required`, it must be installed too."""
    chosen = []
    for language in languages:
        if language not in _PACKAGES:
            logger.info("There is no tagger for %s, so only its words are counted.", language)
        elif required or find_spec(_PACKAGES[language]):
            chosen.append(language)
        else:
            logger.info("Nouns and verbs in %s are not counted. %s", language, _INSTALL_HINT)
    return chosen


@cache
def tagger_for(language: str) -> Tagger:
    """Return a function that counts the nouns and verbs of a sentence in `en` or `tr`."""
    if language not in _PACKAGES:
        raise UserError(f"There is no tagger for {language}, only for {' and '.join(_PACKAGES)}.")
    try:
        return _turkish() if language == "tr" else _english()
    except ImportError as error:
        raise UserError(f"Cannot tag {language}: {error}. {_INSTALL_HINT}") from error


def _english() -> Tagger:
    from HanTa.HanoverTagger import HanoverTagger

    # By its full path: given a bare name, HanTa would load a file from the working folder.
    model = HanoverTagger(str(files("HanTa") / "morphmodel_en.pgz"))

    def count(text: str) -> Counts:
        words = _ENGLISH_TOKEN.findall(text.replace("’", "'"))
        tags = model.tag_sent(words, taglevel=0) if words else []
        # CLAWS tags: NN is a common noun, and VV a verb other than be, do, have and the modals.
        return Counts(sum(tag[:2] == "NN" for tag in tags), sum(tag[:2] == "VV" for tag in tags))

    return count


def _turkish() -> Tagger:
    root = logging.getLogger()
    level, handlers = root.level, root.handlers[:]
    with warnings.catch_warnings(action="ignore"):  # of pkg_resources, which it still uses
        try:
            from zemberek import TurkishMorphology
        finally:  # importing it sends everybody's log to standard output
            root.setLevel(level)
            root.handlers[:] = handlers
        morphology = TurkishMorphology.create_with_defaults()

    def count(text: str) -> Counts:
        words = morphology.analyze_sentence(text)
        best = morphology.disambiguate(text, words).best_analysis() if words else []
        # The dictionary entry decides, so that a participle such as "koşan" is a verb.
        kinds = [
            word.item.primary_pos.name
            for word in best
            if not word.is_unknown() and word.item.secondary_pos.name != "ProperNoun"
        ]
        return Counts(kinds.count("Noun"), kinds.count("Verb"))

    return count


def check_plot_name(path: Path) -> None:
    """Refuse a file name whose ending is not a plot format."""
    if path.suffix.lower() not in PLOT_ENDINGS:
        raise UserError(f"Cannot plot to {path}: end its name in {', '.join(PLOT_ENDINGS)}.")


def plot_distributions(statistics: Statistics, path: Path) -> None:
    """Plot how many words the captions have, and how many nouns and verbs if those were counted.

    Args:
        statistics: What `describe` returned.
        path: The file to write. Its name ends in .png, .svg or .pdf.

    Raises:
        UserError: If the name has another ending, or the file cannot be written.
    """
    from matplotlib.figure import Figure  # slow to import
    from matplotlib.ticker import MaxNLocator

    check_plot_name(path)
    languages = statistics.languages
    panels = {"Words": {name: counted.words_per_caption for name, counted in languages.items()}}
    if tagged := {name: counted.tagged for name, counted in languages.items() if counted.tagged}:
        panels["Nouns"] = {name: parts.nouns_per_caption for name, parts in tagged.items()}
        panels["Verbs"] = {name: parts.verbs_per_caption for name, parts in tagged.items()}
    figure = Figure(figsize=(4.5 * len(panels), 3.4), layout="constrained")
    for position, (title, histograms) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), position)
        width = 0.8 / len(histograms)
        last = max(map(_last_shown, histograms.values()))
        for order, (name, histogram) in enumerate(histograms.items()):
            counts = [count for count in histogram if count <= last]
            axes.bar(
                [count - 0.4 + width * (order + 0.5) for count in counts],
                [100 * histogram[count] / sum(histogram.values()) for count in counts],
                width,
                label=name.replace("$", r"\$"),
                color=f"C{list(languages).index(name)}",
            )
        axes.set(xlabel=f"{title} in a caption", ylabel="Captions (%)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=150)


def _last_shown(histogram: Histogram) -> int:
    enough = _SHOWN * sum(histogram.values())
    totals = zip(histogram, accumulate(histogram.values()), strict=True)
    return next((count for count, total in totals if total >= enough), 0)

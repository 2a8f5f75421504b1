"""Reads the pairs and the lexicon that `en-tr` learns from, and decides which words it knows."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msvdtr_tf.language import Entry

Pair = tuple[str, str]

WRITTEN = Path(__file__).with_name("model-written")
HELD_OUT_ONE_IN = 60
# In how many sentences a word must occur for the model to translate it itself: one that the
# lexicon has, any other, and one with a capital.
LEARNED_FROM, GUESSED_FROM, CAPITAL_FROM = 8, 2, 20
# These are translated despite their capital, as in "Stanford University".
_NO_NAMES = """University Street Avenue Road Square River Tower Bridge Museum Park Island
    Islands Station Airport Church Hospital Hotel Palace Castle Beach Valley School President King
    Queen Professor Uncle Aunt Mr Mrs Ms Miss Dr God Internet Minister Government January
    February March April May June July August September October November December"""
_BETWEEN_SENTENCES = re.compile(r"(?<=\w{3}[.!?]) (?=[A-ZÇİÖŞÜ])(?<!Mrs\. )")


def read_pairs(*paths: Path) -> list[Pair]:
    rows = (line.split("\t") for path in paths for line in path.read_text("utf-8").splitlines()[1:])
    return [(english, turkish) for english, turkish in rows]


def write_pairs(path: Path, pairs: Iterable[Pair]) -> None:
    path.write_text("".join(f"{en}\t{tr}\n" for en, tr in [("en", "tr"), *pairs]), "utf-8")


def single_sentences(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Split pairs of several sentences, and drop those whose sides have different numbers."""
    for pair in pairs:
        english, turkish = (_BETWEEN_SENTENCES.split(side) for side in pair)
        if len(english) == len(turkish):
            yield from zip(english, turkish, strict=True)


def is_held_out(pair: Pair) -> bool:
    return zlib.crc32(pair[0].lower().rstrip(".").encode()) % HELD_OUT_ONE_IN == 0


def read_sources(data: Path) -> dict[str, list[Pair]]:
    """Return the training pairs by their kind, and the written pairs that are held out."""
    more = data / "en_tr/more"
    written = read_pairs(*sorted(WRITTEN.glob("pictures-*.tsv")))
    sources = {
        "tatoeba": read_pairs(data / "tatoeba/train.tsv", more / "tatoeba.tsv"),
        "other": read_pairs(*(more / f"{name}.tsv" for name in ("xcopa", "marvl", "storybooks"))),
        "xm3600": read_pairs(data / "en_tr/xm3600/train.tsv"),
        "videos": read_pairs(*sorted(WRITTEN.glob("captions-*.tsv"))),
        "pictures": [pair for pair in written if not is_held_out(pair)],
        "prose": read_pairs(*sorted(WRITTEN.glob("prose*.tsv"))),
        "spans": read_pairs(WRITTEN / "spans.tsv"),
    }
    held_out = [pair for pair in written if is_held_out(pair)]
    return {name: list(single_sentences(each)) for name, each in sources.items()} | {
        "held out": held_out
    }


def read_lexicon() -> tuple[Entry, ...]:
    paths = sorted(WRITTEN.glob("lexicon*.tsv"))
    rows = (line for path in paths for line in path.read_text("utf-8").splitlines()[1:])
    return tuple(Entry(*row.split("\t")) for row in rows)


def write_word_lists(tokenizer: Path, known: Iterable[str], lexicon: Iterable[Entry]) -> None:
    """Add the known words and the lexicon to a tokenizer's folder."""
    lists = {"known_words.txt": sorted(known), "lexicon.tsv": map("\t".join, lexicon)}
    for name, lines in lists.items():
        (tokenizer / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def lower(turkish: str) -> str:
    return turkish.replace("I", "ı").replace("İ", "i").lower()


class WordCounts:
    """Counts the English words of the training pairs, by how they are written."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self.lower, self.first = Counter[str](), Counter[str]()
        self.capital, self.copied = Counter[str](), Counter[str]()
        self.phrases = Counter[str]()
        for english, turkish in dict(pairs).items():
            words = re.findall(r"[^\W\d]+", english)
            for place, word in enumerate(words):
                counts = self.lower if word.islower() else self.capital if place else self.first
                counts[word.lower()] += 1
                self.copied[word.lower()] += counts is not self.lower and word in turkish
            for length in 2, 3:
                ends = range(length, len(words) + 1)
                self.phrases.update(" ".join(words[end - length : end]).lower() for end in ends)

    def translated_capitals(self) -> set[str]:
        """Return the words that have a capital and are translated, such as "monday"."""
        return set(_NO_NAMES.lower().split()) | {
            word
            for word, count in self.capital.items()
            if count >= max(CAPITAL_FROM, self.lower[word])
            and 2 * self.copied[word] < count + self.first[word]
            and len(word) > 1
        }

    def mostly_names(self, lexicon: Sequence[Entry]) -> set[str]:
        """Return the words that are seldom without a capital and are copied, such as "paris"."""
        listed = {entry.source.lower() for entry in lexicon}
        return {
            word
            for word, count in self.capital.items()
            if min(count, self.copied[word]) > 5 * self.lower[word] > 0 and len(word) > 2
        } - listed

    def common(self, word: str) -> int:
        """Return how often a word occurs as no name."""
        is_name = self.capital[word] > self.lower[word] or 2 * self.copied[word] > self.first[word]
        return self.lower[word] + (0 if is_name else self.first[word])

    def vocabulary(self, lexicon: Sequence[Entry]) -> tuple[set[str], list[Entry]]:
        """Return the words that the model translates itself, and its lexicon for the others."""
        forms = {
            entry: [entry.source.lower(), *(form for form, _ in entry.english_forms())]
            for entry in lexicon
        }
        listed = {form for entry in lexicon if entry.kind != "name" for form in forms[entry]}
        names = {entry.source.lower() for entry in lexicon if entry.kind == "name"}
        capitals = self.translated_capitals()
        capitals -= {name for name in names if self.lower[name] > 2}  # "Turkey" is no turkey
        known = {"i", *capitals} | {
            word
            for word in self.lower | self.first
            if self.common(word) >= (LEARNED_FROM if word in listed else GUESSED_FROM)
        }
        # The model translates a phrase that it saw a few times better than the lexicon does.
        kept = [
            entry
            for entry in lexicon
            if entry.kind == "name"
            or sum(self.phrases[form.replace("-", " ")] for form in forms[entry]) < LEARNED_FROM / 2
        ]
        return known, [*kept, *(Entry(word.title(), "", "name") for word in sorted(capitals))]

"""Builds the corpora that `en-tr` is trained on, in the form in which the model sees text.

    python build_corpus.py DATA OUT

DATA holds the folders `tatoeba` and `en_tr`. OUT gets a corpus for each stage of training, in the
folders 1 and 2. The English is in lower case, and names, numbers and some other words are
placeholders on both sides. A pair that is repeated gets other placeholders each time. The result
is the same on every run.
"""

import argparse
import random
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from slots import Example, Slot, WordFinder, find_spans, settle_suffixes
from sources import (
    Pair,
    WordCounts,
    lower,
    read_lexicon,
    read_pairs,
    read_sources,
    write_pairs,
    write_word_lists,
)

from msvdtr_tf.config import TextSettings
from msvdtr_tf.text import Tokenizer, build_tokenizer, load_tokenizer, placeholder, split_source

SOURCES = ("tatoeba", "other", "xm3600", "videos", "pictures", "prose", "spans")
# Each stage's random seed, and how often it shows each source.
STAGES = {
    "1": (3, (1.18, 2, 3, 1, 3.4, 5, 8)),
    "2": (2, (1.65, 3, 3, 2, 4, 6, 10)),
}
PLACEHOLDERS = 8
# The chances that a rare and a common word become a placeholder, that a word gets tags or a symbol,
# that the English loses its full stop, and that two of Tatoeba's sentences are joined.
RARE, COMMON, SYMBOL, NO_STOP, JOINED = 0.6, 0.07, 0.01, 0.15, 0.06
# In hard text most words are rare, so in some sentences many common ones become placeholders.
HARD_SENTENCE, COMMON_IF_HARD = 0.1, 0.45
NUMBER = 0.25  # the chance that a number in words becomes a placeholder
_BRACKET = re.compile(r" ?([()\[\]]|</?\w>) ?")
_FINITE = re.compile(r"(yor|yorlar|m[ae]kt[ae]d[ıi]r| var)$")


class Renderer:
    """Writes examples as training pairs."""

    def __init__(self, known: Collection[str], names: Collection[str], rng: random.Random) -> None:
        self._known, self._names, self._rng = known, names, rng

    def render(self, examples: Sequence[Example], scale: float) -> Pair | None:
        """Write one example, or two as one sentence. `scale` lowers the chance of placeholders."""
        # Every placeholder must be learned, so they start anywhere.
        start = self._rng.choice([0, 0, self._rng.randrange(PLACEHOLDERS)])
        marks = iter([*range(start, PLACEHOLDERS), *range(start)])
        try:
            (english, turkish), *rest = [self._fill(each, scale, marks) for each in examples]
        except StopIteration:
            return None
        for more_english, more_turkish in rest:
            link = self._rng.choice([(", and", " ve"), (" and", " ve"), (", but", " ama"), ",,"])
            english = f"{english[:-1]}{link[0]} {more_english}"
            turkish = f"{turkish[:-1]}{link[1]} {more_turkish}"
        if self._rng.random() < NO_STOP * scale:
            english = english.removesuffix(".")
        # Without a full stop in English, a sentence still gets one, and a noun phrase does not.
        if scale == 1 and english[-1] not in ".!?":
            turkish = turkish.removesuffix(".")
            turkish += "." * bool(_FINITE.search(turkish) or re.search(" (is|are) ", english))
        return english, turkish

    def _fill(self, example: Example, scale: float, marks: Iterator[int]) -> Pair:
        rng = self._rng
        english, edits = [token.shown for token in example.tokens], []
        common = COMMON_IF_HARD if rng.random() < HARD_SENTENCE else COMMON * scale
        for slot in sorted(example.fixed + example.optional, key=lambda slot: slot.tokens.start):
            old_english = "".join(english[at] for at in slot.tokens)
            new = old_english, example.turkish[slice(*slot.turkish)]
            is_known = all(word in self._known for word in re.findall(r"\w+", old_english))
            chance = NUMBER if slot.kind == "number" else common if is_known else RARE
            tags = rng.choice([1, 2, 2]) if rng.random() < SYMBOL * scale else 0
            opening = placeholder(next(marks), "symbol") if tags == 2 else ""
            if slot in example.fixed or rng.random() < chance:
                new = self._hide(slot, next(marks))
            elif slot.turkish[0] == 0:
                new = new[0], self._in_usual_case(new[1])
            if opening:
                new = f" {opening} {new[0].strip()}", f"{opening[-1]} {new[1]}"
            if tags:
                closing = placeholder(next(marks), "symbol")
                new = f"{new[0]} {closing}", f"{new[1]} {closing[-1]}"
            english[slot.tokens.start : slot.tokens.stop] = [new[0]] + [""] * (len(slot.tokens) - 1)
            edits.append((slot.turkish, new[1]))
        turkish = example.turkish
        for (start, end), text in sorted(edits, reverse=True):
            turkish = turkish[:start] + text + turkish[end:]
        return "".join(english).strip(), self._in_usual_case(turkish)

    def _hide(self, slot: Slot, number: int) -> Pair:
        kind, suffix = slot.kind, slot.suffixes[0]
        # An unknown word's kind is only guessed.
        if kind in ("noun", "adjective") and not slot.ending and self._rng.random() < 0.05:
            kind = "noun" if kind == "adjective" else "adjective"
        mark = placeholder(number, kind)
        return f" {mark}{slot.ending}", f"{mark[-1]}'{suffix}" if suffix else mark[-1]

    def _in_usual_case(self, turkish: str) -> str:
        """Take away a first capital that only the start of the sentence gave."""
        is_name = re.split(r"\W", turkish, maxsplit=1)[0] in self._names
        return turkish if is_name else lower(turkish[:1]) + turkish[1:]


def turkish_names(pairs: Sequence[Pair]) -> set[str]:
    """Return the Turkish words that mostly have a capital inside a sentence."""
    counts = Counter(word for _, turkish in pairs for word in re.findall(r"(?<=\w )\w+", turkish))
    return {word for word, count in counts.items() if count > counts[lower(word)]}


def name_finder(counts: WordCounts) -> Tokenizer:
    """Return a tokenizer that knows every word but the names."""
    known, lexicon = counts.vocabulary([])
    with tempfile.TemporaryDirectory() as name:
        build_tokenizer(TextSettings(language="en", normalize="cased"), ["a"]).save(Path(name))
        write_word_lists(Path(name), known | set(counts.lower), lexicon)
        return load_tokenizer(Path(name))


def as_examples(pairs: Sequence[Pair], tokenizer: Tokenizer) -> list[Example]:
    rows = zip(split_source(tokenizer, [english for english, _ in pairs]), pairs, strict=True)
    # The model writes each bracket and tag as a word of its own.
    spaced = ((tokens, _BRACKET.sub(r" \1 ", turkish).strip()) for tokens, (_, turkish) in rows)
    return [Example(tokens, turkish.replace("’", "'")) for tokens, turkish in spaced]


def read_examples(data: Path) -> tuple[dict[str, list[Example]], set[str], set[str]]:
    """Return each source's examples with their slots, the known words and the Turkish names."""
    sources, lexicon = read_sources(data), read_lexicon()
    validation = sources.pop("held out") + read_pairs(data / "en_tr/xm3600/val.tsv")
    everything = [pair for pairs in sources.values() for pair in pairs]
    counts = WordCounts(everything)
    tokenizer, finder = name_finder(counts), WordFinder(lexicon)
    sources["val"] = validation + read_pairs(data / "tatoeba/val.tsv")[:400]
    examples = {
        name: list(filter(find_spans, as_examples(pairs, tokenizer)))
        for name, pairs in sources.items()
    }
    for name in SOURCES:
        for example in examples[name]:
            finder.add_slots(example)
        print(f"{name}: {len(examples[name]):,} of {len(sources[name]):,} pairs can be used")
    settle_suffixes([example for each in examples.values() for example in each])
    return examples, counts.vocabulary(lexicon)[0], turkish_names(everything)


def write_stage(
    out: Path, stage: str, examples: dict[str, list[Example]], known: set[str], names: set[str]
) -> None:
    seed, all_repeats = STAGES[stage]
    rng = random.Random(seed)
    renderer, train = Renderer(known, names, rng), []
    for name, repeats in zip(SOURCES, all_repeats, strict=True):
        whole, share = divmod(repeats, 1)
        # A longer sentence is likelier to be shown once more, since it has more to teach.
        ranked = sorted(examples[name], key=lambda each: -len(each.tokens) * rng.random() ** 0.5)
        shown = examples[name] * int(whole) + ranked[: int(share * len(ranked))]
        rng.shuffle(shown)
        pairs = []
        while shown:
            group = [shown.pop()]
            if (
                name == "tatoeba"
                and shown
                and rng.random() < JOINED
                and group[0].turkish[-1] == "."
            ):
                group.append(shown.pop())
            pairs.append(renderer.render(group, 0.4 if name == "tatoeba" else 1))
        train += filter(None, pairs)
    print(f"Stage {stage}: {len(train):,} pairs")
    validation = filter(None, (renderer.render([each], 1) for each in examples["val"]))
    (out / stage).mkdir(parents=True, exist_ok=True)
    write_pairs(out / stage / "train.tsv", train)
    write_pairs(out / stage / "val.tsv", validation)


def build(data: Path, out: Path) -> None:
    material = read_examples(data)
    for stage in STAGES:
        write_stage(out, stage, *material)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="The folder with tatoeba/ and en_tr/.")
    parser.add_argument("out", type=Path, help="The folder to write the corpora to.")
    build(**vars(parser.parse_args()))

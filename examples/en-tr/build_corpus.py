"""Builds the corpus for the second stage of training `en-tr`.

    python build_corpus.py TATOEBA OUT

TATOEBA is a folder with train.tsv, val.tsv and test.tsv. OUT gets the same three files, and the
list of the English words that the translator learns. The result is the same on every run.
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from slots import (
    ARTICLES,
    SOFTENED,
    WORD,
    Pair,
    Slot,
    fill,
    find_slots,
    fitted_suffix,
    induce_lexicon,
)

from msvdtr_tf.language import normalize
from msvdtr_tf.text.copying import PLACEHOLDERS

PAIRS = Path(__file__).with_name("model-written")

HELD_OUT = 200  # written pairs that go to the validation split
FRAMES_PER_NOUN = 9  # how often an epoch shows a noun of the glossary, at least
TATOEBA_WITH_PLACEHOLDERS = 4000
CAPTIONS_WITH_PLACEHOLDERS = 4500
TATOEBA_IN_LOWER_CASE = 0.04
KNOWN_FROM = 3  # in how many of Tatoeba's sentences a word must occur to count as learned

# The translation of these verbs depends on their object: a guitar is played with "çalmak", and
# football with "oynamak". Another noun in such a sentence would teach the wrong verb.
NEEDS_ITS_NOUN = re.compile(r"\b(?:play|rid|driv|wear|tak|mak|do|put|smok|shoot|fl[yi]|brush)")
# A noun before one of these is not the first half of a compound.
AFTER_A_NOUN = re.compile(r"[.,]| (?:is|are|in|on|at|with|to|into|from|and|while|under|\w+ing)\b")


def read_pairs(path: Path) -> list[Pair]:
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines()[1:])
    return [(english, turkish) for english, turkish in rows]


def write_pairs(path: Path, pairs: Iterable[Pair]) -> None:
    path.write_text("".join(f"{en}\t{tr}\n" for en, tr in [("en", "tr"), *pairs]), "utf-8")


def as_caption(pair: Pair) -> Pair:
    """Lower-case the English side and drop its punctuation, as many caption corpora do."""
    return normalize(pair[0], "caption", "en"), pair[1]


def in_any_style(pair: Pair, rng: random.Random) -> Pair:
    """Return the pair as it is, as a caption, or without its English full stop."""
    styles = [pair, as_caption(pair), (pair[0].removesuffix("."), pair[1])]
    return rng.choices(styles, weights=[5, 4, 1])[0]


def carelessly(pair: Pair, rng: random.Random) -> Pair:
    """Return the pair as a caption, now and then without the "is" or an article, as people type."""
    english, turkish = as_caption(pair)
    left_out = rng.choices([r" (?:is|are)(?= \w+ing\b)", r"(?<=ing) (?:an?|the)\b", "$"], [1, 2, 7])
    return re.sub(left_out[0], "", english, count=1), turkish


def inflect(noun: str, suffix: str) -> str | None:
    """Return a Turkish noun with a suffix, or None where its spelling does not tell the form."""
    if " " in noun and noun[-1] in "ıiuü":  # a compound, such as "okul otobüsü"
        after_compound = {"": "", "yi": "ni", "ye": "ne", "de": "nde", "den": "nden"}
        after_compound |= {"nin": "nin", "yle": "yle"}
        return (
            noun + fitted_suffix(noun, after_compound[suffix]) if suffix in after_compound else None
        )
    added = fitted_suffix(noun, suffix)
    if noun[-1] in SOFTENED and re.match("[aeıiuü]", added):
        return f"{noun[:-1]}ğ{added}" if re.search(r"\w{3}[aeıiuü]k$", noun) else None
    return noun + added


def with_glossary_nouns(
    glossary: Sequence[Pair],
    frames: Sequence[tuple[Pair, Slot]],
    seen: Mapping[str, int],
    rng: random.Random,
) -> Iterator[Pair]:
    """Put each noun that is rare in the real sentences into the slots of written captions."""
    for english, turkish in glossary:
        needed = FRAMES_PER_NOUN - seen[english] // 2
        while needed > 0:
            pair, slot = rng.choice(frames)
            inflected = inflect(turkish, slot.suffix)
            if inflected is None or (slot.ending and re.search("(s|x|h|y|f|fe|man)$", english)):
                continue
            if slot.turkish[0] == 0:
                inflected = inflected[0].replace("i", "İ").upper() + inflected[1:]
            source, target = fill(pair, [(slot, english + slot.ending, inflected)])
            article = r"\1n" if english[0] in "aeiou" else r"\1"
            yield re.sub(rf"\b([Aa])n?(?= {re.escape(english)})", article, source), target
            needed -= 1


def is_frame(pair: Pair, slot: Slot) -> bool:
    """Say whether any other noun could stand in the slot, with the rest translated as before."""
    before, after = pair[0][: slot.english[0]].lower().split(), pair[0][slot.english[1] :]
    return (
        slot.kind == "noun"
        and len(pair[0].split()) <= 11
        and bool(before)
        and not (len(before) == 1 and slot.suffix)  # a subject with a suffix is half of a compound
        and (before[-1] in ARTICLES or before[-1].endswith("ing") or bool(slot.ending))
        and bool(AFTER_A_NOUN.match(after))
        and not NEEDS_ITS_NOUN.search(pair[0])
    )


def with_placeholders(pair: Pair, slots: Sequence[Slot], rng: random.Random) -> Pair:
    """Put placeholders into some of the slots. An English ending stays in sight."""
    count = min(len(slots), rng.choices([1, 2, 3, 4], weights=[60, 25, 10, 5])[0])
    fillings = []
    for slot, mark in zip(rng.sample(slots, count), rng.sample(PLACEHOLDERS, count), strict=True):
        ending = slot.ending
        if slot.kind == "verb":
            turkish = f"{mark} {slot.suffix}"
        else:
            turkish = f"{mark}'{slot.suffix}" if slot.suffix else mark
            if not ending and rng.random() < 0.06:  # as in "awning" and "checkered"
                ending = rng.choice(["ing", "ed"])
        fillings.append((slot, mark + ending, turkish))
    return fill(pair, fillings)


def count_words(pairs: Iterable[Pair]) -> Counter[str]:
    """Count the sentences in which each English word occurs, with and without its apostrophe."""
    sentences = {english.lower() for english, _ in pairs}
    both = (WORD.findall(s) + WORD.findall(s.replace("'", "")) for s in sentences)
    return Counter(word for words in both for word in set(words))


def build(tatoeba: Path, out: Path) -> None:
    rng = random.Random(1)
    general = read_pairs(tatoeba / "train.tsv")
    glossary = read_pairs(PAIRS / "glossary.tsv")
    written = [pair for path in sorted(PAIRS.glob("captions-*.tsv")) for pair in read_pairs(path)]
    rng.shuffle(written)
    held_out, written = written[:HELD_OUT], written[HELD_OUT:]

    lexicon = induce_lexicon(general + written) | dict(glossary)
    captions = [(pair, slots) for pair in written if (slots := find_slots(pair, lexicon))]
    sentences = [
        (p, slots) for p in rng.sample(general, 20_000) if (slots := find_slots(p, lexicon))
    ]
    # Most of Tatoeba's slots are the names Tom and Mary, so sentences with another slot come first.
    sentences.sort(key=lambda each: all(slot.kind == "name" for slot in each[1]))
    frames = [(pair, slot) for pair, slots in captions for slot in slots if is_frame(pair, slot)]
    in_general, in_written = count_words(general), count_words(written)

    copied = sentences[:TATOEBA_WITH_PLACEHOLDERS]
    copied += rng.sample(captions, min(len(captions), CAPTIONS_WITH_PLACEHOLDERS))
    framed = with_glossary_nouns(glossary, frames, in_general + in_written + in_written, rng)
    parts = {
        "Tatoeba": [as_caption(p) if rng.random() < TATOEBA_IN_LOWER_CASE else p for p in general],
        "written": [new for p in written for new in (p, carelessly(p, rng), in_any_style(p, rng))],
        "glossary": [in_any_style(pair, rng) for pair in framed],
        "placeholders": [in_any_style(with_placeholders(*each, rng), rng) for each in copied],
    }
    known = {word for word, count in in_general.items() if count >= KNOWN_FROM}
    known |= {*in_written, *count_words(glossary)}

    out.mkdir(parents=True, exist_ok=True)
    write_pairs(out / "train.tsv", (pair for part in parts.values() for pair in part))
    validation = [*read_pairs(tatoeba / "val.tsv"), *(in_any_style(p, rng) for p in held_out)]
    write_pairs(out / "val.tsv", validation)
    write_pairs(out / "test.tsv", read_pairs(tatoeba / "test.tsv"))
    (out / "known_words.txt").write_text("".join(f"{w}\n" for w in sorted(known)), "utf-8")
    for name, part in parts.items():
        print(f"{name}: {len(part):,} pairs, {sum(len(en.split()) for en, _ in part):,} words")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tatoeba", type=Path, help="A folder with train, val and test files.")
    parser.add_argument("out", type=Path, help="The folder to write the corpus to.")
    build(**vars(parser.parse_args()))

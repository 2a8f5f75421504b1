"""Learns and applies byte-pair encoding (BPE), with the same results as subword-nmt."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import tensorflow as tf

from msvdtr_tf.errors import UserError
from msvdtr_tf.text.segmenter import Segmenter, lookup_table, split_words

# Marks a word's last symbol. No word contains a space; the codes file writes </w> instead.
WORD_END = " "
CONTINUES = "@@"
_WORD_END_IN_FILE = "</w>"
Merge = tuple[str, str]
_MIN_PAIR_COUNT = 2  # as in subword-nmt
Rank = tuple[int, tuple[int, ...], Merge]
_NO_MERGE = 2**31 - 1
_BETWEEN = "\t"  # separates the two symbols of a pair; no word contains a tab


@dataclass(frozen=True)
class Codes:
    """BPE merges in order of priority.

    In version 0.1 of the file format (`separate_end`), the end-of-word marker starts as a separate
    symbol. In version 0.2 it is attached to the word's last letter.
    """

    merges: tuple[Merge, ...]
    separate_end: bool = False

    @classmethod
    def parse(cls, lines: Iterable[str], name: str) -> "Codes":
        merges: list[Merge] = []
        version = "0.1"
        for number, line in enumerate(lines, 1):
            fields = split_words(line)
            if not merges and line.startswith("#version:"):
                version = line.removeprefix("#version:").strip()
            elif len(fields) == 2:
                left, right = fields
                if right.endswith(_WORD_END_IN_FILE):
                    right = right.removesuffix(_WORD_END_IN_FILE) + WORD_END
                merges.append((left, right))
            elif fields:
                raise UserError(
                    f"{name}, line {number}: a line of BPE codes holds two symbols, and this one "
                    f"holds {len(fields)}. Give a file that `subword-nmt learn-bpe` wrote."
                )
        if version not in ("0.1", "0.2"):
            raise UserError(f"{name} has BPE codes of version {version}; 0.1 and 0.2 are known.")
        return cls(tuple(merges), separate_end=version == "0.1")

    def to_bytes(self) -> bytes:
        lines = [f"#version: {'0.1' if self.separate_end else '0.2'}"]
        lines += [
            f"{left} {right.replace(WORD_END, _WORD_END_IN_FILE)}" for left, right in self.merges
        ]
        return "".join(f"{line}\n" for line in lines).encode()

    def pieces(self, letters: Iterable[str] | None = None) -> list[str]:
        """List every piece: each letter, inside and at the end of a word, then the merged ones."""
        made = [left + right for left, right in self.merges]
        if letters is None:
            letters = sorted(set("".join(made)) - {WORD_END})
        if self.separate_end:
            made += [symbol + WORD_END for symbol in made if not symbol.endswith(WORD_END)]
        symbols = [letter + end for letter in letters for end in ("", WORD_END)] + made
        return list(dict.fromkeys(piece_of(symbol) for symbol in symbols if is_writable(symbol)))


def piece_of(symbol: str) -> str:
    """Spell a symbol as subword-nmt prints it: `kita@@` inside a word, and `bı` at its end."""
    return symbol.removesuffix(WORD_END) if symbol.endswith(WORD_END) else symbol + CONTINUES


def is_writable(symbol: str) -> bool:
    """Return False for a word-final symbol that ends in @@, which would join the next word."""
    return not symbol.endswith(CONTINUES + WORD_END)


def learn_merges(word_counts: Mapping[str, int]) -> Iterator[Merge]:
    """Yield merges, the most frequent first, until no pair occurs twice."""
    words = [[*word[:-1], word[-1] + WORD_END] for word in word_counts]
    weights = list(word_counts.values())
    counts: dict[Merge, int] = defaultdict(int)
    holders: dict[Merge, list[int]] = defaultdict(list)
    for index, word in enumerate(words):
        for pair in pairwise(word):
            counts[pair] += weights[index]
            holders[pair].append(index)

    heap = [_rank(pair, count) for pair, count in counts.items() if count >= _MIN_PAIR_COUNT]
    heapq.heapify(heap)
    while heap:
        negative_count, _, best = heapq.heappop(heap)
        if counts[best] != -negative_count:  # it has become rarer since it was pushed
            if counts[best] >= _MIN_PAIR_COUNT:
                heapq.heappush(heap, _rank(best, counts[best]))
            continue
        yield best

        merged, grown = "".join(best), set()
        for index in set(holders.pop(best)):
            old, weight = words[index], weights[index]
            words[index] = new = _merge(old, best, merged)
            for pair in pairwise(old):
                counts[pair] -= weight
            for pair in pairwise(new):
                counts[pair] += weight
                if merged in pair:
                    holders[pair].append(index)
                    grown.add(pair)
        for pair in grown:
            if counts[pair] >= _MIN_PAIR_COUNT:
                heapq.heappush(heap, _rank(pair, counts[pair]))


def _rank(pair: Merge, count: int) -> Rank:
    """Order pairs as subword-nmt does: by count, with ties in reverse alphabetical order."""
    spelling = f"{pair[0]}\0{pair[1].replace(WORD_END, '</w>')}\0"
    return -count, tuple(-ord(letter) for letter in spelling), pair


def _merge(word: list[str], pair: Merge, merged: str) -> list[str]:
    result: list[str] = []
    for symbol in word:
        if symbol == pair[1] and result and result[-1] == pair[0]:
            result[-1] = merged
        else:
            result.append(symbol)
    return result


class BpeSegmenter(Segmenter):
    """Applies BPE to all distinct words of a batch at once.

    The words' symbols are kept in one flat tensor. Each iteration applies to every word the merge
    that has the highest priority in that word.
    """

    model_file = "codes.txt"

    def __init__(self, model: bytes, known: Sequence[str]) -> None:
        super().__init__(model, known)
        codes = Codes.parse(model.decode().split("\n"), self.model_file)
        self._separate_end = codes.separate_end
        self._ranks = rank_table(codes.merges)
        self._smaller = lookup_table(_fallbacks(codes, set(known)), "")

    def split(self, text: tf.Tensor, sampling: float) -> tf.RaggedTensor:
        words = tf.strings.split(text)
        distinct, places = tf.unique(words.values)
        letters = tf.strings.unicode_split(distinct + WORD_END, "UTF-8")
        symbols, owners = letters.values, tf.cast(letters.value_rowids(), tf.int32)
        count = tf.size(distinct)

        if self._separate_end:
            symbols, owners = _attach_ends(*apply_merges(self._ranks, symbols, owners, count))
        else:
            symbols, owners = apply_merges(self._ranks, *_attach_ends(symbols, owners), count)

        spelled = tf.strings.unsorted_segment_join(self._spell(symbols), owners, count, " ")
        in_order = words.with_values(tf.gather(spelled, places))
        sentences = tf.strings.unsorted_segment_join(
            in_order.values, in_order.value_rowids(), in_order.nrows(), " "
        )
        return tf.strings.split(sentences)

    def text_of(self, piece: str) -> bytes:
        return (
            piece.removesuffix(CONTINUES) if piece.endswith(CONTINUES) else f"{piece} "
        ).encode()

    def _spell(self, symbols: tf.Tensor) -> tf.Tensor:
        """Write each symbol as a piece, or as several smaller ones if it has no id."""
        inside = tf.strings.regex_full_match(symbols, f"[^{WORD_END}]*")
        smaller = self._smaller.lookup(symbols)
        whole = tf.where(inside, symbols + CONTINUES, symbols)
        return tf.where(tf.equal(smaller, ""), whole, smaller)


def rank_table(merges: Iterable[Sequence[str]]) -> tf.lookup.StaticHashTable:
    """Return the table that `apply_merges` needs, from pairs of symbols in the order learned."""
    pairs = dict.fromkeys(_BETWEEN.join(merge) for merge in merges)
    return lookup_table({pair: rank for rank, pair in enumerate(pairs)}, _NO_MERGE)


def apply_merges(
    table: tf.lookup.StaticHashTable, symbols: tf.Tensor, owners: tf.Tensor, count: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Merge the symbols of many words at once, until no word has a pair that is in the table.

    Args:
        table: What `rank_table` returned.
        symbols: The symbols of all words, one word after the other.
        owners: The number of each symbol's word.
        count: How many words there are.

    Returns:
        The merged symbols and their owners.
    """

    def best_pairs(symbols: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
        ranks = table.lookup(symbols + _BETWEEN + _following(symbols))
        in_one_word = tf.equal(owners, tf.concat([owners, [-1]], 0)[1:])
        ranks = tf.where(in_one_word, ranks, _NO_MERGE)
        best = tf.gather(tf.math.unsorted_segment_min(ranks, owners, count), owners)
        return _without_overlaps(tf.equal(ranks, best) & (ranks < _NO_MERGE))

    def merge(symbols: tf.Tensor, owners: tf.Tensor, chosen: tf.Tensor) -> list[tf.Tensor]:
        symbols, owners = _join_with_following(symbols, owners, chosen)
        return [symbols, owners, best_pairs(symbols, owners)]

    symbols, owners, _ = tf.while_loop(
        lambda symbols, owners, chosen: tf.reduce_any(chosen),
        merge,
        [symbols, owners, best_pairs(symbols, owners)],
        shape_invariants=[tf.TensorShape([None])] * 3,
    )
    return symbols, owners


def _following(symbols: tf.Tensor) -> tf.Tensor:
    return tf.concat([symbols, [""]], 0)[1:]


def _preceding(flags: tf.Tensor) -> tf.Tensor:
    return tf.concat([[False], flags], 0)[:-1]


def _attach_ends(symbols: tf.Tensor, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return _join_with_following(symbols, owners, tf.equal(_following(symbols), WORD_END))


def _join_with_following(
    symbols: tf.Tensor, owners: tf.Tensor, chosen: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    joined = tf.where(chosen, symbols + _following(symbols), symbols)
    kept = tf.where(~_preceding(chosen))[:, 0]
    return tf.gather(joined, kept), tf.gather(owners, kept)


def _without_overlaps(chosen: tf.Tensor) -> tf.Tensor:
    """Keep every second pair where matches overlap, so that `a a a` becomes `aa a`."""
    starts = chosen & ~_preceding(chosen)
    first = tf.concat([[0], tf.cast(tf.where(starts)[:, 0], tf.int32)], 0)
    offsets = tf.range(tf.size(chosen)) - tf.gather(first, tf.cumsum(tf.cast(starts, tf.int32)))
    return chosen & tf.equal(offsets % 2, 0)


def _fallbacks(codes: Codes, known: set[str]) -> dict[str, str]:
    """For each symbol without an id, undo merges until its parts have one or are letters."""
    parts = {left + right: (left, right) for left, right in reversed(codes.merges)}
    parts = {symbol: pair for symbol, pair in parts.items() if pair[1] != WORD_END}
    if codes.separate_end:
        inner = [(whole, pair) for whole, pair in parts.items() if not whole.endswith(WORD_END)]
        for symbol, (left, right) in inner:
            parts.setdefault(symbol + WORD_END, (left, right + WORD_END))

    def has_id(symbol: str) -> bool:
        return is_writable(symbol) and piece_of(symbol) in known

    def undo(symbol: str) -> str:
        if has_id(symbol) or symbol not in parts:
            return piece_of(symbol)
        return " ".join(undo(part) for part in parts[symbol])

    return {symbol: undo(symbol) for symbol in parts if not has_id(symbol)}

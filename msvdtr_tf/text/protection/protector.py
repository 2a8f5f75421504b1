"""Prepares lines for a translator, and makes whole lines again from what it wrote."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

import tensorflow as tf

from msvdtr_tf.language import rules_for
from msvdtr_tf.language.glossary import Glossary
from msvdtr_tf.language.lexicon import ADJECTIVE, NAME, NOUN, VERB
from msvdtr_tf.text.protection.marks import Marks, Placeholders, StandIns
from msvdtr_tf.text.protection.restoring import GLUE, Restorer, Slots
from msvdtr_tf.text.protection.sentences import divide, find_sentences
from msvdtr_tf.text.protection.sounds import name_pattern
from msvdtr_tf.text.protection.terms import AS_WRITTEN, Terms, field
from msvdtr_tf.text.protection.tokens import (
    CLOSING,
    EDGE,
    END,
    HIDDEN,
    NUMBER,
    PUNCTUATION,
    SYMBOL,
    WORD,
    Tokens,
    fold,
    join,
    shifted,
    starts_of,
    tokenize,
    total,
    total_before,
)
from msvdtr_tf.text.segmenter import lookup_table
from msvdtr_tf.text.tokenizer import Tokenizer, normalize_in_graph

_NO_GLOSSARY = Glossary()
_MARK_SIZE = 2  # in pieces
_LAST_PUNCTUATION = r"[ .,;:!?]+$"


class Parts(NamedTuple):
    """Sentences, or parts of long ones, `[parts]`. Each line has at least one.

    Attributes:
        source: The text that the model reads.
        line: The number of the part's line.
        before: The text to put before its translation.
        after: The text to put after it.
        is_open: Whether the model may choose the punctuation at its end.
        is_first: Whether it starts a sentence.
        doubtful: Whether the source alone makes its translation doubtful.
        slots: Its hidden spans.
    """

    source: tf.Tensor
    line: tf.Tensor
    before: tf.Tensor
    after: tf.Tensor
    is_open: tf.Tensor
    is_first: tf.Tensor
    doubtful: tf.Tensor
    slots: Slots


class Protector(tf.Module):
    """Carries numbers, names, quoted text, tags, symbols and fixed terms through a translator.

    Args:
        tokenizer: The translator's source tokenizer.
        languages: The codes of its source and target language.
        max_length: The most pieces that it reads of a sentence.
        glossary: The user's terms and approved sentences.

    Attributes:
        lowest_score: A translation with a lower mean log probability is doubtful.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        languages: tuple[str, str],
        max_length: int,
        glossary: Glossary = _NO_GLOSSARY,
    ) -> None:
        super().__init__()
        self._segment, self._language = tokenizer.__call__, languages[1]
        vocabulary = tokenizer.vocabulary
        self._style: Marks
        if vocabulary.lexicon and languages[1] == "tr":
            self._style = Placeholders(vocabulary.known_words, vocabulary.lexicon)
        else:
            self._style = StandIns(self._segment, languages[0] == "en")
        comfortable, longest, marks = self._style.limits
        self._limits = comfortable, min(longest, max_length // 2), marks
        self.lowest_score = self._style.lowest_score
        self._names = self._terms = None
        patterns = set(self._style.patterns)
        if glossary.terms:
            self._names = Terms([e for e in glossary.terms if e.kind == NAME], (), languages)
            self._terms = Terms([e for e in glossary.terms if e.kind != NAME], (), languages)
            patterns |= self._names.patterns | self._terms.patterns
        self._approved = lookup_table(glossary.sentences, "")
        self._restorer = Restorer(self._style.pattern, patterns, self._language)

    def _analyse(self, lines: tf.Tensor) -> Tokens:
        """Cut lines `[batch]` into tokens, and decide what happens to each."""
        lines = normalize_in_graph(lines, rules_for("cased", ""))
        tokens = find_sentences(tokenize(lines), tf.not_equal(self._approval_of(lines), ""))
        tokens = self._with_approved_sentences(tokens)
        if self._names and self._terms:
            # The name "Apple" is not meant by "an apple".
            tokens = self._names.find(tokens, ~tokens.are(EDGE, END), needs_capital=True)
            tokens = self._terms.find(tokens, ~tokens.are(EDGE, END) & tf.equal(tokens.term, ""))
        tokens = self._style.classify(tokens)
        return tokens.merged(tokens.are(SYMBOL) & shifted(tokens.are(SYMBOL), -1))

    def hide(self, lines: tf.Tensor) -> Parts:
        """Turn lines `[batch]` into the sentences that the model is to translate."""
        tokens = self._analyse(lines)
        hidden, edge = tokens.are(*HIDDEN), tokens.are(EDGE)
        words = tf.where(tokens.are(WORD, PUNCTUATION), self._style.words(tokens), "")
        sizes = tf.cast(self._segment(words).row_lengths(), tf.int32)
        part, is_torn = divide(tokens, tf.where(hidden, _MARK_SIZE, sizes), hidden, self._limits)

        number = tf.where(hidden, total_before(hidden, part), 0)
        mark, hint = self._style.marks(tokens, number)
        ending, spans = self._spans(tokens, mark)
        source = tf.strings.strip(join(tf.where(hidden, hint + mark + ending, words), part))
        places = tf.boolean_mask(tf.stack([part, number], axis=1), hidden)
        shape = [tf.size(source), self._limits[-1]]
        slots = Slots(*(_spread(tf.boolean_mask(each, hidden), places, shape) for each in spans))

        content = hidden | tokens.are(WORD)
        is_after = tf.equal(total_before(content, part), total(content, part)) & ~content
        is_after &= total(content, part) > 0
        # The source's own last punctuation is kept, where the languages share it.
        closes = is_after & (edge | (tokens.are(PUNCTUATION) & (self._language == "tr")))
        closes &= edge | tokens.match(CLOSING)
        starts, written = starts_of(part), tokens.space + tokens.text
        before = tf.where(edge & ~is_after, written, "")
        before += tf.where(content & tf.equal(total_before(content, part), 0), tokens.space, "")
        after = join(tf.where(closes, tf.where(edge, written, tokens.text), ""), part)
        firsts = tf.where(starts)[:, 0]
        is_first = tf.gather(starts_of(tokens.sentence), firsts)
        is_last = ~shifted(~is_first, 1)
        # A full stop would turn a bare "1984" into an ordinal.
        has_words = tf.gather(total(tokens.are(WORD), part) > 0, firsts)
        return Parts(
            source=source,
            line=tf.gather(tokens.line, firsts),
            before=join(before, part),
            after=after,
            is_open=(tf.equal(after, "") & is_last & has_words) | (self._language != "tr"),
            is_first=is_first,
            doubtful=tf.gather(total(self._style.foreign(tokens) | is_torn, part) > 0, firsts),
            slots=slots,
        )

    def restore(
        self, parts: Parts, found: Mapping[str, tf.Tensor], distinct: bool
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """Make whole lines from the translations of their parts.

        Only those translations of a part are used that lost the fewest spans.

        Args:
            parts: The result of `hide`.
            found: The `text` and `score` of each part's translations, and which are `doubtful`,
                each `[parts, K]`. The score is minus infinity where there is no translation.
            distinct: Whether to drop a translation that equals an earlier one.

        Returns:
            The `text`, `score` and `doubtful` of each line, `[batch, K]`, and the column of `text`
            that each part gave to them, `[parts, K]`.
        """
        text, scores, is_unsure = found["text"], found["score"], found["doubtful"]
        shape = tf.shape(text)
        closed = tf.strings.regex_replace(text, _LAST_PUNCTUATION, "")
        text = tf.reshape(tf.where(parts.is_open[:, None], text, closed), [-1])
        slots = Slots(*(tf.repeat(each, shape[1], axis=0) for each in parts.slots))
        text, faults = self._restorer.restore(text, slots, tf.repeat(parts.is_first, shape[1]))
        text, faults = tf.reshape(text, shape), tf.reshape(faults, shape)

        faults = tf.where(scores > -inf, faults, tf.int32.max)
        kept = (scores > -inf) & tf.equal(faults, tf.reduce_min(faults, axis=1, keepdims=True))
        if distinct:
            same = tf.equal(text[:, :, None], text[:, None, :]) & kept[:, None, :]
            kept &= ~tf.reduce_any(same & tf.sequence_mask(tf.range(shape[1]), shape[1]), axis=2)
        order = tf.argsort(tf.cast(~kept, tf.int32), stable=True)
        kept = tf.gather(kept, order, batch_dims=1)
        order = tf.where(kept, order, order[:, :1])  # a part with few translations repeats its best
        text, scores, doubtful = (
            tf.gather(each, order, batch_dims=1)
            for each in (text, scores, is_unsure | (faults > 0))
        )

        is_read = tf.not_equal(parts.source, "")[:, None]
        weights = tf.cast(is_read, tf.float32)
        scores = tf.math.segment_sum(tf.where(is_read, scores, 0.0), parts.line)
        scores /= tf.maximum(tf.math.segment_sum(weights, parts.line), 1.0)
        text = parts.before[:, None] + text + parts.after[:, None]
        text = tf.strings.strip(join(text, parts.line))
        exists = _any_in_line(kept, parts.line)
        lines = {
            "text": tf.where(exists, text, ""),
            "score": tf.where(exists, scores, -inf),
            "doubtful": _any_in_line((doubtful & is_read) | parts.doubtful[:, None], parts.line),
        }
        return lines, order

    def split(self, lines: Sequence[str]) -> list[list[tuple[str, str, str]]]:
        """Return each token of the lines: its text, its kind, and how the model reads it."""
        tokens = self._analyse(tf.constant(lines, tf.string))
        columns = (x.numpy() for x in (tokens.text, tokens.kind, self._style.words(tokens)))
        rows: list[list[tuple[str, str, str]]] = [[] for _ in lines]
        for line, text, kind, shown in zip(tokens.line.numpy(), *columns, strict=True):
            if kind.decode() != END:
                rows[line].append((text.decode(), kind.decode(), shown.decode()))
        return rows

    def _approval_of(self, sentences: tf.Tensor) -> tf.Tensor:
        return self._approved.lookup(tf.strings.regex_replace(fold(sentences), r"^ |[ .]+$", ""))

    def _with_approved_sentences(self, tokens: Tokens) -> Tokens:
        """Turn each approved sentence into one edge, which holds its translation."""
        for ignored in ([END], [END, EDGE]):  # with any tags around it, and then without them
            inside = ~tokens.are(*ignored)
            sentences = join(tf.where(inside, tokens.space + tokens.text, ""), tokens.sentence)
            approved = tf.gather(self._approval_of(sentences), tokens.sentence)
            chosen = inside & tf.not_equal(approved, "")
            is_first = tf.equal(total_before(inside, tokens.sentence), 0)
            tokens = tokens.marked(chosen, EDGE)._replace(
                text=tf.where(chosen, tf.where(is_first, approved, ""), tokens.text),
                space=tf.where(chosen & ~is_first, "", tokens.space),
            )
        return tokens

    def _spans(self, tokens: Tokens, mark: tf.Tensor) -> tuple[tf.Tensor, Slots]:
        """Return the English ending that stays beside each mark, and what replaces the mark."""
        text, ending = tokens.text, tf.zeros_like(tokens.text)
        pattern = tf.fill(tf.shape(text), AS_WRITTEN)
        if self._language == "tr":
            is_plural = tokens.are(NUMBER) & tokens.match(r"\d+0s")
            is_plural |= tokens.are(NOUN) & tokens.match(r"\p{Ll}{2,}[^aisu]s")
            ending = tf.where(is_plural, "s", ending)
            text = tf.where(is_plural, tf.strings.regex_replace(text, "s$", ""), text)
            text = tf.strings.regex_replace(text, r"^(\d+)(?:st|nd|rd|th)$", r"\1.")
            pattern = name_pattern(text)
        is_glued = tokens.are(SYMBOL) & tf.equal(tokens.space, "")
        holds_next = tokens.are(SYMBOL) & shifted(tokens.are(WORD, *HIDDEN), 1)
        holds_next &= tf.equal(shifted(tokens.space, 1), "")
        text = tf.where(is_glued, GLUE, "") + text + tf.where(holds_next, GLUE, "")
        is_term = tf.not_equal(tokens.term, "")
        ending, hard, soft, pattern = (
            tf.where(is_term, field(tokens.term, index), copied)
            for index, copied in enumerate([ending, text, text, pattern], 1)
        )
        return ending, Slots(mark, hard, soft, pattern, tokens.are(NOUN, ADJECTIVE, VERB))


def _spread(values: tf.Tensor, places: tf.Tensor, shape: list[tf.Tensor | int]) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(tf.zeros(shape, values.dtype), places, values)


def _any_in_line(values: tf.Tensor, line: tf.Tensor) -> tf.Tensor:
    return tf.math.segment_max(tf.cast(values, tf.int32), line) > 0

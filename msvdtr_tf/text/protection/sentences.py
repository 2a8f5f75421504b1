"""Divides lines into sentences, and sentences that are too long for the model into parts."""

import tensorflow as tf

from msvdtr_tf.text.protection.tokens import (
    EDGE,
    END,
    PUNCTUATION,
    QUOTE,
    STOP,
    SYMBOL,
    Tokens,
    number_groups,
    over_group,
    shifted,
    starts_of,
    total,
    total_before,
)

_CONJUNCTION = "and|but|or|so|yet|while|whereas|although|though|because|which|who|where|when"
_SHORTEST_CLAUSE = 7  # in pieces


def find_sentences(tokens: Tokens, whole: tf.Tensor) -> Tokens:
    """Number the sentences, and mark their edges. A line for which `whole` is true is not split."""
    stop = tokens.are(PUNCTUATION) & tokens.match(STOP)
    initial = shifted(tokens.match("[A-HJ-Z]"), -1) & shifted(tokens.match(r"\p{Lu}.*"), -2)
    initial |= shifted(tokens.match("(?i)no|fig|vol"), -1) & shifted(tokens.match(r"\d.*"), 1)
    # After these, only a capital shows that a new sentence starts.
    weak = tokens.match(r"\.\.+|…|.*[ap]\.m\.")
    weak |= stop & shifted(tokens.match("etc"), -1)
    weak |= tokens.are(QUOTE) & tokens.match(f".*{STOP}.")
    ends = tf.where(weak, shifted(tokens.match(r"""["“]?\p{Lu}.*"""), 1), stop & ~initial)

    # Closing symbols stay with their sentence, as in "(Yes.) No."
    spaced = tf.not_equal(tokens.space, "")
    closes = tokens.are(SYMBOL) & ~spaced
    has_ended = shifted(total(ends, number_groups(~closes)) > 0, -1)
    is_apart = spaced | shifted(tokens.match("[。！？]+"), -1)
    splits = has_ended & is_apart & ~tf.gather(whole, tokens.line)
    return _mark_edges(tokens._replace(sentence=number_groups(starts_of(tokens.line) | splits)))


def _mark_edges(tokens: Tokens) -> Tokens:
    sentence, symbol = tokens.sentence, tokens.are(SYMBOL)
    content = ~tokens.are(SYMBOL, PUNCTUATION, END)
    earlier = total_before(content, sentence)
    leading = ~content & tf.equal(earlier, 0)
    trailing = ~content & tf.equal(earlier, total(content, sentence))
    # A closing bracket goes through the model if its opening one does.
    has_inner = total(symbol & ~leading & ~trailing, sentence) > 0
    after_stop = total_before(trailing & tokens.match(STOP), sentence) > 0
    outside = trailing & ((symbol & (after_stop | ~has_inner)) | tokens.match(r"\.\.+|…"))
    outside |= total_before(outside, sentence) > 0
    return tokens.marked((leading | outside) & ~tokens.are(END), EDGE)


def is_caseless(tokens: Tokens) -> tf.Tensor:
    """Say for each token whether its sentence is in capitals or title case, which hide names."""
    minor = "an?|the|and|or|but|as|at|by|for|from|in|into|of|on|onto|to|with|['’].*"
    words = tokens.match(r"\pL+")
    has_lower = total(words & tokens.match(r"\p{Ll}.*") & ~tokens.match(minor), tokens.sentence) > 0
    return ~has_lower


def divide(
    tokens: Tokens, sizes: tf.Tensor, marks: tf.Tensor, limits: tuple[int, int, int]
) -> tuple[tf.Tensor, tf.Tensor]:
    """Halve each sentence, at the best place near its middle, until its parts are short enough.

    Args:
        tokens: The tokens.
        sizes: How many of the model's pieces each token takes.
        marks: Whether each token needs a placeholder.
        limits: The size above which a part is divided between clauses, the size above which it is
            divided anywhere, and the most placeholders that it may have.

    Returns:
        The number of each token's part, and whether a cut inside a clause comes before the token.
    """
    comfortable, longest, most_marks = limits
    spaced = tf.not_equal(tokens.space, "")
    conjunction = tf.strings.regex_full_match(tokens.lower, _CONJUNCTION)
    comma = shifted(tokens.match("[,;:–—]"), -1) & spaced
    strong = shifted(tokens.match("[;:]"), -1) & spaced
    rank = tf.add_n([tf.cast(x, tf.int32) for x in (spaced, conjunction, comma, comma, strong)])
    between_clauses = comma | conjunction
    place = tf.range(tf.size(sizes))

    def halve(starts: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        part = number_groups(starts)
        size, before = total(sizes, part), total_before(sizes, part)
        shorter = tf.minimum(before, size - before)
        must = (size > longest) | (total(marks, part) > most_marks)
        may = (size > comfortable) & between_clauses & (shorter >= _SHORTEST_CLAUSE)
        allowed = (must | may) & (shorter > 0) & (sizes > 0)
        merit = tf.where(allowed, rank * size + 6 * shorter, -1)
        best = allowed & tf.equal(merit, over_group(tf.math.segment_max, merit, part))
        last_best = over_group(tf.math.segment_max, tf.where(best, place, -1), part)
        cuts = best & tf.equal(place, last_best)
        return tf.ensure_shape(starts | cuts, [None]), tf.reduce_any(cuts)

    first = tf.ensure_shape(starts_of(tokens.sentence), [None])
    starts, _ = tf.while_loop(lambda _, changed: changed, halve, (first, tf.constant(True)))
    return number_groups(starts), starts & ~first & ~between_clauses

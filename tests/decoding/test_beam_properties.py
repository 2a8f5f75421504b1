"""Beam search on seeded random models, against searches that are written out in plain Python."""

import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.config import SearchSettings, validate
from msvdtr_tf.decoding import beam_search, block_repeats, forbid
from msvdtr_tf.decoding.beam_search import top_k
from msvdtr_tf.errors import UserError
from msvdtr_tf.token_ids import EOS, PAD, UNK
from tests.decoding.table_model import (
    TableModel,
    every_sentence,
    has_repeat,
    log_probability,
    next_log_probs,
    random_tables,
)


def search(tables, limits, settings, **options):
    memory = {"table": tf.constant(tables)}
    ids, scores = beam_search(TableModel(), memory, tf.constant(limits), settings, **options)
    return [
        [(tuple(row[row != PAD].tolist()), s) for row, s in zip(*beams, strict=True) if s > -np.inf]
        for beams in zip(ids.numpy(), scores.numpy(), strict=True)
    ]


def assert_same(found, expected):
    assert dict(found) == pytest.approx(dict(expected), abs=1e-4)
    assert [score for _, score in found] == sorted((score for _, score in found), reverse=True)


@pytest.mark.parametrize("seed", range(12))
def test_a_wide_beam_finds_every_allowed_sentence_with_its_score(seed):
    random = np.random.default_rng(seed)
    tables, alpha, size = random_tables(seed, 3, 6), random.uniform(0, 1.5), seed % 3
    limits, minimums = random.integers(0, 5, 3).tolist(), random.integers(1, 4, 3).tolist()
    words = (4, 5) if seed % 2 else (UNK, 4, 5)
    processors = [forbid(UNK)] * (seed % 2) + [block_repeats(size)] * bool(size)
    settings = SearchSettings(beam=121, alpha=alpha)
    found = search(tables, limits, settings, processors=processors, minimums=tf.constant(minimums))
    for table, limit, minimum, beams in zip(tables, limits, minimums, found, strict=True):
        expected = [
            (sentence, log_probability(table, sentence) / len(sentence) ** alpha)
            for sentence in every_sentence(words, limit)
            if len(sentence) > min(minimum, limit) and not (size and has_repeat(sentence, size))
        ]
        assert_same(beams, expected)


def plain_beam_search(table, limit, beam, words):
    def best(scored):
        return sorted(scored, key=lambda pair: -pair[1])

    alive, finished = [((), 0.0)], []
    for step in range(limit + 1):
        tokens = {0: words, limit: [EOS]}.get(step, [*words, EOS])
        longer = []
        for written, total in alive:
            log_probs = next_log_probs(table, written)
            longer += [((*written, token), total + log_probs[token]) for token in tokens]
        ended = [(ids, total / len(ids)) for ids, total in best(longer)[:beam] if ids[-1] == EOS]
        finished = best(finished + ended)[:beam]
        alive = [pair for pair in best(longer) if pair[0][-1] != EOS][:beam]
        if not alive or (len(finished) == beam and alive[0][1] / (step + 1) <= finished[-1][1]):
            break
    return finished


@pytest.mark.parametrize("seed", range(6))
def test_a_narrow_beam_keeps_what_plain_beam_search_keeps(seed):
    tables, beam, limits = random_tables(seed, 3, 70), 1 + seed, [7, 2, 5]
    tables[..., :4] += 3  # the ids that are ruled out, and EOS, crowd the top
    opaque = [lambda log_probs, _: log_probs] * (seed % 2)
    found = search(tables, limits, SearchSettings(beam=beam), processors=[forbid(UNK), *opaque])
    for table, limit, beams in zip(tables, limits, found, strict=True):
        assert_same(beams, plain_beam_search(table, limit, beam, range(4, 70)))


@pytest.mark.parametrize("columns", [5, 32, 62, 63, 64, 65, 1000, 1023])
@pytest.mark.parametrize("count", [1, 16, 70])
def test_top_k_in_two_stages_equals_a_sort(columns, count):
    rows = np.random.default_rng(0).permutation(99 * columns).reshape(99, -1).astype("float32")
    # The best are at a row's ends, next to those of its neighbours, at every offset in a block.
    rows[0::3], rows[1::3] = np.sort(rows[0::3]), -np.sort(-rows[1::3])
    values, indices = top_k(tf.constant(rows), count)
    np.testing.assert_array_equal(indices, np.argsort(-rows)[:, :count])
    np.testing.assert_array_equal(values, -np.sort(-rows)[:, :count])


@pytest.mark.parametrize(
    ("settings", "cause", "raised"),
    [
        ({"beam": 1001}, "search.beam is 1,001", {"max_beam": 1001}),
        ({"method": "sample", "samples": 1500}, "search.samples is 1,500", {"max_beam": 1500}),
        ({"beam": 100, "batch_size": 501}, "50,100 sentences at once", {"max_rows": 50_100}),
    ],
)
def test_a_search_past_a_limit_is_refused_until_the_limit_is_raised(settings, cause, raised):
    with pytest.raises(UserError, match=f"{cause}.*raise search.{next(iter(raised))}"):
        validate(SearchSettings, settings, "search.")
    validate(SearchSettings, settings | raised, "search.")

from collections import Counter
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.decoding.generator import force
from msvdtr_tf.decoding.processors import block_repeats, forbid
from msvdtr_tf.decoding.sampling import sample
from msvdtr_tf.token_ids import BOS, EOS, PAD, UNK
from tests.decoding.table_model import TableModel, has_repeat, next_log_probs, random_tables
from tests.tiny_models import tiny_inputs, tiny_model


def draw(tables, limits, count, seed=(1, 2), **options):
    memory = {"table": tf.constant(tables)}
    found = sample(TableModel(), memory, tf.constant(limits), count, tf.constant(seed), **options)
    return [[tuple(row[row != PAD].tolist()) for row in rows] for rows in found.ids.numpy()]


def chances(table, written, temperature=1.0, top_k=0, top_p=1.0, start_token=BOS):
    weights = np.exp(next_log_probs(table, written, start_token) / temperature)
    weights[[PAD, BOS] if written else [PAD, BOS, EOS]] = 0
    order = np.argsort(-weights)
    weights[order[top_k or len(order) :]] = 0
    enough = np.searchsorted(np.cumsum(weights[order]) / weights.sum(), top_p)
    weights[order[enough + 1 :]] = 0
    return weights / weights.sum()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0.5, "start_token": 5},
        {"top_k": 2},
        {"top_p": 0.7},
        {"temperature": 4.0, "top_p": 0.4},  # most draws are rejected, many of them twice
        {"temperature": 2.0, "top_k": 4, "top_p": 0.8},
    ],
    ids=str,
)
@pytest.mark.slow
def test_sentences_come_as_often_as_their_probability_says(options):
    tables, count = random_tables(0, 2, 8), 20_000
    for table, found in zip(tables, draw(tables, [2, 2], count, **options), strict=True):
        expected = {
            (first, second): chances(table, (), **options)[first] * chance
            for first in range(8)
            for second, chance in enumerate(chances(table, (first,), **options))
        }
        counts = Counter(sentence[:2] for sentence in found)
        assert all(expected[pair] > 0 for pair in counts)
        # Over six standard errors, whatever the probability.
        assert max(abs(counts[pair] / count - p) for pair, p in expected.items()) < 0.025


def test_every_block_of_a_large_vocabulary_is_drawn_from():
    tables = np.full((1, 3, 3, 300), -np.inf, "float32")
    tables[..., [5, 127, 128, 299]] = np.log([0.1, 0.2, 0.3, 0.4])
    memory = {"table": tf.constant(tables)}

    class FirstRow(TableModel):
        def step(self, token, state, memory):
            return super().step(tf.zeros_like(token), state, memory)

    ids = sample(FirstRow(), memory, tf.constant([1]), 20_000, tf.constant([0, 0])).ids
    shares = {id_: n / 20_000 for id_, n in Counter(ids.numpy()[0, :, 0].tolist()).items()}
    assert shares == pytest.approx({5: 0.1, 127: 0.2, 128: 0.3, 299: 0.4}, abs=0.025)


@pytest.mark.parametrize("top_p", [1.0, 0.7])
@pytest.mark.slow
def test_the_seed_decides_and_an_inputs_own_seed_frees_it_from_its_neighbours(top_p):
    tables, take = random_tables(1, 3, 7), partial(draw, top_p=top_p)
    assert take(tables, [4] * 3, 8) == take(tables, [4] * 3, 8) != take(tables, [4] * 3, 8, (1, 3))
    together = take(tables, [1, 9, 5], 8, [(0, 1), (0, 2), (0, 3)])
    assert together[2] == take(tables[2:], [5], 8, [(0, 3)])[0]


def test_the_smallest_nucleus_is_the_likeliest_token():
    tables = random_tables(3, 2, 70)
    assert draw(tables, [5, 5], 4, top_p=1e-50) == draw(tables, [5, 5], 4, top_k=1)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_limits_and_processors_hold(size):
    tables = random_tables(2, 3, 7)
    tables[..., EOS] -= 3
    free = draw(tables, [0, 1, 9], 200)
    found = draw(tables, [0, 1, 9], 200, processors=[forbid(UNK), block_repeats(size)])
    assert set(found[0]) == {(EOS,)}
    assert set(found[1]) == {(4, EOS), (5, EOS), (6, EOS)}
    assert any(has_repeat(sentence, size) for sentence in free[2])
    assert not any(has_repeat(sentence, size) or UNK in sentence for sentence in found[2])
    assert all(sentence.index(EOS) == len(sentence) - 1 <= 9 for sentence in found[2])


def test_a_sentence_ends_where_no_token_is_left():
    found = draw(random_tables(0, 1, 5), [4], 2, top_p=0.5, processors=[forbid(UNK, EOS, 4)])
    assert found == [[(EOS,), (EOS,)]]


@pytest.mark.parametrize("architecture", ["transformer-captioner", "attentive-cgru"])
@pytest.mark.slow
def test_in_a_graph_the_log_probabilities_are_the_models_own(architecture):
    model = tiny_model(architecture)
    inputs = tiny_inputs(model)

    @tf.function(autograph=False)
    def run(inputs):
        memory, options = model.encode(inputs), {"temperature": 0.7, "top_p": 0.9}
        found = sample(model, memory, tf.constant([2, 5]), 3, tf.constant([4, 2]), **options)
        copies = {name: tf.repeat(tensor, 3, axis=0) for name, tensor in memory.items()}
        return found, force(model, copies, tf.reshape(found.ids, [6, -1]))[0]

    found, expected = run(inputs)
    np.testing.assert_allclose(found.log_probs.numpy().reshape(6, -1), expected, atol=1e-4)

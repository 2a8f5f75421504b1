import itertools
from functools import cache

import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.config import SearchSettings
from msvdtr_tf.decoding import beam_search, forbid, force
from msvdtr_tf.token_ids import BOS, EOS, PAD, UNK
from tests.tiny_models import tiny_inputs, tiny_model

VOCABULARY = 6
WORDS = (UNK, 4, 5)


@cache
def model_of(architecture):
    return tiny_model(architecture, VOCABULARY)


def search(model, inputs, limits, processors=(), **settings):
    @tf.function(autograph=False)
    def run(inputs, limits):
        memory = model.encode(inputs)
        return beam_search(model, memory, limits, SearchSettings(**settings), processors=processors)

    ids, scores = run(inputs, tf.constant(limits))
    return [[tuple(row[row != PAD]) for row in beams] for beams in ids.numpy()], scores.numpy()


def token_log_probs(model, inputs, row, sentences):
    """By teacher forcing, which shares no code with search."""
    labels = tf.ragged.constant(sentences).to_tensor(PAD).numpy()
    one = {name: x[row : row + 1] for name, x in inputs.items()}
    one["targets"] = np.pad(labels[:, :-1], [(0, 0), (1, 0)], constant_values=BOS)
    log_probs = tf.nn.log_softmax(model(one)).numpy()
    return np.take_along_axis(log_probs, labels[..., None], -1)[..., 0] * (labels != PAD)


@pytest.mark.parametrize(
    ("architecture", "settings", "penalty"),
    [
        (
            "transformer-captioner",
            {"length_penalty": "gnmt", "alpha": 0.6},
            lambda n: ((5 + n) / 6) ** 0.6,
        ),
        ("attentive-cgru", {"length_penalty": "length"}, lambda n: n),
        ("s2vt", {"alpha": 0}, lambda n: 1),
    ],
)
@pytest.mark.slow
def test_a_wide_beam_ranks_as_exhaustive_search_does(architecture, settings, penalty):
    model, limits = model_of(architecture), [3, 2]
    inputs = tiny_inputs(model)
    found, scores = search(model, inputs, limits, beam=40, **settings)
    for row, limit in enumerate(limits):
        lengths = range(1, limit + 1)
        every = [(*words, EOS) for n in lengths for words in itertools.product(WORDS, repeat=n)]
        totals = token_log_probs(model, inputs, row, every).sum(1)
        expected = totals / [penalty(len(sentence)) for sentence in every]
        order = np.argsort(-expected)
        assert found[row][: len(every)] == [every[index] for index in order]
        np.testing.assert_allclose(scores[row, : len(every)], expected[order], atol=1e-4)
        assert np.all(scores[row, len(every) :] == -np.inf)


@pytest.mark.slow
def test_a_beam_of_one_is_greedy():
    model = model_of("attentive-cgru")
    inputs = tiny_inputs(model)
    found, _ = search(model, inputs, [5, 5], beam=1)
    for row in range(2):
        sentence = ()
        while EOS not in sentence:
            choices = {0: WORDS, 5: (EOS,)}.get(len(sentence), (*WORDS, EOS))
            longer = [(*sentence, token) for token in choices]
            sentence = longer[token_log_probs(model, inputs, row, longer)[:, -1].argmax()]
        assert found[row] == [sentence]


@pytest.mark.slow
def test_an_input_gets_the_same_sentences_alone_and_beside_one_that_ends_early():
    model = model_of("transformer-captioner")
    inputs = tiny_inputs(model)
    together, scores = search(model, inputs, [1, 6], beam=3)
    alone, alone_scores = search(model, {"frames": inputs["frames"][1:, :2]}, [6], beam=3)
    assert together[1] == alone[0]
    np.testing.assert_allclose(scores[1], alone_scores[0], atol=1e-5)


def test_processors_rule_tokens_out_and_a_limit_of_zero_gives_the_empty_sentence():
    model = model_of("s2vt")
    found, _ = search(model, tiny_inputs(model), [2, 0], [forbid(UNK, 4)], beam=2)
    assert sorted(found[0]) == [(5, EOS), (5, 5, EOS)]
    assert found[1][0] == (EOS,)


def test_forcing_gives_each_tokens_probability_and_its_attention():
    model = model_of("attentive-cgru")
    inputs, ids = tiny_inputs(model), [[4, 5, 4, EOS], [5, EOS, PAD, PAD]]
    log_probs, attention = force(model, model.encode(inputs), tf.constant(ids))
    for row in range(2):
        expected = token_log_probs(model, inputs, row, [ids[row]])[0]
        np.testing.assert_allclose(log_probs[row], expected, atol=1e-5)
    assert {name: x.shape for name, x in attention.items()} == {
        "source": (2, 4, 5),
        "frames": (2, 4, 4),
    }

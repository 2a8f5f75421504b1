import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.decoding import Ensemble
from tests.tiny_models import tiny_inputs, tiny_model


def probabilities(logits):
    weights = np.exp(np.asarray(logits, float))
    return weights / weights.sum(axis=-1, keepdims=True)


@pytest.mark.slow
def test_each_step_is_the_mean_of_the_members_probabilities():
    members = [tiny_model("transformer"), tiny_model("cgru")]
    inputs = tiny_inputs(members[0], sentences_each=3)
    own = [inputs, {**inputs, "source": inputs["source"][::-1]}]
    expected = np.mean([probabilities(m(x)) for m, x in zip(members, own, strict=True)], axis=0)

    ensemble = Ensemble(members)
    memory = ensemble.encode({"source": own[0]["source"], "1/source": own[1]["source"]})
    state = {name: tf.repeat(x, 3, axis=0) for name, x in ensemble.initial_state(memory).items()}
    for step in range(3):
        logits, state, _ = ensemble.step(tf.constant(inputs["targets"][:, step]), state, memory)
        np.testing.assert_allclose(np.exp(logits), expected[:, step], atol=1e-5)
    assert len(ensemble.weights) == sum(len(member.weights) for member in members)

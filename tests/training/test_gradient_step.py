import numpy as np
import pytest

from msvdtr_tf.config import TrainingSettings
from msvdtr_tf.training.checkpoints import Checkpoints
from msvdtr_tf.training.state import TrainingState
from msvdtr_tf.training.steps import FIRST_SCALE, STEPS_BEFORE_DOUBLING, Steps, in_precision
from tests.training.test_steps import labelled_batch, model_without_dropout
from tests.training.whole_runs import quick_tracing

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def quickly():
    with quick_tracing():
        yield


def three_steps(architecture, **settings):
    settings = TrainingSettings(clip_norm=0.5, l2=0.01, **settings)
    model = in_precision(model_without_dropout(architecture), settings.precision)
    steps, batch = Steps(model, settings), labelled_batch(model)
    return [steps.train(batch, 0.01, step)[0] for step in (1, 2, 3)]


@pytest.fixture(scope="module")
def plain():
    return three_steps("gated-transformer")


def test_parts_with_unequal_tokens_take_the_steps_of_the_whole_batch(plain):
    assert three_steps("gated-transformer", accumulation=2) == pytest.approx(plain, rel=1e-4)


def test_bfloat16_takes_nearly_the_steps_of_float32(plain):
    losses = three_steps("gated-transformer", precision="mixed_bfloat16")
    assert losses == pytest.approx(plain, rel=0.05)
    assert losses != pytest.approx(plain, rel=1e-5)
    assert losses[2] < losses[0]


def test_the_loss_scale_skips_an_overflow_grows_again_and_is_checkpointed(tmp_path):
    model = in_precision(model_without_dropout("transformer-captioner"), "mixed_float16")
    steps, batch = Steps(model, TrainingSettings()), labelled_batch(model)
    scale, start = steps.gradient_step.loss_scale, model.get_weights()

    def largest_move():
        return max(
            np.abs(new - old).max() for new, old in zip(model.get_weights(), start, strict=True)
        )

    scale.scale.assign(2.0**40)
    assert np.isfinite(steps.train(batch, 0.01, 1)[0])
    assert (scale.scale.numpy(), largest_move()) == (2.0**39, 0)

    scale.scale.assign(16)
    scale.good_steps.assign(STEPS_BEFORE_DOUBLING - 1)
    steps.train(batch, 0.01, 2)
    assert largest_move() == pytest.approx(0.01, rel=1e-3)  # as far as Adam's first step goes
    checkpoints = Checkpoints(tmp_path, steps.gradient_step.variables)
    checkpoints.save(TrainingState())

    steps.gradient_step.restart()
    assert [each.numpy() for each in scale.variables] == [FIRST_SCALE, 0, 0]
    checkpoints.restore()
    assert [each.numpy() for each in scale.variables] == [32, 0, 1]

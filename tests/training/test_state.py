import pytest

from msvdtr_tf.config import TrainingSettings
from msvdtr_tf.training.optimizer import learning_rate
from msvdtr_tf.training.state import TrainingState


@pytest.mark.parametrize(
    ("schedule", "step", "rate"),
    [
        ("constant", 25, 0.25),
        ("constant", 400, 1),
        ("inverse-sqrt", 50, 0.5),
        ("inverse-sqrt", 400, 0.5),
        ("cosine", 400, 0.75),
        ("plateau", 400, 0.25),
    ],
)
def test_schedules(schedule, step, rate):
    settings = TrainingSettings(schedule=schedule, learning_rate=1, warmup_steps=100)
    assert learning_rate(settings, step, done=1 / 3, plateaus=2) == pytest.approx(rate)


def follow(scores, losses=None, **settings):
    state, seen = TrainingState(), []
    for epoch, score in enumerate(scores):
        state.step += 10
        record = {"bleu": score, "val_loss": losses[epoch] if losses else 1.0}
        state.end_epoch(record, TrainingSettings(**settings))
        seen.append((state.best_epoch, state.stalled_epochs, state.plateaus))
    return seen


def test_the_rate_is_halved_after_each_two_epochs_without_a_better_score():
    assert follow([10, 9, 11, 10, 11, 9, 9, 9], stop_on="bleu") == [
        *[(1, 0, 0), (1, 1, 0)],
        *[(3, 0, 0), (3, 1, 0), (3, 2, 1), (3, 3, 1), (3, 4, 2), (3, 5, 2)],
    ]


def test_the_loss_decides_when_asked_and_when_scores_tie():
    assert follow([1, 2, 3], [3, 2, 2.5], stop_on="loss")[-1][0] == 2
    assert follow([0, 0, 0], [3, 2, 2.5], stop_on="bleu")[-1][0] == 2


def test_a_falling_loss_keeps_a_run_going_at_a_score_of_0_but_not_at_100():
    assert follow([0, 0, 0], [3, 2, 1], stop_on="bleu")[-1] == (3, 0, 0)
    assert follow([100, 100, 100], [3, 2, 1], stop_on="bleu")[-1] == (3, 2, 1)


def test_no_epoch_counts_as_stalled_before_the_least_number_of_steps():
    assert follow([5, 4, 4, 4], stop_on="bleu", min_steps=35)[-1] == (1, 1, 0)

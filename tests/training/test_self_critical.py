import numpy as np
import pytest
import tensorflow as tf
from pycocoevalcap.cider.cider import Cider

from msvdtr_tf.config import Config, TextSettings
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.scoring.fast_cider import FastCider
from msvdtr_tf.storage.features import ArrayFeatures
from msvdtr_tf.text import build_tokenizer
from msvdtr_tf.token_ids import BOS, EOS, PAD
from msvdtr_tf.training.self_critical import CiderReward, SelfCriticalStage, advantages
from msvdtr_tf.training.steps import GradientStep
from msvdtr_tf.training.validation import Endings
from tests.tiny_models import WIDTH, tiny_model
from tests.training.whole_runs import quick_tracing

pytestmark = pytest.mark.slow

CLIPS = ["a", "b", "c"]
EXAMPLES = Examples(
    ["kedi", "köpek", "kuş"],
    clips=CLIPS,
    features=ArrayFeatures({clip: 3 * np.eye(WIDTH)[[n, n]] for n, clip in enumerate(CLIPS)}),
)


@pytest.fixture(scope="module", autouse=True)
def quickly():
    with quick_tracing():
        yield


def stage_for(architecture, **own):
    config = Config(
        task="caption",
        model={"architecture": architecture},
        target={"language": "tr", "max_length": 3},
        training={"accumulation": 2},  # which three clips need a filler for
        self_critical={"epochs": 1, **own},
    )
    tokenizer = build_tokenizer(TextSettings(language="tr"), EXAMPLES.targets)
    model = tiny_model(architecture, tokenizer.vocabulary_size)
    generator = TextGenerator(model, config, tokenizer)
    return generator, SelfCriticalStage(generator, EXAMPLES, GradientStep(model, config.training))


def flat(tensors):
    return np.concatenate([tensor.numpy().ravel() for tensor in tensors])


def test_a_step_goes_up_the_policy_gradient_with_a_baseline_for_each_clip():
    count, temperature = 40, 2.0
    generator, stage = stage_for("transformer-captioner", samples=count, temperature=temperature)
    model, weights = generator.model, generator.model.trainable_weights
    model.set_weights([0.3 * weight for weight in model.get_weights()])  # varied samples
    frames = np.stack(list(EXAMPLES.arrays(CLIPS)), dtype="float32")
    labels, text, ended = (each.numpy() for each in stage._sample(frames, np.array([1, 1])))
    reward = CiderReward(EXAMPLES.captions_by_clip(generator.config.target))
    rewards = reward(np.repeat(CLIPS, count), [t.decode() for t in text], ended).reshape(3, count)
    gains = [row[n] - np.delete(row, n).mean() for row in rewards for n in range(count)]
    targets = np.pad(labels[:, :-1], [(0, 0), (1, 0)], constant_values=BOS)
    with tf.GradientTape() as tape:
        log_probs = tf.nn.log_softmax(model({"frames": frames, "targets": targets}) / temperature)
        chosen = tf.gather(log_probs, labels, batch_dims=2) * (labels != PAD)
        expected_gain = tf.reduce_sum(chosen * np.float32(gains)[:, None])
    slopes = flat(map(tf.convert_to_tensor, tape.gradient(expected_gain, weights)))

    before = flat(weights)
    metrics = stage.train(CLIPS, 0.01, 1)
    assert metrics.means()["reward"] == pytest.approx(rewards.mean())
    # Adam's first step moves each weight by the rate, in the direction of its slope.
    clear = np.abs(slopes) > 1e-3 * np.abs(slopes).max()
    assert clear.sum() > 100
    moves = flat(weights) - before
    np.testing.assert_allclose(moves[clear], 0.01 * np.sign(slopes[clear]), atol=1e-3)


def test_an_end_that_the_limit_forced_is_neither_rewarded_nor_learned_from():
    generator, stage = stage_for("lstm-captioner", samples=4)
    model = generator.model
    model.output_layer.bias.assign(tf.one_hot(EOS, model.target_vocabulary, -1e4, 0.0))
    before = model.get_weights()
    metrics = stage.train(CLIPS, 0.1, 1)
    assert (metrics.reward, metrics.samples, metrics.tokens) == (0, 12, 12 * 4)
    assert metrics.means()["loss"] < 100
    for weight, old in zip(model.get_weights(), before, strict=True):
        assert weight == pytest.approx(old)


def test_an_epoch_takes_each_clip_once_and_can_be_entered_anywhere():
    _, stage = stage_for("transformer-captioner", clips=2)
    batches = list(stage.batches(range(4), 0))
    assert len(batches) == 4 * stage.count_batches(0) == 8
    assert all(sorted(batches[n] + batches[n + 1]) == CLIPS for n in range(0, 8, 2))
    assert list(stage.batches(range(1, 4), 1)) == batches[3:]


CAPTIONS = {
    "guitar": ["a man is playing a guitar", "a man is playing a song", "a man is playing"],
    "dog": ["the dog runs", "one dog was running"],
    "cat": ["the cat sleeps"],
}


def test_the_reward_is_cider_with_the_end_as_a_word():
    samples = ["a man is playing a flute", "the dog sleeps", "the cat sleeps"]
    references = {clip: [f"{text} END" for text in texts] for clip, texts in CAPTIONS.items()}
    hypotheses = {clip: [f"{text} END"] for clip, text in zip(CAPTIONS, samples, strict=True)}
    expected = 100 * Cider().compute_score(references, hypotheses)[1]
    assert CiderReward(CAPTIONS)(list(CAPTIONS), samples, [True] * 3) == pytest.approx(expected)


def test_breaking_off_pays_under_plain_cider_but_not_here():
    clips, samples = ["guitar"] * 2, ["a man is playing a", "a man is playing"]
    broken, whole = FastCider(CAPTIONS).score(clips, samples)
    assert broken > whole
    broken, whole = CiderReward(CAPTIONS)(clips, samples, [True, True])
    assert broken < whole


def test_a_sample_that_never_ended_earns_nothing():
    ended, cut = CiderReward(CAPTIONS)(["cat"] * 2, ["the cat sleeps"] * 2, [True, False])
    assert cut == 0 < ended


def test_the_baseline_is_the_mean_of_the_clips_other_samples():
    assert advantages(np.array([[6.0, 2, 4], [1, 1, 1]])).tolist() == [[3, -3, 0], [0, 0, 0]]


def test_a_caption_breaks_off_where_training_captions_practically_never_end():
    usual = ["a man is playing on a piano", "a girl puts makeup on", "a man is playing"] * 600
    endings = Endings([*usual, "a man is playing on a", "a rare zebra runs"])
    broken = ["a girl is playing a", "a girl is playing on", ""]
    whole = ["a man puts makeup on", "a girl is playing", "a zebra", "a new word"]
    assert [caption for caption in broken + whole if endings.breaks_off(caption)] == broken
    assert endings.percent_unfinished([broken[0], *whole]) == 20

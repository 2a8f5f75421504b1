import numpy as np
import pytest

from msvdtr_tf.config import TrainingSettings
from msvdtr_tf.training.batches import FILLER, BucketSampler, bucket_of

RANDOM = np.random.default_rng(0)
LENGTHS = RANDOM.integers(3, 41, 1003)
CLIPS = RANDOM.integers(0, 40, 1003)


def sampler(inputs=CLIPS, fill=False, **settings):
    return BucketSampler(LENGTHS, list(inputs), TrainingSettings(**settings), fill)


def flat(batches):
    return np.concatenate(batches).ravel().tolist()


@pytest.mark.parametrize("fill", [False, True])
def test_an_epoch_has_each_example_once_and_a_group_has_one_clip(fill):
    batches = sampler(captions_per_clip=4, batch_size=24, fill=fill).batches(0)
    assert sorted(row for row in flat(batches) if row != FILLER) == list(range(len(LENGTHS)))
    assert all(batch.shape[1] == 4 for batch in batches)
    assert sum(len(batch) != 6 for batch in batches) <= (0 if fill else 1)
    assert all(len(set(CLIPS[group[group != FILLER]])) <= 1 for group in np.concatenate(batches))


def test_epochs_take_a_clips_captions_in_turn():
    clips = np.arange(len(LENGTHS)) % 40  # 25 or 26 captions each
    drawn = sampler(clips, captions_per_clip=10, captions_per_epoch=10)
    first, second, third = (flat(drawn.batches(epoch)) for epoch in range(3))
    assert np.bincount(clips[first]).tolist() == [10] * 40
    assert not set(first) & set(second)
    assert {*first, *second, *third} == set(range(len(LENGTHS)))


def test_batches_depend_on_the_seed_and_the_epoch_alone():
    used = sampler(seed=1)
    assert flat(used.batches(0)) != flat(used.batches(1))
    assert flat(used.batches(1)) == flat(sampler(seed=1).batches(1))
    assert flat(used.batches(1)) != flat(sampler(seed=2).batches(1))


def test_a_batch_of_tokens_stays_within_its_size_and_wastes_little():
    batches = sampler(range(1003), batch_size=400, batch_unit="tokens").batches(0)
    padded = [batch.size * bucket_of(LENGTHS[batch].max()) for batch in batches]
    assert max(padded) <= 400
    assert sum(padded) < 1.35 * LENGTHS.sum()


def test_groups_are_no_larger_than_most_clips_can_fill():
    assert sampler(np.arange(1003) // 2, captions_per_clip=8).group_size == 2


def test_a_translators_batches_have_almost_no_padding_on_either_side():
    targets = np.repeat(LENGTHS // 3, 10)
    sources = targets + np.random.default_rng(1).integers(0, 4, len(targets))
    settings = TrainingSettings(batch_size=16)
    used = BucketSampler(targets, range(len(targets)), settings, source_lengths=sources)
    batches = used.batches(0)
    assert sorted(flat(batches)) == list(range(len(targets)))
    assert flat(batches) != flat(used.batches(1))
    for side in (sources, targets):
        assert sum(batch.size * side[batch].max() for batch in batches) < 1.02 * side.sum()

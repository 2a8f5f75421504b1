import numpy as np
import tensorflow as tf

from msvdtr_tf.decoding.processors import begin_with, end_after_one_sentence
from msvdtr_tf.token_ids import EOS

PIECES = ["", "", "", "", "go", ".", '?"', ","]
EVERY_ID = list(range(len(PIECES)))


def allowed(processor, written):
    log_probs = processor(tf.zeros([len(written), len(PIECES)]), tf.constant(written, tf.int32))
    return [np.flatnonzero(row == 0).tolist() for row in log_probs]


def test_a_beginning_is_forced_and_the_rest_is_free():
    steps = [allowed(begin_with([4, 7]), [written])[0] for written in ([], [4], [4, 7])]
    assert steps == [[4], [7], EVERY_ID]


def test_only_the_end_follows_a_whole_sentence():
    processor = end_after_one_sentence(
        lambda ids: tf.strings.reduce_join(tf.gather(PIECES, ids), 1)
    )
    assert allowed(processor, [[4, 5], [4, 6], [4, 7]]) == [[EOS], [EOS], EVERY_ID]
    assert allowed(processor, [[]]) == [EVERY_ID]

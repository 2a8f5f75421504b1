import json

import pytest
import tensorflow as tf

import msvdtr_tf
from msvdtr_tf import UserError
from msvdtr_tf.training.distributed import count_workers

TWO = ["127.0.0.1:2222", "127.0.0.1:2223"]


def tf_config(cluster, role="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})


def test_the_chief_counts_as_a_worker():
    assert count_workers("") == count_workers("{}") == 1
    assert count_workers(tf_config({"worker": TWO}, index=1)) == 2
    assert count_workers(tf_config({"chief": ["[::1]:2221"], "worker": TWO}, "chief")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'cluster': 1}", "TF_CONFIG is wrong: Invalid JSON"),
        ("[]", "should be an object"),
        (json.dumps({"cluster": {"worker": TWO}}), "at task: Field required"),
        (tf_config({"worker": TWO}, index=2), "no worker with index 2"),
        (tf_config({"worker": TWO}, index="1"), "at task.index"),
        (tf_config({"worker": TWO}, "chief"), "no chief with index 0"),
        (tf_config({"worker": TWO[:1], "ps": TWO[1:]}), "at cluster.ps: .*'chief' or 'worker'"),
        (tf_config({"worker": ["localhost"]}), "'localhost' is not host:port"),
        (tf_config({"worker": TWO[:1] * 2}), "listed twice"),
        (tf_config({"chief": TWO}, "chief"), "more than one chief"),
    ],
)
def test_a_malformed_tf_config_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        count_workers(text)


def test_it_is_too_late_to_join_once_tensorflow_has_run(monkeypatch):
    tf.constant(1) + 1
    monkeypatch.setenv("TF_CONFIG", tf_config({"worker": TWO}))
    with pytest.raises(UserError, match="TensorFlow has run before it could join"):
        msvdtr_tf.fit("caption")

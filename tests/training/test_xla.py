import tensorflow as tf

from msvdtr_tf.models.registry import ARCHITECTURES
from msvdtr_tf.training.xla import SLOWER_WITH_XLA, uses_xla_by_default


def test_xla_is_the_default_but_where_it_was_measured_to_be_slower(monkeypatch):
    assert SLOWER_WITH_XLA["CPU"] <= set(ARCHITECTURES)
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [])
    assert not uses_xla_by_default("cgru")
    assert uses_xla_by_default("one-that-nobody-measured")
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [kind])
    assert uses_xla_by_default("cgru")

import pytest
import tensorflow as tf

from msvdtr_tf.config import TrainingSettings
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.errors import UserError
from msvdtr_tf.models import CGRUTranslator, EncoderDecoder
from msvdtr_tf.models.marian import MarianTranslator
from msvdtr_tf.presets import resolve_config
from msvdtr_tf.training.settings import (
    before_data,
    require_batch_size,
    uses_xla_by_default,
)


@pytest.mark.parametrize(
    ("training", "warned"),
    [
        ({"batch_size": 64}, True),
        ({"batch_size": 64, "batch_unit": "tokens"}, False),
        ({"batch_size": 64, "batch_unit": "sentences"}, False),
        ({}, False),
    ],
)
def test_a_batch_size_that_looks_like_sentences_is_questioned(caplog, training, warned):
    own = {"task": "translate", "training": training}
    before_data(resolve_config(None, own), own, Sources())
    assert ("counts tokens" in caplog.text) == warned


@pytest.mark.parametrize(
    ("training", "sentences", "mend"),
    [
        ({"batch_size": 50_001, "xla": True}, 10, {"max_rows": 50_001}),
        ({"batch_size": 50_001, "xla": True}, 10, {"xla": False}),  # then it is not filled up
        ({"batch_size": 10**9, "xla": False}, 100_000, {"accumulation": 2}),
        ({"batch_size": 400_000, "xla": True}, 10, {"batch_unit": "tokens"}),
    ],
)
def test_a_batch_past_the_limit_is_refused_until_it_fits(training, sentences, mend):
    with pytest.raises(UserError, match=r"the limit is 50,000.*training\.max_rows"):
        require_batch_size(TrainingSettings(**training), sentences)
    require_batch_size(TrainingSettings(**training | mend), sentences)


def test_xla_is_the_default_but_where_it_was_measured_to_be_slower(monkeypatch):
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [])
    assert not uses_xla_by_default(CGRUTranslator)
    assert not uses_xla_by_default(MarianTranslator)
    assert uses_xla_by_default(EncoderDecoder)
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [kind])
    assert uses_xla_by_default(CGRUTranslator)


@pytest.mark.parametrize(
    ("gpus", "preset", "xla"),
    [
        ([], "nmt-transformer-small", True),
        ([], "mmt-gated", False),
        ([], "paper-nmt-transformer", False),  # whole words
        (["GPU"], "paper-nmt-transformer", True),
        ([], "caption-best", False),
    ],
)
def test_on_a_cpu_only_the_transformer_translator_on_subwords_uses_xla(
    monkeypatch, gpus, preset, xla
):
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: gpus)
    assert before_data(resolve_config(preset, {}), {}, Sources()).training.xla is xla


@pytest.mark.parametrize(
    ("gpus", "training", "packs"),
    [
        ([], {}, True),
        ([], {"xla": True}, True),
        ([], {"packing": False}, False),
        (["GPU"], {}, False),
        (["GPU"], {"xla": False}, True),
        (["GPU"], {"packing": True}, True),
    ],
)
def test_a_new_run_packs_except_under_xla_on_a_gpu(monkeypatch, gpus, training, packs):
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: gpus)
    own = {"task": "caption", "training": training}
    assert before_data(resolve_config(None, own), own, Sources()).training.packing is packs

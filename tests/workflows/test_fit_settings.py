import pytest

from msvdtr_tf.config import TrainingSettings
from msvdtr_tf.errors import UserError
from msvdtr_tf.presets import resolve_config
from msvdtr_tf.workflows.batch_limits import require_batch_size
from msvdtr_tf.workflows.fit_settings import before_data
from msvdtr_tf.workflows.sources import Sources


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

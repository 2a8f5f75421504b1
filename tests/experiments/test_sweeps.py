"""Lists of values in a grid. Nothing is trained here."""

import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments import plan_grid, reproduce

GRID = """
seeds = 1
settings.model.heads = [2, 4]
settings.degradation.mask_words = ["red", "blue"]
cells.lstm.preset = "s2vt"
cells.small.preset = "caption-small"
cells.best = { preset = "caption-best", baseline = "small", settings.model.dropout = [0.1, 0.5] }
averages = [{ labels = ["Both"], cells = ["small", "best"] }]
"""


@pytest.fixture
def plan(toy, tmp_path):
    (grid := tmp_path / "sweep.toml").write_text(GRID)
    return lambda **options: plan_grid(
        grid, toy.data, features=toy.features, out=tmp_path, **options
    )


def test_each_combination_is_a_row_with_a_like_baseline(plan):
    table = reproduce(plan(split="val"), train=False)
    assert table.columns == ("Model", "model.heads", "model.dropout")
    assert [(*row.labels, row.baseline) for row in table.rows] == [
        ("lstm", "–", "–", None),
        ("small", "2", "–", None),
        ("small", "4", "–", "small,model.heads=2"),
        ("best", "2", "0.1", "small,model.heads=2"),
        ("best", "2", "0.5", "small,model.heads=2"),
        ("best", "4", "0.1", "small,model.heads=4"),
        ("best", "4", "0.5", "small,model.heads=4"),
        ("Both", "", "", None),
    ]


def test_the_chosen_value_keeps_its_run(plan):
    (swept,) = plan(only="small,model.heads=2", split="val").jobs
    (fixed,) = plan(only="small", settings={"model.heads": 2}).jobs
    assert (swept.folder, swept.settings) == (fixed.folder, fixed.settings)
    assert swept.settings["degradation.mask_words"] == ["red", "blue"]


def test_architectures_and_list_valued_settings_can_be_swept(plan):
    settings = {
        "model.architecture": ["s2vt", "lstm-captioner"],
        "degradation.mask_words": [[], ["red"]],
    }
    jobs = plan(only="lstm", settings=settings).jobs
    assert [[job.settings[key] for key in settings] for job in jobs] == [
        [architecture, words]
        for architecture in ("s2vt", "lstm-captioner")
        for words in ([], ["red"])
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"search.beam": []}}, "search.beam has no values"),
        ({"settings": {"search.beam": [1, 0]}}, "search.beam cannot be 0"),
        ({"settings": {"training.epochs": list(range(1001))}}, "the limit is 1,000"),
        ({"only": "small,model.heads=3"}, "No cell matches"),
    ],
)
def test_a_faulty_sweep_is_refused_before_any_training(plan, options, message):
    with pytest.raises(UserError, match=message):
        plan(**options)

import shutil
from pathlib import Path

import numpy as np
import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments import plan_grid
from msvdtr_tf.text import load_tokenizer


@pytest.fixture
def plan(toy, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("bir kedi koşuyor\n", "utf-8")

    def make(grid="table5", data=toy.data, **options):
        usual = {"features": toy.features, "outside_text": outside, "out": tmp_path / "out"}
        return plan_grid(grid, data, **usual | options)

    return make


def folders(plan):
    return {job.cell: job.folder.parent.name for job in plan.jobs}


def changed(before, after):
    return {cell for cell in before if before[cell] != after[cell]}


@pytest.mark.parametrize(
    ("table", "cells", "seeds"),
    [("table2", 9, 3), ("table3", 6, 3), ("table4", 3, 3), ("table5", 6, 5)],
)
@pytest.mark.parametrize("smoke", [False, True])
def test_a_dry_run_lists_every_run_of_the_paper(cli, toy, tmp_path, table, cells, seeds, smoke):
    data = ("--data", toy.data, "--features", toy.features, "--outside-text", toy.data)
    flags = ["--dry-run", "--out", tmp_path / "out", *["--smoke"] * smoke]
    result = cli("reproduce", table, *data, *flags)
    rows = [line.split() for line in result.stdout.splitlines()[1:]]
    assert len(rows) == len({row[4] for row in rows}) == cells * (1 if smoke else seeds)
    assert len({row[0] for row in rows}) == cells
    assert {row[3] for row in rows} == {"new"}
    assert not (tmp_path / "out").exists()


def test_tables_share_their_equal_cells(plan):
    two, three, four = (folders(plan(f"table{number}")) for number in (2, 3, 4))
    assert two["rnn-word"] == three["rnn-word"]
    assert three["rnn-spm30k"] == four["rnn-spm30k"]


def test_shards_part_the_runs(plan):
    whole = plan()
    parts = [job.folder for index in (1, 2, 3, 4) for job in whole.shard((index, 4))]
    assert sorted(parts) == sorted(job.folder for job in whole.jobs)
    with pytest.raises(UserError, match="no shard 0/2"):
        whole.shard((0, 2))


def test_other_settings_give_other_folders(plan):
    before = folders(plan())
    assert folders(plan(seeds=2)) == before
    assert changed(before, folders(plan(settings={"search.beam": 7}))) == set(before)
    narrower = folders(plan(settings={"model.units": 8}))
    assert changed(before, narrower) == {"lstm-word", "lstm-bpe30k", "lstm-spm30k"}


def test_folders_follow_the_content_of_the_data(plan, toy, tmp_path):
    before = folders(plan("table4"))
    moved = shutil.copytree(toy.data, tmp_path / "moved")
    assert folders(plan("table4", moved)) == before

    with (moved / "test.tsv").open("a") as file:
        file.write("test0\tone more\tbir daha\n")
    assert changed(before, folders(plan("table4", moved))) == set(before)

    with np.load(toy.features) as arrays:
        np.savez(tmp_path / "other.npz", **{**arrays, "test3": arrays["test3"] + 1})
    other = folders(plan("table4", features=tmp_path / "other.npz"))
    assert changed(before, other) == {"attention-spm30k", "init-spm30k"}


def test_folders_follow_the_videos_and_the_segmenters(plan, tmp_path):
    video, codes = tmp_path / "clips" / "test0.mp4", tmp_path / "codes"
    video.parent.mkdir()

    def now():
        return folders(plan(features=None, videos=video.parent, segmenters={"bpe30k": codes}))

    video.write_bytes(b"one")
    codes.write_text("a b\n")
    first = now()
    codes.write_text("a c\n")
    second = now()
    (tmp_path / "outside.txt").write_text("other text\n")
    third = now()
    video.write_bytes(b"two")
    assert changed(first, second) == {"lstm-bpe30k", "transformer-bpe30k"}
    assert changed(second, third) == {"lstm-spm30k", "transformer-spm30k"}
    assert changed(third, now()) == set(first)


def test_a_preset_can_replace_the_chosen_cells_own(plan):
    small = plan(only=["transformer-*"], preset="caption-small", seeds=3)
    assert [(job.seed, job.preset) for job in small.jobs] == [
        (seed, "caption-small") for seed in (1, 2, 3) for _ in range(3)
    ]
    assert any("caption-small" in note for note in small.notes)


def test_a_segmenter_learns_from_the_text_that_the_grid_names(plan, tmp_path):
    (tmp_path / "outside.txt").write_text("qwx qwx\n")
    for table, cell, outside in [("table5", "lstm-bpe30k", True), ("table2", "*bpe-3k-3k", False)]:
        chosen = plan(table, only=[cell])
        segmenter = chosen.jobs[0].segmenters["target"]
        for _ in range(2):  # the second time, it is there
            segmenter.learn(chosen.corpus)
        pieces = load_tokenizer(segmenter.folder).pieces
        assert ("qwx" in pieces, "kedi" in pieces) == (outside, not outside)


def test_the_manuals_grid_is_valid(plan, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "reproducing.md").read_text("utf-8")
    (tmp_path / "mine.toml").write_text(manual.split("```toml")[1].split("```")[0], "utf-8")
    assert [job.cell for job in plan(tmp_path / "mine.toml").jobs] == ["word", "spm"] * 3


def test_a_grids_paths_are_read_from_its_folder(plan, tmp_path):
    (tmp_path / "codes").write_text("a b\n")
    grid = tmp_path / "mine.toml"
    grid.write_text(
        "settings.training.epochs = 2\nsettings.search.beam = 2\n"
        '[cells.a]\npreset = "nmt-cgru"\nsettings = {target.tokenizer = "codes", search.beam = 3}\n'
    )
    assert plan(grid, settings={"training.epochs": 4}).jobs[0].settings == {
        "training.epochs": 4,
        "search.beam": 3,
        "target.tokenizer": str(tmp_path / "codes"),
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": "table6"}, "one of table2, table3, table4, table5"),
        ({"only": ["lstm-wrod"]}, "Did you mean lstm-word"),
        ({"settings": {"model.widht": 8}}, "Did you mean model.width"),
        ({"settings": {"training.epoch": 8}}, "Did you mean training.epochs"),
        ({"settings": {"training.seed": 8}}, "`seeds`"),
        ({"preset": "caption-small"}, "lstm-word and transformer-word are the same"),
        ({"outside_text": None}, "`outside_text`"),
        ({"outside_text": "absent.txt"}, "Cannot read absent.txt"),
        ({"segmenters": {"bpe30": "codes"}}, "Did you mean bpe30k"),
        ({"features": None}, "`videos` or `features`"),
    ],
)
def test_mistakes_show_before_any_training(plan, options, message):
    with pytest.raises(UserError, match=message):
        plan(**options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[cells", "not TOML"),
        ("seeds = 2", "cells is missing"),
        ('[cells."../a"]\npreset = "nmt-cgru"', "should match pattern"),
        ('[cells.a]\npreset = "nmt-cgr"', "Did you mean nmt-cgru"),
        ('[cells.a]\npreset = "nmt-cgru"\nlabel = ["x"]', "Did you mean cells.a.labels"),
        ('[cells.a]\npreset = "nmt-cgru"\nbaseline = "b"', "no cell called 'b'"),
        ('[cells.a]\npreset = "nmt-cgru"\nsegmenters.target = "s"', "no segmenter called 's'"),
        ('[cells.a]\npreset = "nmt-cgru"\nlabels = ["x", "y"]', "one label for each"),
        ('[cells.a]\npreset = "nmt-cgru"\nsettings.model.width = 8', "no setting called model.wid"),
    ],
)
def test_a_bad_grid_is_named(plan, tmp_path, text, message):
    grid = tmp_path / "mine.toml"
    grid.write_text(text)
    with pytest.raises(UserError, match=f"mine.*{message}"):
        plan(grid)


def test_a_higher_limit_keeps_the_folders(plan):
    limits = {"video.max_pixels": 10**9, "training.max_rows": 10**6}
    assert folders(plan(settings=limits)) == folders(plan())

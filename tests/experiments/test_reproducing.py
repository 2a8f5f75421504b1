"""A grid under faults. Nothing is trained here."""

import shutil
from pathlib import Path

import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.experiments import plan_grid, reproduce, reproducing
from msvdtr_tf.storage.locks import claim
from tests.full_disk import disk_full_after
from tests.read_only import read_only_folders


@pytest.fixture
def fresh_plan(toy, tmp_path):
    return plan_grid(
        "table5", toy.data, features=toy.features, only="*-word", out=tmp_path, seeds=1
    )


def test_a_run_that_another_process_has_is_left_to_it(fresh_plan, monkeypatch):
    launched = []
    monkeypatch.setattr(reproducing, "launch", launched.append)
    with claim(fresh_plan.jobs[0].folder):
        reproduce(fresh_plan)
    assert launched == [fresh_plan.jobs[1]]


def test_the_table_never_replaces_the_data(fresh_plan, toy):
    (fresh_plan.out / "table5.csv").symlink_to(toy.data / "test.tsv")
    with pytest.raises(UserError, match="would replace an input"):
        reproduce(fresh_plan, train=False)


def test_a_failed_run_stops_no_other(fresh_plan, monkeypatch):
    monkeypatch.setattr("sys.executable", shutil.which("false"))
    with pytest.raises(UserError, match=r"(?s)lstm-word.*code 1.*seed-1\.log.*transformer-word"):
        reproduce(fresh_plan)
    assert (fresh_plan.out / "table5.md").is_file()


@pytest.mark.slow
def test_data_that_changes_under_a_running_grid_is_named_even_if_the_log_is_full(fresh_plan, toy):
    with (toy.data / "test.tsv").open("a") as file:
        file.write("test0\tone more\tbir daha\n")
    if Path("/dev/full").exists():
        log = fresh_plan.jobs[0].folder.with_suffix(".log")
        log.parent.mkdir()
        log.symlink_to("/dev/full")
    with pytest.raises(UserError, match="lstm-word, seed 1: The data or the preset changed"):
        reproduce(fresh_plan, shard=(1, 2))


def test_a_log_that_cannot_be_opened_is_named(fresh_plan):
    fresh_plan.jobs[0].folder.with_suffix(".log").mkdir(parents=True)
    with pytest.raises(UserError, match=r"seed 1: Cannot write .*seed-1\.log"):
        reproduce(fresh_plan, shard=(1, 2))


def test_a_full_disk_or_a_read_only_folder_leaves_the_last_table(fresh_plan):
    reproduce(fresh_plan, train=False)
    before = {path: path.read_bytes() for path in fresh_plan.out.glob("table5.*")}
    with pytest.raises(UserError, match=r"Cannot write .*File too large"), disk_full_after(10):
        reproduce(fresh_plan, train=False)
    with pytest.raises(UserError, match=r"Cannot write to .*Read-only"), read_only_folders():
        reproduce(fresh_plan)
    assert len(before) == 3
    assert {path: path.read_bytes() for path in before} == before


def test_half_a_segmenter_is_never_taken_for_one(toy, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("bir kedi koşuyor\n" * 2, "utf-8")
    paths = {"features": toy.features, "outside_text": outside, "out": tmp_path / "out"}
    plan = plan_grid("table5", toy.data, only="lstm-bpe*", **paths)
    segmenter = plan.jobs[0].segmenters["target"]
    with pytest.raises(UserError, match=r"Cannot write .*File too large"), disk_full_after(10):
        segmenter.learn(plan.corpus)
    assert not segmenter.folder.exists()

    killed = segmenter.folder.with_name(f".partial-{segmenter.folder.name}")
    killed.mkdir()
    (killed / "codes.txt").write_text("#vers")
    segmenter.learn(plan.corpus)
    assert (killed.exists(), (segmenter.folder / "manifest.json").exists()) == (False, True)

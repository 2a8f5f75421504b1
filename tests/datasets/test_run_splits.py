"""Runs are set up as `fit` sets them up, but not trained: only their rows matter here."""

import json
import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import msvdtr_tf
from msvdtr_tf import ReadOptions, UserError
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.experiments import plan_grid
from msvdtr_tf.inference.evaluate import read_split
from msvdtr_tf.presets import user_settings
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training import fit
from msvdtr_tf.training.fit import _claim, _load_parent, new_job, read_setup, resumed_job

SEED_7 = ReadOptions(split_seed=7)


class Untrained:
    """Stands in for a loaded run, with all that is needed to choose its rows."""

    needs = None

    def __init__(self, path):
        self.run = RunFolder(Path(path))
        self.runs, self.config = [self.run], self.run.read_config()


@pytest.fixture(autouse=True)
def no_models(monkeypatch, tmp_path, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fit, "load", Untrained)
    monkeypatch.setattr(fit, "build_tokenizers", lambda *_: {})
    monkeypatch.setattr(fit, "load_tokenizers", lambda *_: {})
    caplog.set_level(logging.INFO, logger="msvdtr_tf")


@pytest.fixture
def pairs(tmp_path):
    def write(name, numbers, header="id\ten\ttr\n"):
        rows = [f"{row}\tdog {n} runs\tköpek {n} koşuyor\n" for row, n in enumerate(numbers)]
        (tmp_path / name).write_text(header + "".join(rows), "utf-8")
        return tmp_path / name

    return write


def start(data, options=None, parent=None, legacy=False, features=None):
    """Set up a run. With `legacy`, it is stored as format 1 stored it."""
    sources = Sources(data, None, features, options or ReadOptions(), legacy, legacy)
    task = "caption" if features else "translate"
    job = new_job(None, {"task": task}, sources, parent and parent.run.path)
    with ExitStack() as held:
        run = RunFolder(RunFolder.numbered(task).path.resolve())
        _claim(run.path, job, False, held)
    if legacy:
        manifest = {key: value for key, value in job.manifest.items() if key != "splits"}
        run.write_manifest({**manifest, "format_version": 1})
        (run.path / "splits.json").unlink()
    trained = Untrained(run.path)
    trained.job = job
    return trained


def rows(trained, data=None, options=None, split="test"):
    given = Sources(data, read_options=options or ReadOptions())
    return set(read_split(trained, split, given).targets)


def test_the_manifest_names_the_format_and_the_package_version(pairs):
    manifest = start(pairs("a.tsv", range(50))).run.read_manifest()
    assert (manifest["format_version"], manifest["package_version"]) == (2, msvdtr_tf.__version__)


@pytest.mark.parametrize("legacy", [False, True])
def test_moved_data_keeps_its_splits_and_read_options(pairs, legacy, caplog):
    data = pairs("a.tsv", range(50), header="")
    trained = start(data, replace(SEED_7, columns="id,tr,en"), legacy=legacy)
    before = rows(trained)
    moved = data.rename("b.tsv")
    assert rows(trained, moved) == before
    assert len(before) == 5
    assert not before & {*trained.job.train.targets, *trained.job.val.targets}
    resumed = resumed_job(read_setup(trained.run), None, {}, Sources(moved))
    assert resumed.val == trained.job.val
    assert resumed.manifest["format_version"] == (1 if legacy else 2)
    assert rows(start(moved, parent=trained)) == before
    assert "Cannot tell" not in caplog.text


def test_edited_data_keeps_the_recorded_test_rows(pairs, caplog):
    trained = start(pairs("a.tsv", range(50)))
    before = rows(trained)
    pairs("a.tsv", reversed(range(80)))
    assert rows(trained) == before
    assert "30 rows that they lack are left out" in caplog.text
    with pytest.raises(UserError, match="the train split has other text"):
        resumed_job(read_setup(trained.run), None, {}, Sources())


def test_a_format_1_run_and_its_children_warn_of_edited_data(pairs, caplog):
    old = start(pairs("a.tsv", range(50)), legacy=True)
    child = start(pairs("a.tsv", range(80)), parent=old)
    for trained in (old, child):
        caplog.clear()
        rows(trained)
        assert "no longer matches its stored fingerprints" in caplog.text


@pytest.mark.parametrize("legacy", [False, True])
def test_new_data_is_scored_whole_less_what_the_run_used(pairs, legacy, caplog):
    trained = start(pairs("a.tsv", range(50)), legacy=legacy)
    unseen = {f"köpek {n} koşuyor" for n in range(50, 70)}
    assert rows(trained, pairs("new.tsv", range(50, 70))) == unseen
    assert rows(trained, pairs("mixed.tsv", reversed(range(70)))) == unseen | rows(trained)
    assert "except 45 rows that the run trained or validated on" in caplog.text


def test_scoring_trained_rows_is_never_silent(pairs, caplog):
    trained = start(pairs("a.tsv", range(50)), SEED_7)
    own = rows(trained)
    assert "inflates" not in caplog.text
    assert len(rows(trained, pairs("test.tsv", range(50)))) == 50
    assert "40 of the 50 test rows have a source sentence that" in caplog.text
    caplog.clear()
    assert rows(trained, options=ReadOptions(split_seed=0)) != own
    assert "inflates" in caplog.text


def test_an_ensemble_warns_of_any_member_s_training_rows(pairs, caplog):
    data = pairs("a.tsv", range(50))
    first, second = start(data), start(data, SEED_7)
    first.runs.append(second.run)
    rows(first)
    assert f"{second.run.path} trained on" in caplog.text


@pytest.mark.parametrize("legacy", [False, True])
def test_splits_pass_through_a_chain_of_parents(pairs, legacy):
    data = pairs("a.tsv", range(50))
    first = start(data, SEED_7, legacy=legacy)
    second = start(pairs("b.tsv", range(100, 150)), parent=first)
    third = start(pairs("c.tsv", reversed(range(50))), parent=second)
    assert rows(third) == rows(first)
    assert set(third.job.val.targets) == set(first.job.val.targets)


def test_an_explicit_seed_overrides_the_parent_s_with_a_warning(pairs, caplog):
    data = pairs("a.tsv", range(50))
    child = start(data, ReadOptions(split_seed=0), parent=start(data, SEED_7))
    assert "that the parent run trained on" in caplog.text
    assert rows(child) == rows(start(data))


def test_a_captioner_knows_its_clips_under_other_captions(tmp_path):
    clips = [f"film{n}" for n in range(30)]
    np.savez("f.npz", **dict.fromkeys(clips, np.ones((1, 2), "float32")))
    for name, ending, caption in ("a.tsv", "", "bir at"), ("b.tsv", ".mp4", "iki at"):
        lines = "".join(f"{clip}{ending}\t{caption} {clip}\n" for clip in clips)
        (tmp_path / name).write_text(f"id\ttr\n{lines}")
    trained = start("a.tsv", SEED_7, features="f.npz")
    assert rows(trained, "b.tsv") == {text.replace("bir", "iki") for text in rows(trained)}


def test_a_changed_record_is_refused(pairs):
    trained = start(pairs("a.tsv", range(50)))
    (trained.run.path / "splits.json").write_text("{}")
    with pytest.raises(UserError, match=r"splits\.json was changed"):
        rows(trained)


def test_a_grid_begun_in_format_1_keeps_its_folders(pairs, tmp_path, monkeypatch):
    (tmp_path / "grid.toml").write_text('[cells.only]\npreset = "nmt-cgru"\n')
    arguments = (tmp_path / "grid.toml", pairs("a.tsv", range(50)))
    with monkeypatch.context() as patch:
        patch.setattr(
            "msvdtr_tf.experiments.planning.Sources", lambda *given: Sources(*given, True)
        )
        old = plan_grid(*arguments).jobs[0].folder
    assert plan_grid(*arguments).jobs[0].folder != old
    old.mkdir(parents=True)
    manifest = {"kind": "run", "format_version": 1, "features": None, "sources": {}}
    (old / "manifest.json").write_text(json.dumps(manifest))
    assert plan_grid(*arguments).jobs[0].folder == old


def test_a_stray_file_is_no_checkpoint(pairs, monkeypatch):
    data = pairs("a.tsv", range(50))
    parent = start(data)
    child = start(data, parent=parent)
    child.run.checkpoints.mkdir()
    for name in (".DS_Store", "step-notes.npz"):
        (child.run.checkpoints / name).touch()
    monkeypatch.setattr(fit, "load", str)
    assert _load_parent(child.job, child.run) == str(parent.run.path)


def test_the_caller_s_settings_stay_as_they_were():
    settings = {"training": {"epochs": 3}}
    assert user_settings(None, settings) == {"training": {"epochs": 3, "min_steps": 0}}
    assert settings == {"training": {"epochs": 3}}

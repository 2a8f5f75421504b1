"""`caption` and `extract` on Ray clusters, all of whose nodes are on loopback."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import msvdtr_tf
from msvdtr_tf.archive import Catalog
from msvdtr_tf.cluster import Lost, spread
from msvdtr_tf.corpus import list_clips
from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.features import FeatureStore
from tests import ray_nodes
from tests.untrained_runs import make_captioner, make_translator


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("videos"), np.random.default_rng(0)
    for n in range(8):
        blocks = rng.integers(0, 256, (4, 4, 3), np.uint8)
        picture = blocks.repeat(SIZE // 4, 0).repeat(SIZE // 4, 1)
        write_video(folder / f"{n}.mp4", np.tile(picture, ((1 + n % 3) * RATE, 1, 1, 1)))
    (folder / "bad.mp4").write_text("This is no video.")
    return folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    make_captioner(folder / "a", "en"), make_translator(folder / "b")
    return {"model": folder / "a", "translator": folder / "b"}


def written(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.jsonl")}


@pytest.mark.slow
def test_two_nodes_of_which_one_is_killed_give_the_results_of_one_process(videos, models, tmp_path):
    options = {**models, "format": "jsonl", "window": 1, "target": "en,tr"}
    msvdtr_tf.caption(videos, output_dir=tmp_path / "alone", **options)
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    command = ["caption", str(videos), "--output-dir", str(tmp_path / "ray"), *flags]

    with ray_nodes.two_nodes() as (nodes, variables):
        address = nodes.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        job = subprocess.run(
            [Path(sys.executable).with_name("msvdtr-tf"), *command, "--ray", address],
            env=variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        nodes.terminate()
        assert nodes.stdout.readline() == "killed\n", job.stderr

    notes = job.stderr
    assert job.returncode == 2
    assert notes.count("Cannot caption") == 1 and "bad.mp4" in notes and "Traceback" not in notes
    assert len(written(tmp_path / "ray")) == 8
    assert written(tmp_path / "ray") == written(tmp_path / "alone")
    assert len(Catalog(tmp_path / "ray").videos()) == 8

    # With nothing left to do, the job needs no cluster, and this one is gone.
    good = sorted(videos.glob("?.mp4"))
    assert msvdtr_tf.caption(good, output_dir=tmp_path / "ray", ray=address, **options) == []


@pytest.mark.slow
def test_extract_on_a_local_cluster_fills_the_store_as_one_process_does(cli, videos, tmp_path):
    few = tmp_path / "videos"
    shutil.copytree(videos, few, ignore=shutil.ignore_patterns("[3-7].mp4"))
    options = ["extract", few, "--backbone", "pixels", "--frames", 2]
    for name, more in ("alone", []), ("ray", ["--ray", "local"]):
        result = cli(*options, "--out", tmp_path / name, *more)
        assert result.exit_code == 2 and "bad.mp4" in result.stderr
    ids = {clip.id: clip.id for clip in list_clips([few]) if clip.id != "bad"}
    alone, ray = (FeatureStore(tmp_path / name).select(ids) for name in ("alone", "ray"))
    assert len(ids) == 3
    for name in ids:
        np.testing.assert_array_equal(ray[name], alone[name])


@pytest.mark.slow
def test_a_worker_starts_once_and_an_item_that_kills_it_costs_only_itself(tmp_path):
    (tmp_path / "starts").mkdir()
    items = [tmp_path / name for name in ("a", "dies once", "b", "always dies", "c", "raises")]
    items += [tmp_path / f"more {n}" for n in range(20)]
    results = dict(spread("local", ray_nodes.StartCounter(tmp_path / "starts"), items))
    lost = {item.name: str(result) for item, result in results.items() if isinstance(result, Lost)}
    assert lost.keys() == {"always dies", "raises"}
    assert "died on every try" in lost["always dies"] and "no luck" in lost["raises"]
    assert all(results[item] == item.name for item in items if item.name not in lost)
    assert {path.read_text() for path in (tmp_path / "starts").iterdir()} == {"started\n"}


def test_a_loaded_model_cannot_go_to_workers(videos, models):
    with pytest.raises(UserError, match="names or folders"):
        msvdtr_tf.caption(videos, model=msvdtr_tf.load(models["model"]), ray="local")

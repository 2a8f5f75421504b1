"""Each command that meets a limit refuses before the long work, and can raise the limit."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.fit import new_job, read_setup, resumed_job
from msvdtr_tf.video import feature_origin, load_backbone
from tests.untrained_runs import make_run

TOO_LARGE = "a frame of 20 x 20 is over the limit of 399 pixels; shrink it, or raise the limit"
RAISED = ("--set", "video.max_pixels=400")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    origin, width = feature_origin("pixels", 2), load_backbone("pixels").width
    folder = tmp_path_factory.mktemp("run")
    make_run(folder, "lstm-captioner", origin=origin, width=width, video={"max_pixels": 399})
    return folder


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """The flags of a corpus of photographs, none of which is in the cache."""
    monkeypatch.setenv("MSVDTR_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    for folder in "data", "photos":
        Path(folder).mkdir()
    for split, colour in {"train": "red", "val": "green", "test": "blue"}.items():
        Image.new("RGB", (20, 20), colour).save(f"photos/{split}1.png")
        Path(f"data/{split}.tsv").write_text(f"id\ttr\n{split}1\tbir kedi\n")
    return ("--data", "data", "--videos", "photos")


def commands(run, corpus):
    return {
        "decode": ("decode", run, "photos"),
        "windows": ("decode", run, "photos/test1.png", "--window", 1),
        "evaluate": ("evaluate", run, *corpus, "--metrics", "bleu"),
        "report": ("report", run, *corpus),
    }


@pytest.mark.parametrize("name", ["decode", "windows", "evaluate", "report"])
@pytest.mark.slow
def test_a_trained_run_takes_a_higher_limit_on_frames(cli, run, corpus, name):
    command = commands(run, corpus)[name]
    refused = cli(*command)
    assert refused.exit_code == 2
    assert f"{TOO_LARGE} (the setting video.max_pixels" in refused.stderr
    done = cli(*command, *RAISED)
    assert done.exit_code == 0, done.stderr
    assert "over the limit" not in done.stderr  # as of a report's pictures


def test_fit_takes_a_higher_limit_on_frames_and_so_does_resuming(cli, corpus):
    fit = ("fit", "--task", "caption", *corpus, "--backbone", "pixels")
    assert TOO_LARGE in cli(*fit, "--set", "video.max_pixels=399").stderr

    own = {"task": "caption", "video": {"backbone": "pixels", "max_pixels": 400}}
    job = new_job(None, own | {"target": {"min_count": 1}}, Sources("data", "photos"), None)
    run = RunFolder(Path("run"))
    run.write_manifest(job.manifest)
    run.write_splits(job.splits)
    run.write_config(job.config)
    job.tokenizers["target"].save(run.tokenizer("target"))
    resumed = resumed_job(read_setup(run), None, {"video": {"max_pixels": 500}}, Sources())
    assert resumed.config.video == job.config.video.model_copy(update={"max_pixels": 500})


@pytest.mark.parametrize("name", ["decode", "evaluate", "report"])
def test_a_beam_past_the_limit_is_refused_before_any_extraction(cli, run, corpus, name):
    refused = cli(*commands(run, corpus)[name], *RAISED, "--beam", 10**9)
    assert refused.exit_code == 2
    assert "raise search.max_beam" in refused.stderr
    assert not Path("cache").exists()


@pytest.mark.parametrize(
    ("setting", "mend"),
    [("batch_size", "training.max_rows"), ("validation_beam", "search.max_beam")],
)
def test_fit_refuses_a_batch_or_a_beam_before_any_extraction(cli, corpus, setting, mend):
    refused = cli("fit", "--task", "caption", *corpus, "--xla", f"--set=training.{setting}={10**9}")
    assert refused.exit_code == 2
    assert f"training.{setting}" in refused.stderr
    assert mend in refused.stderr
    assert {path.name for path in Path().iterdir()} == {"data", "photos"}


@pytest.mark.parametrize(
    "name",
    [
        "manifest.json",
        "config.toml",
        "ngrams.json",
        "history.jsonl",
        "target_tokenizer/pieces.json",
    ],
)
@pytest.mark.slow
def test_a_file_of_a_run_that_nests_without_end_is_named(cli, run, corpus, name):
    copy = shutil.copytree(run, Path("copy"))
    (copy / name).write_text("x = " * name.endswith("toml") + "[" * 100_000)
    refused = cli("report", copy, *corpus, *RAISED, "--set", "search.consensus=cider")
    assert refused.exit_code == 2
    assert name.partition("/")[0] in refused.stderr
    assert "damaged" in refused.stderr


@pytest.mark.parametrize("field", ["features", "sources"])
def test_a_manifest_that_lacks_a_field_is_called_damaged(cli, run, corpus, field):
    manifest = shutil.copytree(run, Path("copy")) / "manifest.json"
    content = json.loads(manifest.read_text())
    manifest.write_text(json.dumps({key: content[key] for key in content if key != field}))
    refused = cli("evaluate", "copy", *corpus)
    assert refused.exit_code == 2
    assert f"manifest.json is damaged: it lacks {field}" in refused.stderr

"""`fit`, `decode` and `evaluate` for a captioner, as a user runs them."""

import json
import shutil

import numpy as np
import pytest

from msvdtr_tf.corpus.sample import make_sample
from tests.tiny_runs import TRANSFORMER, WIDTH, as_flags, write_corpus

pytestmark = pytest.mark.slow

NO_DROPOUT = {**TRANSFORMER, "model.dropout": 0, "model.feature_dropout": 0}


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    data, features = write_corpus(tmp_path_factory.mktemp("captioning") / "data")
    result = cli(
        *("fit", "--task", "caption", "--data", data, "--features", features),
        *as_flags(NO_DROPOUT),
        *("--epochs", 12, "--out", data.parent / "first"),
    )
    assert result.exit_code == 0, result.stderr
    return shutil.move(data.parent / "first", data.parent / "moved"), features


def test_decode_captions_each_id_of_the_features(cli, trained):
    run, features = trained
    captions = dict(
        line.split("\t") for line in cli("decode", run, "--features", features).stdout.splitlines()
    )
    assert list(captions) == list(np.load(features))
    assert captions["test_02_0"].removeprefix("bir ") == "kedi su içiyor"
    assert captions["test_10_0"].removeprefix("bir ") == "köpek koşuyor"


def test_n_best_is_ordered_and_a_missing_id_costs_only_itself(cli, trained):
    run, features = trained
    result = cli("decode", run, "--features", features, "nobody", "test_21_0", "--n-best", 6)
    ids, texts, scores = zip(
        *(line.split("\t") for line in result.stdout.splitlines()), strict=True
    )
    assert ids == ("test_21_0",) * 6
    assert set(texts[:2]) == {"kuş uyuyor", "bir kuş uyuyor"}
    assert sorted(scores, key=float, reverse=True) == list(scores)
    assert result.exit_code == 2
    assert "nobody: not in" in result.stderr


def test_evaluate_agrees_with_score_on_what_it_saves(cli, trained, tmp_path):
    options = ("--metrics", "bleu,rouge_l,cider", "--json")
    evaluated = json.loads(cli("evaluate", trained[0], "--save", tmp_path, *options).stdout)
    files = ("--hyp", tmp_path / "hypotheses.tsv", "--ref", tmp_path / "references.tsv")
    assert evaluated.pop("intervals")["rouge_l"] == [100, 100]
    assert evaluated == json.loads(cli("score", *files, *options).stdout)
    assert (evaluated["items"], evaluated["scores"]["rouge_l"]) == (9, 100)
    misled = json.loads(cli("evaluate", trained[0], "--incongruent", *options).stdout)
    assert misled["scores"]["rouge_l"] < 50


def test_mistakes_exit_2_with_their_cause(cli, trained, tmp_path):
    run, features = trained
    np.savez(tmp_path / "wide.npz", clip=np.ones((2, WIDTH + 1)))
    (tmp_path / "clip.mp4").touch()
    for arguments, causes in [
        ((run, "--features", tmp_path / "wide.npz"), ["clip", f"{WIDTH}", f"{WIDTH + 1}"]),
        ((run, tmp_path / "clip.mp4"), ["features of unknown origin"]),
        ((run, "--features", features, "--beam", 2, "--n-best", 3), ["from 1 to the beam, 2"]),
        ((run, "--features", features, "--set", "model.width=8"), ["cannot be changed"]),
        ((run,), ["Name the videos"]),
        ((tmp_path,), ["is not a run"]),
    ]:
        result = cli("decode", *arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert all(cause in result.stderr for cause in causes), result.stderr


def test_with_no_data_the_sample_goes_from_video_files_to_captions(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {
        **NO_DROPOUT,
        "model.width": 48,
        "training.batch_size": 64,
        "training.learning_rate": 0.01,
    }
    result = cli("fit", "--task", "caption", *as_flags(settings), "--frames", 4, "--epochs", 7)
    assert result.exit_code == 0, result.stderr
    assert "generated sample" in result.stderr
    assert "msvdtr-tf evaluate runs/caption-1" in result.stdout
    assert float(result.stdout.split("\nBLEU")[1].split()[0]) > 50
    assert "nrefs:" not in result.stdout
    assert result.stderr.count("train.tsv") == 1

    (tmp_path / "clips").mkdir()
    shutil.copy(next(make_sample().videos.iterdir()), tmp_path / "clips/good.MP4")
    (tmp_path / "clips/bad.mp4").write_text("not a video")
    result = cli("decode", "runs/caption-1", "clips")
    assert [line.split("\t")[0] for line in result.stdout.splitlines()] == ["good"]
    assert result.exit_code == 2
    assert "bad.mp4" in result.stderr

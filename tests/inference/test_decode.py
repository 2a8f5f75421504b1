import pytest

import msvdtr_tf
from msvdtr_tf.corpus import read_corpus
from tests.tiny_runs import TRANSFORMER, write_corpus

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("draft")
    data, _ = write_corpus(folder / "data")
    settings = {**TRANSFORMER, "training.epochs": 6}
    return msvdtr_tf.fit(
        "translate", data, preset="nmt-transformer-small", settings=settings, out=folder / "run"
    )


@pytest.fixture
def captions(tmp_path):
    (tmp_path / "captions.txt").write_text("v1 The cat runs.\nv2 A bird drinks water.\n")
    return tmp_path / "captions.txt"


def test_a_run_drafts_what_it_decodes(cli, model, captions, tmp_path):
    sheet = tmp_path / "review.xlsx"
    assert cli("data", "draft", captions, "--run", model.run.path, "--out", sheet).exit_code == 0
    cli("data", "merge", sheet)
    rows = list(read_corpus(tmp_path / "review").rows())
    decoded = model.decode([row.texts["en"] for row in rows])
    assert len(rows) == 2
    assert [row.texts["tr"] for row in rows] == [best.text for best, *_ in decoded]


def test_a_run_into_another_language_is_refused(cli, model, captions, tmp_path):
    options = "--run", model.run.path, "--target", "de", "--out", tmp_path / "review.xlsx"
    assert "from en to tr, but --target is de" in cli("data", "draft", captions, *options).stderr

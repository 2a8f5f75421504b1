"""`pack`, and loading what it wrote from a mock Hub."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from msvdtr_tf import UserError, evaluate, load, pack
from msvdtr_tf.catalog import usual_name
from tests.mock_hub import COMMIT

STORED = Path(__file__).parents[1] / "stored/format-2"
BASE = {"model.base": str(STORED / "smolvlm2-base")}


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    return pack(STORED / "copying", tmp_path_factory.mktemp("packed") / "ceviri")


@pytest.fixture
def shared(packed, hub, tmp_path):
    hub.models["someone/ceviri"] = shutil.copytree(packed, tmp_path / "ceviri")
    return hub.models["someone/ceviri"]


def all_bytes(folder):
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    with zipfile.ZipFile(folder / "best.keras") as model:
        return b"".join([*files, *map(model.read, model.namelist())])


@pytest.mark.slow
def test_a_packed_run_from_the_hub_gives_the_same_answers(shared, cli):
    stored = json.loads((STORED / "copying.json").read_text("utf-8"))
    result = cli("decode", "hf://someone/ceviri", "-", stdin="\n".join(stored["sources"]))
    assert result.stdout.splitlines() == [answer["text"] for answer in stored["answers"]]


def test_the_copy_has_a_card_and_nothing_private(packed):
    assert {path.name for path in packed.iterdir()} == {
        *("README.md", "best.keras", "config.toml", "manifest.json"),
        *("source_tokenizer", "target_tokenizer"),
    }
    assert b"/tmp/" in all_bytes(STORED / "copying")
    assert b"/tmp/" not in all_bytes(packed)
    card, history = (packed / "README.md").read_text("utf-8"), STORED / "copying/history.jsonl"
    assert "translates en into tr" in card
    assert f"| Loss | {json.loads(history.read_text().splitlines()[0])['val_loss']:.2f} |" in card


def test_a_revision_is_asked_for_and_recorded(shared, hub):
    assert load("hf://someone/ceviri@v2").run.reference == f"hf://someone/ceviri@{COMMIT}"
    assert hub.asked[0] == ("someone/ceviri", "v2", "manifest.json")


def test_a_downloaded_run_cannot_point_at_local_files(shared, tmp_path):
    manifest = json.loads((shared / "manifest.json").read_text())
    manifest["sources"]["data"] = manifest["init_from"] = str(STORED)
    (shared / "manifest.json").write_text(json.dumps(manifest))
    config = (shared / "config.toml").read_text()
    (shared / "config.toml").write_text(config.replace("[target]", '[target]\ntokenizer = "/a"'))
    model = load("hf://someone/ceviri")
    assert model.config.target.tokenizer is None
    with pytest.raises(UserError, match="has no data of its own"):
        evaluate(model)


@pytest.mark.parametrize(
    ("files", "cause"),
    [(["../../outside"], "not a file of a run"), (None, "not a run that `pack`")],
)
def test_a_manifest_with_other_files_is_refused(shared, files, cause):
    manifest = json.loads((shared / "manifest.json").read_text())
    (shared / "manifest.json").write_text(json.dumps(manifest | {"files": files}))
    with pytest.raises(UserError, match=cause):
        load("hf://someone/ceviri")


@pytest.mark.slow
def test_a_local_base_is_left_out_and_must_be_named_by_whoever_loads(hub, tmp_path, caplog):
    hub.models["a/b"] = copy = pack(STORED / "smolvlm2", tmp_path / "b", BASE)
    assert "model.base names a local folder" in caplog.text
    assert b"smolvlm2-base" not in all_bytes(copy)
    config = copy / "config.toml"
    config.write_text(config.read_text().replace("(a local folder)", BASE["model.base"]))
    with pytest.raises(UserError, match=r"may not read outside itself.*model\.base"):
        load("hf://a/b")
    features = [np.load(STORED / "features.npz")["train_red"]]
    expected = json.loads((STORED / "smolvlm2.json").read_text("utf-8"))["features"][0]["text"]
    assert load("hf://a/b", BASE).decode(features=features)[0][0].text == expected


def test_names(hub):
    for name in (
        "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
        "hf://huggingfacetb/smolvlm2-256m-video-instruct",
    ):
        assert usual_name(Path(name)) == "smolvlm2-256m"
    with pytest.raises(UserError, match=r"is not a run.*smolvlm2-256m.*opus-mt"):
        load("google/gemma")
    with pytest.raises(UserError, match="must be written as hf://owner/name"):
        load("hf://gemma")
    assert not hub.asked

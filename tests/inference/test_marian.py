"""OPUS-MT models, on tiny seeded weights in the published layout."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from msvdtr_tf import UserError, evaluate, export, fit, load
from msvdtr_tf.inference.decode import run_translator
from msvdtr_tf.models.marian.self_check import check_once
from tests.mock_hub import COMMIT
from tests.published_marian import PAIRS, log_probabilities, published_ids, write_marian

pytestmark = pytest.mark.slow

SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))
SHORT = {"target.max_length": 6}
KINDS = pytest.mark.parametrize(("activation", "separate"), [("swish", False), ("relu", True)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marian") / "opus-mt-tiny"
    write_marian(folder)
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def scores(model):
    return [each.score for each in model.force(TARGETS, SOURCES)]


@KINDS
def test_scores_equal_the_equations_in_numpy(tmp_path, activation, separate):
    weights = write_marian(tmp_path, activation, separate)
    expected = [
        log_probabilities(
            weights,
            activation,
            published_ids(tmp_path, "source", source),
            published_ids(tmp_path, "target", target),
        ).mean()
        for source, target in PAIRS
    ]
    assert scores(load(tmp_path)) == pytest.approx(expected, abs=1e-4)


@KINDS
@pytest.mark.filterwarnings("ignore:Recommended")
def test_scores_and_greedy_search_equal_those_of_transformers(tmp_path, activation, separate):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    write_marian(tmp_path, activation, separate)
    tokenizer = transformers.MarianTokenizer.from_pretrained(tmp_path)
    peer = transformers.MarianMTModel.from_pretrained(tmp_path).eval()
    ours = load(tmp_path, SHORT | {"search.protect": False})
    banned = [[tokenizer.convert_tokens_to_ids(piece)] for piece in ("<pad>", "<unk>")]
    if separate:
        banned = [[tokenizer.target_encoder[piece]] for piece in ("<pad>", "<unk>")]
    greedy = ours.decode(SOURCES, beam=1)
    for source, target, score, (best,) in zip(SOURCES, TARGETS, scores(ours), greedy, strict=True):
        batch = tokenizer([source], text_target=[target], return_tensors="pt")
        if separate:  # Transformers ends a target with the source vocabulary's id
            batch["labels"][0, -1] = peer.config.eos_token_id
        with torch.no_grad():
            assert score == pytest.approx(-peer(**batch).loss.item(), abs=1e-4)
        ids = peer.generate(batch["input_ids"], max_new_tokens=6, bad_words_ids=banned)[0, 1:]
        assert list(best.pieces[:6]) == [tokenizer.decoder[id_] for id_ in ids.tolist()]


def test_the_tensorflow_file_gives_the_same_model(folder, copy):
    weights = write_marian(copy)
    (copy / "model.safetensors").unlink()
    with h5py.File(copy / "tf_model.h5", "w") as file:  # named as Transformers 4.57 names them
        file["final_logits_bias/final_logits_bias:0"] = weights.pop("final_logits_bias")
        file["model/model.shared/model.shared/embeddings:0"] = weights.pop("model.shared.weight")
        for name, array in weights.items():
            layer, _, part = re.sub(r"\.(?!\d)", "/", name).rpartition("/")
            parts = ("gamma", "beta") if layer.endswith("norm") else ("kernel", "bias")
            file[f"model/tf_marian_mt_model/{layer}/{parts[part == 'bias']}:0"] = array.T
    for ours, theirs in zip(load(copy).model.weights, load(folder).model.weights, strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy())

    with h5py.File(copy / "tf_model.h5", "a") as file:
        del file["final_logits_bias"]
    with pytest.raises(UserError, match="lacks the output bias"):
        load(copy)


def test_a_fine_tuned_run_is_better_and_needs_the_published_files_no_more(copy, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    for split in ("train", "val"):
        rows = "".join(f"{source}\t{target}\n" for source, target in [("en", "tr"), *PAIRS])
        (data / f"{split}.tsv").write_text(rows, "utf-8")
    before = load(copy, SHORT)
    assert evaluate(before, "val", data).references == [[target] for target in TARGETS]
    settings = {"training.learning_rate": 0.01, "training.warmup_steps": 0}
    fit(data=data, init_from=copy, settings=settings, out=tmp_path / "run")
    shutil.rmtree(copy)
    assert np.mean(scores(load(tmp_path / "run"))) > np.mean(scores(before)) + 0.1


def test_it_drafts_a_corpus(folder):
    translator = run_translator(folder, "en", "tr")
    assert translator.translate(SOURCES[:1])[0].text == load(folder).decode(SOURCES[:1])[0][0].text


@pytest.mark.parametrize("format", ["savedmodel", "ctranslate2"])
def test_it_exports(folder, tmp_path, format):
    """Each export compares its own scores with the model's before it appears."""
    if format == "ctranslate2":
        pytest.importorskip("ctranslate2")
    written = export(load(folder, SHORT), tmp_path / "export", format=format)
    assert (written / ("model.bin" if format == "ctranslate2" else "saved_model.pb")).is_file()


def test_a_pytorch_file_gives_the_same_model(folder, copy):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    peer = transformers.MarianMTModel.from_pretrained(folder)
    torch.save(peer.state_dict(), copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    for ours, theirs in zip(load(copy).model.weights, load(folder).model.weights, strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy())


def test_a_name_is_downloaded_at_one_revision(copy, hub):
    change_json(copy / "tokenizer_config.json", source_lang="eng", target_lang="fin")
    (copy / "pytorch_model.bin").touch()
    hub.models["Helsinki-NLP/opus-mt-tiny"] = copy
    config = load("hf://Helsinki-NLP/opus-mt-tiny@v1").config
    assert (config.source.language, config.target.language) == ("en", "fi")
    revisions = {name: revision for _, revision, name in reversed(hub.asked)}
    assert revisions.pop("config.json") == "v1"
    assert set(revisions.values()) == {COMMIT}
    assert "pytorch_model.bin" not in revisions


def test_several_targets_are_refused_before_the_weights_are_downloaded(copy, hub):
    change_json(copy / "vocab.json", **{">>tur<<": 1, ">>aze<<": 2})
    hub.models["Helsinki-NLP/opus-mt-tiny"] = copy
    with pytest.raises(UserError, match="several languages"):
        load("Helsinki-NLP/opus-mt-tiny")
    assert "model.safetensors" not in [name for *_, name in hub.asked]


def test_opus_mt_is_refused_if_it_gets_known_sentences_wrong(folder, hub):
    hub.models["Helsinki-NLP/opus-mt-tc-big-en-tr"] = folder
    with pytest.raises(UserError, match="5 of 5 known sentences wrongly: 'A dog is running"):
        load("opus-mt")


def test_a_real_translator_passes_the_check_and_is_not_tried_again(tmp_path):
    (weights := tmp_path / "weights").write_text("these")
    check_once("en-tr", load("en-tr").generator, weights)
    check_once("en-tr", None, weights)
    weights.write_text("others")
    with pytest.raises(AttributeError):
        check_once("en-tr", None, weights)


def drop_the_bias(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["final_logits_bias"]
    save_file(weights, folder / "model.safetensors")


def change_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "not a file of PyT"),
        (drop_the_bias, "lacks the output bias"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "damaged"),
        (lambda f: (f / "target.spm").unlink(), "target.spm"),
        (lambda f: change_json(f / "config.json", decoder_layers=3), "lacks .*decoder.layers.2"),
        (lambda f: change_json(f / "config.json", d_model=8), "damaged"),
        (lambda f: change_json(f / "config.json", scale_embedding=False), "scale_embedding"),
        (lambda f: change_json(f / "tokenizer_config.json", target_lang=None), "target language"),
        (lambda f: change_json(f / "vocab.json", **{">>tur<<": 1, ">>aze<<": 2}), "several lang"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_with_the_cause(copy, damage, message):
    damage(copy)
    with pytest.raises(UserError, match=message):
        load(copy)

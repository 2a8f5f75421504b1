import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from msvdtr_tf import UserError, export
from msvdtr_tf.config import Config
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.serving import ctranslate2 as export_ctranslate2
from msvdtr_tf.serving.ctranslate2 import search_options, special_names, translator_weights
from msvdtr_tf.text import build_tokenizer
from tests.tiny_models import SETTINGS, tiny_inputs, tiny_model
from tests.untrained_runs import make_run

VARIANTS = [
    {"norm_first": False},
    {"norm_first": True, "shared_embeddings": True, "attention_bias": False},
]
SOURCES = ["Adam evde koşuyor.", "Kediler ışıkta gitar çalıyor", "zürafa", "evde " * 40]


@pytest.fixture(scope="module")
def run(make_run, tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("runs") / "tiny", "transformer")


@pytest.fixture
def ctranslate2():
    return pytest.importorskip("ctranslate2")


def variant(run, sentences=("a b c d e f g",), **settings):
    model = {"architecture": "transformer", **SETTINGS["transformer"], **settings}
    side = {"language": "tr", "normalize": "cased"}
    config = Config(task="translate", model=model, source=side, target=side)
    tokenizer = build_tokenizer(config.target, list(sentences))
    network = tiny_model("transformer", tokenizer.vocabulary_size, **settings)
    return TrainedModel(run.run, TextGenerator(network, config, tokenizer, tokenizer))


def logits_from(arrays, source, targets, heads, norm_first):
    """One sentence through the equations that CTranslate2 applies to these names."""

    def linear(scope, x):
        return x @ arrays[f"{scope}/weight"].T + arrays.get(f"{scope}/bias", 0)

    def norm(scope, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * arrays[f"{scope}/layer_norm/gamma"] + arrays[f"{scope}/layer_norm/beta"]

    def attend(queries, keys, values, causal=False):
        parts = []
        for q, k, v in zip(*(np.split(x, heads, -1) for x in (queries, keys, values)), strict=True):
            weights = np.exp(q @ k.T / np.sqrt(q.shape[1]))
            weights = np.tril(weights) if causal else weights
            parts.append(weights / weights.sum(1, keepdims=True) @ v)
        return np.hstack(parts)

    def update(scope, x, memory):
        first = linear(f"{scope}/linear_0", x)
        if scope.endswith("/ffn"):
            return linear(f"{scope}/linear_1", np.maximum(first, 0))
        if scope.endswith("/self_attention"):
            return linear(f"{scope}/linear_1", attend(*np.split(first, 3, -1), memory is not None))
        keys, values = np.split(linear(f"{scope}/linear_1", memory), 2, -1)
        return linear(f"{scope}/linear_2", attend(first, keys, values))

    def stack(side, table, ids, memory=None):
        x = arrays[f"{side}/{table}/weight"][ids].astype(float)
        x = x * np.sqrt(x.shape[1]) + arrays[f"{side}/position_encodings/encodings"][: len(ids)]
        for index in range(SETTINGS["transformer"][f"{side}_layers"]):
            for part in ["self_attention", *["attention"] * (memory is not None), "ffn"]:
                scope = f"{side}/layer_{index}/{part}"
                x = x + update(scope, norm(scope, x) if norm_first else x, memory)
                x = x if norm_first else norm(scope, x)
        return norm(side, x) if norm_first else x

    memory = stack("encoder", "embeddings_0", source)
    return linear("decoder/projection", stack("decoder", "embeddings", targets, memory))


@pytest.mark.parametrize("settings", VARIANTS)
def test_the_arrays_give_the_models_logits(settings):
    model = tiny_model("transformer", **settings)
    inputs = tiny_inputs(model)
    arrays = translator_weights(model, positions=5)
    found = logits_from(
        arrays, inputs["source"][0], inputs["targets"][0], 2, settings["norm_first"]
    )
    np.testing.assert_allclose(found, model(inputs)[0], atol=1e-4)


def test_the_search_options_follow_the_run(run):
    options = search_options(
        run.generator.with_search({"beam": 7, "alpha": 0.5, "allow_unknown": True})
    )
    assert (options["beam_size"], options["length_penalty"]) == (7, 0.5)
    assert (options["max_input_length"], options["max_decoding_length"]) == (25, 4)
    assert options["suppress_sequences"] == [["<pad>"], ["<s>"]]
    assert not options["disable_unk"]


def test_a_special_name_gives_way_to_a_word_of_the_same_letters(run):
    names = special_names(variant(run, ["a </s> <unk>"]).generator)
    assert names == ["<pad>", "<unk> ", "<s>", "</s> "]


def test_other_architectures_are_refused(run, tmp_path):
    other = make_run(tmp_path / "gated", "gated-transformer")
    with pytest.raises(
        UserError, match=r"only Transformers that translate text.*gated-transformer"
    ):
        export(other, tmp_path / "out", format="ctranslate2")
    with pytest.raises(UserError, match="at least one encoder layer"):
        export(variant(run, encoder_layers=0), tmp_path / "out", format="ctranslate2")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "onnx"}, "no format called 'onnx'"),
        ({"quantization": "int8"}, "`quantization` does not go with the format savedmodel"),
        ({"format": "ctranslate2", "quantization": "int4"}, "no quantization called 'int4'"),
        ({"format": "ctranslate2", "with_backbone": True}, "`with_backbone` does not go with"),
    ],
)
def test_options_that_do_not_fit_are_refused(run, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        export(run, tmp_path / "out", **options)


def test_an_existing_folder_is_left_alone(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="exists already"):
        export(run, tmp_path, format="ctranslate2")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_length_penalty_that_it_lacks_gets_a_warning(run, caplog):
    export_ctranslate2._warn_of_what_is_lost(run.config)
    assert not caplog.text
    gnmt = run.generator.with_search({"length_penalty": "gnmt"})
    export_ctranslate2._warn_of_what_is_lost(gnmt.config)
    assert "no gnmt" in caplog.text


def test_the_command_says_how_to_get_a_missing_ctranslate2(run, cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    result = cli("export", run.run.path, "--format", "ctranslate2", "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert '".[ctranslate2]"' in result.stderr


def test_a_failed_write_leaves_nothing_and_clears_a_killed_export(run, tmp_path, monkeypatch):
    (tmp_path / ".partial-out").mkdir()
    (tmp_path / ".partial-out/config.json").touch()

    def fill_the_disk(folder, generator, quantization):
        (folder / "model.bin").write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(sys.modules, "ctranslate2", sys)  # any module will do
    monkeypatch.setattr(export_ctranslate2, "write_folder", fill_the_disk)
    with pytest.raises(UserError, match="No space left"):
        export(run, tmp_path / "out", format="ctranslate2")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("settings", VARIANTS)
def test_ctranslate2_scores_as_the_run_does(run, ctranslate2, tmp_path, settings):
    trained = variant(run, ["a b c d </s> <unk> <s>"], **settings)
    sources, targets = ["a </s> b unseen", "<unk> c"], ["d <s> a </s> b", "<unk> unseen"]
    folder = export(trained, tmp_path / "out", format="ctranslate2")
    scored = ctranslate2.Translator(str(folder)).score_batch(
        [source.split() for source in sources], [target.split() for target in targets]
    )
    wanted = [each.score for each in trained.force(targets, sources)]
    np.testing.assert_allclose([np.mean(each.log_probs) for each in scored], wanted, atol=1e-4)


def test_the_manuals_example_translates_as_the_run_does(
    run, ctranslate2, cli, tmp_path, monkeypatch
):
    manual = (Path(__file__).parents[2] / "docs/ctranslate2.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    result = cli("export", run.run.path, "--format", "ctranslate2", "--set", "search.beam=1")
    assert result.stdout.strip() == str(Path("saved_models/tiny-ctranslate2"))
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1].replace("translate-1", "tiny"), names)
    sources = [*SOURCES, ""]
    assert names["translate"](sources) == [best[0].text for best in run.decode(sources, beam=1)]


def test_int8_is_stored_and_leaves_the_model_as_it_was(run, ctranslate2, tmp_path):
    before = run.model.get_weights()
    folder = export(run, tmp_path / "out", format="ctranslate2", quantization="int8")
    translator = ctranslate2.Translator(str(folder))
    options = json.loads((folder / "search.json").read_text())
    assert translator.compute_type.startswith("int8")
    assert translator.translate_batch([["adam", "evde"]], **options)[0].hypotheses[0]
    assert all(map(np.array_equal, before, run.model.get_weights()))


def test_a_folder_that_answers_otherwise_never_appears(run, ctranslate2, tmp_path, monkeypatch):
    def doubled(model, positions):
        return {name: 2 * array for name, array in translator_weights(model, positions).items()}

    monkeypatch.setattr(export_ctranslate2, "translator_weights", doubled)
    with pytest.raises(UserError, match="Nothing was exported"):
        export(run, tmp_path / "out", format="ctranslate2")
    assert not any(tmp_path.iterdir())

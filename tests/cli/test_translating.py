"""`fit`, `decode` and `evaluate` for translators, as a user runs them."""

import json

import numpy as np
import pytest

from tests.tiny_runs import TRANSFORMER, as_flags, write_corpus

pytestmark = pytest.mark.slow

CGRU = {
    **{key: value for key, value in TRANSFORMER.items() if not key.startswith("model.")},
    **{f"model.{place}_dropout": 0 for place in ("embedding", "encoder", "output")},
    "model.units": 16,
    "model.embedding": 16,
    "model.encoder_layers": 1,
    "training.epochs": 14,
    "training.patience": 14,
    "training.schedule": "constant",
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("translating") / "data")


def train(cli, corpus, name, *arguments):
    run = corpus[0].parent / name
    result = cli("fit", "--data", corpus[0], "--out", run, *arguments)
    assert result.exit_code == 0, result.stderr
    return run


@pytest.fixture(scope="module")
def translator(cli, corpus):
    settings = {**CGRU, "target.max_length": 20, "training.epochs": 25, "training.patience": 25}
    return train(cli, corpus, "text", "--task", "translate", *as_flags(settings))


@pytest.fixture(scope="module")
def multimodal(cli, corpus):
    """Sees only the article of each sentence, so the rest must come from the clip."""
    settings = {**CGRU, "degradation.keep_first": 1}
    flags = ("--preset", "paper-mmt-attention", "--features", corpus[1], *as_flags(settings))
    return train(cli, corpus, "both", *flags)


def test_each_input_line_gets_one_output_line(cli, translator):
    lines = ["The cat runs.", "", "dog " * 5000, "🙂", "  ", "A bird drinks water."]
    result = cli("decode", translator, stdin="\n".join(lines))
    output = result.stdout.split("\n")[:-1]
    assert len(output) == len(lines)
    assert [output[i] for i in (0, 1, 4, 5)] == ["Kedi koşuyor.", "", "", "Bir kuş su içiyor."]
    assert "source.max_length): input 3" in result.stderr


def test_forcing_the_best_translation_gives_its_score_and_attention(cli, translator, tmp_path):
    (tmp_path / "source.txt").write_text("The dog sleeps.\nThe dog sleeps.\n")
    (tmp_path / "given.txt").write_text("Köpek uyuyor.\nKedi koşuyor.\n", "utf-8")
    command = ("decode", translator, tmp_path / "source.txt", "--json")
    found = json.loads(cli(*command).stdout.splitlines()[0])
    right, wrong = map(
        json.loads, cli(*command, "--force", tmp_path / "given.txt").stdout.splitlines()
    )
    assert found["text"] == right["text"]
    assert found["score"] == pytest.approx(right["score"], abs=1e-5)
    assert wrong["score"] < right["score"]
    best = found["n_best"][0]
    weights = np.array(best["attention"]["source"])
    assert weights.shape == (len(best["pieces"]), len(best["source_pieces"]))
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-5)


def test_evaluate_scores_each_row_against_its_cased_reference(cli, translator, tmp_path):
    scores = json.loads(cli("evaluate", translator, "--save", tmp_path, "--json").stdout)
    assert scores["items"] == 18
    assert scores["scores"] == pytest.approx({"bleu": 100, "chrf": 100})
    assert (tmp_path / "references.txt").read_text("utf-8").startswith("Kedi koşuyor.\n")


def test_a_model_that_needs_the_clip_fails_with_the_wrong_one(cli, multimodal):
    right, wrong = (
        json.loads(cli("evaluate", multimodal, "--json", *flags).stdout)["scores"]["chrf"]
        for flags in ([], ["--incongruent"])
    )
    assert right > 90
    assert wrong < 50


def test_a_missing_clip_shifts_no_line(cli, multimodal, corpus):
    lines = ["nobody\tThe cat runs.", "", "no tab", "test_11_0\tThe dog sleeps."]
    result = cli("decode", multimodal, "--features", corpus[1], stdin="\n".join(lines))
    assert result.stdout == "\n\n\nköpek uyuyor\n"
    assert result.exit_code == 2
    assert "nobody: not in" in result.stderr
    assert "line 3" in result.stderr


def test_shared_embeddings_get_one_vocabulary(cli, corpus):
    flags = ("--preset", "mmt-gated", "--features", corpus[1], *as_flags(TRANSFORMER))
    run = train(cli, corpus, "gated", *flags, "--epochs", 1)
    source, target = (
        (run / f"{side}_tokenizer/pieces.json").read_text("utf-8") for side in ("source", "target")
    )
    assert source == target
    assert {"w", "ş"} <= set(source)

"""One captioner for Turkish and English, as a user runs it."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import msvdtr_tf
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.decoding.mbr import load_utility
from msvdtr_tf.inference.translating import check_chain
from msvdtr_tf.text import load_tokenizer
from msvdtr_tf.training.fit import new_job, read_setup, resumed_job
from msvdtr_tf.training.self_critical import SelfCriticalStage
from tests.tiny_runs import TRANSFORMER, as_flags, write_corpus
from tests.untrained_runs import make_run

pytestmark = pytest.mark.slow

CLIP = "test_10_0"
TURKISH, ENGLISH = {"köpek koşuyor", "bir köpek koşuyor"}, {"the dog runs", "a dog runs"}


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    data, features = write_corpus(tmp_path_factory.mktemp("languages") / "data")
    header, *rows = (data / "train.tsv").read_text("utf-8").splitlines(keepends=True)
    (data / "train.tsv").write_text("".join([header, *rows * 24]), "utf-8")  # one long epoch
    settings = {**TRANSFORMER, "model.dropout": 0, "model.feature_dropout": 0}
    settings |= {"training.schedule": "cosine", "training.average_decay": 0}
    settings["training.captions_per_epoch"] = 1000
    result = cli(
        *("fit", "--task", "caption", "--data", data, "--features", features),
        *("--source", "en", "--target", "tr", "--also", "English", *as_flags(settings)),
        *("--epochs", 1, "--out", data.parent / "both"),
    )
    assert result.exit_code == 0, result.stderr
    return data.parent / "both", features


def test_the_same_run_writes_either_language(cli, trained):
    run, features = trained
    decode = ("decode", run, "--features", features, CLIP)
    assert cli(*decode).stdout.strip().split("\t")[1] in TURKISH
    assert cli(*decode, "--target", "en").stdout.strip().split("\t")[1] in ENGLISH

    refused = cli(*decode, "--target", "de")
    assert refused.exit_code == 2
    assert "did not learn to write de, only tr and en" in refused.stderr


def test_forcing_and_sampling_follow_the_language_in_an_ensemble_too(trained):
    run, features = trained
    settings = {"search.method": "sample", "target.language": "en", "target.max_length": 3}
    english = msvdtr_tf.load(run, settings, ensemble=[run]).generator
    tokenizer, clip = english.target_tokenizer, {"features": np.load(features)["test_20_0"][None]}
    ids = tokenizer(["A BIRD RUNS.", "Bir kuş koşuyor."]).to_tensor()
    assert tokenizer.detokenize(ids)[0] == "a bird runs"
    own, other = (english.follow(clip, row[None])[0] for row in ids)
    assert own > other

    greedy = english.with_search({"top_k": 1, "samples": 1}).generate(clip)
    assert greedy["text"][0, 0] in ("a bird runs", "the bird runs")
    uniform = english.with_search({"temperature": 1000, "samples": 200}).generate(clip)
    assert tf.reduce_max(uniform["ids"]) == tokenizer.language_ids[0] - 1


def test_evaluate_scores_the_language_asked_for(trained):
    options = msvdtr_tf.ReadOptions(target="en")
    outputs = msvdtr_tf.evaluate(msvdtr_tf.load(trained[0]), read_options=options)
    place = outputs.clips.index(CLIP)
    assert (outputs.language, set(outputs.references[place])) == ("en", ENGLISH)
    assert outputs.hypotheses[place] in ENGLISH


def test_a_report_shows_the_language_asked_for(cli, trained, tmp_path):
    result = cli("report", trained[0], "--target", "en", "--out", tmp_path / "page.html")
    assert result.exit_code == 0, result.stderr
    page = (tmp_path / "page.html").read_text("utf-8")
    content = json.loads(page.split('type="application/json">')[1].split("</script>")[0])
    place = [item["clip"] for item in content["items"]].index(CLIP)
    (system,) = content["systems"]
    assert content["items"][place]["references"] == ["The dog runs.", "A dog runs."]
    assert " ".join(word for word, _ in system["outputs"][place]["words"]) in ENGLISH


def test_consensus_and_a_translator_follow_the_language(trained, tmp_path):
    turkish = msvdtr_tf.load(trained[0], {"search.consensus": "cider"})
    english = turkish.in_language("en")
    # Every clip has "a" in English and "bir" in Turkish, so in its own table each weighs nothing.
    for model, weightless, unseen in (turkish, "bir", "a"), (english, "a", "bir"):
        utility = load_utility(model.run, model.config)
        assert utility([f"{weightless} x", f"{weightless} y"])[0, 1] == 0
        assert utility([f"{unseen} x", f"{unseen} y"])[0, 1] > 0

    translator = make_run(tmp_path, "transformer", {"language": "en"})
    check_chain(english, translator)
    with pytest.raises(msvdtr_tf.UserError, match="writes tr, but"):
        check_chain(turkish, translator)


def test_an_export_starts_from_its_language_and_is_named_for_it(
    cli, trained, tmp_path, monkeypatch
):
    def save_model(draft, generator, *_):
        tokenizer = generator.target_tokenizer
        raise msvdtr_tf.UserError(f"{tokenizer.pieces[tokenizer.start_token]} goes to {draft}")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("msvdtr_tf.serving.saved_model.save_model", save_model)
    said = cli("export", trained[0], "--target", "en").stderr
    assert re.search(r"<in en> goes to .*saved_models.both-en\b", said), said


def test_fine_tuning_may_change_the_main_language_and_keeps_the_vocabulary(trained, tmp_path):
    run, (data, features) = trained[0], write_corpus(tmp_path / "data", {"runs": "koşuyor"})
    options = msvdtr_tf.ReadOptions(target="en")
    job = new_job(None, {}, Sources(data, None, features, options), run)
    assert job.config.target.languages == ("en", "tr")
    old, new = load_tokenizer(run / "target_tokenizer"), job.tokenizers["target"]
    assert (set(new.pieces), new.start_tokens) == (set(old.pieces), old.start_tokens)
    assert new.language == "en"


def test_a_resumed_run_keeps_its_languages_and_rewards_the_main_one(trained):
    model = msvdtr_tf.load(trained[0])
    setup = read_setup(model.run)
    with pytest.raises(msvdtr_tf.UserError, match=r"target.also was \('en',\) and is now None"):
        resumed_job(setup, None, {"target": {"also": []}}, Sources())
    job = resumed_job(setup, None, {"target": {"also": ["en"]}}, Sources())
    assert list(job.train.also) == ["en"]

    def learn(batch, rate, step):
        starts.update(batch["targets"][:, 0])
        return 0, 1

    starts = set()
    descent = SimpleNamespace(compile=lambda *_, xla: learn)
    outcome = SelfCriticalStage(model.generator, job.train, descent).train(["train_10_0"] * 8, 0, 1)
    assert starts == {job.tokenizers["target"].start_tokens["tr"]}
    assert outcome.means()["reward"] > 100  # samples in English would get about none

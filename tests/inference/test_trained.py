"""Sampling, consensus and ensembles of whole runs."""

import json
import logging
import shutil

import numpy as np
import pytest
from sacrebleu import sentence_chrf

import msvdtr_tf
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.datasets.sources import FeatureNeeds
from msvdtr_tf.decoding.mbr import load_utility, write_ngram_table
from msvdtr_tf.decoding.predictor import stack_frames
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.loading import feature_mismatch
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.serving.checks import ServedModel
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.video import feature_origin
from tests.decoding.table_model import has_repeat
from tests.tiny_models import WIDTH
from tests.untrained_runs import make_run

pytestmark = pytest.mark.slow

CLIPS = [np.random.default_rng(n).normal(size=(n, WIDTH)).astype("f4") for n in (2, 5, 1)]
SAMPLING = {"method": "sample", "samples": 8, "beam": 2, "no_repeat_ngram": 1}


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), "lstm-captioner", search=SAMPLING)


def changed(trained, **search):
    return TrainedModel(trained.run, trained.generator.with_search(search))


def texts(results):
    return [[each.text for each in best] for best in results]


def test_samples_depend_on_the_seed_and_the_clip_alone_and_score_as_forcing_does(sampler):
    drawn = sampler.decode(features=CLIPS, n_best=8)
    assert all(len(set(row)) > 1 for row in texts(drawn))
    assert texts(sampler.decode(features=CLIPS[2:], n_best=8)) == texts(drawn)[2:]
    assert texts(changed(sampler, seed=2).decode(features=CLIPS, n_best=8)) != texts(drawn)
    forced = sampler.force(texts(drawn)[1], features=CLIPS[1:2] * 8)
    assert [each.score for each in forced] == pytest.approx([e.score for e in drawn[1]], abs=1e-4)


def test_consensus_ranks_the_distinct_samples(sampler):
    drawn = sampler.decode(features=CLIPS, n_best=8)
    chosen = changed(sampler, consensus="chrf").decode(features=CLIPS, n_best=8)
    for samples, sentences, ranked in zip(drawn, texts(drawn), chosen, strict=True):
        totals = {
            one: sum(sentence_chrf(one, [other]).score for other in sentences) for one in sentences
        }
        totals = {one: total - sentence_chrf(one, [one]).score for one, total in totals.items()}
        order = sorted(totals, key=lambda one: -round(totals[one], 6))
        assert ranked == [samples[sentences.index(one)] for one in order]


def test_naming_a_beam_gives_plain_beam_search_as_validation_needs(sampler):
    search = changed(sampler, consensus="cider").generator.with_search({"beam": 3}).config.search
    assert (search.method, search.consensus, search.width) == ("beam", "none", 3)


def test_a_run_that_samples_exports_with_beam_search_and_its_blocking(sampler, tmp_path, caplog):
    version = msvdtr_tf.export(changed(sampler, consensus="cider"), tmp_path)
    assert "it gets a beam search of width 2" in caplog.text
    with ServedModel(version) as served:
        answer = served.predict("n_best", {"features": stack_frames(CLIPS)})["text"]
    assert answer.shape == (3, 2)
    assert not any(has_repeat(tuple(text.split()), 1) for text in answer.flat)


@pytest.mark.parametrize("consensus", ["cider", "chrf"])
def test_an_export_ranks_its_beam_by_mbr_as_the_run_does(sampler, tmp_path, consensus):
    plain = changed(sampler, method="beam", beam=8, consensus="none")
    run = RunFolder(shutil.copytree(sampler.run.path, tmp_path / "run"))
    mbr = TrainedModel(run, plain.generator.with_search({"consensus": consensus}))
    unweighted = texts(TrainedModel(run, mbr.generator).decode(features=CLIPS, n_best=8))
    # These weights must reach the export, so they are made to change the order.
    common = [unweighted[0][0]] * 9 + ["ışıkta"]
    write_ngram_table(run, mbr.config, Examples(common, clips=list("abcdefghij")))
    expected = texts(mbr.decode(features=CLIPS, n_best=8))
    assert expected != texts(plain.decode(features=CLIPS, n_best=8))
    assert (expected != unweighted) == (consensus == "cider")

    with ServedModel(msvdtr_tf.export(mbr, tmp_path / "export")) as served:
        answer = served.predict("n_best", {"features": stack_frames(CLIPS)})
    rows = zip(answer["text"], answer["count"], strict=True)
    assert [[text.decode() for text in row[:count]] for row, count in rows] == expected


def test_the_ngram_table_counts_clips_and_a_run_does_without_it(sampler, caplog):
    run, config = sampler.run, changed(sampler, consensus="cider").config
    caplog.set_level(logging.INFO, "msvdtr_tf")
    assert load_utility(run, config)(["bir kedi", "bir at"])[0, 1] > 0
    assert "weighs all n-grams alike" in caplog.text

    train = Examples(["Bir kedi.", "bir kedi", "BİR at"], clips=["a", "a", "b"])
    write_ngram_table(run, config, train)
    path = run.path / "ngrams.json"
    assert json.loads(path.read_bytes()) == {"documents": 2, "counts": {"bir": 2}}
    assert load_utility(run, config)(["bir kedi", "bir at"])[0, 1] == 0
    for damage in ("{", '{"documents": 2, "counts": {"bir": 0}}', '{"documents": 0, "counts": {}}'):
        path.write_text(damage)
        with pytest.raises(UserError, match=r"ngrams\.json is damaged"):
            load_utility(run, config)
    path.unlink()


def test_an_ensemble_of_a_run_with_itself_equals_the_run(sampler):
    path = sampler.run.path
    twice = msvdtr_tf.load(path, ensemble=[path]).decode(features=CLIPS, n_best=8)
    once = sampler.decode(features=CLIPS, n_best=8)
    assert texts(twice) == texts(once)
    assert [each.score for each in twice[0]] == pytest.approx([e.score for e in once[0]], abs=1e-4)


def test_members_read_the_source_with_their_own_tokenizers(tmp_path):
    whole = make_run(tmp_path / "whole", "transformer")
    cut = make_run(tmp_path / "cut", "transformer", source={"language": "tr", "max_length": 1})
    both = msvdtr_tf.load(whole.run.path, ensemble=[cut.run.path])
    prepared = both.generator.model_inputs({"source": ["adam evde koşuyor"]})
    assert [prepared[f"{member}/source"].shape[1] for member in (0, 1)] == [4, 2]
    (best, *_), nothing = both.decode(["adam evde koşuyor", ""], attention=True)
    assert np.shape(best.attention["source"]) == (len(best.pieces), 4)
    assert nothing[0].text == ""
    with pytest.raises(UserError, match="An ensemble cannot be exported"):
        msvdtr_tf.export(both, "unused")


@pytest.mark.parametrize(
    ("architecture", "options", "cause"),
    [
        ("cgru", {}, "their tasks are caption and translate"),
        ("s2vt", {"text": {"language": "az"}}, "target languages are tr and az"),
        ("s2vt", {"text": {"normalize": "cased"}}, "target vocabularies differ"),
        ("s2vt", {"width": 7}, "different features .width 6, not 7"),
    ],
)
def test_runs_that_do_not_fit_are_refused(sampler, tmp_path, architecture, options, cause):
    make_run(tmp_path, architecture, **options)
    with pytest.raises(UserError, match=f"cannot decode together: .*{cause}"):
        msvdtr_tf.load(sampler.run.path, ensemble=[tmp_path])


def test_features_may_differ_in_their_frame_count_alone():
    def needs(backbone, frames):
        return FeatureNeeds(feature_origin(backbone, frames), 6)

    assert feature_mismatch(needs("pixels", 4), needs("pixels", 8)) is None
    assert "backbone 'pixels', not" in feature_mismatch(needs("pixels", 4), needs("resnet50", 4))
    assert "unknown origin" in feature_mismatch(needs("pixels", 4), FeatureNeeds(None, 6))

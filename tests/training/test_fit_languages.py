"""What a captioner of several languages is trained on."""

from dataclasses import replace

import numpy as np
import pytest

from msvdtr_tf import ReadOptions, UserError
from msvdtr_tf.config import TextSettings
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.inference.evaluate import read_split
from msvdtr_tf.models import build_model
from msvdtr_tf.presets import user_settings
from msvdtr_tf.text import Tokenizer, build_tokenizer, load_tokenizer
from msvdtr_tf.token_ids import BOS
from msvdtr_tf.training.batches import Batches
from msvdtr_tf.training.fit import new_job
from msvdtr_tf.training.settings import on_fine_tuning, on_resume
from msvdtr_tf.training.warm_start import warm_start
from tests.tiny_runs import TRANSFORMER, WIDTH
from tests.untrained_runs import make_run

COLUMNS = "video_id\ten\ttr\n{0}1\tI RUN.\tIŞIK VAR.\n{0}1\tIt is.\t\n{0}2\t\tİKİ\n{0}3\tIn\t\n"
ROWS = "video_id\tlanguage\tcaption\n{0}1\tGerman\tein hund\n{0}1\tTurkish\tbir at\n"


def job_for(folder, also, table=COLUMNS, target=None, task="caption"):
    (folder / "data").mkdir(exist_ok=True)
    for split in ("train", "val"):
        (folder / f"data/{split}.tsv").write_text(table.format(split), "utf-8")
    clips = [f"{split}{number}" for split in ("train", "val") for number in (1, 2, 3)]
    np.savez(folder / "f.npz", **dict.fromkeys(clips, np.ones((2, WIDTH), "float32")))
    settings = {"task": task, "target.min_count": 1, "target.also": also, **TRANSFORMER}
    sources = Sources(folder / "data", None, folder / "f.npz", ReadOptions(target=target))
    return new_job(None, user_settings(None, settings), sources, None)


def generator_for(job):
    tokenizer = job.tokenizers["target"]
    model = build_model(job.config, tokenizer.vocabulary_size, feature_width=WIDTH)
    return TextGenerator(model, job.config, tokenizer)


def test_each_caption_is_normalised_by_its_own_rules_and_starts_from_its_language(tmp_path):
    job = job_for(tmp_path, ["en"])
    generator = generator_for(job)
    pieces = generator.target_tokenizer.pieces
    (batch,) = Batches(job.train, generator, training=True).dataset()
    read = {" ".join(pieces[id_] for id_ in row if id_ > 3) for row in batch["targets"].numpy()}
    assert read == {
        "<in tr> ışık var",
        "<in tr> iki",
        "<in en> i run",
        "<in en> it is",
        "<in en> in",
    }
    assert (job.val.targets, job.val.also) == (["IŞIK VAR.", "İKİ"], {})


def test_the_fingerprint_covers_the_further_language(tmp_path):
    one, two = (job_for(tmp_path, ["en"], COLUMNS.replace("RUN", w)) for w in ("RUN", "SIT"))
    assert one.train.fingerprint() != two.train.fingerprint()


def test_a_table_with_a_language_column_keeps_the_further_language(tmp_path):
    assert job_for(tmp_path, ["de"], ROWS).train.also["de"].targets == ["ein hund"]
    assert job_for(tmp_path, ["tr"], ROWS, target="de").train.also["tr"].targets == ["bir at"]


@pytest.mark.parametrize(
    ("also", "task", "cause"),
    [
        (["de"], "caption", "target.also has de, but the data has only en, tr"),
        (["Turkish"], "caption", "target.also and `target` are both tr"),
        (["en"], "translate", "for the target of a captioner"),
    ],
)
def test_a_further_language_that_cannot_be_learned_is_refused(tmp_path, also, task, cause):
    with pytest.raises(UserError, match=cause):
        job_for(tmp_path, also, task=task)


@pytest.mark.parametrize("segmentation", ["word", "bpe", "spm-unigram"])
def test_language_tokens_come_last_are_stored_and_no_text_gives_one(tmp_path, segmentation):
    text = ["<in en> <in tr> kedi", "<in en>"] * 3
    alone = TextSettings(language="tr", normalize="none", segmentation=segmentation)
    plain = build_tokenizer(alone, text)
    build_tokenizer(alone.model_copy(update={"also": ("en",)}), text).save(tmp_path)
    both = Tokenizer.from_config(load_tokenizer(tmp_path).get_config())
    assert both.pieces == [*plain.pieces, "<in en>", "<in tr>"]
    assert (plain.start_token, both.start_token) == (BOS, both.vocabulary_size - 1)
    assert both(text).to_list() == plain(text).to_list()
    assert both.detokenize([list(both.language_ids)]).numpy().tolist() == [b""]

    outside = TextSettings(language="de", normalize="none", tokenizer=str(tmp_path))
    assert build_tokenizer(outside, text).start_tokens == {"de": BOS}


def test_fine_tuning_carries_a_language_start_between_bos_and_its_token(tmp_path):
    turkish, both, english = (
        generator_for(job_for(tmp_path, also, target=target))
        for target, also in [("tr", []), ("tr", ["en"]), ("en", [])]
    )
    for old, new, language in (turkish, both, "tr"), (both, english, "en"):
        warm_start(old, new)
        before, after = (
            each.model.embedding.embeddings.numpy()[each.target_tokenizer.start_tokens[language]]
            for each in (old, new)
        )
        np.testing.assert_array_equal(before, after)
    assert on_fine_tuning(both.config, {}, "en").target.languages == ("en", "tr")
    assert on_fine_tuning(both.config, {"target": {"also": []}}, "en").target.languages == ("en",)


def test_a_run_of_one_language_is_not_scored_against_another(tmp_path):
    trained = make_run(tmp_path / "run", "lstm-captioner")
    (tmp_path / "train.tsv").write_text("video_id\ten\ttr_edited\na\ta cat\tbir kedi\n", "utf-8")
    np.savez(tmp_path / "f.npz", a=np.ones((2, trained.needs.width), "float32"))
    given = Sources(tmp_path / "train.tsv", None, tmp_path / "f.npz")
    edited, english = (ReadOptions(target=name, held_out=0) for name in ("tr_edited", "en"))
    assert read_split(trained, "train", replace(given, read_options=edited)).targets == ["bir kedi"]
    with pytest.raises(UserError, match="writes tr, and cannot be scored against en"):
        read_split(trained, "train", replace(given, read_options=english))


def test_a_table_with_a_language_column_keeps_every_further_language(tmp_path):
    job = job_for(tmp_path, ["de", "fr"], ROWS + "{0}2\tFrench\tun chat\n{0}2\tDutch\teen kat\n")
    assert {name: each.targets for name, each in job.train.also.items()} == {
        "de": ["ein hund"],
        "fr": ["un chat"],
    }


def test_the_settings_that_began_a_run_resume_it_however_they_spell_its_languages(tmp_path):
    stored = job_for(tmp_path, ["English", "en"]).config
    own = {"target": {"language": "Turkish", "also": ["English", "en"]}}
    assert on_resume(stored, own) == stored
    with pytest.raises(UserError, match=r"target\.also was"):
        on_resume(stored, {"target": {"also": ["German"]}})

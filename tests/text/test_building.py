import logging
import re
import signal
import threading

import pytest

from msvdtr_tf.config import TextSettings
from msvdtr_tf.errors import UserError
from msvdtr_tf.text import building, learn_tokenizer, load_tokenizer
from msvdtr_tf.text.tokenizer import segment_all
from msvdtr_tf.token_ids import UNK
from tests.full_disk import disk_full_after

SUBWORDS = ["bpe", "spm-unigram", "spm-bpe"]
TWO = ["Bir adam gitar çalıyor.", "Bir kadın da gitar çalıyor."]


def test_words_go_by_count_and_then_by_spelling(build):
    lines = ["C b, a", "c B", "c d"]
    assert build(lines, normalize="caption").pieces[4:] == ["c", "b", "a", "d"]
    assert build(lines, normalize="caption", min_count=2).pieces[4:] == ["c", "b"]
    assert build(lines, normalize="caption", vocabulary_size=7).pieces[4:] == ["c", "b", "a"]
    assert build(lines, normalize="caption", vocabulary_size=1000).vocabulary_size == 8


def test_the_same_sentences_give_the_same_vocabulary(tokenizer, build, sentences):
    assert build(sentences, segmentation=tokenizer.segmentation).vocabulary == tokenizer.vocabulary


@pytest.mark.parametrize("kind", SUBWORDS)
@pytest.mark.parametrize("size", [8, 30_000])
def test_an_impossible_size_gives_the_range_that_works(build, kind, size):
    with pytest.raises(UserError, match="cannot give") as caught:
        build(TWO, segmentation=kind, vocabulary_size=size)
    low, high = map(int, re.search(r"from (\d+) to (\d+),", str(caught.value)).groups())
    for possible in (low, (low + high) // 2, high):
        assert build(TWO, segmentation=kind, vocabulary_size=possible).vocabulary_size == possible
    for impossible in (low - 1, high + 1):
        with pytest.raises(UserError, match=f"from {low} to {high},"):
            build(TWO, segmentation=kind, vocabulary_size=impossible)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampling": 0.1}, "word cannot sample"),
        ({"sampling": 0.1, "segmentation": "bpe"}, "bpe cannot sample"),
        ({"sampling": 1.0, "segmentation": "spm-bpe"}, "below 1"),
        ({"min_count": 9}, "min_count from 1 to 2"),
        ({"vocabulary_size": 4}, "from 5 to 10"),
        ({"language": None}, "needs its language"),
        ({"tokenizer": "absent.model"}, "Cannot read the tokenizer absent.model"),
    ],
)
def test_impossible_settings(build, settings, message):
    with pytest.raises(UserError, match=message):
        build(TWO, **settings)


@pytest.mark.parametrize("kind", ["word", *SUBWORDS])
@pytest.mark.parametrize("lines", [[], ["", "..."]])
def test_no_text(build, kind, lines):
    with pytest.raises(UserError, match="no text"):
        build(lines, segmentation=kind, normalize="caption")


@pytest.mark.parametrize("kind", SUBWORDS)
def test_the_letters_of_very_long_and_odd_lines_are_learned(build, kind):
    lines = [
        "uzun " * 2000 + "q",
        "xy" * (35_000 if kind == "spm-bpe" else 300),
        "▅ w",
    ]  # spm-bpe aborts at 65,536
    tokenizer = build(lines, segmentation=kind)
    assert UNK not in tokenizer(["q xy w"]).to_list()[0]


@pytest.mark.parametrize("kind", SUBWORDS)
def test_an_outside_segmenter_gives_only_the_pieces_in_use(build, tokenizers, tmp_path, kind):
    outside = tokenizers[kind]
    outside.save(tmp_path / "outside")
    train = ["Adam evde koşuyor.", "Ж", *(f"{letter}Ж Ж{letter} {letter}" for letter in "Kedilr")]
    build(train, tokenizer=str(tmp_path / "outside")).save(tmp_path / "fitted")
    tokenizer = load_tokenizer(tmp_path / "fitted")

    whole = list(segment_all(outside, train))
    assert tokenizer.segmentation == kind
    assert set(tokenizer.pieces[4:]) == {piece for row in whole for piece in row}
    assert list(segment_all(tokenizer, train)) == whole
    assert UNK not in tokenizer(train).values.numpy()

    ids = tokenizer(["Kediler"])
    assert len(ids[0]) > len(outside(["Kediler"])[0])
    assert tokenizer.detokenize(ids).numpy().tolist() == [b"Kediler"]


@pytest.mark.parametrize("kind", ["spm-unigram", "spm-bpe"])
def test_sampling_an_outside_segmenter_makes_no_unknowns(build, tokenizers, tmp_path, kind):
    tokenizers[kind].save(tmp_path)
    tokenizer = build(["Adam evde koşuyor."], tokenizer=str(tmp_path), sampling=0.1)
    assert UNK not in tokenizer(["Adam evde koşuyor."] * 200, training=True).values.numpy()


def test_a_segmenter_for_other_normalising_is_warned_of(build, tokenizers, tmp_path, caplog):
    tokenizers["bpe"].save(tmp_path)
    build(TWO, tokenizer=str(tmp_path), normalize="caption")
    assert "normalised as cased" in caplog.text


@pytest.mark.parametrize("kind", ["bpe", "spm-unigram"])
def test_coverage_leaves_out_the_rarest_letters(sentences, tmp_path, kind):
    settings = TextSettings(language="tr", segmentation=kind, vocabulary_size=30_000)
    lines = [*sentences, "漢"]
    learned = learn_tokenizer([], tmp_path, settings, sentences=lines, at_most=True, coverage=0.999)
    assert learned.vocabulary_size < 30_000
    assert "漢" not in learned.pieces


@pytest.mark.parametrize("kind", ["word", "spm-bpe"])
def test_what_is_held_of_a_large_text_is_bounded(build, monkeypatch, caplog, kind):
    monkeypatch.setattr(building, "MAX_DISTINCT_WORDS", 100)
    monkeypatch.setattr(building, "MAX_SAMPLE_CHARACTERS", 500)
    caplog.set_level(logging.INFO, "msvdtr_tf")
    tokenizer = build([f"kedi {number}" for number in range(5000)], segmentation=kind)
    assert "To bound memory" in caplog.text
    assert tokenizer.vocabulary_size < 250
    assert len(tokenizer(["kedi"])[0]) == 1


@pytest.mark.parametrize("kind", ["bpe", "spm-bpe"])
def test_max_subwords_is_a_limit_that_a_small_text_need_not_reach(build, kind):
    most = build(TWO, segmentation=kind, max_subwords=4000).vocabulary_size
    assert build(TWO, segmentation=kind, max_subwords=most - 1).vocabulary_size == most - 1


@pytest.fixture(params=["absent", "empty"])
def out(request, tmp_path):
    if request.param == "empty":
        (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_a_second_tokenizer_for_one_folder_is_refused_while_the_first_is_learned(out):
    settings = TextSettings(language="tr", segmentation="word")

    def sentences():
        with pytest.raises(UserError, match="Another process is making"):
            learn_tokenizer([], out, settings, sentences=["başka sözler"])
        yield from TWO

    first = learn_tokenizer([], out, settings, sentences=sentences())
    assert load_tokenizer(out).pieces == first.pieces
    assert list(out.parent.rglob(".*")) == []


def test_a_full_disk_leaves_nothing_that_blocks_the_retry(out):
    settings = TextSettings(language="tr", segmentation="word")
    before = list(out.parent.rglob("*"))
    # There is room for the list of pieces, but not for the manifest that follows it.
    with pytest.raises(UserError, match="File too large"), disk_full_after(150):
        learn_tokenizer([], out, settings, sentences=TWO)
    assert list(out.parent.rglob("*")) == before
    assert learn_tokenizer([], out, settings, sentences=TWO).pieces == load_tokenizer(out).pieces


def test_ctrl_c_does_not_wait_for_sentencepiece(tmp_path, monkeypatch):
    release, finished = threading.Event(), threading.Event()

    def train(**_):
        # Like native code, this leaves the signal pending until it returns.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(30)
        finished.set()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})

    monkeypatch.setattr(building.SentencePieceTrainer, "train", train)
    settings = TextSettings(language="tr", segmentation="spm-unigram")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            learn_tokenizer([], tmp_path / "out", settings, sentences=TWO)
        assert not finished.is_set()
    finally:
        release.set()
        signal.signal(signal.SIGINT, before)
    assert not (tmp_path / "out").exists()

import io
import random
from collections import Counter

import pytest
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from msvdtr_tf.text import load_tokenizer
from msvdtr_tf.text.bpe import Codes, learn_merges
from msvdtr_tf.text.lines import encode_lines


def babble(seed, count):
    """Words of three letters, in which overlapping pairs and ties abound."""
    choose = random.Random(seed)
    words = ["".join(choose.choices("aabş", k=choose.randint(1, 9))) for _ in range(count * 5)]
    return [" ".join(words[start::count]) for start in range(count)]


def peer_codes(lines, merges):
    codes = io.StringIO()
    learn_bpe(io.StringIO("\n".join(lines)), codes, merges)
    return codes.getvalue()


def encode(tokenizer, lines):
    return list(encode_lines(tokenizer, lines, ids=False))


@pytest.mark.parametrize("seed", range(3))
def test_learning_gives_the_codes_of_subword_nmt(seed):
    lines = babble(seed, 100)
    merges = tuple(learn_merges(Counter(" ".join(lines).split())))
    assert len(merges) > 50
    assert Codes(merges).to_bytes().decode() == peer_codes(lines, 10_000)


def test_subword_nmt_reads_our_codes_and_splits_alike(build, tmp_path):
    tokenizer = build(babble(0, 100), segmentation="bpe", vocabulary_size=60)
    tokenizer.save(tmp_path)
    peer = BPE(io.StringIO((tmp_path / "codes.txt").read_text("utf-8")))
    lines = [*babble(1, 100), "a" * 31, "x a😀b"]
    assert encode(tokenizer, lines) == [peer.segment(line) for line in lines]


def test_codes_of_the_first_version(tmp_path):
    codes = "a a\nb </w>\naa b</w>\nş a\nşa </w>\na b\n"
    (tmp_path / "codes").write_text(codes, "utf-8")
    lines = babble(1, 50)
    expected = [BPE(io.StringIO(codes)).segment(line) for line in lines]
    assert encode(load_tokenizer(tmp_path / "codes"), lines) == expected


def test_unused_pieces_fall_back_as_with_subword_nmts_vocabulary(build, tmp_path):
    codes = peer_codes(babble(0, 200), 80)
    (tmp_path / "codes").write_text(codes, "utf-8")
    train, test = babble(1, 6), babble(2, 50)
    tokenizer = build(train, tokenizer=str(tmp_path / "codes"))

    unlimited = BPE(io.StringIO(codes))
    used = {piece for line in train for piece in unlimited.segment(line).split()}
    expected = [BPE(io.StringIO(codes), vocab=used).segment(line) for line in test]
    assert set(tokenizer.pieces[4:]) == used
    assert expected != [unlimited.segment(line) for line in test]
    assert encode(tokenizer, test) == expected


@pytest.mark.parametrize("language", ["en", "de"])
def test_multi30k_is_split_exactly_as_published(real_data, cli, language):
    folder = real_data / "multi30k"
    result = cli("tokenizer", "encode", folder / "subword_nmt/codes", folder / f"test.{language}")
    assert result.stdout_bytes == (folder / f"subword_nmt/test.bpe.{language}").read_bytes()

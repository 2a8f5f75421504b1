import json

import pytest

LINES = ["Bir adam gitar çalıyor.", "İKİ KADIN IŞIKTA", "Bir kadın da gitar çalıyor."]


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(LINES), "utf-8")
    return tmp_path / "text.txt"


@pytest.fixture
def words(cli, text, tmp_path):
    cli("tokenizer", "train", text, "--out", tmp_path / "words", "--segmentation", "word")
    return tmp_path / "words"


@pytest.mark.parametrize("segmentation", ["word", "bpe", "spm-unigram", "spm-bpe"])
def test_train_encode_and_decode_keep_every_line(cli, text, tmp_path, segmentation):
    out = tmp_path / "learned"
    trained = cli("tokenizer", "train", text, "--out", out, "--segmentation", segmentation)
    assert f"{segmentation} tokenizer" in trained.stdout

    long_line = " ".join(["adam"] * 5000)
    for flags, emoji in (([], "😀"), (["--ids"], "<unk>")):
        lines = f"İKİ KADIN IŞIKTA\n\n😀\n{long_line}\n\n"
        encoded = cli("tokenizer", "encode", out, *flags, stdin=lines)
        decoded = cli("tokenizer", "decode", out, *flags, stdin=encoded.stdout)
        assert decoded.stdout == f"iki kadın ışıkta\n\n{emoji}\n{long_line}\n\n"


def test_a_size_beyond_the_text_needs_at_most(cli, text, tmp_path):
    command = ["tokenizer", "train", text, "--out", tmp_path / "out", "--size", 30_000]
    refused = cli(*command)
    assert refused.exit_code == 2
    assert "Choose a size from" in refused.stderr
    assert cli(*command, "--at-most").exit_code == 0


def test_train_overwrites_nothing(cli, text, words):
    before = (words / "manifest.json").read_bytes()
    result = cli("tokenizer", "train", text, "--out", words)
    assert result.exit_code == 2
    assert "Choose a new folder" in result.stderr
    assert (words / "manifest.json").read_bytes() == before


def test_a_corpus_column_is_learned_from_train_and_measured_on_val(cli, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    data.mkdir()
    (data / "train.tsv").write_text("en\ttr\nI run\tKoşuyorum\n", "utf-8")
    (data / "val.tsv").write_text("en\ttr\nI sleep\tUyuyorum\n", "utf-8")
    cli("tokenizer", "train", "--data", data, "--lang", "en", "--segmentation=word", "--out", out)
    assert json.loads((out / "pieces.json").read_bytes())[4:] == ["i", "run"]
    figures = json.loads(cli("tokenizer", "stats", out, "--data", data, "--json").stdout)
    assert (figures["words"], figures["unknown_rate"]) == (2, 0.5)
    assert (
        "--lang to en or tr" in cli("tokenizer", "stats", out, "--data", data, "--lang=de").stderr
    )


def test_stats_prints_a_table(cli, words, text, tmp_path):
    (tmp_path / "gold.tsv").write_text("adamlar\tadam\n")
    result = cli("tokenizer", "stats", words, text, "--gold", tmp_path / "gold.tsv")
    table = dict(line.rsplit(maxsplit=1) for line in result.stdout.splitlines())
    assert table["Words"] == "12"
    assert table["Pieces per word"] == "1.000"
    assert table["Words split at the stem"] == "0.0%"


@pytest.mark.parametrize("field", ["999", "-1", "adam"])
def test_decode_names_the_line_of_a_bad_id(cli, words, field):
    result = cli("tokenizer", "decode", words, "--ids", stdin=f"4 5\n4 {field}\n")
    assert result.exit_code == 2
    assert "standard input, line 2" in result.stderr


def test_train_that_breaks_off_leaves_nothing_in_the_way(cli, text, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    command = ["tokenizer", "train", text, "--out", tmp_path / "out", "--segmentation", "word"]
    with monkeypatch.context() as broken:
        broken.setattr("msvdtr_tf.text.tokenizer.write_manifest", interrupt)
        assert cli(*command).exit_code != 0
    assert not (tmp_path / "out").exists()
    assert cli(*command).exit_code == 0

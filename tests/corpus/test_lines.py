import gzip

import pytest

from msvdtr_tf.corpus import decode_lines, read_lines
from msvdtr_tf.errors import UserError

TEXT = "ışık açık\n\nİğne\n"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.rstrip().encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
        TEXT.encode("cp1254"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        gzip.compress(TEXT.encode("utf-16"), mtime=0),
    ],
)
def test_ordinary_variants_give_the_same_lines(content):
    assert decode_lines(content, "x") == ["ışık açık", "", "İğne"]


def test_only_real_line_ends_split():
    line = "a\rb\u2028c\x85d\x0ce"
    assert decode_lines(f"{line}\nz\n".encode(), "x") == [line, "z"]


@pytest.mark.parametrize(("content", "lines"), [(b"", []), (b"\xef\xbb\xbf", []), (b"\n", [""])])
def test_empty_text(content, lines):
    assert decode_lines(content, "x") == lines


def test_windows_1254_gets_a_note(caplog):
    decode_lines(TEXT.encode("cp1254"), "old.txt")
    assert "old.txt is not UTF-8" in caplog.text
    assert "Check its letters: ışık açık" in caplog.text


def test_a_named_encoding_wins():
    assert decode_lines("þý".encode("cp1252"), "x", "cp1252") == ["þý"]


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("ışık\n".encode() + "ışık\n".encode("cp1254"), "utf-8", "x:2 is not valid utf-8"),
        ("Şişe\n".encode() + "ışık\n".encode("cp1254"), None, "x is not text in UTF-8"),
        (TEXT.encode("utf-16-le"), None, "--encoding utf-16-le"),
        (gzip.compress(b"abc" * 99, mtime=0)[:-9], None, "damaged gzip"),
        (b"a", "klingon", "no encoding called klingon"),
    ],
)
def test_damaged_text_is_refused_rather_than_garbled(content, encoding, message):
    with pytest.raises(UserError, match=message):
        decode_lines(content, "x", encoding)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*absent"):
        read_lines(tmp_path / "absent")

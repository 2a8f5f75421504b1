import gzip
import io

import pytest

from msvdtr_tf.corpus import decode_lines, read_lines
from msvdtr_tf.corpus.lines import MEGABYTE, read_stream, stream_lines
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


def test_windows_1254_that_is_partly_valid_utf_8_by_chance_is_read():
    text = "ODTÜ’de ışık yok, “hiç…”"
    assert decode_lines(text.encode("cp1254"), "x") == [text]


class EndlessLine(io.RawIOBase):
    def __init__(self, start):
        self.start, self.given = start, 0

    def readable(self):
        return True

    def readinto(self, buffer):
        start, self.start = self.start, b""
        buffer[:] = start.ljust(len(buffer), b"a")
        self.given += len(buffer)
        return len(buffer)


@pytest.mark.parametrize(
    ("start", "read", "limit"),
    [
        (b"one\n", lambda stream: read_stream(stream, "x", document_mb=20), 16),
        (b'[{"id": "', lambda stream: read_stream(stream, "x", document_mb=20), 20),
        (b"one\n", lambda stream: list(stream_lines(stream, "x", "utf-8")), 16),
    ],
)
def test_a_huge_line_is_refused_without_being_read_to_its_end(start, read, limit):
    line = EndlessLine(start)
    with pytest.raises(UserError, match=f"x has a line of more than {limit} MB"):
        read(io.BufferedReader(line))
    assert line.given <= (limit + 2) * MEGABYTE


def test_a_huge_line_is_refused_in_gzip_too_but_many_short_ones_are_not():
    with pytest.raises(UserError, match="more than 16 MB"):
        decode_lines(gzip.compress(b"a" * 17 * MEGABYTE, 1), "x")
    content = (b"a" * 999 + b"\r") * 18_000
    assert read_stream(io.BytesIO(content), "x") == content


def test_a_named_encoding_wins():
    assert decode_lines("þý".encode("cp1252"), "x", "cp1252") == ["þý"]


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("ışık\n".encode() + "ışık\n".encode("cp1254"), "utf-8", "x:2 is not valid utf-8"),
        (TEXT.encode("utf-16-le"), None, "encoding=.utf-16-le"),
        (gzip.compress(b"abc" * 99, mtime=0)[:-9], None, "damaged gzip"),
        (b"a\nb\0\n", None, "x:2 holds a zero byte"),
        (b"a", "klingon", "no encoding called klingon"),
    ],
)
def test_damaged_text_is_refused_rather_than_garbled(content, encoding, message):
    with pytest.raises(UserError, match=message):
        decode_lines(content, "x", encoding)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*absent"):
        read_lines(tmp_path / "absent")

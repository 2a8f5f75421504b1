import bz2
import gzip
import html
import json
import tracemalloc

import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.text import sources, stream_text

ARTICLE = """{{Kutu|ad=Van}}
'''Van''', [[Türkiye|Türkiye'de]] bir [[şehir]]dir.<ref>Kaynak</ref><!-- not -->
[[Dosya:Van.jpg|küçük|Göl]]
{| class="wikitable"
| hücre
|}
== Tarih ==
* Eski &amp; güzel<small><ref name="a">İç</ref></small>.
[[Kategori:Şehirler]]"""


def page(*revisions, namespace=0, extra=""):
    texts = "".join(f"<revision><text>{html.escape(text)}</text></revision>" for text in revisions)
    return f"<page><title>T</title><ns>{namespace}</ns>{extra}{texts}</page>"


def dump(*pages):
    root = '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">'
    return f"{root}{''.join(pages)}</mediawiki>".encode()


def read(folder, name, content, encoding=None):
    (folder / name).write_bytes(content)
    return list(stream_text([folder / name], encoding))


@pytest.fixture
def streamed(monkeypatch):
    """Treat every file as a large one."""
    monkeypatch.setattr(sources, "SAMPLE_BYTES", 100)


def test_a_dump_gives_the_prose_of_its_articles(tmp_path):
    content = dump(
        page("old revision", ARTICLE),
        page("talk", namespace=1),
        page("#REDIRECT [[Van]]", extra='<redirect title="Van"/>'),
    )
    expected = ["Van, Türkiye'de bir şehirdir.", "Tarih", "Eski & güzel."]
    assert read(tmp_path, "wiki.xml.bz2", bz2.compress(content)) == expected
    assert read(tmp_path, "wiki.xml", content.decode().encode("utf-16")) == expected


def test_a_table_given_as_plain_text_is_warned_of(tmp_path, caplog):
    assert read(tmp_path, "train.tsv", b"vid1\tkedi\n") == ["vid1\tkedi"]
    assert "give it as `data`" in caplog.text


def test_a_folder_of_wikiextractor_output_in_both_formats(tmp_path):
    (tmp_path / "AA").mkdir()
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    tagged = '<doc id="1" title="Van">\nVan\n\nGöl &amp; kale\n</doc>\n'
    (tmp_path / "AA/wiki_00").write_text(tagged, "utf-8")
    (tmp_path / "AA/wiki_01").write_text(json.dumps({"id": "2", "text": "Muş\nOva"}) + "\n")
    assert list(stream_text([tmp_path])) == ["Van", "Göl & kale", "Muş", "Ova"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1254"])
def test_the_encoding_of_a_small_file_is_found(tmp_path, encoding):
    content = "ışık\r\nçiğ\r\n".encode(encoding)
    assert read(tmp_path, "text.gz", gzip.compress(content)) == ["ışık", "çiğ"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1254"])
def test_a_large_file_is_read_as_a_small_one_is(tmp_path, streamed, encoding):
    assert read(tmp_path, "text", ("ışık\r\n" * 100).encode(encoding)) == ["ışık"] * 100


def test_a_large_file_that_changes_its_encoding_is_refused(tmp_path, streamed):
    with pytest.raises(UserError, match="`encoding`"):
        read(tmp_path, "text", ("ışık\n" * 100).encode() + "ışık".encode("cp1254"))


@pytest.mark.parametrize("as_dump", [False, True])
def test_memory_does_not_grow_with_the_file(tmp_path, streamed, as_dump):
    line = "kedi " * 1000
    content = dump(*[page(line)] * 600) if as_dump else f"{line}\n".encode() * 600
    (tmp_path / "large").write_bytes(content)
    tracemalloc.start()
    try:
        count = sum(1 for _ in stream_text([tmp_path / "large"]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 600
    assert peak < len(content) / 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wiki.xml.bz2", bz2.compress(dump(page(ARTICLE)))[:-20], "cut short"),
        ("wiki.xml.bz2", b"not compressed", "damaged"),
        ("wiki.xml", dump(page(ARTICLE))[:-20], "damaged dump"),
        ("wiki_00", b'{"text": "a"}\n{"text"\n', "line 2"),
    ],
    ids=["cut", "not-bz2", "open-xml", "json"],
)
def test_a_damaged_file(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, name, content)


def test_no_markup_is_left_of_real_wikipedia(real_data):
    names = ["one_article_dump.xml.bz2", "wikiextractor_output.txt"]
    text = "\n".join(stream_text(real_data / "trwiki" / name for name in names))
    assert "Berlin" in text
    assert "Cengiz Han" in text
    assert not [
        mark for mark in ("{{", "<ref", "<doc", "</doc", "'''", "Kategori:") if mark in text
    ]

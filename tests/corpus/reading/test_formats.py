"""Corpora as OPUS, Tatoeba and Hugging Face hand them out, and files that are no corpus."""

import io
import json
import sys

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from msvdtr_tf.errors import UserError
from msvdtr_tf.scoring import read_inputs
from tests.workbooks import workbook

PAIRS = [
    ("A man is playing the guitar.", "Bir adam gitar çalıyor."),
    ("The children are walking to school.", "Çocuklar okula yürüyor."),
    ("Somebody is washing the windows.", "Birisi pencereleri siliyor."),
]


def lines(template, pairs=PAIRS):
    return "".join(template.format(en=e, tr=t, n=n) + "\n" for n, (e, t) in enumerate(pairs))


def as_parquet(rows):
    parquet.write_table(pa.Table.from_pylist(rows), content := io.BytesIO())
    return content.getvalue()


UNIT = (
    '<tu><tuv xml:lang="EN-US"><seg><bpt i="1">&lt;b&gt;</bpt>{en}<ept i="1"/></seg></tuv>'
    '<tuv lang="tr"><note>x</note><seg><hi>{tr}</hi></seg></tuv></tu>'
)
TMX = f'<?xml version="1.0"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n<tmx>{lines(UNIT)}</tmx>'
PARQUET = as_parquet([{"translation": {"en": en, "tr": tr}} for en, tr in PAIRS])
PARALLEL = {
    "tmx": {"x.tmx": TMX},
    "tmx in utf-16": {"x.tmx": TMX.encode("utf-16"), "README": "OPUS"},
    "bars": {"x.en-tr": lines("{en} ||| {tr}"), "README": "OPUS"},
    "bars reversed": {"x.txt": lines("{tr}|||{en}")},
    "parquet": {"data/train-00000-of-00001.parquet": PARQUET, "dataset_infos.json": "{}"},
    "parquet that is no corpus": {"x.tsv": lines("{en}\t{tr}"), "features.parquet": "x"},
    "credits": {"x.txt": lines("{en}\t{tr}\tCC-BY 2.0 (France) Attribution: #{n} (a user)")},
    "credits first": {"x.txt": lines("© user {n}\t{en}\t{tr}")},
    "title": {"x.tsv": "Our pairs\t\n\t\n" + lines("{en}\t{tr}")},
    "comments": {"x.txt": "#separator:tab\n#html:false\n" + lines("{en}\t{tr}")},
    "code fence": {"x.txt": "```tsv\n" + lines("{en}\t{tr}") + "```"},
    "notes sheet": {"x.xlsx": workbook(notes=[["Exported today"]], data=[("en", "tr"), *PAIRS])},
    "sentence ids": {"x.tsv": lines("1{n}\t{en}\t9{n}\t{tr}")},
    "opus": {
        "X.en-tr.en": lines("{en}"),
        "X.en-tr.tr": lines("{tr}"),
        "X.en-tr.ids": lines("en/1.xml.gz\ttr/2.xml.gz\t{n} 9\t{n}"),
    },
}


@pytest.mark.parametrize("layout", PARALLEL)
def test_parallel_corpora(read, flat, layout):
    corpus = read(PARALLEL[layout])
    assert flat(corpus) == [(None, {"en": en, "tr": tr}) for en, tr in PAIRS]
    assert not corpus.dropped


@pytest.mark.parametrize(
    "content", [TMX, PARQUET, lines("{en} ||| {tr}")], ids=["tmx", "parquet", "bars"]
)
def test_they_serve_as_references_too(write, content):
    folder = write({"references": content, "outputs": "a\nb\nc\n"})
    inputs = read_inputs([folder / "outputs"], [folder / "references"])
    assert inputs.references == [(tr,) for _, tr in PAIRS]


def test_parquet_keeps_numbers_and_lists_and_skips_pictures(read, flat):
    row = {"image_id": 7, "picture": {"bytes": b"\xff"}, "tr": ["bir kedi", "kedi"]}
    expected = [("7", {"tr": "bir kedi"}), ("7", {"tr": "kedi"})]
    assert flat(read({"x.parquet": as_parquet([row])})) == expected


def test_parquet_names_its_extra_or_its_damage(read, monkeypatch):
    with pytest.raises(UserError, match="damaged Parquet"):
        read({"x.parquet": PARQUET[:-20]})
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(UserError, match=r"\.\[parquet\]"):
        read({"x.parquet": PARQUET})


@pytest.mark.parametrize(
    "first",
    [
        ("Hi.", "Selam."),
        ("Hi", "Selam"),
        ("Stop", "Dur"),
        ("Text.", "Metin."),
        ("Video", "Video"),
        ("English", "İngilizce"),
        ("Turkish", "Türkçe"),
    ],
)
def test_a_first_row_of_ordinary_words_is_data(read, flat, first):
    corpus = read({"x.txt": lines("{en}\t{tr}", [first, *PAIRS])})
    assert flat(corpus) == [(None, {"en": en, "tr": tr}) for en, tr in [first, *PAIRS]]


def test_a_first_sentence_without_a_translation_is_no_title(read, flat):
    corpus = read({"x.txt": "Good morning\t\n" + lines("{en}\t{tr}")})
    assert flat(corpus)[0] == (None, {"en": "Good morning"})


def test_abbreviated_names_are_a_header_if_the_columns_agree(read):
    assert len(read({"x.txt": "Eng.\tTur.\n" + lines("{en}\t{tr}")}).splits["train"]) == 3


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('<?xml version="1.0"?>\n<xliff></xliff>', "XML"),
        ("<!DOCTYPE html>\n<p>bir kedi</p>", "HTML"),
        ("<captions>\n  <caption>bir kedi</caption>\n</captions>", "XML"),
        ('<refset setid="x">\n<seg id="1">bir kedi</seg>', "XML"),
        ("1\n00:00:01,000 --> 00:00:02,000\nkedi", "SRT"),
        ("0:00:01.000,0:00:02.000\nkedi", "timed text"),
        ('# x\nmsgid "cat"\nmsgstr "kedi"', "gettext"),
        ("- id: v1\n  tr: bir kedi", "YAML"),
        ("{'id': 'v1', 'tr': 'bir kedi'}", "Python"),
        ("{\\rtf1 bir kedi}", "RTF"),
    ],
)
def test_an_unknown_structure_is_refused_by_name(read, content, name):
    with pytest.raises(UserError, match=f"looks like .*{name}"):
        read({"x.txt": content})
    assert list(read({"x.txt": content}, delimiter="none").rows())


@pytest.mark.parametrize(
    "first", ["<unk>", "<unk> <unk> kedi", "<s> bir kedi </s>", "- Ali: gel", '["Müzik"] başlar']
)
def test_a_sentence_with_brackets_is_no_markup(read, first):
    sentences = [first, "<s> bir at </s>"]
    corpus = read({"x.tr": "\n".join(sentences)})
    assert [row.texts["tr"] for row in corpus.rows()] == sentences


@pytest.mark.parametrize(
    "content",
    [
        'id,tr\nv1,"bir kedi\nv2,bir at\nv3,ekran 27"\nv4,kuş\n',
        'en;tr\n"A cat;Bir kedi\nA 27";Ekran\n',
    ],
)
def test_an_open_quote_swallows_no_rows(read, content):
    with pytest.raises(UserError, match=r"x\.csv:2 has an open quote"):
        read({"x.csv": content})


def test_a_real_line_break_beside_commas_is_one_cell(read, flat):
    corpus = read({"x.csv": 'id,tr\nv1,"kedi,\n1,5 litre süt,su içiyor"\n'})
    assert flat(corpus) == [("v1", {"tr": "kedi, 1,5 litre süt,su içiyor"})]


def test_a_repeated_header_is_no_caption(read):
    corpus = read({"x.csv": 'id,tr\nv1,kedi\n\ufeff"ID", TR\nv2,at\n'})
    assert (corpus.clip_ids(), corpus.dropped) == (["v1", "v2"], {"header repeated": 1})
    with pytest.raises(UserError, match=r"x\.csv:3 .* another order"):
        read({"x.csv": "en,tr\ncat,kedi\ntr,en\nat,horse\n"})


@pytest.mark.parametrize(
    "table",
    [
        "Video;Başlangıç (sn);Bitiş (sn);Türkçe\nv1;1,5;3;kedi",
        "Video (url);start [ms];end_ms;Turkish (final)\nv1;1500;3000;kedi",
        "id;Start time (mm:ss);End (min);tr;tr (old)\nv1;0:01.5;0.05;kedi;at",
    ],
)
def test_a_unit_after_a_name_changes_nothing(read, flat, table):
    assert flat(read({"x.csv": table})) == [("v1_1.5_3", {"tr": "kedi"})]


def test_frame_numbers_are_not_seconds(read):
    assert read({"x.csv": "id,start (frame),end (frame),tr\nv1,1,9,kedi"}).clip_ids() == ["v1"]


def test_a_language_column_holds_for_every_caption_of_its_row(read):
    corpus = read({"x.csv": "id,lang,caption1,caption2\nv1,en,a,b\nv1,tr,c,d\n"})
    expected = [{"en": "a"}, {"en": "b"}, {"tr": "c"}, {"tr": "d"}]
    assert [row.texts for row in corpus.rows()] == expected


def test_merged_cells_hold_for_all_their_rows_and_formatting_adds_no_columns(read, flat):
    sheet = (book := openpyxl.Workbook()).active
    for row in [["Captions"], ["id", "tr"], ["v1", "kedi"], [None, "bir kedi"], [None, "at"]]:
        sheet.append(row)
    sheet.merge_cells("A1:B1")
    sheet.merge_cells("A3:A4")
    sheet["XFD3"].number_format = "0.0"
    book.save(content := io.BytesIO())
    corpus = read({"x.xlsx": content.getvalue()})
    assert flat(corpus) == [("v1", {"tr": "kedi"}), ("v1", {"tr": "bir kedi"})]
    assert corpus.dropped == {"blank id": 1}


def test_youcook2s_segments_are_spans_in_their_splits(read):
    def video(subset):
        segments = [{"segment": [n, 9], "id": n, "sentence": PAIRS[n][0]} for n in range(2)]
        return {"duration": 9.5, "subset": subset, "annotations": segments}

    database = {"abcDEF": video("training"), "x_1": video("validation")}
    corpus = read({"x.json": json.dumps({"version": "1", "database": database})})
    clips = {split: [row.clip for row in rows] for split, rows in corpus.splits.items()}
    assert clips == {"train": ["abcDEF_0_9", "abcDEF_1_9"], "val": ["x_1_0_9", "x_1_1_9"]}


@pytest.mark.parametrize(
    ("content", "dropped"),
    [
        ('{"v1": ["a cat", "one cat"], "v1": "a dog"}', 2),
        ('[{"id": "v1", "caption": "a dog", "parts": [{"text": "its tail"}]}]', 1),
        ('{"v1": ["a dog"], "v2": []}', 1),
    ],
)
def test_json_that_is_not_read_is_counted(read, flat, content, dropped):
    corpus = read({"x_en.json": content})
    assert (flat(corpus), sum(corpus.dropped.values())) == ([("v1", {"en": "a dog"})], dropped)

"""Any corpus, written in any table layout, reads back equal."""

import csv
import gzip
import io
import json
import tempfile
import unicodedata
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from msvdtr_tf.corpus import SPLITS, Corpus, ReadOptions, Row, read_corpus

LETTERS = st.characters(categories=("L", "N", "P", "S"), exclude_characters='"')
TRICKY = [
    "NA",
    "null",
    "=1+1",
    '"open',
    'close"',
    "a,b",
    "c;d",
    "|",
    "#",
    "007",
    "İı",
    "train",
    "{",
]
WORDS = st.text(LETTERS, min_size=1, max_size=6) | st.sampled_from(TRICKY)
TEXTS = st.lists(WORDS, min_size=1, max_size=4).map(
    lambda w: unicodedata.normalize("NFC", " ".join(w))
)
IDS = st.sampled_from(["-a_b_5_15", "vid7", "007", "x.avi", "1e5", "NA", "my clip", "çay"])


@st.composite
def corpora(draw, keyed):
    languages = draw(st.sampled_from([("tr",), ("en", "tr"), ("en", "de", "tr")]))
    texts = st.fixed_dictionaries(dict.fromkeys(languages, TEXTS))
    rows = st.lists(
        st.builds(Row, IDS if draw(keyed) else st.none(), texts), min_size=1, max_size=4
    )
    splits = draw(st.sampled_from([SPLITS, SPLITS[::2], SPLITS[:1]]))
    return Corpus({split: draw(rows) for split in splits}, languages)


def delimited(sign):
    def write(table, encoding):
        csv.writer(text := io.StringIO(), delimiter=sign).writerows(table)
        return text.getvalue().encode(encoding)

    return write


def tabs(table, encoding):
    return "".join("\t".join(row) + "\n" for row in table).encode(encoding)


def records(table):
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


def workbook(table, _):
    book = openpyxl.Workbook()
    for line, row in enumerate(table, 1):
        for column, value in enumerate(row, 1):
            book.active.cell(line, column, value).data_type = "s"
    book.save(content := io.BytesIO())
    return content.getvalue()


WRITERS = {
    "tsv": tabs,
    "tsv.gz": lambda table, encoding: gzip.compress(tabs(table, encoding)),
    "csv": delimited(","),
    "semicolon.csv": delimited(";"),
    "json": lambda table, encoding: json.dumps(records(table)).encode(encoding),
    "jsonl": lambda table, encoding: "\n".join(map(json.dumps, records(table))).encode(encoding),
    "xlsx": workbook,
}
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
seeded = settings(max_examples=15, derandomize=True, deadline=None, database=None)


def read_back(files, zipped, options):
    with tempfile.TemporaryDirectory() as folder:
        if zipped:
            with zipfile.ZipFile(Path(folder, "data.zip"), "w") as archive:
                for name, content in files.items():
                    archive.writestr(name, content)
        else:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
        return read_corpus(Path(folder), options)


@pytest.mark.parametrize("ending", WRITERS)
@seeded
@given(corpus=corpora(st.booleans()), encoding=ENCODINGS, data=st.data())
@pytest.mark.slow
def test_tables(ending, corpus, encoding, data):
    one_file, zipped, bare = (data.draw(st.booleans()) for _ in range(3))
    names = [*corpus.languages, *["id"] * bool(corpus.clip_ids()), *["split"] * one_file]
    names = data.draw(st.permutations(names))
    tables = {}
    for split, rows in corpus.splits.items():
        for row in rows:
            cells = {"id": row.clip, "split": split, **row.texts}
            tables.setdefault("all" if one_file else split, []).append([cells[n] for n in names])
    header, options = [names], ReadOptions()
    if bare and "json" not in ending:  # random letters say nothing of their language
        sign = {"csv": ",", "semicolon.csv": ";"}.get(ending, "\t")
        header, options = [], ReadOptions(columns=",".join(names), header=False, delimiter=sign)
    files = {
        f"{n}.{ending}": WRITERS[ending](header + rows, encoding) for n, rows in tables.items()
    }
    assert read_back(files, zipped, options) == corpus


@seeded
@given(corpus=corpora(st.just(False)), encoding=ENCODINGS, zipped=st.booleans())
def test_parallel_text(corpus, encoding, zipped):
    files = {
        f"{split}.{language}": tabs([[row.texts[language]] for row in rows], encoding)
        for split, rows in corpus.splits.items()
        for language in corpus.languages
    }
    assert read_back(files, zipped, ReadOptions()) == corpus

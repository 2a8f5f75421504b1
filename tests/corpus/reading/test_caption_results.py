"""What `caption` writes is a corpus, as it is and after a spreadsheet has saved it."""

import csv
import io
import unicodedata
from pathlib import Path

import pytest

from msvdtr_tf.corpus import find_clips
from msvdtr_tf.inference.segments import CaptionedFile, Segment
from msvdtr_tf.inference.writers import Writer
from tests.workbooks import workbook

TEXTS = ["Bir kedi; uyuyor.", "=1+1", "- Gel.", "3 Mart 1998", "Doğru", "'Gel' diyor.", "007"]
EMPTY = {"en": "", "tr": ""}
SEGMENTS = [
    *(
        Segment(n + 0.5, n + 1.5, {"en": "A cat.", "tr": text}, confidence=0.25, doubtful=True)
        for n, text in enumerate(TEXTS)
    ),
    Segment(20, 22, EMPTY, kind="blank"),
    Segment(22, 30, EMPTY, error="the file ends early"),
]
RESULTS = [
    CaptionedFile("007", Path("-old/007.mp4"), SEGMENTS),
    CaptionedFile("at", Path("../videos/at.jpg"), [Segment(None, None, {"en": "A.", "tr": "At."})]),
]
ROWS = [
    *((f"-old/007_{n}.5_{n + 1}.5", {"en": "A cat.", "tr": text}) for n, text in enumerate(TEXTS)),
    ("videos/at.jpg", {"en": "A.", "tr": "At."}),
]


def written(format, results=RESULTS, languages=("en", "tr")):
    writer = Writer(format, is_timed=True)
    return writer.header(languages) + b"".join(map(writer.render, results))


CELLS = list(csv.reader(io.StringIO(written("csv").decode("utf-8-sig")), delimiter=";"))


def saved_as(delimiter, encoding):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(CELLS)
    return text.getvalue().encode(encoding)


FILES = {
    "x.jsonl": written("jsonl"),
    "x.csv": written("csv"),
    "decomposed.csv": unicodedata.normalize("NFD", written("csv").decode()),
    "ansi.csv": saved_as(";", "cp1254"),
    "commas.csv": saved_as(",", "utf-8"),
    "unicode.txt": saved_as("\t", "utf-16"),
    "x.xlsx": workbook(one=CELLS),
}


@pytest.mark.parametrize("name", FILES)
def test_only_the_captions_become_text(read, flat, name):
    corpus = read({name: FILES[name]})
    assert flat(corpus) == ROWS
    assert corpus.dropped == {"blank text": 2 if name == "x.jsonl" else 1}


def test_the_clips_are_found_wherever_caption_was_run(read, write):
    corpus = read({"x.csv": written("csv")})
    clips = find_clips(corpus, write({"videos/-old/007.mp4": "", "videos/at.jpg": ""}) / "videos")
    found = [(clip.path.name, clip.start) for clip in clips.values()]
    assert found == [("at.jpg", None), *(("007.mp4", n + 0.5) for n in range(len(TEXTS)))]


def test_an_error_is_no_text_beside_an_unlisted_language(read):
    segments = [Segment(0, 1, {"kmr": "Pisîk radizê."}), Segment(1, 2, {"kmr": ""}, error="a b c")]
    corpus = read({"x.jsonl": written("jsonl", [CaptionedFile("a", Path("a.mp4"), segments)])})
    assert [list(row.texts.values()) for row in corpus.rows()] == [["Pisîk radizê."]]


def test_an_apostrophe_that_caption_did_not_add_stays(read, flat):
    edited = written("csv").replace(b"At.", "'At' yazıyor.".encode())
    assert flat(read({"x.csv": edited}))[-1][1]["tr"] == "'At' yazıyor."
    assert flat(read({"x.csv": "id;tr\nv1;''Gel'' diyor"})) == [("v1", {"tr": "''Gel'' diyor"})]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_whole_output_folder_is_one_corpus(read, format):
    names = ["1998/haber", "1999/mart/1/sabah/haber", "test drive", "şube notes"]
    results = {name: CaptionedFile(name, Path(f"arsiv/{name}.mp4"), SEGMENTS[:1]) for name in names}
    files = {f"{name}.en-tr.{format}": written(format, [results[name]]) for name in names}
    turkish = CaptionedFile("a", Path("a.mp4"), SEGMENTS[:1]).in_languages(["tr"])
    files |= {f"a.tr.{format}": written(format, [turkish], ["tr"]), "catalog.sqlite": ""}
    corpus = read(files | {f"black.en-tr.{format}": written(format, [])})
    assert list(corpus.splits) == ["train"]
    videos = sorted(span.video for span in corpus.spans.values())
    assert videos == ["a", *(f"arsiv/{name}" for name in names)]


def test_a_corrected_csv_comes_before_the_jsonl_of_the_same_video(read):
    result = [CaptionedFile("a", Path("a.mp4"), SEGMENTS[:1])]
    corrected = written("csv", result).replace(b"kedi", b"tilki")
    corpus = read({"a.en-tr.csv": corrected, "a.en-tr.jsonl": written("jsonl", result)})
    assert [row.texts["tr"] for row in corpus.rows()] == ["Bir tilki; uyuyor."]


def test_results_that_were_saved_under_a_splits_name_keep_it(read):
    files = {"train.tr.csv": written("csv", RESULTS[:1]), "val.tr.csv": written("csv", RESULTS[1:])}
    assert list(read(files).splits) == ["train", "val"]

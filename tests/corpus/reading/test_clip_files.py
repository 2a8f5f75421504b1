"""Corpora with a file for each clip, and tables that lie beside their pictures."""

import json
import zipfile

import pytest

from msvdtr_tf.corpus import ReadOptions, find_clips, list_clips, read_corpus
from msvdtr_tf.errors import UserError
from tests.corpus.reading.test_subtitles import ENGLISH, PAIRS, TURKISH, srt

NAMES = ["000", "train", "notes"]  # a picture's name is neither a split nor a README
PICTURES = {f"{name}.png": "" for name in NAMES}
ROWS = sorted((name, {"tr": text}) for name, text in zip(NAMES, TURKISH, strict=True))


def sidecars(pattern, content=str, texts=TURKISH):
    return {pattern.format(n): content(text) for n, text in zip(NAMES, texts, strict=True)}


def record(text):
    return json.dumps({"caption": text, "status": "success"})


@pytest.mark.parametrize(
    "files",
    [
        sidecars("{}.txt"),
        sidecars("{}.caption"),
        sidecars("{}.png.txt", lambda text: f"{text}\r\n\r\n".encode("utf-16")),
        sidecars("{}_tr.txt", lambda text: text.encode("cp1254")),
        sidecars("labels/{}.txt", lambda text: repr([text])),
        sidecars("{}.json", record),
        sidecars("{}.txt") | sidecars("{}.json", record) | {"README.txt": "Our pictures"},
    ],
)
def test_a_file_beside_each_picture_is_its_caption(read, flat, files):
    corpus = read(files | PICTURES)
    assert (flat(corpus), corpus.dropped, list(corpus.splits)) == (ROWS, {}, ["train"])


def test_sidecars_in_a_zip_and_in_two_languages(tmp_path, flat):
    files = sidecars("{}.tr.txt") | sidecars("{}.en.txt", texts=ENGLISH) | PICTURES
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(f"val/{name}", content)
    corpus = read_corpus(tmp_path / "x.zip")
    assert list(corpus.splits) == ["val"]
    assert dict(flat(corpus)) == {name: pair for name, (_, pair) in zip(NAMES, PAIRS, strict=True)}


def test_each_line_is_a_caption_and_no_sidecar_is_lost(read, flat):
    files = {"a.txt": "3 kedi, 2 at\nKediler; atlar", "b.txt": "", "lost.txt": "Bir kuş uçuyor."}
    corpus = read(files | {"a.jpg": "", "b.jpg": ""})
    texts = [(clip, texts["tr"]) for clip, texts in flat(corpus)]
    assert texts == [("a", "3 kedi, 2 at"), ("a", "Kediler; atlar"), ("lost", "Bir kuş uçuyor.")]
    assert corpus.dropped == {"blank text": 1}


def test_a_table_beside_its_video_needs_no_id(read):
    assert read({"a.csv": "start;end;tr\n1;2,5;kedi", "a.mp4": ""}).clip_ids() == ["a_1_2.5"]


def test_a_table_comes_before_sidecars_and_keeps_its_split_beside_a_namesake(read):
    corpus = read(
        {"test.tsv": "id\ttr\ntest\tkedi", "test.mp4": ""} | sidecars("{}.txt") | PICTURES
    )
    assert {split: len(rows) for split, rows in corpus.splits.items()} == {"test": 1}


def test_a_name_is_relative_to_its_table(read, tmp_path):
    files = {}
    for split, count in (("train", 2), ("test", 1)):
        records = ({"file_name": f"{n}.png", "text": TURKISH[n]} for n in range(count))
        files[f"{split}/metadata.jsonl"] = "\n".join(map(json.dumps, records))
        files |= {f"{split}/{n}.png": "" for n in range(count)}
    clips = find_clips(read(files), tmp_path / "data")
    assert {id: clip.path.parent.name for id, clip in clips.items()} == {
        "train/0.png": "train",
        "1.png": "train",
        "test/0.png": "test",
    }


@pytest.mark.parametrize("names", [["00000.tar"], ["00000.tar", "00001.tar.gz"]])
def test_a_tar_archive_is_to_be_unpacked(read, names):
    with pytest.raises(UserError, match=r"00000\.tar is a tar archive\. Unpack it"):
        read(dict.fromkeys(names, bytes(1024)))


def test_flores_gives_the_wanted_languages_and_its_test_split(read, flat):
    texts = {"eng": ENGLISH, "tur": TURKISH} | {f"a{letter}x": ENGLISH for letter in "abcdefghijk"}
    files = {
        f"{split}/{code}_Latn.{split}": "\n".join(lines)
        for split in ("dev", "devtest")
        for code, lines in texts.items()
    }
    corpus = read(files | {"metadata_dev.tsv": "URL\ttopic\nhttps://x.test\tsports and games"})
    assert list(corpus.splits) == ["val", "test"]
    assert flat(corpus) == [(None, pair) for _, pair in PAIRS] * 2


@pytest.mark.parametrize("name", ["talk_{}.srt", "talk-{}.srt", "talk [{}].srt"])
def test_a_language_after_the_name_pairs_subtitles(read, flat, name):
    files = {name.format("eng"): srt(*ENGLISH), name.format("Turkish"): srt(*TURKISH)}
    assert flat(read(files)) == PAIRS


def test_a_word_that_ends_a_name_is_no_language(read):
    files = {"do_it.srt": srt("kedi"), "ders_en.srt": srt("at"), "ders_tr.srt": srt("kuş")}
    corpus = read(files | {"ders_en.mp4": "", "ders_tr.mp4": ""})
    assert sorted(corpus.clip_ids()) == ["ders_en_0_1", "ders_tr_0_1", "do_it_0_1"]


ASS = r"""[Script Info]
[V4+ Styles]
Format: Name, Fontname
[Events]
Format: Layer, Start, End, Style, Text
Comment: 0,0:00:00.00,0:00:01.00,Default,a note
Dialogue: 0,0:00:01.50,0:00:04.00,Default,{\an8\i1}Bir kedi,{check this}\Nuyuyor.
Dialogue: 0,0:01:00.00,0:01:02.00,Default,{\p1}m 0 0 l 9 9{\p0}Bir\hat.
"""
TTML = """<?xml version="1.0" encoding="UTF-8"?>
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:p="http://www.w3.org/ns/ttml#parameter"
    p:frameRate="20" p:tickRate="1000"><head><metadata>a title</metadata></head><body>
<div><p begin="00:00:01:10" end="4000t">Bir <span>kedi</span>,<br/>uyuyor.</p></div>
<div begin="1m"><p><span dur="00:00:02.000">Bir
  at.</span></p></div></body></tt>
"""
STYLED = [("a_1.5_4", {"tr": "Bir kedi, uyuyor."}), ("a_60_62", {"tr": "Bir at."})]


@pytest.mark.parametrize("name", ["a.tr.ass", "a.ssa", "a.tr.ttml", "a.dfxp", "a.tr.xml"])
def test_ass_and_ttml_are_spans(read, flat, name):
    assert flat(read({name: ASS if "ss" in name else TTML})) == STYLED


def test_one_format_of_the_same_subtitles_is_read_and_cuts_the_video(read, tmp_path):
    files = {"a.tr.ass": ASS, "b.tr.ass": ASS, "b.tr.srt": srt("kedi"), "a.mp4": "", "b.mp4": ""}
    spans = ["a_1.5_4", "a_60_62", "b_0_1"]
    assert sorted(read(files).clip_ids()) == spans
    assert [clip.id for clip in list_clips([tmp_path / "data"])] == spans


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ass", ASS.replace("0:00:04.00", "soon"), r"a\.ass:7 does not have the fields"),
        ("a.ttml", TTML.replace("4000t", "soon"), "the time 'soon'"),
        ("a.ttml", TTML.replace('"20"', '"0"'), "frame rate"),
        ("a.ttml", TTML[:-9], "not valid TTML"),
    ],
    ids=["fields", "time", "rate", "cut short"],
)
def test_damaged_subtitles_are_named(read, name, content, message):
    with pytest.raises(UserError, match=message):
        read({name: content})


def test_a_link_that_leads_back_up_repeats_nothing(write):
    folder = write({"a/b/c/d/e/talk.tr.srt": srt("kedi"), "README": ""})
    (folder / "a/up").symlink_to(folder)
    assert len(list(read_corpus(folder, ReadOptions(held_out=0)).rows())) == 1

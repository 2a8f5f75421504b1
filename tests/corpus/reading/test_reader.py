import gzip
import json
import zipfile
from dataclasses import asdict

import pytest

from msvdtr_tf.corpus import Corpus, ReadOptions, Row, Span, read_corpus
from msvdtr_tf.corpus.reading.reader import without_notes
from msvdtr_tf.errors import UserError

ROWS = {
    "train": [
        ("vid1", "a man is playing a guitar", "bir adam gitar çalıyor"),
        ("vid1", "the man plays music", "adam müzik yapıyor"),
        ("vid2", "a woman is slicing an onion", "bir kadın soğan doğruyor"),
    ],
    "val": [("vid1201", "a panda", "bir panda")],
    "test": [("vid1301", "a dog is running", "bir köpek koşuyor")],
}
EXPECTED = Corpus(
    {split: [Row(c, {"en": e, "tr": t}) for c, e, t in rows] for split, rows in ROWS.items()},
    ("en", "tr"),
)
STRAYS = ["README.txt", "LICENSE", "__MACOSX/._train.tsv", ".DS_Store", "about.txt", "train.log"]
# Each plausible inner layout of the MSVD-Turkish zip: name -> (header, columns).
ZIPS = {
    "both": {"en_tr.lc.nopunc.tsv/{}.tsv": ("video_id\ten\ttr\n", (0, 1, 2))},
    "both bare": {"{}.en_tr.lc.nopunc.tsv": ("", (0, 1, 2))},
    "turkish first": {"sents_{}_lc_nopunc.txt": ("", (0, 2, 1))},
    "a file a language": {"{}.en.tsv": ("", (0, 1)), "{}.tr.tsv": ("", (0, 2))},
    "a folder a language": {
        "msvd/english/{}.tsv": ("id\tcaption\n", (0, 1)),
        "msvd/turkish/{}.tsv": ("id\tcaption\n", (0, 2)),
    },
    "a folder a split": {"{}/captions.tsv": ("", (0, 1, 2))},
    "unnamed languages": {"{}_a.tsv": ("", (0, 1)), "{}_b.tsv": ("", (0, 2))},
    "parallel": {"{}.ids": ("", (0,)), "{}.en-tr.en": ("", (1,)), "{}.en-tr.tr": ("", (2,))},
    "with copies": {"{}.tsv": ("", (0, 1, 2)), "{}.en": ("", (1,)), "{}.tr": ("", (2,))},
}


@pytest.mark.parametrize("layout", ZIPS)
def test_every_plausible_zip_gives_the_same_corpus(tmp_path, layout):
    with zipfile.ZipFile(tmp_path / "en_tr.lc.nopunc.tsv.zip", "w") as archive:
        for stray in [*STRAYS, "../train.tsv"]:
            archive.writestr(stray, "not\tcaptions at all\n")
        for name, (header, columns) in ZIPS[layout].items():
            for split, rows in ROWS.items():
                lines = ("\t".join(row[column] for column in columns) + "\n" for row in rows)
                archive.writestr(name.format(split), header + "".join(lines))
    assert read_corpus(archive.filename) == read_corpus(tmp_path) == EXPECTED
    assert [path.suffix for path in tmp_path.iterdir()] == [".zip"]


@pytest.mark.parametrize("name", ["dev.tsv", "Valid.TSV", "captions_val2014.csv", "validation.txt"])
def test_names_of_the_val_split(read, name):
    corpus = read({"training.tsv": "id\ttr\nv1\tkedi\n", name: "id\ttr\nv2\tat\n"})
    assert corpus.splits["val"] == [Row("v2", {"tr": "at"})]


def test_what_was_understood_is_logged(read, caplog):
    read({"x.csv": "Video;Türkçe;Puan\nv1;kedi;5\n"})
    assert "semicolon-separated; id = Video, tr = Türkçe; not used: Puan" in caplog.text


def test_blank_lines_keep_parallel_files_in_step(read, flat):
    corpus = read({"train.en": "English\n\n\nb, c\n\n", "train.tr": "İngilizce\nx\n\ny, z\n"})
    texts = [{"en": "English", "tr": "İngilizce"}, {"tr": "x"}, {"en": "b, c", "tr": "y, z"}]
    assert flat(corpus) == [(None, pair) for pair in texts]


@pytest.mark.parametrize(("turkish", "count"), [("x\ny\n", 2), ("", 0)])
def test_parallel_files_of_unequal_length_are_refused(read, turkish, count):
    with pytest.raises(UserError, match=rf"train\.en has 3 lines and .*train\.tr has {count}"):
        read({"train.en": "a\nb\nc\n", "train.tr": turkish})


def test_a_clip_with_unequal_counts_is_not_paired(read, flat, caplog):
    english = "".join(f"v{n}\te{n}\n" for n in range(4))
    turkish = english.replace("e", "t")
    files = {
        "train.en.tsv": "id\ttext\n" + english + "v3\te4\n",
        "train.tr.tsv": "id\ttext\n" + turkish,
    }
    rows = flat(read(files))
    assert rows[:3] == [(f"v{n}", {"en": f"e{n}", "tr": f"t{n}"}) for n in range(3)]
    assert rows[3:] == [("v3", {"en": "e3"}), ("v3", {"en": "e4"}), ("v3", {"tr": "t3"})]
    assert "1 of the 4 clips" in caplog.text


def test_a_clip_in_two_splits_is_named(read, caplog):
    read({"train.tsv": "id\ttr\nv1.avi\tkedi\n", "test.tsv": "id\ttr\nv1\tat\n"})
    assert "v1 (train, test)" in caplog.text


def table_of(clips):
    return "id\ten\n" + "".join(f"{clip}\ta caption\n{clip}\tanother\n" for clip in clips)


def clips_by_split(corpus):
    return {split: {row.clip for row in rows} for split, rows in corpus.splits.items()}


def test_one_file_is_split_by_clip_and_by_seed_alone(read):
    clips = [f"vid{number}" for number in range(1, 51)]
    first = clips_by_split(read({"x.tsv": table_of(clips)}, held_out=0.1))
    assert [len(some) for some in first.values()] == [40, 5, 5]
    assert clips_by_split(read({"x.tsv": table_of(clips[::-1])}, held_out=0.1)) == first
    assert clips_by_split(read({"x.tsv": table_of(clips)}, held_out=0.1, split_seed=1)) != first


def test_msvd_gets_its_standard_split(read):
    corpus = read({"x.tsv": table_of(f"vid{number}" for number in range(1, 1971))}, held_out=0.1)
    splits = clips_by_split(corpus)
    assert [len(clips) for clips in splits.values()] == [1200, 100, 670]
    assert splits["val"] == {f"vid{number}" for number in range(1201, 1301)}


def test_a_lone_test_file_is_all_test(read):
    assert list(read({"test.tsv": table_of("abcd")}, held_out=0.1).splits) == ["test"]


def test_lists_of_ids_give_the_splits(read):
    lists = {"trainImages.txt": "v1.jpg\nv2.jpg\n", "test.txt": "v3\n"}
    corpus = read({"captions.tsv": table_of(["v1", "v2", "v3", "v4"]), **lists})
    assert clips_by_split(corpus) == {"train": {"v1", "v2"}, "test": {"v3"}}
    assert corpus.dropped == {"in no split": 2}


def test_subtitles_in_two_languages_are_paired_spans(read, flat):
    srt = "\n1\r\n00:00:01,000 --> 00:00:02,500\r\n<i>bir kedi</i>\r\nuyuyor\r\n"
    vtt = "WEBVTT\n\nNOTE by us\n\ncue\n00:01.000 --> 00:02.500 line:0\n<v Al>a cat &amp; a dog\n"
    corpus = read({"test drive.tr.srt": srt, "test drive.en-US.vtt": vtt, "test drive.mp4": ""})
    assert flat(corpus) == [("test drive_1_2.5", {"tr": "bir kedi uyuyor", "en": "a cat & a dog"})]
    assert corpus.spans == {"test drive_1_2.5": Span("test drive", 1, 2.5)}
    assert list(corpus.splits) == ["train"]


def test_a_subtitle_that_cannot_be_read_is_not_skipped(read):
    with pytest.raises(UserError, match=r"x\.srt:6"):
        read({"x.srt": "1\n00:00:01,000 --> 00:00:02,000\nkedi\n\n2\nsoon --> later\nat\n"})


def test_several_unrelated_files_are_refused(read):
    with pytest.raises(UserError, match="Name one of them"):
        read({"a.tsv": table_of("ab"), "b.tsv": table_of("cd")})


def test_archives_past_the_limit_are_refused(read, tmp_path):
    large = b"v1\ta man runs\n" * 100_000
    with pytest.raises(UserError, match="`max_unpacked_mb`"):
        read({"x.tsv.gz": gzip.compress(large)}, max_unpacked_mb=1)
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("train.tsv", large)
    with pytest.raises(UserError, match="`max_unpacked_mb`"):
        read_corpus(tmp_path / "x.zip", ReadOptions(max_unpacked_mb=1))


def test_options_survive_json():
    options = ReadOptions(target="de", header=False, held_out=0.2)
    assert ReadOptions(**json.loads(json.dumps(asdict(options)))) == options


@pytest.mark.parametrize("top", ["captions.tsv", "train.tsv"])
def test_a_caption_file_in_a_deeper_folder_is_named_as_ignored(read, caplog, top):
    corpus = read(
        {top: "video_id\ttr\na\tbir kedi\n", "old/more.tsv": "video_id\ttr\nb\tbir kuş\n"}
    )
    assert [row.clip for row in corpus.rows()] == ["a"]
    assert any("Ignored" in note and "more.tsv" in note for note in caplog.messages)


def test_a_second_reading_can_be_silent(read, caplog):
    with without_notes():
        read({"x.tsv": "id\ttr\nv1\tkedi\nv2\t\n"})
    assert not caplog.messages
    read({"x.tsv": "id\ttr\nv1\tkedi\n"})
    assert caplog.messages

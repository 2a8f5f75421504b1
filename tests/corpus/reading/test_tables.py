import gzip
import unicodedata

import pytest

from msvdtr_tf.errors import UserError
from tests.workbooks import workbook

BODY = "-a_b_5_15\ta man runs, and falls\tbir adam koşuyor\n007\tthe cat is asleep\tkedi uyuyor\n"
CLEAN = "video_id\ten\ttr\n" + BODY
ROWS = [
    ("-a_b_5_15", {"en": "a man runs, and falls", "tr": "bir adam koşuyor"}),
    ("007", {"en": "the cat is asleep", "tr": "kedi uyuyor"}),
]
QUOTED = CLEAN.replace("a man runs, and falls", '"a man runs, and falls"')


def reordered(text):
    return "".join("\t".join(line.split("\t")[::-1]) + "\n" for line in text.splitlines())


VARIANTS = {
    "clean.tsv": CLEAN,
    "bom.tsv": CLEAN.encode("utf-8-sig"),
    "wide.txt": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "decomposed.tsv": unicodedata.normalize("NFD", CLEAN),
    "spaces.tsv": CLEAN.replace(" ", "\u00a0 ").replace("\t", " \t"),
    "blank.tsv": "\n" + CLEAN.replace("\n", "\n\t\t\n\n"),
    "title.tsv": "Our captions\n\nVersion 2\t\t\n" + CLEAN,
    "comment.txt": "# made by hand, twice\n#\n" + BODY,
    "bare.tsv": BODY,
    "bare_reordered.tsv": reordered(BODY),
    "reordered.tsv": reordered(CLEAN),
    "capitals.tsv": "Video ID\tEnglish\tTÜRKÇE\n" + BODY,
    "compound.tsv": "videoID\tcaption_en\ttrCap\n" + BODY,
    "sides.tsv": "clip\tsrc\ttgt\n" + BODY,
    "unknown_names.tsv": "foo\tbar\tbaz\n" + BODY,
    "twice.tsv": CLEAN.replace("007", "video_id\ten\ttr\n007"),
    "comma.csv": QUOTED.replace("\t", ","),
    "padded.csv": QUOTED.replace("\t", ", "),
    "semicolon.csv": CLEAN.replace("\t", ";"),
    "bare_semicolon.txt": BODY.replace("\t", ";"),
    "declared.csv": "sep=;\n" + CLEAN.replace("\t", ";"),
    "misnamed.csv": CLEAN,
    "trailing.tsv": CLEAN.replace("\n", "\t\t\n"),
    "all_quoted.tsv": '"' + CLEAN.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
    "packed.tsv.gz": gzip.compress(CLEAN.encode()),
    "book.xlsx": workbook(one=[["Title"], *(line.split("\t") for line in CLEAN.splitlines())]),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_ordinary_variants_give_the_same_corpus(read, flat, name):
    assert flat(read({name: VARIANTS[name]})) == ROWS


def test_quotes_in_a_tsv_are_text(read):
    captions = ['"a man runs', "a dog", 'he fell"', '"Hello."', '"Hi," he said']
    for some in (captions, captions[:3], captions[3:4]):
        corpus = read({"x.tsv": "id\ten\n" + "".join(f"v1\t{text}\n" for text in some)})
        assert [row.texts["en"] for row in corpus.rows()] == some


def test_quotes_that_a_spreadsheet_added_to_a_tsv_are_removed(read, flat):
    corpus = read({"x.tsv": 'id\ten\nv1\t"he says ""hi"""\nv2\t"two\nlines"\n'})
    assert flat(corpus) == [("v1", {"en": 'he says "hi"'}), ("v2", {"en": "two lines"})]


def test_ids_and_captions_stay_text(read, flat):
    rows = [("-a_b_5_15", "NA"), ("vid7", "null"), ("007", "=1+1"), ("x.avi", "1e3")]
    table = "id,en\n" + "".join(f"{clip},{text}\n" for clip, text in rows)
    assert flat(read({"x.csv": table})) == [(clip, {"en": text}) for clip, text in rows]
    book = workbook(one=[("id", "en"), *rows])
    assert flat(read({"x.xlsx": book})) == [(clip, {"en": text}) for clip, text in rows]


def test_microsofts_csv_counts_each_dropped_row(read, flat, caplog):
    corpus = read(
        {
            "video_corpus.csv": "VideoID,Start,End,WorkerID,Source,Language,Description\n"
            'abc,5,15,1,clean,English,"A man\r\nruns."\n'
            "abc,5,15,2,clean,English,\n"
            "abc,5,15,3,clean,German,Ein Mann rennt.\n"
            "abc,9,9,4,clean,English,A man.\n"
            ",1,2,5,clean,English,A dog.\n"
        }
    )
    assert flat(corpus) == [("abc_5_15", {"en": "A man runs."})]
    reasons = ["blank text", "other language", "end is not after start", "blank id"]
    assert corpus.dropped == dict.fromkeys(reasons, 1)
    assert "video_corpus.csv:5" in caplog.text


def test_a_language_column_keeps_the_language_asked_for(read, flat):
    table = "id,lang,text\nv1,en,a man\nv1,de,ein Mann\nv1,fr,un homme\n"
    expected = [("v1", {"en": "a man"}), ("v1", {"de": "ein Mann"})]
    assert flat(read({"x.csv": table}, target="de")) == expected


@pytest.mark.parametrize(
    "content",
    [
        "v_1 a man runs, and falls\nv_2 the cat is asleep\n",
        "image,caption\nv_1,a man runs, and falls\nv_2,the cat is asleep\n",
        "0\tv_1\ta man runs, and falls\n1\tv_2\tthe cat is asleep\n",
        "a man runs, and falls\tv_1\nthe cat is asleep\tv_2\n",
        "id\tcaption 1\tcaption 2\nv_1\ta man runs, and falls\t\nv_2\t\tthe cat is asleep\n",
    ],
)
def test_one_language_is_recognised_from_its_words(read, flat, content):
    expected = [("v_1", {"en": "a man runs, and falls"}), ("v_2", {"en": "the cat is asleep"})]
    assert flat(read({"x.txt": content})) == expected


def test_plain_sentences_are_not_cut_at_commas_or_numbers(read):
    lines = ["3 adam, bir kedi", "Evet, geliyorum"]
    assert [row.texts["tr"] for row in read({"x.txt": "\n".join(lines)}).rows()] == lines


@pytest.mark.parametrize("start", ["62.5", "62,5", "6.25E+01", "1:02.5", "00:01:02,500", "62.5 s"])
def test_spellings_of_a_time(read, start):
    assert read({"x.csv": f"id;start;end;tr\nv1;{start};70;kedi\n"}).clip_ids() == ["v1_62.5_70"]


def test_a_column_without_a_name_is_not_part_of_the_caption(read, flat):
    assert flat(read({"x.csv": "id,tr,\nv1,kedi,check this\n"})) == [("v1", {"tr": "kedi"})]


def test_a_column_named_as_the_target_is_read_with_a_warning(read, flat, caplog):
    corpus = read({"x.csv": "id,old,fixed\nv1,kedi var,bir kedi\n"}, target="fixed")
    assert flat(corpus) == [("v1", {"fixed": "bir kedi"})]
    assert "fixed is not a language code" in caplog.text


def test_flickr_caption_numbers_are_not_part_of_the_id(read):
    assert read({"x.token.txt": "1.jpg#0\ta dog runs\n1.jpg#1\ta dog\n"}).clip_ids() == ["1.jpg"]


def test_sheets_named_for_splits_are_splits(read):
    book = workbook(Train=[("id", "tr"), (7, "kedi")], dev=[("id", "tr"), (8.0, "köpek")])
    splits = read({"x.xlsx": book}).splits
    assert {split: rows[0].clip for split, rows in splits.items()} == {"train": "7", "val": "8"}


def test_options_override_what_is_found(read, flat):
    table = "kedi:pisîk:cat\nköpek:kûçik:dog\n"
    corpus = read({"x.txt": table}, delimiter=":", columns="-,kmr,id", header=True)
    assert flat(corpus) == [("dog", {"kmr": "kûçik"})]
    assert len(flat(read({"x.tsv": "id\ttr\nv1\tkedi\n"}, header=False, columns="id,tr"))) == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("v1\tthe man is running\tthe dog is sleeping\n", {}, "one language.*`columns`"),
        ("v1\ta b\tc d\te f\n", {}, "3 of its columns.*`columns`"),
        ("1\t2\n3\t4\n", {}, "`columns`"),
        ("id\tstart\ttr\nv1\t5\tkedi\n", {}, "an id, a start and an end"),
        ("id\tstart\tend\ttr\nv1\tsoon\t9\tkedi\n", {}, r"x\.txt:2: the start 'soon'"),
        ("id\tsplit\ttr\nv1\ttest\tkedi\nv2\tlater\tat\n", {}, r"x\.txt:3: the split 'later'"),
        ("id,en,tr\nv1,a man, running,bir adam\n", {}, r"x\.txt:2 has 4 cells"),
        ('id,en\nv1,"a man\nv2,a dog\n', {}, r"x\.txt:2 has a quoted cell"),
        (CLEAN, {"columns": "id,tr"}, "names 2 columns"),
        (CLEAN, {"max_line_length": 20}, r"x\.txt:2 .*`max_line_length`"),
        (CLEAN, {"delimiter": "coma"}, "Did you mean comma"),
        ("id\ttr\n", {}, "holds no captions"),
        ("", {}, "holds no captions"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
    ],
)
def test_unclear_or_broken_tables_say_what_settles_it(read, content, options, message):
    with pytest.raises(UserError, match=message):
        read({"x.txt": content}, **options)

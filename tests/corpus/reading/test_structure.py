"""A text that still holds structure is taken apart or named, and is never a sentence."""

import csv
import io
import json

import pytest

from msvdtr_tf.corpus import check_corpus
from msvdtr_tf.errors import UserError
from tests.corpus.reading.test_formats import PAIRS, as_parquet, lines

CAT, HORSE = "Bir kedi, Ali'nin evinde uyuyor.", "Bir at tarlada koşuyor."
BOTH = [("v1", {"tr": CAT}), ("v1", {"tr": HORSE})]
SPANS = [("v1_1.5_4", {"tr": CAT}), ("v1_9_12", {"tr": HORSE})]


def table(*rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "cell",
    [
        repr([CAT, HORSE]),
        repr((CAT, HORSE)),
        repr([CAT, HORSE]).replace(" ", "\u00a0"),
        json.dumps([CAT, HORSE]),
        f"[{CAT!r}\n {HORSE!r}]",
        json.dumps({"text": [CAT, HORSE]}),
        json.dumps([{"id": 1, "raw": CAT}, {"id": 2, "raw": HORSE}]),
        f"{CAT};{HORSE}",
    ],
    ids=["python", "tuple", "no-break spaces", "json", "numpy", "object", "objects", "charades"],
)
def test_a_list_in_a_cell_is_several_captions(read, flat, cell):
    assert flat(read({"x.csv": table(("id", "caption"), ("v1", cell))})) == BOTH
    assert flat(read({"x.csv": json.dumps([{"id": "v1", "caption": cell}])})) == BOTH
    bare = {"x.csv": table(("v1", "['a b']", cell))}
    assert flat(read(bare, columns="id,-,tr", header=False)) == BOTH


@pytest.mark.parametrize(
    "rows",
    [
        [("timestamp", "caption"), ([["0:00:01.500", "0:00:04"], ["0:09", "0:12"]], [CAT, HORSE])],
        [("start", "end", "tr"), ([1.5, 9], [4, 12], [CAT, HORSE])],
        [("segment", "tr"), ([1.5, 4], CAT), ([9, 12], HORSE)],
        [("Time", "tr"), ("0:01.5 - 0:04", CAT), ("9-12", HORSE)],
    ],
)
def test_times_go_with_their_captions(read, flat, rows):
    rows = [("videoID", "score", *rows[0]), *(("v1", [0.4, 0.5], *row) for row in rows[1:])]
    assert flat(read({"x.csv": table(*rows)})) == SPANS
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    assert flat(read({"x.csv": json.dumps(records)})) == SPANS


@pytest.mark.parametrize(
    "line", ["{} {} {}##{}", "{} {} {} {}", "{} [{} --> {}] {}", '"{} {} {}##{}"']
)
def test_lines_with_times_are_spans(read, flat, line):
    rows = [("v1", 1.5, 4, CAT), ("v1", 9, 12, HORSE), ("ABC", 0, 1, "3 at var.")]
    content = "\n".join(line.format(*row) for row in rows)
    assert flat(read({"x.txt": content})) == [*SPANS, ("ABC_0_1", {"tr": "3 at var."})]


def test_a_transcript_beside_its_video_gives_spans(read, flat):
    times = [(1.5, 4, CAT), (9, 12, HORSE)]
    segments = [{"id": n, "start": a, "end": b, "text": t} for n, (a, b, t) in enumerate(times)]
    assert flat(read({"v1.json": json.dumps({"segments": segments}), "v1.mp4": ""})) == SPANS
    text = "\n".join("[00:{:06.3f} --> 00:{:06.3f}] {}".format(*each) for each in times)
    assert flat(read({"v1.txt": text, "v1.mp4": ""})) == SPANS


def test_a_repeated_instruction_is_no_text(read, flat):
    turns = [{"user": "Describe this image.", "assistant": tr, "source": "web"} for _, tr in PAIRS]
    corpus = read({"x.jsonl": json.dumps([{"images": ["a.jpg"], "texts": [t]} for t in turns])})
    assert flat(corpus) == [("a.jpg", {"tr": tr}) for _, tr in PAIRS]


def test_one_caption_holds_for_each_of_its_spans(read):
    record = {"vid": "v1", "relevant_windows": [[0, 2], [4, 6]], "query": CAT}
    assert read({"x.jsonl": json.dumps([record])}).clip_ids() == ["v1_0_2", "v1_4_6"]


def turns(question, *answers, keys=("role", "content"), answerer="assistant"):
    said = [turn for answer in answers for turn in (("user", question), (answerer, answer))]
    return [dict(zip(keys, turn, strict=True)) for turn in said]


def typed(text, box="caption"):
    return {"id": 5, "result": [{"id": "k", "from_name": box, "value": {"text": [text]}}]}


ASK = "<image>\nBu resmi kısaca anlat."
UPLOAD = "/data/upload/3/0a1b2c3d-kedi.jpg"
RECORDS = {
    "llava": {
        "id": "9000",
        "image": "kedi.jpg",
        "conversations": turns(ASK, CAT, keys=("from", "value"), answerer="gpt"),
    },
    "sharegpt": {"messages": turns(ASK, CAT), "images": ["kedi.jpg"]},
    "qwen": {"id": "identity_0", "messages": turns("Picture 1: <img>kedi.jpg</img>\nAnlat.", CAT)},
    "parts": {
        "id": 4,
        "messages": turns(
            [{"type": "image_url", "image_url": {"url": "kedi.jpg"}}, {"text": ASK}],
            [{"type": "text", "text": CAT}],
        ),
    },
    "label studio": {
        "id": 1,
        "annotations": [typed(CAT)],
        "predictions": [typed("Makine böyle dedi.")],
        "data": {"captioning": UPLOAD},
    },
    "label studio, short": {"id": 1, "captioning": UPLOAD, "caption": CAT, "annotator": 2},
    "row numbers from pandas": {"id": 1.0, "captioning": UPLOAD, "caption": CAT},
    "described picture": {"picture": {"path": "kedi.jpg", "size": [4, 3]}, "caption": CAT},
    "webvid": {"videoid": "kedi.jpg", "name": CAT, "page_dir": "000201_000250"},
}


@pytest.mark.parametrize("name", RECORDS)
def test_the_clip_and_the_text_are_found_at_any_depth(read, flat, name):
    for document in (RECORDS[name], [RECORDS[name]]):
        corpus = read({"x.json": json.dumps(document)})
        assert (flat(corpus), corpus.dropped) == ([("kedi.jpg", {"tr": CAT})], {})


def test_photographs_and_videos_in_one_file_are_all_read(read, flat):
    records = [
        {"id": "1", "image": "a.jpg", "messages": turns(ASK, CAT)},
        {"id": "2", "video": "b.mp4", "messages": turns(ASK, HORSE)},
    ]
    corpus = read({"x.json": json.dumps(records)})
    assert sorted(flat(corpus)) == [("a.jpg", {"tr": CAT}), ("b.mp4", {"tr": HORSE})]


def test_later_answers_are_counted_and_are_no_captions(read, flat):
    record = {"image": "v1", "messages": turns(ASK, CAT, "Evet, öyle.")}
    corpus = read({"x.jsonl": json.dumps(record)})
    assert (flat(corpus), sum(corpus.dropped.values())) == (BOTH[:1], 1)


def test_annotations_replace_the_text_that_was_shown_unless_they_were_cancelled(read, flat):
    annotations = [typed(CAT), typed(HORSE) | {"was_cancelled": True}]
    record = {"data": {"video": "v1", "caption": "Bir köpek var."}, "annotations": annotations}
    assert flat(read({"x.json": json.dumps([record])})) == BOTH[:1]


def test_a_numbered_clip_keeps_its_id_beside_its_address(read):
    rows = [("id", "source_file", "thumbnail", "tr"), (7, "https://x.test/a.jpg", "b.jpg", CAT)]
    assert read({"x.csv": table(*rows)}).clip_ids() == ["7"]


def test_captions_under_a_language_keep_it_and_are_no_translations(read, flat):
    texts = {"en": [PAIRS[0][0]], "tr": [CAT], "id": ["Seekor kucing tidur.", "Kuda berlari."]}
    record = {code: {"caption": v, "caption/tokenized": ["a b ."]} for code, v in texts.items()}
    corpus = read({"x.jsonl": json.dumps({"image/key": "v1", "image/locale": "tr", **record})})
    indonesian = [("v1", {"ind": text}) for text in texts["id"]]
    assert flat(corpus) == [("v1", {"en": PAIRS[0][0]}), BOTH[0], *indonesian]


@pytest.mark.parametrize(
    "files",
    [
        {"x.parquet": as_parquet([{"language": ["en", "tr"], "translation": p} for p in PAIRS])},
        {
            "x.parquet": as_parquet(
                [{"both": {"language": ["tr", "en"], "translation": p[::-1]}} for p in PAIRS]
            )
        },
        {"x.parquet": as_parquet([{"en": en.encode(), "tr": tr.encode()} for en, tr in PAIRS])},
        {"x.csv": table(["translation"], *([{"en": en, "tr": tr}] for en, tr in PAIRS))},
        {"x.json": json.dumps([{"en": {"text": en}, "tr": {"text": tr}} for en, tr in PAIRS])},
        {"x.tsv": lines('<p class="x">{en}</p>\t<i>{tr}</i><br/>')},
    ],
    ids=["lists", "nested lists", "binary", "record in a cell", "nested", "html"],
)
def test_pairs_keep_their_languages(read, flat, files):
    assert flat(read(files)) == [(None, {"en": en, "tr": tr}) for en, tr in PAIRS]


def test_binary_text_that_is_not_utf8_is_named(read):
    with pytest.raises(UserError, match=r"x\.parquet:1 .*not UTF-8"):
        read({"x.parquet": as_parquet([{"tr": HORSE.encode("cp1254")}])})


def tmx(subset, segment):
    unit = f'<tu><tuv xml:lang="en"><seg>{segment}</seg></tuv></tu>'
    return f'<?xml version="1.0"?>\n<!DOCTYPE tmx [\n{subset}\n]>\n<tmx><body>{unit}</body></tmx>'


def test_tmx_may_define_entities_and_a_placeholder_parts_words(read, flat):
    segment = "The &pet;<ph>&lt;br/&gt;</ph>sleep<bpt>x</bpt>s<ph>{0}</ph>."
    content = tmx('<!ELEMENT tmx ANY>\n<!ENTITY pet "cat">', segment)
    assert flat(read({"x.tmx": content})) == [(None, {"en": "The cat sleeps."})]


def test_tmx_entities_read_no_file_and_do_not_fill_memory(read, write):
    secret = write({"secret.txt": "a secret"})
    growing = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for subset in (
        f'<!ENTITY e9 SYSTEM "{secret.as_uri()}">',
        f'<!ENTITY e0 "{"x" * 999}">{growing}',
    ):
        with pytest.raises(UserError, match="not valid TMX"):
            read({"x.tmx": tmx(subset, "&e9;")})


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("['{en}', '{tr}", "a list"),
        ('answer: {{"text": "{tr}"}}', "JSON"),
        ("00:0{n},000 --> 00:09,000 {tr}", "times"),
        ("0:0{n} {tr}", "times"),
        ("[101, 20{n}, 102]", "numbers"),
        ("<ref>{tr}</ref><box>1</box>", "markup"),
        ("[{tr}, {tr}]", "a list"),
        ("b'{en}'", "Python's bytes"),
        ("{tr} | {tr}", "several texts"),
        ("1. {tr} 2. {tr}", "several texts"),
        ("{en:.22} {tr}", "two languages"),
        ("{en} {tr}", "two languages"),
        ("{tr} / {en}", "two languages"),
    ],
)
def test_what_cannot_be_taken_apart_is_refused_by_name(read, text, kind):
    with pytest.raises(UserError, match=rf"x\.tsv:2 and most other rows hold {kind}"):
        read({"x.tsv": "id\ttr\n" + lines("v{n}\t" + text)})


def test_naming_the_columns_settles_a_mere_likeness(read):
    corpus = read({"x.tsv": lines("v{n}\t10:3{n} treni geldi.")}, columns="id,tr")
    assert corpus.splits["train"][0].texts == {"tr": "10:30 treni geldi."}


def test_a_stray_structure_drops_its_pair_and_fails_the_check(read, flat):
    files = {"x.en": lines("{en}") + '["a", "b"]\nGo.', "x.tr": lines("{tr}") + "a ve b\nGit."}
    corpus = read(files)
    assert flat(corpus)[2:] == [(None, {"en": e, "tr": t}) for e, t in [PAIRS[2], ("Go.", "Git.")]]
    assert check_corpus(corpus)["dropped_rows"].findings == ["1 text that holds a list"]


@pytest.mark.parametrize(
    "text",
    [
        "[Müzik] {tr}",
        "{tr} {tr}",
        "<b> yazın; {tr}",
        "{{ad}} &amp; {tr}",
        "[1, 2] {tr}",
        "#{n} {tr}",
    ],
)
def test_sentences_with_signs_stay_as_written(read, text):
    corpus = read({"x.tsv": "id\ttr\n" + lines("v{n}\t" + text)})
    assert [row.texts["tr"] for row in corpus.rows()] == lines(text).splitlines()


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([{"id": "v1", "caption": [["a", "cat"]]}], '"caption" holds lists within a list'),
        ([{"id": "v1", "timestamps": [[0, 1], [1, 2]], "sentences": [CAT]}], "one item for each"),
        ([{"id": "v1", "events": [[0, 1.5, CAT]]}], '"events" holds times and text'),
        ([{"id": "v1", "caption": CAT.split()}], "a list of words"),
        ({"videos": [{"id": 1}], "sentences": [{}]}, 'lacks the field "video_id"'),
        ({"annotations": None}, "known layout"),
        ({"columns": ["id", "tr"], "data": [["v1", CAT]]}, "known layout"),
    ],
)
def test_a_refusal_is_never_in_pythons_words(read, document, message):
    with pytest.raises(UserError, match=message) as refusal:
        read({"x.json": json.dumps(document)})
    assert "Error" not in str(refusal.value)

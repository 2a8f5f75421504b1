import pytest

from msvdtr_tf.corpus import Span, list_clips
from msvdtr_tf.errors import UserError

ENGLISH = [
    "A man is playing the guitar in the garden.",
    "The children are walking to school with their mother.",
    "Somebody is washing the windows of the house.",
]
TURKISH = [
    "Bir adam bahçede gitar çalıyor.",
    "Çocuklar anneleriyle birlikte okula yürüyor.",
    "Birisi evin pencerelerini siliyor.",
]
PAIRS = [
    (f"talk_{n}_{n + 1}", {"en": en, "tr": tr})
    for n, (en, tr) in enumerate(zip(ENGLISH, TURKISH, strict=True))
]


def srt(*texts):
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{text}\n\n"
        for n, text in enumerate(texts)
    )


def texts(corpus):
    return [row.texts["tr"] for row in corpus.rows()]


@pytest.mark.parametrize(
    "names",
    [
        ("en/talk.srt", "tr/talk.srt"),
        ("eng/train/talk.srt", "tur/train/talk.srt"),
        ("en-US/talk.srt", "Türkçe/talk.srt"),
        ("subs_a/talk.srt", "subs_b/talk.srt"),
        ("talk.eng.srt", "talk.tur.srt"),
        ("talk.en.sdh.srt", "talk.tr.forced.srt"),
        ("talk.en.hi.srt", "talk.mp4.SDH.tr_TR.srt"),
        ("talk.srt", "talk.tr.srt"),
    ],
)
def test_languages_never_mix(read, flat, names):
    assert flat(read(dict(zip(names, (srt(*ENGLISH), srt(*TURKISH)), strict=True)))) == PAIRS


def test_less_common_codes_are_languages_unless_they_are_part_of_the_videos_name(read, flat):
    files = {"a.pol.srt": srt("kot"), "no/a.srt": srt("katt"), "a.id.srt": srt("kucing")}
    assert flat(read(files)) == [("a_0_1", {"pl": "kot", "no": "katt", "ind": "kucing"})]
    assert "my.cat_0_1" in read({"my.cat.srt": srt(*TURKISH), "my.cat.mp4": ""}).clip_ids()


def test_a_folder_that_only_looks_like_a_language_does_not_name_one(read):
    assert texts(read({"hr/talk.srt": srt(*TURKISH), "hr/talk.mp4": ""})) == TURKISH


def test_a_variant_adds_only_the_cues_that_the_main_file_lacks(read):
    corpus = read({"a.tr.sdh.srt": srt("[müzik] kedi", "at"), "a.tr.srt": srt("kedi")})
    assert (texts(corpus), sum(corpus.dropped.values())) == (["kedi", "at"], 1)


def test_an_empty_cue_is_dropped_and_is_no_clip(read, tmp_path):
    corpus = read({"a.tr.srt": srt("kedi", "", "<i></i>", "42"), "a.mp4": ""})
    assert (texts(corpus), corpus.dropped) == (["kedi", "42"], {"blank text": 2})
    assert [clip.id for clip in list_clips([tmp_path / "data"])] == ["a_0_1", "a_3_4"]


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r"{\an8}{\i1}bir\Nkedi", "bir kedi"),
        ('<font color="#fff"><b>bir</b></font><br>kedi', "bir kedi"),
        ("<v.loud Ali Can><c.red>bir</c> <00:00:00.500>kedi", "bir kedi"),
        ("3 < 5 ve 7 > 2", "3 < 5 ve 7 > 2"),
        ("x<y ve z>w <3 {küme}", "x<y ve z>w <3 {küme}"),
        ("git --> gel", "git --> gel"),
        ("bir\n\nkedi", "bir kedi"),
    ],
)
def test_style_tags_go_and_text_stays(read, written, text):
    assert texts(read({"a.tr.srt": srt(written, "at")})) == [text, "at"]


def test_rolling_cues_give_each_phrase_once(read):
    cues = [
        ("00.000", "01.990", " \nbir<00:00:01.000><c> kedi</c>"),
        ("01.990", "02.000", "bir kedi\n "),
        ("02.000", "03.990", "bir kedi\nuyuyor"),
        ("03.990", "04.000", "uyuyor\n "),
        ("04.000", "06.000", "uyuyor\nuyuyor"),
    ]
    body = "".join(f"00:{a} --> 00:{b} align:start\n{text}\n\n" for a, b, text in cues)
    corpus = read({"a.tr.vtt": "WEBVTT\nKind: captions\n\n" + body})
    assert texts(corpus) == ["bir kedi", "uyuyor", "uyuyor"]
    assert list(corpus.spans.values()) == [Span("a", 0, 1.99), Span("a", 2, 3.99), Span("a", 4, 6)]
    assert sum(corpus.dropped.values()) == 2


def test_a_line_said_twice_in_ordinary_subtitles_is_kept(read):
    said = ["Hayır!", "Hayır!", "Hayır!\nGitme.", "Peki."]
    assert texts(read({"a.tr.srt": srt(*said)})) == [text.replace("\n", " ") for text in said]


@pytest.mark.parametrize(
    "cue", ["2\nsoon --> later\nat", "2\n00:00:03,000 -> 00:00:04,000\nat", "2\nat"]
)
def test_a_cue_without_readable_times_is_named(read, cue):
    with pytest.raises(UserError, match=r"a\.srt:[56] starts a subtitle"):
        read({"a.srt": srt("kedi") + cue})

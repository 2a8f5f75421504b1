import re
import unicodedata

import av
import pytest

from msvdtr_tf.corpus import read_lines
from msvdtr_tf.corpus.reading.subtitles import read_subtitles
from msvdtr_tf.corpus.reading.table import seconds
from msvdtr_tf.inference.subtitles import Cue, format_subtitles, merge_cues


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_our_reader_gets_back_the_times_and_the_text(kind, tmp_path):
    texts = ["ışık", "<i>a</i> & <unk>", "a --> b", "&lt; &amp", "1 < 2", "42", "NOTE x", r"C:\new"]
    cues = [Cue(1799.5 * n, 1799.5 * n + 60.25, text) for n, text in enumerate(texts)]
    path = tmp_path / f"talk.{kind}"
    path.write_text(format_subtitles(cues, kind), "utf-8")
    read = read_subtitles(read_lines(path), path.name, "talk").records
    assert [Cue(seconds(start), seconds(end), text) for _, (_, start, end, text) in read] == cues


def test_srt_keeps_a_harmless_sign_plain_and_a_cue_on_one_line():
    assert format_subtitles([Cue(59.9996, 3661.5, "Tom & Jerry\n\n1 < 2")]) == (
        "1\n00:01:00,000 --> 01:01:01,500\nTom & Jerry 1 < 2\n\n"
    )


def test_equal_neighbours_merge_but_not_across_a_gap():
    cues = [Cue(n, n + 1, text) for n, text in enumerate(["a", "a", "b", "", "b", "a"])]
    assert merge_cues(cues) == [Cue(0, 2, "a"), Cue(2, 3, "b"), Cue(4, 5, "b"), Cue(5, 6, "a")]


def test_long_text_is_wrapped_into_even_lines_that_stay_text():
    text = "Bir adam mutfakta büyük bir bıçakla soğan doğruyor.\n\nKısa."
    assert format_subtitles([Cue(0, 1, text)], line_length=42).splitlines()[2:-1] == [
        "Bir adam mutfakta büyük bir",
        "bıçakla soğan doğruyor.",
        "Kısa.",
    ]
    assert format_subtitles([Cue(0, 1, "x" * 50)], line_length=42).split()[-2:] == [
        "x" * 42,
        "x" * 8,
    ]


@pytest.mark.parametrize(
    "text",
    ["Tom & Jerry: a < b", "a < b > c", "<i>a</i> <unk>", "&lt;", "a --> b", r"a\Nb {\an8} {x}"],
)
def test_ffmpeg_shows_srt_as_it_was_typed(text, tmp_path):
    (path := tmp_path / "a.srt").write_text(format_subtitles([Cue(0, 1, text)]), "utf-8")
    with av.open(str(path)) as file:
        (cue,) = [cue for packet in file.demux() if packet.size for cue in packet.decode()]
    shown = cue.ass.decode().split(",", 8)[-1]
    assert not re.search(r"\{|\\[Nnh]", shown)  # the renderer's own codes
    assert unicodedata.normalize("NFKC", shown).replace("\u2060", "") == text

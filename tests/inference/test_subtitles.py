import numpy as np
import pytest

from msvdtr_tf.corpus import Clip, read_lines
from msvdtr_tf.corpus.reading.subtitles import read_subtitles
from msvdtr_tf.corpus.reading.table import seconds
from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.subtitles import Cue, format_subtitles, merge_cues
from msvdtr_tf.video.shots import cut_into_windows


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_our_reader_gets_back_the_times_and_the_text(kind, tmp_path):
    texts = ["ışık", "<i>a</i> & <unk>", "a --> b", "&lt; &amp", "1 < 2", "42", "NOTE x", r"{\an8}"]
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


def test_windows_cover_the_video_and_a_short_rest_joins_the_last(tmp_path):
    video = Clip("talk", tmp_path / "talk.mp4")
    write_video(video.path, np.zeros((5 * RATE, SIZE, SIZE, 3), np.uint8))

    def ids(seconds):
        return [clip.id for clip in cut_into_windows(video, seconds)]

    assert ids(2) == ["talk_0_2", "talk_2_4", "talk_4_5"]
    assert ids(2.2) == ["talk_0_2.2", "talk_2.2_5"]
    assert ids(60) == ["talk_0_5"]
    for wrong in (0, float("nan"), float("inf")):
        with pytest.raises(UserError, match="`window` must be at least"):
            ids(wrong)

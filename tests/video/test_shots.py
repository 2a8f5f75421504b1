from fractions import Fraction

import av
import numpy as np
import pytest

from msvdtr_tf.corpus import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video import sample_frames
from msvdtr_tf.video.shots import cut_into_shots, cut_into_windows, shot_boundaries, time_span
from msvdtr_tf.video.transitions import Transition

RED, GREEN, BLUE = (220, 30, 30), (30, 220, 30), (30, 30, 220)


def plain(colour, count):
    return [np.full((32, 32, 3), colour, np.uint8)] * count


def spans(path):
    return [(clip.start, clip.end) for clip in cut_into_shots(Clip("talk", path))]


def test_a_video_is_divided_at_its_cuts(encode):
    path = encode("talk.mp4", plain(RED, 12) + plain(GREEN, 10) + plain(BLUE, 25))
    assert spans(path) == [(0, 1.2), (1.2, 2.2), (2.2, 4.7)]


def test_a_shot_shows_no_frame_of_its_neighbours(tmp_path):
    with av.open(str(tmp_path / "talk.mp4"), "w") as video:  # cuts fall between milliseconds
        stream = video.add_stream("libx264", 30, width=32, height=32)
        for pixels in plain(RED, 31) + plain(GREEN, 31) + plain(BLUE, 31):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        video.mux(stream.encode())
    shots = cut_into_shots(Clip("talk", tmp_path / "talk.mp4"))
    channels = [sample_frames(shot, 3, 1).argmax(-1).ravel().tolist() for shot in shots]
    assert channels == [[0, 0, 0], [1, 1, 1], [2, 2, 2]]


@pytest.mark.parametrize("repeats", [1, 3])
def test_fast_motion_is_no_cut_even_if_its_frames_are_repeated(encode, repeats):
    scene = np.zeros((32, 32 + 8 * 24, 3), np.uint8)
    for stripe in range(0, scene.shape[1], 8):
        scene[:, stripe : stripe + 8] = (RED, GREEN, BLUE)[stripe // 8 % 3]
    pan = [scene[:, 8 * step : 8 * step + 32] for step in range(24) for _ in range(repeats)]
    assert spans(encode("pan.mp4", pan)) == [(0, len(pan) / 10)]


def test_short_shots_merge_at_the_clearer_cut_and_long_ones_are_split():
    clearest_first = map(Fraction, [0.5, 45.5, 3.5, 43.5, 3, 2.75])
    cuts = [Transition("cut", time, time, time) for time in clearest_first]
    expected = [0, 2.75, 3.5, 3.5 + 40 / 3, 3.5 + 80 / 3, 43.5, 46]
    found = shot_boundaries(cuts, Fraction(0), Fraction(46))
    assert list(map(float, found)) == pytest.approx(expected)


def test_windows_cover_the_video_and_a_short_remainder_extends_the_last(encode):
    video = Clip("talk", encode("talk.mp4", plain(RED, 50)))

    def ids(seconds):
        return [clip.id for clip in cut_into_windows(video, seconds)]

    assert time_span(video.path) == (0, 5)
    assert ids(2) == ["talk_0_2", "talk_2_4", "talk_4_5"]
    assert ids(2.2) == ["talk_0_2.2", "talk_2.2_5"]
    assert ids(60) == ids(1e308) == ["talk_0_5"]
    for wrong in (0, float("nan"), float("inf")):
        with pytest.raises(UserError, match="`window` must be at least"):
            ids(wrong)

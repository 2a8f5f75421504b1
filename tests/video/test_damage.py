"""Files that are cut short, have holes, are joined, or decode cleanly only from their start."""

from fractions import Fraction

import av
import numpy as np
import pytest

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.video import sample_frames
from msvdtr_tf.video.inputs import FrameLimit, Square, UnreadableClip
from msvdtr_tf.video.media import read_timeline
from msvdtr_tf.video.sampling import sample_distinct
from msvdtr_tf.video.shots import cut_into_shots, cut_into_windows, time_span
from msvdtr_tf.video.timecode import advance_timecode
from tests.video.test_sampling import evenly, numbered, numbers

FORMATS = [
    ("clip.mkv", "libx264"),
    ("clip.webm", "libvpx"),
    ("clip.avi", "mpeg4"),
    ("clip.flv", "flv"),
    ("clip.wmv", "wmv2"),
    ("clip.mp4", "libx264"),
]


def grainy(count):
    """Numbered frames with noise along the top, so that all of them take about as many bytes."""
    frames = np.array(numbered(count))
    frames[:, :8] = np.random.default_rng(0).integers(0, 256, frames[:, :8].shape)
    return list(frames)


def write(encode, name, codec, count=100):
    muxer = {"movflags": "faststart"} if name.endswith("mp4") else None
    return encode(name, grainy(count), codec, muxer=muxer, options={"g": "10"})


def damage_of(path, start=None, end=None):
    return sample_distinct(Clip("clip", path, start, end), 3, Square(8), FrameLimit()).damage


def overwrite(path, start, end, byte=b"\0"):
    content = path.read_bytes()
    first, last = int(start * len(content)), int(end * len(content))
    path.write_bytes(content[:first] + byte * (last - first) + content[last:])


@pytest.mark.parametrize(("name", "codec"), FORMATS)
def test_a_file_that_is_cut_short_tells_what_is_missing(encode, name, codec):
    path = write(encode, name, codec)
    assert damage_of(path) == ()
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    (missing,) = damage_of(path)
    assert 4 < missing.start < 7
    assert missing.start == pytest.approx(time_span(path)[1], abs=0.4)
    assert missing.end == pytest.approx(10, abs=0.1)
    assert "cut short" in missing.cause
    windows = cut_into_windows(Clip("clip", path), 2)
    assert [damage_of(path, each.start, each.end) for each in windows] == [()] * (
        len(windows) - 1
    ) + [(missing,)]
    with pytest.raises(UnreadableClip, match="cut short"):
        damage_of(path, 8, 9)


@pytest.mark.parametrize("name", ["clip.mkv", "clip.mp4", "clip.ts"])
@pytest.mark.parametrize(("first", "last"), [(0.4, 0.7), (0.6, 1)])
def test_zeros_from_an_unfinished_download_are_damage(encode, name, first, last):
    path = write(encode, name, "libx264")
    overwrite(path, first, last)
    (lost,) = damage_of(path)
    assert (lost.start, lost.end) == pytest.approx((10 * first, 10 * last), abs=1.5)
    assert damage_of(path, 0, 2) == ()
    with pytest.raises(UnreadableClip, match="the video is"):
        damage_of(path, lost.start + 0.5, lost.end - 0.5)


def test_frames_that_the_decoder_refuses_are_damage(encode):
    path = write(encode, "clip.mp4", "libx264")
    overwrite(path, 0.4, 0.7, b"\xff")
    (lost,) = damage_of(path)
    assert (lost.start, lost.end) == pytest.approx((4, 7), abs=1)
    assert damage_of(path, 8.5, 10) == ()


@pytest.mark.parametrize("name", ["clip.mkv", "clip.flv", "clip.mp4", "clip.ts"])
def test_a_late_start_longer_sound_and_held_frames_are_no_damage(tmp_path, name):
    path, muxer = tmp_path / name, {"output_ts_offset": "7", "max_interleave_delta": "0"}
    with av.open(str(path), "w", options=muxer) as container:
        video = container.add_stream("libx264", 10, {"bf": "0"}, width=64, height=32)
        sound = container.add_stream("aac", 8000, layout="mono")
        for pts, pixels in zip([0, 1, 2, 150, 151], grainy(5), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = pts
            container.mux(video.encode(frame))
        noise = np.random.default_rng(0).uniform(-1, 1, (1, 8000 * 25)).astype(np.float32)
        samples = av.AudioFrame.from_ndarray(noise, "fltp", "mono")
        samples.sample_rate, samples.pts = 8000, 0
        packets = video.encode() + sound.encode(samples) + sound.encode()
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    timeline = read_timeline(path)
    assert timeline.damage == ()
    assert timeline.span.end - timeline.span.start == pytest.approx(15.2, abs=0.01)
    assert timeline.start_time == pytest.approx(7, abs=0.2)


@pytest.mark.parametrize(
    ("ending", "codec", "offsets"),
    [
        ("ts", "libx264", (0, 0, 0)),
        ("ts", "mpeg2video", (500, 0, 900)),
        ("mpg", "mpeg2video", (0, 0, 0)),
        ("mpg", "mpeg2video", (0, 2, 100)),
    ],
)
def test_joined_files_are_read_one_after_the_other(encode, ending, codec, offsets):
    frames, options, content = grainy(180), {"g": "12", "bf": "2"}, b""
    for piece, offset in enumerate(offsets):
        own, muxer = frames[60 * piece : 60 * piece + 60], {"output_ts_offset": str(offset)}
        path = encode(f"clip.{ending}", own, codec, muxer=muxer, options=options)
        content += path.read_bytes()
    path.write_bytes(content)
    assert time_span(path) == (0, 18)
    assert numbers(path) == evenly(0, 180)
    assert damage_of(path) == ()
    for start in 1, 5, 6, 8, 12, 15:
        assert numbers(path, 5, start, start + 3) == evenly(10 * start, 30, 5)


@pytest.mark.parametrize(("ending", "codec"), [("ts", "libx264"), ("mpg", "mpeg2video")])
def test_the_shots_of_joined_files_show_their_own_frames(encode, ending, codec):
    content = b""
    for colour in np.eye(3, dtype=np.uint8) * 200:
        path = encode(f"clip.{ending}", [np.full((32, 64, 3), colour)] * 30, codec)
        content += path.read_bytes()
    path.write_bytes(content)
    shots = cut_into_shots(Clip("clip", path))
    assert [shot.end for shot in shots] == pytest.approx([3, 6, 9], abs=0.11)
    channels = [sample_frames(shot, 3, 1).argmax(-1).ravel().tolist() for shot in shots]
    assert channels == [[0, 0, 0], [1, 1, 1], [2, 2, 2]]


def test_a_file_with_false_key_frames_is_read_from_its_start(tmp_path):
    """Only the first frame is a true key frame, so a decoder cannot start at the others."""
    path, frames = tmp_path / "clip.mkv", [numbered(86)[85]] * 60
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libvpx", 10, {"g": "999"}, width=64, height=32)
        packets = [p for each in frames for p in stream.encode(av.VideoFrame.from_ndarray(each))]
        for number, packet in enumerate(packets + stream.encode()):
            packet.is_keyframe = number % 10 == 0
            container.mux(packet)
    assert numbers(path, 3, 4, 5) == [85] * 3
    assert damage_of(path, 4, 5) == ()


@pytest.mark.slow
def test_a_window_of_the_cockatoo_is_not_garbage(real_data):
    path = real_data / "footage/films/cockatoo.mp4"
    with av.open(str(path)) as container:
        truth = next(frame for frame in container.decode(video=0) if frame.time >= 4)
    found = sample_frames(Clip("clip", path, 4, 4.04), 1, 32)[0].astype(int)
    assert np.abs(found - np.asarray(truth.to_image().resize((32, 32)))).mean() < 5


def test_the_timeline_has_the_timecode_of_the_source(tmp_path):
    path = tmp_path / "tape.mov"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 25, width=64, height=32)
        stream.metadata["timecode"] = "10:00:59:20"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(1)[0])) + stream.encode())
    timeline = read_timeline(path)
    assert (timeline.frame_rate, timeline.timecode_at(0)) == (25, "10:00:59:20")
    assert timeline.timecode_at(0.4) == "10:01:00:05"


def test_mpeg2_video_holds_its_own_timecode(encode):
    options = {"gop_timecode": "01:02:03:04"}
    path = encode("tape.mpg", numbered(3), "mpeg2video", options=options)
    assert read_timeline(path).timecode == "01:02:03:04"


def test_drop_frame_timecode_skips_two_labels_in_nine_minutes_of_ten():
    labels = [
        f"00:{minute:02}:{second:02};{frame:02}"
        for minute in range(12)
        for second in range(60)
        for frame in range(30)
        if second or frame >= 2 or minute % 10 == 0
    ]
    rate = Fraction(30000, 1001)
    assert [advance_timecode(labels[0], n, rate) for n in range(len(labels))] == labels
    assert advance_timecode(labels[5000], 14000, rate) == labels[19000]
    assert advance_timecode(None, 1800, rate) == "00:01:00:00"


def test_only_an_animated_gif_has_times(encode):
    assert time_span(encode("moving.gif", numbered(20), "gif", "rgb8")) == (0, 2)
    assert time_span(encode("still.gif", numbered(1), "gif", "rgb8")) is None

import gc
import tracemalloc

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video import sample_frames
from msvdtr_tf.video.media import Media

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


def flat(colour, height=32, width=48):
    return np.full((height, width, 3), colour, np.uint8)


def numbered(count):
    """Frames that show their number in eight black and white stripes."""
    bits = np.unpackbits(np.arange(count, dtype=np.uint8)[:, None], axis=1)
    return [flat(255, 32, 64) * np.repeat(row, 8)[:, None] for row in bits]


def numbers(path, frames=30, start=None, end=None):
    pictures = sample_frames(Clip("clip", path, start, end), frames, 32)
    return np.packbits(pictures[:, 16, 2::4, 1] > 127, axis=1)[:, 0].tolist()


def evenly(first, count, frames=30):
    return [first + min(step * count // (frames - 1), count - 1) for step in range(frames)]


def quarters():
    picture = flat(RED)
    picture[:16, 24:], picture[16:, :24], picture[16:, 24:] = GREEN, BLUE, WHITE
    return picture


def corners(picture):
    return picture[[4, 4, -5, -5], [4, -5, 4, -5]].astype(int)


@pytest.mark.parametrize("count", [1, 7, 29, 30])
def test_a_short_video_gives_every_frame_in_order(encode, count):
    taken = numbers(encode("clip.mp4", numbered(count)))
    assert len(taken) == 30
    assert taken == sorted(taken)
    assert set(taken) == set(range(count))
    assert np.ptp(np.bincount(taken)) <= 1


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [
        ("clip.mp4", "libx264", None),
        ("clip.mkv", "libx264", None),
        ("clip.ts", "libx264", {"output_ts_offset": "7"}),
        ("clip.h264", "libx264", None),
        ("clip.avi", "mpeg4", None),
        ("clip.webm", "libvpx", {"live": "1"}),  # states neither a frame count nor a duration
    ],
)
@pytest.mark.parametrize(
    ("start", "end", "first", "count"),
    [(None, None, 0, 100), (3.3, 6.1, 33, 28), (8, None, 80, 20), (9, 60, 90, 10), (0, 2, 0, 20)],
)
def test_frames_are_evenly_spaced_over_a_file_or_a_span(
    encode, name, codec, muxer, start, end, first, count
):
    path = encode(name, numbered(100), codec, muxer=muxer, options={"g": "12"})
    assert numbers(path, 30, start, end) == evenly(first, count)


def test_an_avi_with_reordered_frames_stays_in_order(encode):
    taken = numbers(encode("clip.avi", numbered(100), options={"x264-params": "b-adapt=0"}))
    assert taken == sorted(taken)
    assert (taken[0], taken[-1]) == (0, 99)
    assert np.abs(np.subtract(taken, evenly(0, 100))).max() <= 4


def test_one_frame_is_taken_from_the_middle(encode):
    assert numbers(encode("clip.mp4", numbered(21)), frames=1) == [10]


def test_a_span_shorter_than_a_frame_gives_that_frame(encode):
    assert numbers(encode("clip.mp4", numbered(21)), 3, 0.52, 0.54) == [5, 5, 5]


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [(5, 6, "no frame decodes in that span"), (1, 1, "not a span"), (-1, 1, "not a span")],
)
def test_an_impossible_span_is_refused(encode, start, end, cause):
    with pytest.raises(UserError, match=rf"clip\.mp4: .*{cause}"):
        numbers(encode("clip.mp4", numbered(10)), 30, start, end)


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [("clip.mp4", "mpeg4", {"movflags": "faststart"}), ("clip.avi", "mpeg4", None)],
)
def test_a_header_that_promises_too_many_frames(encode, name, codec, muxer):
    path = encode(name, numbered(100), codec, muxer=muxer)
    with av.open(str(path)) as container:
        cut = [packet.pos for packet in container.demux()][58]
    path.write_bytes(path.read_bytes()[:cut])
    assert numbers(path) == evenly(0, 58)


def test_frames_that_do_not_decode_are_passed_over_with_a_warning(encode, caplog):
    path = encode("clip.mov", numbered(100), "png", "rgb24")
    with av.open(str(path)) as container:
        spoiled = [(packet.pos, packet.size) for packet in container.demux() if packet.size][58:]
    with path.open("r+b") as file:
        for position, size in spoiled:
            file.seek(position)
            file.write(bytes(size))
    assert numbers(path) == evenly(0, 58)
    assert "clip.mov: from 5.8 s to 10 s, the video is missing" in caplog.text


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_frames_are_equidistant_in_time_not_in_count(encode, name):
    frames = [flat(RED)] * 60 + [flat(BLUE)] * 15
    path = encode(name, frames, milliseconds=[17, 17, 16] * 20 + [200] * 15, options={"bf": "0"})
    colours = sample_frames(Clip("clip", path), 30, 8).mean(axis=(1, 2)).argmax(axis=1)
    assert colours.tolist() == [0] * 8 + [2] * 22


@pytest.mark.parametrize("degrees", [90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_rotation_flag_is_obeyed(encode, degrees, mirrored):
    upright = quarters()
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90)
    turned = encode("turned.mp4", [stored] * 2, "png", "rgb24", rotation=(degrees, mirrored))
    copy = encode("upright.mp4", [upright] * 2, "png", "rgb24")
    found, expected = (sample_frames(Clip("clip", path), 2, 32) for path in (turned, copy))
    np.testing.assert_allclose(found, expected, atol=2)
    np.testing.assert_allclose(corners(found[0]), [RED, GREEN, BLUE, WHITE], atol=2)


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_obeyed(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(quarters()).save(tmp_path / name, exif=exif, quality=95)
    with Image.open(tmp_path / name) as image:
        ImageOps.exif_transpose(image).convert("RGB").save(tmp_path / "upright.bmp")
    found, expected = (
        sample_frames(Clip("photo", tmp_path / file), 30, 32) for file in (name, "upright.bmp")
    )
    assert found.shape == (1, 32, 32, 3)
    np.testing.assert_allclose(corners(found[0]), corners(expected[0]), atol=6)


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "colour"),
    [
        ("grey.mkv", "ffv1", "gray", (120, 120, 120)),
        ("ten_bit.mkv", "ffv1", "yuv420p10le", (200, 90, 30)),
        ("odd.webm", "libvpx", "yuv420p", (200, 90, 30)),
        ("camera.mjpeg", "mjpeg", "yuvj420p", (200, 90, 30)),
        ("moving.gif", "gif", "rgb8", RED),
    ],
)
def test_any_video_gives_rgb(encode, name, codec, pixel_format, colour):
    path = encode(name, [flat(colour, 17, 33)] * 3, codec, pixel_format)
    frames = sample_frames(Clip("clip", path), 5, 16)
    assert (frames.shape, frames.dtype) == ((5, 16, 16, 3), np.uint8)
    np.testing.assert_allclose(frames, np.broadcast_to(colour, frames.shape), atol=6)


@pytest.mark.parametrize(
    ("name", "mode", "colour"),
    [
        ("alpha.png", "RGBA", (200, 90, 30)),
        ("palette.PNG", "P", RED),
        ("grey.jpg", "L", (120, 120, 120)),
        ("print.jpg", "CMYK", (200, 90, 30)),
        ("still.gif", "P", RED),
        ("scan.tiff", "RGB", (200, 90, 30)),
        ("http:100%d çay.png", "RGB", BLUE),
    ],
)
def test_any_image_gives_one_rgb_row(tmp_path, name, mode, colour):
    Image.fromarray(flat(colour, 17, 33)).convert(mode).save(tmp_path / name)
    frames = sample_frames(Clip("photo", tmp_path / name), 30, 16)
    np.testing.assert_allclose(frames, flat(colour, 16, 16)[None], atol=4)


def test_a_frame_is_squashed_not_cropped(encode):
    wide = flat(RED, 16, 128)
    wide[:, :16] = BLUE
    frame = sample_frames(Clip("clip", encode("clip.mkv", [wide], "ffv1", "bgr0")), 1, 16)[0]
    assert frame[8, [0, 8]].argmax(axis=1).tolist() == [2, 0]


@pytest.mark.slow
def test_an_hour_takes_the_memory_of_a_minute(encode, monkeypatch):
    """Decoded frames live outside Python's allocator, so they are counted as well."""
    decode, most_alive = Media.frames, 0

    def counting(media):
        nonlocal most_alive
        for number, item in enumerate(decode(media)):
            if number == 500:
                frames = [thing for thing in gc.get_objects() if type(thing) is av.VideoFrame]
                most_alive = sum(frame.width == 48 for frame in frames)
            yield item

    def peak(count):
        path = encode(f"{count}.mkv", [flat(RED)] * count, "mpeg4", milliseconds=[1000] * count)
        gc.collect()
        tracemalloc.start()
        sample_frames(Clip("clip", path), 30, 32)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(3600) < 1.2 * peak(60)
    monkeypatch.setattr(Media, "frames", counting)
    peak(600)
    assert 1 <= most_alive <= 4


def test_the_distributed_clips(real_data):
    paths = sorted((real_data / "msvd/original_clips").iterdir())[:3]
    assert paths
    for path in paths:
        frames = sample_frames(Clip(path.stem, path), 30, 32)
        assert len({frame.tobytes() for frame in frames}) == 30

import random
import socket
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video import sample_frames
from msvdtr_tf.video.inputs import FrameLimit

BLACK = np.zeros((32, 48, 3), np.uint8)


def write_sound(path, cover=False):
    with av.open(str(path), "w") as container:
        sound = container.add_stream("aac", 8000, layout="mono")
        if cover:
            picture = container.add_stream("png", width=48, height=32, pix_fmt="rgb24")
            picture.disposition = av.stream.Disposition.attached_pic
            container.mux(picture.encode(av.VideoFrame.from_ndarray(BLACK)) + picture.encode())
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(sound.encode(silence) + sound.encode())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "the file is empty"),
        (lambda path: path.write_text("a man is playing\n" * 500), "not a video or an image"),
        (write_sound, "no video stream"),
        (lambda path: write_sound(path, cover=True), "no video stream"),
    ],
)
def test_a_file_without_pictures_is_refused_with_the_cause(tmp_path, make, cause):
    make(tmp_path / "bad.mp4")
    with pytest.raises(UserError, match=rf"bad\.mp4: .*{cause}"):
        sample_frames(Clip("bad", tmp_path / "bad.mp4"), 30, 16)


@pytest.mark.parametrize("name", ["clip.avi", "clip.mkv", "clip.mp4"])
def test_tags_in_latin_1_do_not_keep_a_video_from_being_read(tmp_path, name):
    path = tmp_path / name
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 10, width=48, height=32)
        container.metadata["title"] = stream.metadata["title"] = "Gxnaydin"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(BLACK + 200)) + stream.encode())
    content = path.read_bytes()
    assert b"Gxnaydin" in content
    path.write_bytes(content.replace(b"Gxnaydin", "Günaydin".encode("latin-1")))
    assert sample_frames(Clip("clip", path), 2, 16).mean() == pytest.approx(200, abs=4)


def test_half_a_jpeg_is_refused(tmp_path):
    path = tmp_path / "half.jpg"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(UserError, match=r"half\.jpg: .*truncated"):
        sample_frames(Clip("half", path), 30, 16)


HLS = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
CONCAT = "ffconcat version 1.0\nfile {}\n"


@pytest.mark.parametrize(("name", "text"), [("list.m3u8", HLS), ("list.mp4", CONCAT)])
def test_a_playlist_does_not_lead_to_another_file(encode, tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    encode("other.ts", [BLACK] * 10)
    (tmp_path / name).write_text(text.format("other.ts"))
    with av.open(name) as container:  # FFmpeg on its own follows it
        assert len(list(container.decode(video=0))) == 10
    with pytest.raises(UserError, match="playlist"):
        sample_frames(Clip("list", tmp_path / name), 30, 16)


@pytest.mark.parametrize(("name", "text"), [("list.m3u8", HLS), ("list.mp4", CONCAT)])
def test_a_playlist_does_not_lead_to_a_server(tmp_path, name, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        (tmp_path / name).write_text(text.format(address))
        with pytest.raises(UserError, match="playlist"):
            sample_frames(Clip("list", tmp_path / name), 30, 16)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("clip.mp4", "libx264", "yuv420p"),
        ("clip.ts", "mpeg2video", "yuv420p"),
        ("clip.avi", "mpeg4", "yuv420p"),
        ("clip.webm", "libvpx", "yuv420p"),
        ("clip.gif", "gif", "rgb8"),
    ],
)
def test_a_corrupted_file_gives_frames_or_a_clear_error(encode, name, codec, pixel_format):
    path = encode(name, [BLACK + 10 * step for step in range(20)], codec, pixel_format)
    whole, chance, shapes = path.read_bytes(), random.Random(0), set()
    for _ in range(25):
        content = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        for _ in range(chance.randrange(8)):
            content[chance.randrange(len(content))] = chance.randrange(256)
        path.write_bytes(content)
        with suppress(UserError):
            shapes.add(sample_frames(Clip("clip", path), 5, 8).shape)
    assert shapes - {(1, 8, 8, 3)} == {(5, 8, 8, 3)}


SMALL, LARGE = (64, 48), (650, 490)
VIDEOS = [
    ("clip.mp4", "libx264", "yuv420p"),
    ("clip.ts", "mpeg2video", "yuv420p"),
    ("clip.webm", "libvpx-vp9", "yuv420p"),
    ("clip.avi", "mjpeg", "yuvj420p"),
]


def write_stretches(path, codec, pixel_format, sizes):
    """Three frames of each size. The header states the first."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, pix_fmt=pixel_format)
        stream.width, stream.height = sizes[0]
        for number, (width, height) in enumerate(sizes):
            encoder = av.CodecContext.create(codec, "w")
            encoder.width, encoder.height, encoder.pix_fmt = width, height, pixel_format
            encoder.time_base, encoder.thread_count, packets = Fraction(1, 25), 1, []
            for step in range(3):
                frame = av.VideoFrame.from_ndarray(np.zeros((height, width, 3), np.uint8))
                frame.pts = 3 * number + step
                packets += encoder.encode(frame)
            for packet in packets + encoder.encode(None):
                packet.stream = stream
                container.mux(packet)


def assert_limit_is_exact(path):
    clip, pixels = Clip("clip", path), LARGE[0] * LARGE[1]
    assert sample_frames(clip, 1, 8, max_pixels=pixels).shape == (1, 8, 8, 3)
    for limit in pixels - 1, 10_000:  # our own check, and the decoder's
        with pytest.raises(UserError, match=rf"over the limit of {limit:,} pixels.*`max_pixels`"):
            sample_frames(clip, 1, 8, max_pixels=limit)


@pytest.mark.parametrize(("name", "codec", "pixel_format"), VIDEOS)
@pytest.mark.parametrize("sizes", [[LARGE], [SMALL, LARGE, SMALL]], ids=["always", "midway"])
def test_a_video_is_held_to_the_limit(tmp_path, name, codec, pixel_format, sizes):
    write_stretches(tmp_path / name, codec, pixel_format, sizes)
    assert_limit_is_exact(tmp_path / name)


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "gif", "bmp", "tiff", "avif"])
def test_an_image_is_held_to_the_limit(tmp_path, ending):
    Image.new("RGB", LARGE).save(tmp_path / f"photo.{ending}")
    assert_limit_is_exact(tmp_path / f"photo.{ending}")


def test_the_limit_admits_what_cameras_make():
    for size in (8192, 4320), (8688, 5792), (12000, 9000):
        assert FrameLimit().check_size(*size) is None


def test_the_limit_is_any_positive_number(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)  # Pillow's own limit has no say
    for name in "photo.jpg", "photo.png":
        Image.new("RGB", LARGE).save(tmp_path / name)
        assert len(sample_frames(Clip("photo", tmp_path / name), 1, 8, max_pixels=10**12)) == 1
    with pytest.raises(UserError, match="at least 1"):
        FrameLimit(0)


def write_huge_png(path, side):
    """A header that asks for eight bytes a pixel, and the first few of them."""

    def chunk(kind, content):
        checksum = struct.pack(">I", zlib.crc32(kind + content))
        return struct.pack(">I", len(content)) + kind + content + checksum

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 16, 6, 0, 0, 1))
    pixels = chunk(b"IDAT", zlib.compress(bytes(1000)))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))


def write_huge_jpeg(path, side):
    Image.new("RGB", (16, 16)).save(path)
    small, huge = (b"\x08" + struct.pack(">HH", each, each) for each in (16, side))
    content = path.read_bytes().replace(small, huge)
    path.write_bytes(content[:-2] + bytes(10**6) + content[-2:])  # enough data to be believed


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video import sample_frames

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20,) * 2)
for name in sys.argv[1:]:
    try:
        sample_frames(Clip("huge", Path(name)), 8, 224)
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the size of the process from /proc")
def test_a_huge_frame_is_refused_without_the_memory_for_it(tmp_path):
    png, jpeg, video = (tmp_path / name for name in ("huge.png", "huge.jpg", "huge.mjpeg"))
    write_huge_png(png, 15_000)
    write_huge_jpeg(jpeg, 15_000)
    Image.new("RGB", (16, 16)).save(video, "JPEG")
    video.write_bytes(video.read_bytes() * 3 + jpeg.read_bytes())
    command = [sys.executable, "-c", UNDER_A_CAP, png, jpeg, video]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert result.stdout.count("over the limit of 120,000,000 pixels") == 3

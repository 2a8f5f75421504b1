import random
import socket
from contextlib import suppress

import av
import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video import sample_frames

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

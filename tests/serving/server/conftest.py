import shutil
import socket
import threading
import time
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import httpx
import numpy as np
import pytest
import uvicorn
from PIL import Image, ImageDraw

from msvdtr_tf.archive import Catalog
from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.serving.app import create_app
from msvdtr_tf.serving.limits import ServerLimits
from msvdtr_tf.serving.service import Service
from msvdtr_tf.video import feature_origin, load_backbone
from tests.catalogs import add_video, shot
from tests.untrained_runs import make_run

COLOURS = {"red": (255, 0, 0), "white": (255, 255, 255), "blue": (0, 0, 255), "black": (0, 0, 0)}


def picture(colour, size=(SIZE, SIZE)):
    """A disc on a coloured ground, each in its own place. A flat colour would count as blank."""
    image = Image.new("RGB", size, COLOURS[colour])
    across = size[0] * (list(COLOURS).index(colour) + 1) / (len(COLOURS) + 1)
    ImageDraw.Draw(image).circle((across, size[1] / 2), min(size) / 4, "green", "yellow", 2)
    return np.asarray(image)


@pytest.fixture(scope="session")
def english(tmp_path_factory):
    origin, width = feature_origin("pixels", 2), load_backbone("pixels").width
    folder = tmp_path_factory.mktemp("english")
    return make_run(folder, "transformer-captioner", {"language": "en"}, origin, width)


@pytest.fixture(scope="session")
def translator(tmp_path_factory):
    source = {"language": "en", "normalize": "cased", "max_length": 24}
    folder = tmp_path_factory.mktemp("translator")
    return make_run(folder, "transformer", {"normalize": "cased"}, source=source)


@pytest.fixture(scope="session")
def service(english, translator):
    return Service(english, [translator])


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Two seconds of each colour, and under `joined` the first three as shots of one video."""
    folder = tmp_path_factory.mktemp("videos")
    shots = {name: np.stack([picture(name)] * 2 * RATE) for name in COLOURS}
    shots["joined"] = np.concatenate(list(shots.values())[:3])
    for name, frames in shots.items():
        write_video(folder / f"{name}.mp4", frames)
    return {name: folder / f"{name}.mp4" for name in shots}


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    """Write a video with two seconds of each colour. Its ending chooses the container."""
    folder = tmp_path_factory.mktemp("films")

    def write(name, colours, codec="libx264", size=(64, 48), start=0, sound=False, aspect=1):
        with av.open(folder / name, "w") as container:
            stream = container.add_stream(codec, 10)
            stream.width, stream.height = size
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
            stream.codec_context.gop_size = 10
            stream.pix_fmt = "rgb8" if codec == "gif" else "yuv420p"
            audio = container.add_stream("aac", 8000, layout="mono") if sound else None
            for number in range(20 * len(colours)):
                pixels = picture(colours[number // 20], size)
                frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
                frame.pts = 10 * start + number
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
            if audio:
                quiet = np.zeros((1, 16_000 * len(colours)), np.float32)
                silence = av.AudioFrame.from_ndarray(quiet, "fltp", "mono")
                silence.sample_rate, silence.pts = 8000, 0
                container.mux([*audio.encode(silence), *audio.encode()])
        return folder / name

    return write


@pytest.fixture
def catalog(tmp_path, videos):
    """Two videos, of which `haber` has three shots. One English caption is in both."""
    folder = tmp_path / "archive"
    haber = Path(shutil.copy(videos["joined"], tmp_path / "haber.mp4"))
    shots = [
        shot(0, 2, "Bir araba gidiyor.", "A car drives.", confidence=0.2, doubtful=True),
        shot(2, 4, "Kar yağıyor.", "It is snowing.", confidence=0.9),
        shot(4, 6, "Deniz dalgalı.", "The sea is rough.", confidence=0.3, doubtful=True),
    ]
    add_video(folder, haber, shots)
    add_video(folder, Path(shutil.copy(videos["blue"], tmp_path / "yol.mp4")), shots[:1])
    return Catalog(folder)


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait


@pytest.fixture
def start(service):
    """Start a server on loopback, and return a client for it."""
    with ExitStack() as stack:

        def start(service=service, token=None, catalog=None, wrap=None, root_path="", **limits):
            app = create_app(service, ServerLimits(**limits), token, catalog)
            config = uvicorn.Config(
                wrap(app) if wrap else app, log_config=None, root_path=root_path
            )
            server = uvicorn.Server(config)
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            client = httpx.Client(base_url=address, timeout=60, trust_env=False, verify=False)
            return stack.enter_context(client)

        yield start


@pytest.fixture
def gate(service, monkeypatch):
    """Hold each batch of clips back until `gate.set()`. `gate.batches` has their sizes."""
    gate, caption_parts = threading.Event(), service.captioner.caption_parts
    gate.batches = []

    def held(parts, target):
        gate.batches.append(len(parts))
        assert gate.wait(60)
        caption_parts(parts, target)

    monkeypatch.setattr(service.captioner, "caption_parts", held)
    yield gate
    gate.set()

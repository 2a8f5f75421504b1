import socket
import threading
import time
from contextlib import ExitStack

import httpx
import numpy as np
import pytest
import uvicorn

from msvdtr_tf.corpus.sample import RATE, SIZE, write_video
from msvdtr_tf.serving.app import create_app
from msvdtr_tf.serving.limits import ServerLimits
from msvdtr_tf.serving.service import Service
from msvdtr_tf.video import feature_origin, load_backbone
from tests.untrained_runs import make_run

COLOURS = {"red": (255, 0, 0), "white": (255, 255, 255), "blue": (0, 0, 255), "black": (0, 0, 0)}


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
    shots = {
        name: np.full((2 * RATE, SIZE, SIZE, 3), rgb, np.uint8) for name, rgb in COLOURS.items()
    }
    shots["joined"] = np.concatenate(list(shots.values())[:3])
    for name, frames in shots.items():
        write_video(folder / f"{name}.mp4", frames)
    return {name: folder / f"{name}.mp4" for name in shots}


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

        def start(service=service, token=None, **limits):
            app = create_app(service, ServerLimits(**limits), token)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None))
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

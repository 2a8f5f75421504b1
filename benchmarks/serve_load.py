"""Loads `msvdtr-tf serve` on loopback, and compares its answers and its speed with `decode`'s.

    python benchmarks/serve_load.py RUN [--videos FOLDER] [--requests 2000] [--clients 16]

RUN is a captioner. The manual's figures use the one that this makes:

    msvdtr-tf fit --task caption --also en --set model.width=128 --set model.feed_forward=256

Each client uploads one file after another, and every tenth request is bad. The clips are those of
the generated sample unless a folder is given. `decode` is timed on the same clips with an empty
feature cache, after its model is loaded and traced. The clients share the server's cores.
The exit code is 1 if any request gets a wrong answer. Memory is measured only on Linux.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
from urllib3 import encode_multipart_formdata

from msvdtr_cli.startup import start_tensorflow
from msvdtr_tf.corpus import list_clips
from msvdtr_tf.corpus.sample import make_sample

ROUNDS = 10  # memory is read after each tenth of the requests, and the first is the warm-up


class Upload(NamedTuple):
    """A request, with the status and the captions that it should get."""

    body: bytes
    content_type: str
    status: int
    captions: dict[str, str] | None


class Client(threading.local):
    """Keeps one connection for each thread. `http.client` takes little time from the server."""

    def __init__(self, address: str) -> None:
        self.connection = HTTPConnection(urlsplit(address).netloc)

    def send(self, upload: Upload) -> tuple[int, bool, float]:
        """Return the answer's status, whether the answer is right, and the seconds it took."""
        started, headers = time.perf_counter(), {"Content-Type": upload.content_type}
        self.connection.request("POST", "/v1/caption", upload.body, headers)
        response = self.connection.getresponse()
        reply = json.loads(response.read())
        is_right = (response.status, reply.get("captions")) == (upload.status, upload.captions)
        return response.status, is_right, time.perf_counter() - started

    def metric(self, name: str) -> float:
        self.connection.close()  # the server closes a connection that has been idle
        self.connection.request("GET", "/metrics")
        found = re.search(rf"^{name} (.*)", self.connection.getresponse().read().decode(), re.M)
        return float(found[1]) if found else math.nan


def run_decode(run: str, paths: list[Path]) -> tuple[str, list[str], float]:
    """Return the run's language, `decode`'s captions as sentences, and its clips a second."""
    start_tensorflow()
    from msvdtr_tf import load
    from msvdtr_tf.inference.decode import decode_inputs
    from msvdtr_tf.inference.translating import as_sentence

    trained = load(run)
    for some in paths[:2], paths:  # the first turn traces the model
        with tempfile.TemporaryDirectory() as cache:
            os.environ["MSVDTR_CACHE"] = cache
            started = time.perf_counter()
            decoded = decode_inputs(trained, some)
            seconds = time.perf_counter() - started
    decoded.raise_problems()
    language = trained.config.target.language
    return language, [as_sentence(text, language) for text in decoded.texts], len(paths) / seconds


def plan_uploads(
    paths: list[Path], texts: list[str], language: str, megabytes: int, count: int
) -> list[Upload]:
    def upload(content: bytes, status: int, name="bad.mp4", target=language, text=None) -> Upload:
        form = encode_multipart_formdata({"target": target, "file": (name, content)})
        return Upload(*form, status, None if text is None else {language: text})

    first = paths[0].read_bytes()
    good = cycle(
        upload(path.read_bytes(), 200, path.name, text=text)
        for path, text in zip(paths, texts, strict=True)
    )
    bad = cycle(
        [
            upload(b"", 400),
            upload(b"This is not a video.", 400),
            upload(first[:40], 400),
            upload(b"ffconcat version 1.0\nfile other.mp4\n", 400),
            upload(first, 400, target="xx"),
            upload(bytes(megabytes * 1_000_000 + 100_000), 413),
        ]
    )
    return [next(bad if number % 10 == 9 else good) for number in range(count)]


def run_load(address: str, uploads: list[Upload], clients: int) -> tuple[list, dict[str, str]]:
    """Return each request's outcome, and the figures that the server reports about itself."""
    client, outcomes, memory = Client(address), [], []
    with ThreadPoolExecutor(clients) as pool:
        for outcome in pool.map(client.send, uploads):
            outcomes.append(outcome)
            if len(outcomes) % max(len(uploads) // ROUNDS, 1) == 0:
                memory.append(client.metric("process_resident_memory_bytes") / 1e6)
    clips, batches = (client.metric(f"msvdtr_batch_size_{part}") for part in ("sum", "count"))
    return outcomes, {
        "clips in a batch, mean": f"{clips / batches:.1f}",
        "MB after each tenth of the requests": " ".join(f"{size:.0f}" for size in memory),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", help="a captioner")
    parser.add_argument("--videos", type=Path, help="by default, the generated sample's clips")
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=16)
    options = parser.parse_args()

    clips = list_clips([options.videos or make_sample().videos])
    paths = [clip.path for clip in clips][: options.requests - options.requests // 10]
    megabytes = math.ceil(max(path.stat().st_size for path in paths) / 1e6)
    environment = {name: value for name, value in os.environ.items() if name != "MSVDTR_TOKEN"}
    language, texts, decode_rate = run_decode(options.run, paths)
    uploads = plan_uploads(paths, texts, language, megabytes, options.requests)

    command = [sys.executable, "-c", "from msvdtr_cli.main import main; main()", "serve"]
    command += [options.run, "--port", "0", "--max-upload-mb", str(megabytes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as server:
        try:
            address = server.stdout.readline().strip() or sys.exit("The server did not start.")
            started = time.perf_counter()
            outcomes, figures = run_load(address, uploads, options.clients)
            seconds = time.perf_counter() - started
        finally:
            server.terminate()

    statuses, are_right, latencies = map(np.array, zip(*outcomes, strict=True))
    is_good = np.array([upload.status == 200 for upload in uploads])
    rate = np.sum(statuses == 200) / seconds
    median, slowest = np.percentile(latencies[statuses == 200], [50, 99]) * 1000
    figures = {
        "statuses": dict(sorted(Counter(statuses.tolist()).items())),
        "good requests answered as decode does": f"{are_right[is_good].sum()} of {is_good.sum()}",
        "bad requests with the right status": f"{are_right[~is_good].sum()} of {sum(~is_good)}",
        "clips, and distinct captions": f"{len(paths)}, {len(set(texts))}",
        "latency of good requests": f"median {median:.0f} ms, 99th percentile {slowest:.0f} ms",
        "clips a second": f"serve {rate:.1f}, decode {decode_rate:.1f}",
        "serve over decode": f"{rate / decode_rate:.2f}",
        **figures,
        "exit code after SIGTERM": server.returncode,
    }
    for name, value in figures.items():
        print(f"{name}: {value}")
    sys.exit(0 if all(are_right | (statuses == 503)) else 1)


if __name__ == "__main__":
    main()

"""One multimodal model, exported with its backbone by the command, and asked in every way."""

import base64
import io
import json
import runpy
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import av
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from PIL import Image
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from msvdtr_tf.serving.checks import ServedModel
from msvdtr_tf.video import feature_origin

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
WIDTH, SIZE, FRAMES = 83, 48, 5
SOURCE = "Kediler EVDE gitar çalıyor."
CLIP = np.random.default_rng(0).random((2, WIDTH), np.float32)


@pytest.fixture(scope="module")
def trained(make_run, tmp_path_factory):
    return make_run(
        tmp_path_factory.mktemp("runs") / "mmt-1",
        "initialized-cgru",
        origin=feature_origin("pixels", FRAMES),
        width=WIDTH,
        degradation={"keep_first": 3, "mask_words": ["evde"]},
    )


@pytest.fixture(scope="module")
def version(trained, cli, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    limits = ["--max-characters", 500, "--max-frames", 20, "--max-pixels", 90_000]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        result = cli("export", trained.run.path, "--with-backbone", *limits)
    assert (result.exit_code, Path(result.stdout.strip())) == (0, Path("saved_models/mmt-1/1"))
    assert "5 frames a video; pixels sees them at 48 x 48" in result.stderr
    return home / "saved_models/mmt-1/1"


@pytest.fixture(scope="module")
def served(version):
    with ServedModel(version) as model:
        yield model


@pytest.fixture(scope="module")
def ask(served):
    """Feed tensors of any shape, as the server does. `Session.run` would check them in Python."""
    calls = {}

    def ask(signature, source, clips):
        tensors = served._signatures[signature]
        visual, dtype = ("frames", object) if signature == "frames" else ("features", np.float32)
        if signature not in calls:
            options = CallableOptions(
                feed=[tensors.inputs[name].name for name in ("source", visual)],
                fetch=[tensors.outputs[name].name for name in sorted(tensors.outputs)],
            )
            calls[signature] = served._session._make_callable_from_options(options)
        found = calls[signature](np.array(source, object), np.array(clips, dtype))
        return dict(zip(sorted(tensors.outputs), found, strict=True))

    return ask


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("videos") / "turned.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, width=96, height=64)
        stream.set_display_rotation(90)
        for number in range(12):
            frame = av.VideoFrame.from_image(picture(number, (96, 64)))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def picture(seed, size=(SIZE, SIZE), mode="RGB"):
    colours = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.NEAREST).convert(mode)


def file_of(image, kind="PNG"):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def assert_best(answer, decoded, tolerance=1e-5):
    assert sorted(answer) == ["score", "text"]
    assert [text.decode() for text in answer["text"]] == [best[0].text for best in decoded]
    assert answer["score"] == pytest.approx([best[0].score for best in decoded], abs=tolerance)


def test_sources_are_degraded_as_in_training(ask, trained):
    sources = [SOURCE, "Kediler □ gitar", "Kediler ışıkta gitar"]
    answer = ask("serving_default", sources, [CLIP] * 3)
    assert_best(answer, trained.decode(sources, features=[CLIP] * 3))
    assert answer["score"][0] == pytest.approx(answer["score"][1], abs=1e-6)
    assert answer["score"][0] != pytest.approx(answer["score"][2], abs=1e-3)


def test_unfilled_n_best_slots_are_counted_and_fit_in_json(ask):
    answer = ask("n_best", ["", SOURCE, b"\xff evde"], [CLIP] * 3)
    assert answer["count"].tolist() == [1, 3, 3]
    assert answer["text"][0].tolist() == [b""] * 3
    assert answer["score"][0, 1:].tolist() == [-1e9] * 2


@pytest.mark.parametrize(
    ("signature", "clips", "shape"),
    [
        ("serving_default", (0, 0, WIDTH), (0,)),
        ("n_best", (0, 4, WIDTH), (0, 3)),
        ("frames", (0, 0), (0,)),
    ],
)
def test_an_empty_batch_gets_an_empty_answer(ask, signature, clips, shape):
    answer = ask(signature, [], np.empty(clips))
    assert answer["text"].shape == answer["score"].shape == shape


PNG = file_of(picture(0))
LARGE = picture(0, (301, 300))


@pytest.mark.parametrize(
    ("signature", "source", "clips", "message"),
    [
        ("n_best", ["a"], np.ones((1, 0, WIDTH)), "at least one frame"),
        ("n_best", ["a"], np.ones((1, 21, WIDTH)), r"up to 20 frames.*\[21\]"),
        ("n_best", ["a"], np.ones((1, 2, 7)), r"\[batch, frames, 83\].*\[1 2 7\]"),
        ("n_best", ["a"], CLIP, r"\[batch, frames, 83\].*\[2 83\]"),
        ("n_best", [["a"]], [CLIP], r"source must have the shape \[batch\].*\[1 1\]"),
        ("n_best", ["a", "b"], [CLIP, CLIP * np.nan], r"NaN or infinity. Inputs:\] \[1\]"),
        ("n_best", ["a"], [CLIP * np.inf], "NaN or infinity"),
        ("n_best", ["a", "b"], [CLIP], r"Each sentence needs one clip.*\[2 1\]"),
        ("n_best", ["ş" * 500, "ş" * 501], [CLIP] * 2, r"over 500 characters.*\[1\]"),
        ("frames", ["a"], [PNG], r"frames must have the shape \[batch, frames\]"),
        ("frames", ["a"], [[]], "at least one frame"),
        ("frames", ["a", "b"], [[PNG], [b""]], r"at least one frame.*\[1\]"),
        ("frames", ["a"], [[PNG, b"", PNG]], "may only pad its end"),
        ("frames", ["a"], [[PNG], [PNG]], r"Each sentence needs one clip.*\[1 2\]"),
        ("frames", ["a"], [[PNG, file_of(picture(0), "GIF")]], "not a JPEG or PNG"),
        ("frames", ["a"], [[PNG[:60]]], "Invalid PNG"),
        ("frames", ["a"], [[file_of(LARGE)]], r"up to 90000 pixels.*\[300 301\]"),
        ("frames", ["a"], [[file_of(LARGE, "JPEG")]], r"up to 90000 pixels.*\[300 301\]"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_in_words(ask, signature, source, clips, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        ask(signature, source, clips)


@pytest.mark.parametrize(
    ("kind", "mode", "size", "tolerance"),
    [
        ("JPEG", "RGB", (SIZE, SIZE), 1e-5),
        ("JPEG", "L", (SIZE, SIZE), 1e-5),
        ("PNG", "RGBA", (SIZE, SIZE), 1e-5),
        ("JPEG", "RGB", (200, 120), 1e-2),  # Pillow rounds between its two passes
    ],
)
def test_an_image_gets_the_answer_of_decode(ask, trained, tmp_path, kind, mode, size, tolerance):
    path = tmp_path / f"image.{kind}"
    path.write_bytes(file_of(picture(1, size, mode), kind))
    answer = ask("frames", [SOURCE], [[path.read_bytes()]])
    assert_best(answer, trained.decode([SOURCE], videos=[path]), tolerance)


def test_clips_of_unequal_length_share_a_request(ask):
    long = [file_of(picture(seed)) for seed in range(18)]
    short = [long[17], long[3], long[17]]
    together = ask("frames", [SOURCE] * 2, [short + [b""] * 15, long])
    alone = [ask("frames", [SOURCE], [clip])["score"][0] for clip in (short, long)]
    assert together["score"] == pytest.approx(alone, abs=1e-5)
    assert abs(alone[0] - alone[1]) > 1e-3


def test_each_signature_has_a_warm_up_request_that_runs(ask, version):
    records = tf.data.TFRecordDataset(str(version / "assets.extra/tf_serving_warmup_requests"))
    names = []
    for record in records.as_numpy_iterator():
        request = PredictionLog.FromString(record).predict_log.request
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        names.append(request.model_spec.signature_name)
        assert len(ask(names[-1], inputs.pop("source"), *inputs.values())["text"]) == 3
    assert names == ["serving_default", "n_best", "frames"]


def test_the_model_configs_parse(version):
    for folder, name in ((version.parent, "mmt-1"), (ROOT / "saved_models", "caption-1")):
        config = text_format.Parse((folder / "models.config").read_text(), ModelServerConfig())
        (model,) = config.model_config_list.config
        assert (model.name, model.base_path) == (name, f"/models/{name}")


@pytest.fixture
def run_client(video, monkeypatch, capsys):
    def run(port):
        url = f"http://127.0.0.1:{port}/v1/models/mmt-1"
        words = [video, "--url", url, "--source", SOURCE, "--frames", FRAMES, "--size", SIZE]
        monkeypatch.setattr(sys, "argv", ["client", *map(str, words)])
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        runpy.run_path(ROOT / "examples/serving_client.py", run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_example_client_gets_the_answer_of_decode(run_client, ask, trained, video):
    answers = {}

    class Predict(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            source, frames = request["inputs"]["source"], request["inputs"]["frames"]
            files = [[base64.b64decode(frame["b64"]) for frame in clip] for clip in frames]
            answers[self.path] = answer = ask(request["signature_name"], source, files)
            self.send_response(200)
            self.end_headers()
            outputs = {name: array.tolist() for name, array in answer.items()}
            self.wfile.write(json.dumps({"outputs": outputs}, default=bytes.decode).encode())

    with HTTPServer(("127.0.0.1", 0), Predict) as server:
        Thread(target=server.handle_request, daemon=True).start()
        printed = run_client(server.server_port)
    decoded = trained.decode([SOURCE], videos=[video])
    assert_best(answers["/v1/models/mmt-1:predict"], decoded)
    assert printed == f"{decoded[0][0].text}\n"


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="no model server on PATH")
def test_a_real_model_server_gives_the_answer_of_decode(run_client, trained, version, video):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        grpc, rest = one.getsockname()[1], two.getsockname()[1]
    flags = {"port": grpc, "rest_api_port": rest, "model_name": "mmt-1"}
    flags["model_base_path"] = version.parent
    words = [f"--{name}={value}" for name, value in flags.items()]
    server = subprocess.Popen(["tensorflow_model_server", *words])
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        body = json.dumps({"instances": [{"source": SOURCE, "features": CLIP.tolist()}]}).encode()
        url, deadline = f"http://127.0.0.1:{rest}/v1/models/mmt-1:predict", time.time() + 120
        while True:
            try:
                (answer,) = json.load(direct.open(url, body, timeout=60))["predictions"]
                break
            except OSError:  # it listens once the model is loaded and warm
                assert server.poll() is None and time.time() < deadline
                time.sleep(0.5)
        best = trained.decode([SOURCE], features=[CLIP])[0][0]
        assert answer == {"text": best.text, "score": pytest.approx(best.score, abs=1e-4)}
        assert run_client(rest) == f"{trained.decode([SOURCE], videos=[video])[0][0].text}\n"
    finally:
        server.kill()
        server.wait()

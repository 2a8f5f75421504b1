"""The routes, through real connections on loopback."""

import gc
import io
import json
import re
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from msvdtr_tf.corpus.sample import RATE
from msvdtr_tf.inference.sentences import best_texts
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.inference.translating import as_sentence
from msvdtr_tf.serving import bodies, model_routes
from msvdtr_tf.serving.batching import Batcher
from msvdtr_tf.serving.service import Service
from tests.full_disk import disk_full_after
from tests.serving.server.clients import assert_refused, post


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(each.value for each in samples if (each.name, each.labels) == (name, labels))


def begin_upload(client, length, body=b""):
    """Send an upload's headers and the start of its body, and return the connection."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port), 60)
    connection.sendall(
        b"POST /v1/caption HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n" % length
        + b"Content-Type: multipart/form-data; boundary=b\r\n\r\n"
        + body
    )
    return connection


@pytest.fixture
def uploads(tmp_path, monkeypatch):
    """List the temporary files. The garbage collector is off, so it cannot be what deletes them."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    gc.disable()
    yield lambda: list(tmp_path.glob("msvdtr-upload-*"))
    gc.enable()


@pytest.fixture
def queued(monkeypatch):
    """A list that gains an entry when a request joins the queue."""
    found, original = [], Batcher.map
    monkeypatch.setattr(Batcher, "map", lambda *given: found.append(1) or original(*given))
    return found


@pytest.mark.slow
def test_a_video_gets_the_caption_of_decode(start, english, videos):
    (text,) = best_texts(english.decode(videos=[videos["red"]]))
    segment = {"start": 0, "end": 2, "captions": {"en": as_sentence(text, "en")}}
    reply = post(start(), videos["red"], "C:\\films\\kış.MP4", target="en").json()
    unchecked = {"kind": "scene", "confidence": None, "doubtful": False}
    assert reply.pop("clock")["frame_rate"] == str(RATE)
    assert reply == {"id": "kış", **segment, "segments": [segment | unchecked]}


@pytest.mark.parametrize("options", [{}, {"target": "en,tr", "shots": True}, {"window": 1}])
def test_the_options_give_what_caption_gives(start, service, videos, options):
    (expected,) = service.captioner.caption([videos["joined"]], **options)
    client, content = start(), videos["joined"].read_bytes()
    reply = post(client, videos["joined"], **options).json()
    assert reply["segments"] == [segment.to_dict() for segment in expected.segments]
    assert all(each.captions["tr"] in reply["captions"]["tr"] for each in expected.segments)
    in_query = client.post("/v1/caption", files={"file": ("joined.mp4", content)}, params=options)
    assert in_query.json() == reply


def test_subtitles_follow_the_shots(start, service, videos):
    (expected,) = service.captioner.caption([videos["joined"]], shots=True)
    client = start()
    assert len(expected.segments) == 3
    for kind in ("srt", "vtt"):
        assert post(client, videos["joined"], format=kind).text == expected.subtitles(kind)


def test_progress_comes_in_steps_before_the_reply(start, videos):
    client = start()
    lines = post(client, videos["joined"], window=1, format="progress").text.splitlines()
    steps = [{"done": done, "total": 6} for done in range(7)]
    assert list(map(json.loads, lines)) == [*steps, post(client, videos["joined"], window=1).json()]


def test_progress_is_never_silent_or_buffered(start, service, videos, monkeypatch):
    monkeypatch.setattr(model_routes, "HEARTBEAT_SECONDS", 0.01)
    loaded = threading.Event()
    client = start(lambda: loaded.wait(60) and service, segments=2)
    form = {"files": {"file": videos["joined"].read_bytes()}}
    with client.stream("POST", "/v1/caption?format=progress&window=1", **form) as response:
        lines = map(json.loads, response.iter_lines())
        assert [next(lines), next(lines)] == [{"done": 0, "total": 1}] * 2
        loaded.set()
        assert "6 segments" in list(lines)[-1]["detail"]
    assert response.headers["X-Accel-Buffering"] == "no"


def test_edited_captions_are_written_as_caption_would_write_them(start, videos):
    client = start()
    reply = post(client, videos["joined"], shots=True, target="all").json()
    body = {"name": "joined.mp4", "segments": reply["segments"], "clock": reply["clock"]}
    for format in "srt", "vtt", "csv":
        expected = post(client, videos["joined"], shots=True, target="tr,en", format=format)
        assert client.post("/v1/render", json=body | {"format": format}).text == expected.text
    body["segments"][0]["captions"]["tr"] = "a < b"
    edited = client.post("/v1/render", json=body | {"format": "vtt", "target": "tr"})
    assert edited.text.startswith("WEBVTT\n\n00:00:00.000 --> 00:00:02.000\na &lt; b\n\n")
    for change, cause in [
        ({"target": "de"}, "not in de"),
        ({"clock": {"frame_rate": "1/0"}}, "`clock.frame_rate`"),
        ({"segments": [{"start": "nan", "end": 1, "captions": {"tr": "a"}}]}, "`segments.0.start`"),
        ({"segments": [*body["segments"], {"start": 6, "end": 7, "captions": {"de": ""}}]}, "same"),
    ]:
        assert_refused(
            client.post("/v1/render", json=body | {"format": "csv"} | change), 400, cause
        )


def test_a_quote_in_a_name_stays_a_quote(start, videos):
    assert post(start(), videos["red"], '"Kış" 100%.mp4').json()["id"] == '"Kış" 100%'


def test_an_image_has_no_times(start):
    Image.new("RGB", (9, 9), "red").save(image := io.BytesIO(), "JPEG")
    reply = post(start(), image.getvalue(), "../../photo.jpeg", shots=True).json()
    assert (reply["id"], reply["start"], reply["end"]) == ("photo", None, None)
    assert list(reply["captions"]) == ["tr"]


def test_requests_share_a_batch_and_a_bad_file_costs_only_its_own(
    start, service, videos, gate, queued, uploads, wait_until, monkeypatch
):
    def scores_as_texts(*arguments, **options):  # an untrained model says the same of every clip
        found = decode(*arguments, **options)
        return [[replace(each, text=f"{each.score:.3f}") for each in row] for row in found]

    decode = TrainedModel.decode
    monkeypatch.setattr(TrainedModel, "decode", scores_as_texts)
    Image.new("RGB", (99, 99)).save(image := io.BytesIO(), "PNG")
    broken = image.getvalue()[:45]  # it opens, and fails only in the batch
    good, client = [videos[name] for name in ("red", "white", "blue", "black")], start()
    with ThreadPoolExecutor(5) as pool:
        answers = []
        for file in (*good[:2], broken, *good[2:]):
            answers.append(pool.submit(post, client, file, target="en"))
            wait_until(lambda: gate.batches and len(queued) == len(answers))
        gate.set()
        assert_refused(answers.pop(2).result(), 400, "Cannot read the file")
    assert gate.batches == [1, 4]
    assert metric(client, "msvdtr_batch_size_sum") == 5
    expected = [service.captioner.caption([file], "en")[0].segments[0].captions for file in good]
    assert [answer.result().json()["captions"] for answer in answers] == expected
    assert len({each["en"] for each in expected}) > 1
    wait_until(lambda: not uploads())


def test_a_bad_request_is_told_its_cause(start, videos, uploads, wait_until):
    client, video = start(), videos["red"]
    playlist = f"ffconcat version 1.0\nfile '{video}'\n".encode()
    for content, cause in [(b"", "empty"), (b"words", "not a video"), (playlist, "playlist")]:
        assert_refused(post(client, content), 400, cause)
    for fields, cause in [
        ({"target": "de"}, "cannot be written in de"),
        ({"targets": "en"}, "Did you mean target?"),
        ({"target": ["en", "tr"]}, "given twice"),
        ({"shots": "perhaps"}, "`shots`"),
        ({"window": "nan"}, "`window`"),
        ({"window": "0"}, "`window`"),
        ({"window": "1", "shots": "true"}, "does not go with"),
        ({"format": "xml"}, "`format`"),
    ]:
        assert_refused(post(client, video, **fields), 400, cause)
    for body in ({"data": {"file": str(video)}}, {"json": {"url": str(client.base_url)}}, {}):
        assert_refused(client.post("/v1/caption", **body), 400, "does not open addresses or paths")
    assert post(client, video, "a." + "x" * 300).status_code == 200
    wait_until(lambda: not uploads())
    assert metric(client, "msvdtr_requests_total", route="/v1/caption", status="400") == 14


def test_an_upload_over_the_limit_is_refused_before_it_arrives(start, videos):
    client = start(upload_mb=1)
    with begin_upload(client, 2_000_000) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    unstated = client.post("/v1/caption", content=iter([head, bytes(2_000_000)]), headers=headers)
    assert_refused(unstated, 413, "1 MB")
    assert post(client, videos["red"].read_bytes().ljust(1_000_000, b"\0")).status_code == 200


def test_a_video_over_the_limit_never_reaches_the_model(start, videos, gate):
    client = start(video_seconds=2)
    assert_refused(post(client, videos["joined"], shots=True), 413, "lasts 6 seconds")
    assert gate.batches == []
    gate.set()
    assert post(client, videos["red"]).status_code == 200


def test_the_number_of_segments_is_limited(start, videos, gate):
    client = start(segments=2)
    assert_refused(post(client, videos["joined"], window=0.1), 413, "60 segments")
    assert_refused(post(client, videos["joined"], shots=True, format="progress"), 413, "3 segments")
    assert gate.batches == []
    gate.set()
    for window, count in (3, 2), (1e308, 1):
        assert len(post(client, videos["joined"], window=window).json()["segments"]) == count


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video")])
def test_joined_files_count_with_their_whole_length(start, films, name, codec):
    content = films(name, ["red", "blue"], codec).read_bytes()
    client = start(video_seconds=6)
    assert post(client, content, name).status_code == 200
    assert_refused(post(client, content * 2, name), 413, "lasts 8")


def test_a_file_that_is_cut_short_is_captioned_and_reported(start, films):
    whole = films("long.mkv", ["red", "blue", "white"] * 4).read_bytes()
    client, content = start(), whole[: len(whole) * 6 // 10]
    assert "error" not in post(client, whole, "long.mkv").json()
    for options in {}, {"window": 5}, {"shots": True, "thumbnails": True}:
        reply = post(client, content, "long.mkv", **options).json()
        *captioned, missing = reply["segments"]
        assert "cut short" in reply["error"] and "cut short" in missing["error"]
        assert (missing["start"], missing["end"]) == (captioned[-1]["end"], 24)
        assert all(each["captions"]["tr"] and "error" not in each for each in captioned)
    assert [bool(each) for each in reply["thumbnails"]] == [True] * len(captioned) + [False]
    subtitles = post(client, content, "long.mkv", shots=True, format="srt")
    assert subtitles.headers["Caption-Error"] == reply["error"]
    assert subtitles.text == reply["subtitles"]["tr"]["srt"]


def test_a_full_queue_is_refused_at_once_and_health_is_still_answered(
    start, videos, gate, wait_until
):
    client = start(queue=1)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(post, client, videos["red"])
        wait_until(lambda: gate.batches)
        assert_refused(second := post(client, videos["red"]), 503, "queue")
        assert second.headers["Retry-After"] == "1"
        assert client.get("/healthz").status_code == 200
        gate.set()
        assert first.result().status_code == 200
    wait_until(lambda: metric(client, "msvdtr_queue_length") == 0)


@pytest.mark.parametrize(("format", "step"), [("json", 4), ("progress", 2)])
def test_a_client_that_leaves_frees_its_place_and_its_upload(
    start, videos, gate, uploads, wait_until, format, step
):
    client = start()
    request = client.build_request(
        "POST",
        "/v1/caption",
        files={"file": videos["joined"].read_bytes()},
        data={"window": 0.5, "format": format},
        headers={"Content-Type": "multipart/form-data; boundary=b"},
    )
    with begin_upload(client, len(request.read()), request.read()):
        wait_until(lambda: gate.batches)
        assert len(uploads()) == 1
    wait_until(lambda: metric(client, "msvdtr_queue_length") == 0)
    assert uploads() == []
    gate.set()
    assert post(client, videos["red"]).status_code == 200
    assert gate.batches == [step, 1]  # the rest of its twelve windows was dropped


def test_an_upload_that_stalls_is_ended(start, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_SILENCE_SECONDS", 0.1)
    with begin_upload(start(), 1000, b"--b\r\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_a_full_disk_is_named(start, uploads, wait_until):
    client = start()
    for size in 2000, 2_000_000:  # a small file fails only when its buffer is flushed
        with disk_full_after(1000):
            response = post(client, bytes(size))
        assert_refused(response, 503, "File too large")
    wait_until(lambda: not uploads())


def test_an_upload_lies_on_disk_once(start, videos, uploads, tmp_path):
    def written():  # by the whole process, so that a file without a name counts too
        return int(re.search(r"wchar: (\d+)", Path("/proc/self/io").read_text())[1])

    if not Path("/proc/self/io").exists():
        pytest.skip("only Linux counts the bytes that a process writes")
    client, content = start(), videos["red"].read_bytes().ljust(8_000_000, b"\0")
    before = written()
    assert post(client, content).status_code == 200
    assert len(content) <= written() - before < 1.1 * len(content)


def test_a_long_text_is_cut_before_its_batch_is_padded(start, service, monkeypatch):
    translator, seen = service.translators["tr"], []
    decode = translator.decode
    monkeypatch.setattr(translator, "decode", lambda texts: seen.extend(texts) or decode(texts))
    texts = ["Adam evde " * 40_000, "Adam evde " * 40, "Adam", " " * 6000 + "Adam"]
    reply = start().post("/v1/translate", json={"texts": texts}).json()
    assert max(map(len, seen)) == 5000
    assert reply["truncated"] == [0, 1, 3]
    assert reply["translations"][0] == reply["translations"][1]


def test_texts_get_the_translations_of_decode(start, translator):
    texts = ["Adam evde koşuyor.", "", "Kediler " * 30, "🙂", "İki çocuk", "ışıkta uyuyorlar!"]
    expected = {"translations": best_texts(translator.decode(texts)), "truncated": [2]}
    client = start()
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        body = json.dumps({"texts": texts}, ensure_ascii=False).encode(encoding)
        assert client.post("/v1/translate", content=body).json() == expected
    assert client.post("/v1/translate", json={"texts": []}).json() == {"translations": []}


def test_bad_texts_are_told_their_cause(start):
    client = start()
    for body, status, cause in [
        (b"words", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b'{"texts": ["\xfe"]}', 400, "not JSON"),
        (b'{"texts": ["\\ud800"]}', 400, "not JSON"),
        (b'["a"]', 400, "must be an object"),
        (b'{"text": "a"}', 400, "Did you mean texts?"),
        (b'{"texts": "a"}', 400, "valid list"),
        (b'{"texts": ["a", 1]}', 400, "`texts.1`"),
        (b'{"texts": ["a"], "target": "de"}', 400, "No translator writes de"),
        (json.dumps({"texts": ["a"] * 1001}), 413, "1,000"),
        (json.dumps({"texts": ["a" * 1_100_000]}), 413, "1 MB"),
    ]:
        assert_refused(client.post("/v1/translate", content=body), status, cause)


def test_a_translator_alone_takes_no_video(start, translator, videos):
    client = start(Service(translator))
    assert_refused(post(client, videos["red"]), 404, "no captioner")
    assert client.get("/v1/info").json()["translators"] == [{"source": "en", "target": "tr"}]

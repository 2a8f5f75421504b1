"""The routes, through real connections on loopback."""

import errno
import gc
import io
import json
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from msvdtr_tf.inference import captioner as captioning
from msvdtr_tf.inference.sentences import best_texts
from msvdtr_tf.inference.translating import as_sentence
from msvdtr_tf.serving import admission, bodies
from msvdtr_tf.serving.batching import Batcher
from msvdtr_tf.serving.service import Service


def post(client, file, name=None, **fields):
    name, content = (
        (name or "a.mp4", file)
        if isinstance(file, bytes)
        else (name or file.name, file.read_bytes())
    )
    return client.post("/v1/caption", files={"file": (name, content)}, data=fields)


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(each.value for each in samples if (each.name, each.labels) == (name, labels))


def begin_upload(client, length, body=b""):
    """Send an upload's headers and the start of its body, and return the connection."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port), 60)
    connection.sendall(
        b"POST /v1/caption HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n" % length
        + b"Content-Type: multipart/form-data; boundary=b\r\n\r\n"
        + body
    )
    return connection


def assert_refused(response, status, cause):
    assert response.status_code == status, response.text
    assert cause in response.json()["detail"]
    assert tempfile.gettempdir() not in response.text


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


def test_a_video_gets_the_caption_of_decode(start, english, videos):
    (text,) = best_texts(english.decode(videos=[videos["red"]]))
    segment = {"start": 0, "end": 2, "captions": {"en": as_sentence(text, "en")}}
    reply = post(start(), videos["red"], "C:\\films\\kış.MP4", target="en").json()
    unchecked = {"kind": "scene", "confidence": None, "doubtful": False}
    assert reply == {"id": "kış", **segment, "segments": [segment | unchecked]}


@pytest.mark.parametrize("options", [{}, {"target": "en,tr", "shots": True}, {"window": 1}])
def test_the_options_give_what_caption_gives(start, service, videos, options):
    (expected,) = service.captioner.caption([videos["joined"]], **options)
    client, content = start(), videos["joined"].read_bytes()
    reply = post(client, videos["joined"], **options).json()
    assert reply["segments"] == [asdict(segment) for segment in expected.segments]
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


def test_an_image_has_no_times(start):
    Image.new("RGB", (9, 9), "red").save(image := io.BytesIO(), "JPEG")
    reply = post(start(), image.getvalue(), "../../photo.jpeg", shots=True).json()
    assert (reply["id"], reply["start"], reply["end"]) == ("photo", None, None)
    assert list(reply["captions"]) == ["tr"]


def test_requests_share_a_batch_and_a_bad_file_costs_only_its_own(
    start, service, videos, gate, queued, uploads, wait_until, monkeypatch
):
    def scores_as_texts(results):  # an untrained model says the same of every clip
        return [f"{best[0].score:.3f}" if best else "" for best in results]

    monkeypatch.setattr(captioning, "best_texts", scores_as_texts)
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
    monkeypatch.setattr(admission, "MAX_SILENCE_SECONDS", 0.1)
    with begin_upload(start(), 1000, b"--b\r\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_a_full_disk_is_named(start, videos, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(bodies.shutil, "copyfileobj", fail)
    assert_refused(post(start(), videos["red"]), 503, "No space left")


def test_the_token_guards_all_but_health_and_the_page(start, videos):
    client = start(token="secret")
    for header in ("", "Bearer wrong", "Basic secret", "secret", "Bearer şey"):
        client.headers = {b"Authorization": header.encode()}
        for response in (
            post(client, videos["red"]),
            client.post("/v1/translate", json={"texts": []}),
            *map(client.get, ("/v1/info", "/metrics")),
        ):
            assert_refused(response, 401, "token")
    assert [client.get(path).status_code for path in ("/", "/healthz")] == [200, 200]
    client.headers = {"Authorization": "bearer secret"}
    assert post(client, videos["red"]).status_code == 200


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

"""Browsing, searching, playing and correcting a catalog over HTTP."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from msvdtr_tf.archive import Catalog
from msvdtr_tf.errors import UserError
from tests.catalogs import add_video, shot
from tests.serving.server.clients import assert_refused, post


def correct(client, shot, text, version=0, language="tr"):
    body = {"language": language, "text": text, "version": version}
    return client.post(f"/v1/catalog/shots/{shot}", json=body)


def thumbnail(client, of):
    """Return a thumbnail's size, and which of red, green and blue are bright in it."""
    response = client.get(f"/v1/catalog/{of}/thumbnail")
    assert response.status_code == 200, response.text
    image = Image.open(io.BytesIO(response.content))
    return image.size, (np.mean(image, axis=(0, 1)) > 128).tolist()


def test_a_catalog_is_listed_searched_and_played(start, catalog, tmp_path):
    client = start(catalog=catalog)
    listed = client.get("/v1/catalog/videos?offset=1&limit=1")
    assert listed.json()["total"] == 2 and str(tmp_path) not in listed.text
    assert [video["name"] for video in listed.json()["videos"]] == ["yol"]
    video = client.get("/v1/catalog/videos/1").json()
    assert [each["doubtful"] for each in video["segments"]] == [True, False, True]
    (hit,) = client.get("/v1/catalog/search", params={"q": "yağan kar", "top": 1}).json()["hits"]
    assert hit == {"name": "haber", **video["segments"][1], "score": hit["score"]}
    part = client.get("/v1/catalog/videos/1/file", headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.headers["Content-Type"]) == (206, "video/mp4")
    assert part.content == (tmp_path / "haber.mp4").read_bytes()[10:20]


def test_a_correction_is_stored_written_found_and_offered(start, catalog):
    client, subtitles = start(catalog=catalog), catalog.folder / "haber.tr.srt"
    saved = correct(client, 1, " Bir otomobil\ngeçiyor. ").json()["shot"]
    assert (saved["captions"]["tr"], saved["doubtful"]) == ("Bir otomobil geçiyor.", False)
    assert "Bir otomobil geçiyor." in subtitles.read_text("utf-8")
    client = start(catalog=Catalog(catalog.folder))
    assert client.get("/v1/catalog/videos/1?format=srt&target=tr").content == subtitles.read_bytes()
    assert client.get("/v1/catalog/search?q=otomobil").json()["hits"][0]["id"] == 1
    (same,) = client.get("/v1/catalog/videos/2").json()["segments"]
    assert same["suggestions"] == {"tr": "Bir otomobil geçiyor."}
    subtitles.write_text("A person's own subtitles.")
    assert correct(client, 2, "Tipi var.").json()["files_left"] == ["haber.tr.srt"]


def test_a_correction_is_offered_for_an_upload_too(start, catalog, videos):
    client = start(catalog=catalog)
    reply = post(client, videos["red"], target="tr,en").json()
    assert reply["suggestions"] == [{}]
    video = add_video(catalog.folder, videos["red"], [shot(0, 2, **reply["captions"])])
    catalog.correct(catalog.shots(video.id)[0], "tr", "Kıpkırmızı.")
    assert post(client, videos["red"], target="tr,en").json()["suggestions"] == [
        {"tr": "Kıpkırmızı."}
    ]


def test_of_people_who_correct_one_caption_at_once_all_but_one_are_told(start, catalog):
    client = start(catalog=catalog)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda text: correct(client, 1, text), "abcd"))
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]
    stored = catalog.shot(1)
    assert all(answer.json()["shot"]["captions"] == stored.segment.captions for answer in answers)
    assert correct(client, 1, "e", stored.version).status_code == 200


def test_a_bad_request_is_told_its_cause(start, catalog):
    assert_refused(start().get("/v1/catalog/videos"), 404, "--catalog")
    client = start(catalog=catalog)
    for path, status, cause in [
        ("videos/3/file", 404, "no video 3"),
        (f"shots/{10**30}/thumbnail", 404, "no shot"),
        ("videos/haber.mp4/file", 400, "whole number"),
        ("videos/..%2F..%2Fhaber.mp4/file", 404, "Not Found"),
        ("videos?limit=201", 400, "`limit`"),
        ("search?q=%20", 400, "needs a word"),
    ]:
        assert_refused(client.get(f"/v1/catalog/{path}"), status, cause)
    assert_refused(correct(client, 1, "a", language="de"), 400, "no caption in de")
    assert_refused(correct(client, 1, "a" * 1001), 400, "1,000 characters")


def test_only_the_videos_that_were_captioned_are_sent(start, catalog, videos, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("These are private notes.")
    add_video(catalog.folder, notes, [shot(0, 1, "Notlar.")])
    (tmp_path / "haber.mp4").unlink()
    (tmp_path / "yol.mp4").write_bytes(videos["joined"].read_bytes())
    client = start(catalog=catalog)
    for video, cause in enumerate(["No such file", "has changed", "not a video"], 1):
        for part in "file", "thumbnail":
            assert_refused(client.get(f"/v1/catalog/videos/{video}/{part}"), 404, cause)


@pytest.mark.parametrize(
    ("name", "codec", "aspect", "height"),
    [
        ("wide.mp4", "libx264", "4/3", 270),
        ("late.mkv", "libx264", 1, 360),
        ("old.avi", "mpeg4", 1, 360),
        ("loop.gif", "gif", 1, 360),
        ("joined.ts", "libx264", 1, 360),
    ],
)
def test_a_thumbnail_shows_its_shot_in_proportion(
    start, films, tmp_path, name, codec, aspect, height
):
    path = films(name, ["red", "blue"], codec, aspect=aspect, start=7 * ("late" in name))
    if "joined" in name:
        path.write_bytes(b"".join(films("a.ts", [each]).read_bytes() for each in ("red", "blue")))
    add_video(tmp_path, path, [shot(0, 2, "", kind="blank"), shot(2, 4, "Mavi.")])
    client = start(catalog=Catalog(tmp_path))
    assert thumbnail(client, "shots/1") == ((480, height), [True, False, False])
    assert thumbnail(client, "videos/1") == ((480, height), [False, False, True])
    tag = client.get("/v1/catalog/shots/1/thumbnail").headers["ETag"]
    for number, status in (1, 304), (2, 200):
        again = client.get(f"/v1/catalog/shots/{number}/thumbnail", headers={"If-None-Match": tag})
        assert again.status_code == status


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png"])
def test_an_image_has_a_thumbnail(start, tmp_path, name):
    Image.new("RGB", (30, 60), "red").save(tmp_path / name)
    add_video(tmp_path, tmp_path / name, [shot(None, None, "Kırmızı.")])
    assert thumbnail(start(catalog=Catalog(tmp_path)), "shots/1") == ((240, 480), [1, 0, 0])


def test_the_models_are_loaded_only_when_an_upload_needs_them(start, service, catalog, videos):
    calls = []

    def load():
        calls.append(1)
        if len(calls) == 1:
            raise UserError("The Hub does not answer.")
        return service

    client = start(load, catalog=catalog)
    assert client.get("/v1/catalog/search?q=kar").json()["hits"]
    assert (client.get("/v1/info").json()["model"], calls) == (None, [])
    assert_refused(post(client, videos["red"]), 503, "The Hub does not answer.")
    assert [post(client, videos["red"]).status_code for _ in range(2)] == [200, 200]
    assert (client.get("/v1/info").json()["model"], len(calls)) == (service.name, 2)

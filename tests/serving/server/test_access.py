"""Who may use the server: with a token, and without one."""

import re

import pytest
from fastapi import FastAPI

from tests.serving.server.clients import assert_refused, post

MEDIA = ["videos/1/file", "videos/1/thumbnail", "shots/1/thumbnail"]
MEDIA = [f"/v1/catalog/{path}" for path in MEDIA]
READING = ["/v1/info", "/metrics", "/v1/catalog/videos", "/v1/catalog/videos/1"]
READING += ["/v1/catalog/search?q=kar"]
WRITING = ["/v1/caption", "/v1/translate", "/v1/render", "/v1/catalog/shots/1"]


def ask_all(client, prefix=""):
    yield from (client.get(prefix + path) for path in READING + MEDIA)
    yield from (client.post(prefix + path, json={}) for path in WRITING)


@pytest.mark.slow
def test_the_token_guards_all_but_health_and_the_page(start, videos, catalog):
    client = start(token="secret", catalog=catalog)
    for header in ("", "Bearer wrong", "Basic secret", "secret", "Bearer şey"):
        client.headers = {b"Authorization": header.encode()}
        for response in ask_all(client):
            assert_refused(response, 401, "token")
    assert [client.get(path).status_code for path in ("/", "/healthz")] == [200, 200]
    client.headers = {"Authorization": "bearer secret", "Host": "captions.example"}
    assert post(client, videos["red"]).status_code == 200


@pytest.mark.parametrize(
    ("root_path", "prefix"), [("/", ""), ("/v1", ""), ("/behind", ""), ("", "/mounted")]
)
@pytest.mark.slow
def test_the_token_is_needed_wherever_the_server_is_mounted(start, catalog, root_path, prefix):
    def mount(app):
        outer = FastAPI()
        outer.mount(prefix, app)
        return outer

    client = start(token="secret", catalog=catalog, root_path=root_path, wrap=prefix and mount)
    assert {response.status_code for response in ask_all(client, prefix)} == {401}
    client.headers = {"Authorization": "Bearer secret"}
    assert client.get(f"{prefix}/v1/info").json()["catalog"] == "archive"
    files = re.findall(r'"(page/[^"]+)"', client.get(f"{prefix}/").text)
    assert {client.get(f"{prefix}/{file}").status_code for file in files} == {200}


def test_a_root_path_that_is_not_in_the_path_does_not_open_the_server(start, catalog):
    def under_a_slash(app):
        app.root_path = "/"
        return app

    client = start(token="secret", catalog=catalog, wrap=under_a_slash)
    assert {response.status_code for response in ask_all(client)} == {401}


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"Origin": "https://other.example"}, "another site"),
        ({"Origin": "http://127.0.0.1:1"}, "another site"),
        ({"Origin": "null"}, "another site"),
        ({"Sec-Fetch-Site": "cross-site"}, "another site"),
        ({"Sec-Fetch-Site": "same-site"}, "another site"),
        ({"Host": "other.example", "Origin": "http://other.example"}, "not called other.example"),
        ({"Host": "localhost.other.example:80", "Sec-Fetch-Site": "same-origin"}, "not called"),
    ],
)
def test_without_a_token_another_site_is_refused(start, catalog, headers, cause):
    client = start(catalog=catalog)
    client.headers = headers
    for response in ask_all(client):
        assert_refused(response, 403, cause)


def test_without_a_token_the_page_and_programs_are_served(start):
    client = start()
    for host in "localhost:8000", "LOCALHOST", "127.0.0.1:8000", "[::1]:8000", "app.localhost":
        for origin in {}, {"Origin": f"http://{host}"}:
            assert client.get("/v1/info", headers={"Host": host, **origin}).status_code == 200


def test_the_cookie_opens_only_the_catalogs_pictures(start, catalog):
    client = start(token="secret", catalog=catalog)
    given = client.get("/v1/info", headers={"Authorization": "Bearer secret"}).headers["Set-Cookie"]
    assert "secret" not in given and "HttpOnly" in given and "SameSite=strict" in given
    opened = [each.url.path for each in ask_all(client) if each.status_code != 401]
    assert opened == MEDIA
    assert client.get(MEDIA[0], headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    other = start(token="another", catalog=catalog)
    other.cookies = client.cookies
    assert other.get(MEDIA[0]).status_code == 401

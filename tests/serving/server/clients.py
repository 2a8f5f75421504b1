"""Helpers for the tests that send requests to the server."""

import tempfile


def post(client, file, name=None, **fields):
    name, content = (
        (name or "a.mp4", file)
        if isinstance(file, bytes)
        else (name or file.name, file.read_bytes())
    )
    return client.post("/v1/caption", files={"file": (name, content)}, data=fields)


def assert_refused(response, status, cause):
    assert response.status_code == status, response.text
    assert cause in response.json()["detail"]
    assert tempfile.gettempdir() not in response.text

"""A stand-in for the Hugging Face Hub on loopback, which the real client talks to."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

COMMIT = "c0ffee" * 6 + "abcd"


class Hub(ThreadingHTTPServer):
    """Serves the folders in `models`, after first answering with each status in `faults`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.models, self.faults, self.asked = {}, [], []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        self.server.asked.append((repository, revision, name))
        folder, content = self.server.models.get(repository), b""
        if self.server.faults:
            status, headers = self.server.faults.pop(0), {"Retry-After": "0"}
        elif folder is None:
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        elif not (folder / name).is_file():
            status, headers = 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}
        else:
            content = (folder / name).read_bytes()
            tag = hashlib.sha256(content).hexdigest()
            status, headers = 200, {"X-Repo-Commit": COMMIT, "ETag": f'"{tag}"'}
        self.send_response(status)
        for key, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(key, value)
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


@contextmanager
def running_hub(cache, monkeypatch):
    with Hub() as hub:
        address = f"http://127.0.0.1:{hub.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        yield hub
        hub.shutdown()

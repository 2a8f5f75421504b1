import io
import random
import tarfile
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from msvdtr_tf.corpus import downloading, find_clips, read_corpus
from msvdtr_tf.corpus.downloading import download_msvd_turkish
from msvdtr_tf.errors import UserError
from tests.full_disk import disk_full_after
from tests.kills import run_script
from tests.read_only import read_only_folders

ZIP, TAR = "en_tr.lc.nopunc.tsv.zip", "YouTubeClips.tar"


def zip_of(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tar_of(*names, kind=tarfile.REGTYPE):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "elsewhere"
            archive.addfile(member)
    return content.getvalue()


def captions(seed):
    filler = random.Random(seed).randbytes(300_000)
    return zip_of({"train.tsv": "id\ttr\nv1\tbir kedi\n", "filler.bin": filler})


class Mirror(BaseHTTPRequestHandler):
    """Serves `files`. Each request first takes a fault, a status or "cut", from `faults`."""

    def do_GET(self):
        server = self.server
        fault = server.faults.pop(0) if server.faults else None
        content = server.files.get(self.path[1:])
        if content is None or isinstance(fault, int):
            self.send_error(fault or 404)
            return
        tag, start = f'"{hash(content)}"', 0
        if server.ranges and self.headers.get("If-Range") == tag:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        server.starts.append(start)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", len(content) - start)
        self.send_header("ETag", tag)
        self.end_headers()
        with suppress(ConnectionError):  # the client was killed
            self.wfile.write(content[start : start + 2**17 if fault == "cut" else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(downloading, "_FIRST_WAIT", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files = {ZIP: captions(0), TAR: tar_of("YouTubeClips/v1.avi")}
        server.faults, server.starts, server.ranges = [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_command_downloads_once_and_gives_credit(server, cli, tmp_path):
    for _ in range(2):
        done = cli(
            "data", "download", "msvd-turkish", "--clips", "--mirror", server.url, "--out", tmp_path
        )
    assert len(server.starts) == 2
    assert "Chen and Dolan" in done.stderr
    assert "Terms" in (tmp_path / "CREDIT.txt").read_text()
    _, data, _, videos = done.stdout.split()
    assert list(find_clips(read_corpus(data), videos)) == ["v1"]
    assert read_corpus(tmp_path) == read_corpus(data)


@pytest.mark.parametrize(("ranges", "starts"), [(True, [0, 2**17, 2**18]), (False, [0, 0, 0])])
def test_faults_are_retried_from_where_they_struck(server, tmp_path, ranges, starts):
    server.faults, server.ranges = [503, "cut", "cut"], ranges
    download_msvd_turkish(tmp_path, mirror=server.url)
    assert (tmp_path / ZIP).read_bytes() == server.files[ZIP]
    assert server.starts == starts


@pytest.mark.parametrize(("changes", "start"), [(False, 2**17), (True, 0)])
def test_a_later_run_resumes_unless_the_file_has_changed(server, tmp_path, changes, start):
    server.faults = ["cut"]
    with pytest.raises(UserError, match="Run the command again"):
        download_msvd_turkish(tmp_path, mirror=server.url, retries=0)
    assert not (tmp_path / ZIP).exists()
    if changes:
        server.files[ZIP] = captions(1)
    download_msvd_turkish(tmp_path, mirror=server.url)
    assert (tmp_path / ZIP).read_bytes() == server.files[ZIP]
    assert server.starts[-1] == start


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (ZIP, None, "answered 404"),
        (ZIP, b"<html>Sign in</html>", "not an archive"),
        (ZIP, zip_of({"a.tsv": "", "../x": ""}), "points outside"),
        (ZIP, zip_of({"a.tsv": bytes(2**21)}), "`max_unpacked_mb`"),
        (TAR, tar_of("a.avi", "../x"), "points outside"),
        (TAR, tar_of("link", kind=tarfile.SYMTYPE), "not a plain file"),
        (TAR, tar_of("a.avi", "b.avi")[:512], "ends early"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_leaves_nothing_unpacked(server, tmp_path, name, content, message):
    server.files[name] = content
    with pytest.raises(UserError, match=message):
        download_msvd_turkish(tmp_path / "out", clips=True, mirror=server.url, max_unpacked_mb=1)
    assert not (tmp_path / "out" / ("captions" if name == ZIP else "clips")).exists()
    assert not list(tmp_path.rglob("x")) + list(tmp_path.rglob("a.*"))


@pytest.mark.parametrize("stage", ["download", "unpacking"])
def test_a_full_disk_leaves_nothing_that_looks_whole_and_the_next_try_ends(server, tmp_path, stage):
    if stage == "unpacking":
        (tmp_path / ZIP).write_bytes(server.files[ZIP])
    with pytest.raises(UserError, match=r"Cannot write .*File too large"), disk_full_after(10**5):
        download_msvd_turkish(tmp_path, mirror=server.url)
    assert (tmp_path / ZIP).exists() == (stage == "unpacking")
    assert not (tmp_path / "captions").exists()
    download_msvd_turkish(tmp_path, mirror=server.url)
    assert (tmp_path / "captions" / "filler.bin").stat().st_size == 300_000
    assert server.starts == ([0, 10**5] if stage == "download" else [])


KILLER = """
import pathlib, sys
from msvdtr_tf.corpus.downloading import download_msvd_turkish
from tests.kills import kill_at_each_step

folder, mirror = pathlib.Path(sys.argv[1]), sys.argv[2]
download_msvd_turkish(folder / "unbroken", mirror=mirror)
kill_at_each_step(lambda step: download_msvd_turkish(folder / f"killed-{step}", mirror=mirror))
"""


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_nothing_that_looks_whole_and_the_next_try_ends(server, tmp_path):
    run_script(KILLER, tmp_path, server.url)
    whole, stages = files_in(tmp_path / "unbroken/captions"), set()
    for folder in tmp_path.glob("killed-*"):
        stages |= {path.name for path in folder.iterdir()}
        assert not (folder / "captions").exists() or files_in(folder / "captions") == whole
        download_msvd_turkish(folder, mirror=server.url)
        assert (folder / ZIP).read_bytes() == server.files[ZIP]
        assert files_in(folder / "captions") == whole
        assert not (folder / ".partial-captions").exists()
    assert stages >= {f"{ZIP}.part", ZIP, ".partial-captions", "captions"}


def test_a_read_only_folder_is_named_before_anything_is_fetched(server, tmp_path):
    with pytest.raises(UserError, match=r"Cannot write .*Read-only"), read_only_folders():
        download_msvd_turkish(tmp_path, mirror=server.url)
    assert server.starts == []

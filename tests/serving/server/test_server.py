"""Starting and stopping `msvdtr-tf serve`."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.sentences import best_texts
from msvdtr_tf.serving.service import Service


@pytest.mark.slow
def test_sigterm_finishes_the_request_in_hand(translator, wait_until):
    command = [sys.executable, "-c", "from msvdtr_cli.main import main; main()", "serve"]
    server = subprocess.Popen(
        [*command, translator.run.path, "--port", "0"],
        stdout=subprocess.PIPE,
        env={**os.environ, "MSVDTR_TOKEN": "secret\n"},
        text=True,
    )

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex((address.host, address.port)) != 0

    def body_with_a_signal_in_the_middle():
        yield b'{"texts": '
        wait_until(lambda: "msvdtr_queue_length 1.0" in client.get("/metrics").text)
        server.send_signal(signal.SIGTERM)
        wait_until(refuses_connections)
        yield json.dumps(["Adam evde"]).encode() + b"}"

    try:
        address = httpx.URL(server.stdout.readline().strip())
        assert address.host == "127.0.0.1"
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            assert client.get("/metrics").status_code == 401
            client.headers["Authorization"] = "Bearer secret"
            response = client.post("/v1/translate", content=body_with_a_signal_in_the_middle())
        assert response.json() == {"translations": best_texts(translator.decode(["Adam evde"]))}
        assert server.wait(60) == 0
    finally:
        server.kill()
        server.communicate()


def test_a_taken_port_is_reported_before_the_model_loads(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", "no-such-run", "--port", taken.getsockname()[1])
    assert result.exit_code == 2
    assert "Choose another --host or --port" in result.stderr


def test_a_folder_without_a_catalog_is_named(cli, tmp_path):
    result = cli("serve", "--catalog", tmp_path, "--port", 0)
    assert (result.exit_code, "has no catalog" in result.stderr) == (2, True)


@pytest.mark.parametrize("option", ["--port\0{}", "--port={}"])
def test_the_containers_health_check_follows_the_port(start, tmp_path, option):
    dockerfile = (Path(__file__).parents[3] / "Dockerfile").read_text().replace("\\\n", "")
    *_, check = json.loads(re.search(r"(?m)^HEALTHCHECK .* CMD (.*)", dockerfile)[1])
    command_line = tmp_path / "cmdline"
    command_line.write_text(f"msvdtr-tf\0serve\0{option.format(start().base_url.port)}\0")
    check = check.replace("/proc/1/cmdline", str(command_line))
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
    assert " KERAS_HOME=/cache/" in dockerfile


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    result = cli("serve", "no-such-run", "--port", 0)
    assert result.exit_code == 2
    assert "needs uvicorn" in result.stderr and '".[serve]"' in result.stderr


def test_an_empty_token_does_not_leave_the_server_open(cli, monkeypatch):
    monkeypatch.setenv("MSVDTR_TOKEN", "")
    result = cli("serve", "no-such-run", "--port", 0)
    assert (result.exit_code, "The token must be" in result.stderr) == (2, True)


def test_models_that_do_not_fit_together_are_refused(english, translator):
    with pytest.raises(UserError, match="is a caption run"):
        Service(translator, [english])
    with pytest.raises(UserError, match="Two translators write tr"):
        Service(translator, [translator])

"""`zoo serve`, started and stopped as a user does it."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import zoo


@pytest.fixture(scope="module")
def saved(build, folder):
    return build("vit+gru+coattn+classifier").save(folder / "saved")


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no SIGHUP")
def test_it_is_on_loopback_without_analytics_and_closing_the_terminal_removes_the_uploads(saved, folder, tmp_path):
    command = [sys.executable, "-m", "zoo", "serve", saved, "--data", folder / "data.csv"]
    loose = {"GRADIO_ANALYTICS_ENABLED": "True", "GRADIO_SERVER_NAME": "localhost", "TMPDIR": str(tmp_path)}
    ignored = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # in case the tests run under nohup
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | loose) as process:
        signal.signal(signal.SIGHUP, ignored)
        try:
            address = next(found[1] for line in process.stderr if (found := re.search(r"page is at (\S+)", line)))
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as http:
                assert http.get("/config").json()["analytics_enabled"] is False
                http.post("/gradio_api/upload", files={"files": ("mine.png", b"content")})
            assert list(tmp_path.rglob("mine.png"))
        finally:
            process.send_signal(signal.SIGHUP)
            process.communicate(timeout=60)
    assert not list(tmp_path.glob("zoo-serve-*"))


def test_the_api_needs_no_gradio_and_takes_the_flags_as_defaults(cli, monkeypatch, saved, folder):
    monkeypatch.setitem(sys.modules, "gradio", None)
    status, _, error = cli("serve", saved)
    assert status == 2 and "pip install gradio" in error and "--no-page" in error
    monkeypatch.setenv("ZOO_API_KEY", "key")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Ray's tests leave a handler that exits
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def call():
        def ask(**fields):
            form = {"data": {"questions": "Which hue?"} | fields, "files": {"photo": (folder / "red.png").read_bytes()}}
            return http.post("/v1/ask", **form, auth=("", "key")).json()["answers"][0]

        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
            for _ in range(6000):
                try:
                    http.get("/health")
                    break
                except httpx.ConnectError:
                    time.sleep(0.02)
            try:
                return ask(), ask(min_confidence=0), http.get("/v1/models").status_code
            finally:
                signal.raise_signal(signal.SIGTERM)  # Ctrl+C is ignored where tests run in the background

    with ThreadPoolExecutor() as pool:
        calling = pool.submit(call)
        flags = ["--no-page", "--port", port, "--min-confidence", 0.99, "--prompt", "{question} Be brief"]
        assert cli("serve", saved, *flags)[0] == 0
    unsure, answer, keyless = calling.result()
    expected = zoo.load(saved).ask(folder / "red.png", "Which hue? Be brief")
    assert (unsure["abstained"], unsure["text"], answer["text"], keyless) == (True, "", expected.text, 401)
    assert answer["confidence"] == pytest.approx(expected.confidence, rel=1e-6)


def test_mistakes_get_one_message_before_any_model_is_loaded(cli, monkeypatch, tmp_path):
    def refusal(*arguments):
        status, _, error = cli("serve", tmp_path / "absent", *arguments)
        assert status == 2
        return error

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "error: Cannot listen on 127.0.0.1" in refusal("--port", taken.getsockname()[1])
    (tmp_path / "data.csv").write_text("image,question,answer\ngone.png,Why?,so\n")
    assert "no photo to offer as a sample" in refusal("--data", tmp_path / "data.csv")
    assert "no use with --no-page" in refusal("--data", tmp_path / "data.csv", "--no-page")
    assert "{question}" in refusal("--prompt", "Be brief")
    monkeypatch.setenv("ZOO_API_KEY", "")
    assert "ZOO_API_KEY is empty" in refusal()

"""Downloads that fail, against a stand-in for the hub on loopback."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

import zoo


class Hub(BaseHTTPRequestHandler):
    """Refuses a repository called gated, and hangs up in the middle of any other's files."""

    def do_HEAD(self):
        gated = "/gated/" in self.path
        self.send_response(401 if gated else 200)
        headers = {"X-Repo-Commit": "0" * 40, "ETag": '"abc"', "Content-Length": "1000"}
        for key, value in ({"X-Error-Code": "GatedRepo", "Content-Length": "0"} if gated else headers).items():
            self.send_header(key, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"" if "/gated/" in self.path else b"{")

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def _hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(time, "sleep", lambda seconds: None)  # between the client's retries
        yield
        server.shutdown()


OPENERS = [zoo.load, lambda id: zoo.build(f"none+gpt2(model={id})+none+genhead")]


@pytest.mark.parametrize("opener", OPENERS, ids=["load", "build"])
def test_a_download_cut_in_the_middle_is_one_message(opener):
    with pytest.raises(zoo.ZooError, match=r"(?s)example/cut.*closed connection"):
        opener("example/cut")


@pytest.mark.parametrize("opener", OPENERS, ids=["load", "build"])
def test_a_gated_repository_says_how_to_sign_in(opener):
    with pytest.raises(zoo.ZooError, match=r"is gated.*hf auth login"):
        opener("example/gated")

"""What bounds the server's memory. Every request goes to the test's own server."""

import io
import json
import select
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection

import httpx
import pytest
from PIL import Image

import zoo
from zoo.parts import image_files
from zoo.web.decoding import PixelBudget
from zoo.web.sampling import pick_samples
from zoo.web.server import LOOPBACK, listen, serving
from zoo.web.uploads import read_photos

FULL = 2**20 * 4 // 3


@pytest.fixture(scope="module")
def model(build):
    return build("vit+gru+coattn+classifier")


@pytest.fixture(scope="module")
def http(model):
    with (
        serving({"m": model}, listen(LOOPBACK, 0), samples=pick_samples(None), upload_mb=1, decode_mp=1) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as http,
    ):
        yield http


def webp(shade, side):
    stream = io.BytesIO()
    Image.new("RGB", (side, side), (shade, 0, 0)).save(stream, "WEBP", method=0)
    return stream.getvalue()


def ask(http, *photos):
    return http.post("/v1/ask", data={"questions": "Which hue?"}, files=[("photo", each) for each in photos])


def begin(http, path, sent):
    """Send the start of a full body."""
    connection = HTTPConnection(LOOPBACK, http.base_url.port, timeout=60)
    headers = {"Content-Length": str(FULL), "Content-Type": "multipart/form-data; boundary=x"}
    start = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\n'
    connection.request("POST", path, start + bytes(sent), headers)
    return closing(connection)


@pytest.mark.parametrize(("side", "most"), [(700, 2), (1100, 1)])
def test_no_more_pixels_are_decoded_at_once_than_the_budget_or_one_photo(http, monkeypatch, side, most):
    decode, running, counts = image_files.decode, [], []

    def counted(stream):
        running.append(stream)
        counts.append(len(running))
        time.sleep(0.03)
        try:
            return decode(stream)
        finally:
            running.remove(stream)

    monkeypatch.setattr(image_files, "decode", counted)
    photos = [webp(30 * number, side) for number in range(6)]
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda pair: ask(http, *pair), zip(photos[::2], photos[1::2], strict=True)))
    assert [reply.status_code for reply in replies] == [200] * 3
    assert len(counts) >= 12 and max(counts) == most  # the check's decodings, and the model's


def test_a_question_keeps_all_its_uploads_when_it_is_reworded():
    photos = tuple(read_photos([webp(0, 40), webp(99, 40)], 1, PixelBudget(1)))
    assert replace(zoo.Example(id=0, photos=photos, question="Which?"), question="Why?").photos == photos


@pytest.mark.parametrize("path", ["/v1/ask", "/v1/chat/completions", "/gradio_api/upload", "/gradio_api/queue/join"])
def test_a_body_that_stalls_gets_408(http, monkeypatch, path):
    monkeypatch.setattr("zoo.web.middleware._STALL_SECONDS", 0.1)
    with begin(http, path, 100_000) as connection:
        reply = connection.getresponse()
        assert reply.status == 408 and reply.will_close


def test_a_trickle_gets_408_but_a_slow_answer_does_not(http, model, monkeypatch, hold):
    monkeypatch.setattr("zoo.web.middleware._STALL_SECONDS", 0.3)
    with ThreadPoolExecutor() as pool, hold(model) as held, begin(http, "/v1/ask", 0) as connection:
        slow = pool.submit(ask, http, webp(0, 40))
        assert held.busy.wait(60)
        for _ in range(100):
            if select.select([connection.sock], [], [], 0.07)[0]:
                break
            connection.send(b"0")
        else:
            pytest.fail("a byte now and then kept the request alive")
        assert json.load(connection.getresponse())["error"]["code"] == "request_timeout"
        time.sleep(0.2)
        held.release.set()
    assert slow.result().status_code == 200


def test_bodies_past_the_cap_get_429_until_the_others_end(http):
    small, large = webp(0, 40), webp(0, 40).ljust(2**20, b"\0")
    with ExitStack() as stack:
        stalled = {
            each.sock: each for each in (stack.enter_context(begin(http, "/v1/ask", FULL - 100)) for _ in range(9))
        }
        [first, *_], _, _ = select.select(stalled, [], [], 10)
        reply = stalled[first].getresponse()
        assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
        assert ask(http, small).status_code == 200
    assert [ask(http, large).status_code for _ in range(14)][1:] == [200] * 13  # more than the cap in all

"""The HTTP API on a real server, through plain HTTP and the official `openai` client."""

import base64
import http.client
import io
import json
import os
import socket
import tempfile
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from types import SimpleNamespace

import httpx
import openai
import pytest
from openai.types.chat import ChatCompletion
from PIL import Image

from zoo.web.server import LOOPBACK, listen, serving

KEY = "open sesame"
QUEUE = 6


@pytest.fixture(scope="module")
def server(build):
    names = {"picks": "vit+gru(limit=128)+coattn+classifier", "runs/writes": "vit+gru(limit=128)+coattn+gru"}
    models, twins = ({label: build(name) for label, name in names.items()} for _ in range(2))
    with (
        serving(models, listen(LOOPBACK, 0), key=KEY, upload_mb=2, queue=QUEUE) as address,
        httpx.Client(
            base_url=address, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False, timeout=60
        ) as plain,
        openai.OpenAI(
            base_url=f"{address}v1", api_key=KEY, max_retries=0, http_client=openai.DefaultHttpxClient(trust_env=False)
        ) as client,
    ):
        yield SimpleNamespace(address=address, models=models, library=twins, http=plain, openai=client)


def encoded(colour="red", kind="PNG"):
    stream = io.BytesIO()
    Image.new("RGB", (60, 40), colour).save(stream, kind)
    return stream.getvalue()


def url(content):
    return "data:image/png;base64," + base64.b64encode(content).decode()


RED = encoded()


def ask(server, **fields):
    return server.http.post("/v1/ask", json={"model": "picks", "photo": url(RED), "questions": ["Which hue?"]} | fields)


def turn(question="Which hue?", *photos):
    images = [{"type": "image_url", "image_url": {"url": each}} for each in photos or [url(RED)]]
    return {"role": "user", "content": [*images, {"type": "text", "text": question}]}


def chat(server, **fields):
    return server.openai.chat.completions.create(**{"model": "runs/writes", "messages": [turn()]} | fields)


def assert_same(replies, answers):
    for reply, answer in zip(replies, answers, strict=True):
        for name in ("question", "text", "abstained", "cut", "question_cut", "calibrated"):
            assert reply[name] == getattr(answer, name)
        assert [each["text"] for each in reply["alternatives"]] == [each.text for each in answer.alternatives]
        assert reply["confidence"] == pytest.approx(answer.confidence, rel=1e-4, abs=0)


@pytest.mark.parametrize("name", ["picks", "runs/writes"])
@pytest.mark.parametrize(
    "options",
    [{}, {"top": 3}, {"beams": 2, "max_tokens": 2}, {"choices": ["no", "blue"]}, {"prompt": "{question} Be brief"},
     {"min_confidence": 1}],
)  # fmt: skip
def test_plain_http_gets_the_librarys_answers(server, name, options):
    questions = ["Which hue?", "Is it red? " * 400]
    reply = ask(server, model=name, questions=questions, **options).json()
    assert_same(reply["answers"], server.library[name].ask_many([(RED, each) for each in questions], **options))
    assert reply["model"] == name and reply["answers"][1]["question_cut"]


def test_a_form_is_answered_and_nothing_reaches_the_disk(server, monkeypatch):
    before = set(Path(os.environ["ZOO_CACHE"]).rglob("*"))
    monkeypatch.setattr(tempfile, "TemporaryFile", None)  # where a form's large file would be spooled
    large = encoded("teal") + bytes(2**20)
    fields = {"model": "picks", "questions": ["Which hue?", "Is it red?"], "choices": ["yes", "no"], "prompt": ""}
    reply = server.http.post("/v1/ask", data=fields, files={"photo": ("a.png", large)})
    assert set(Path(os.environ["ZOO_CACHE"]).rglob("*")) == before
    monkeypatch.undo()
    assert_same(reply.json()["answers"], server.library["picks"].ask(large, fields["questions"], choices=["yes", "no"]))


@pytest.mark.parametrize(
    "fields",
    [{"choices": ["yes", "no", ""]}, {"choices": [" ", "no"]}, {"choices": [""]}, {"questions": ["Which hue?", ""]},
     {"questions": [""]}, {"top": ["2", ""]}, {"model": ["runs/writes", "picks"]}],
)  # fmt: skip
def test_a_form_with_a_blank_item_or_a_setting_twice_gets_400(server, fields):
    reply = server.http.post("/v1/ask", data={"model": "picks", "questions": "Why?"} | fields, files={"photo": RED})
    assert (reply.status_code, [reply.json()["error"]["param"]]) == (400, list(fields))


def test_the_openai_client_gets_the_librarys_answers(server):
    assert [each.id for each in server.openai.models.list()] == ["picks", "runs/writes"]
    assert server.openai.models.retrieve("runs/writes").id == "runs/writes"
    for name, model in server.library.items():
        expected = model.ask(RED, "Which hue?", max_tokens=3)
        reply = ChatCompletion.model_validate(chat(server, model=name, max_tokens=3, n=1, temperature=0).to_dict())
        [choice] = reply.choices
        assert (choice.message.content, choice.finish_reason) == (expected.text, "length" if expected.cut else "stop")
        assert choice.confidence == pytest.approx(expected.confidence, rel=1e-4) and reply.warnings == []
        streamed = {"model": name, "messages": [turn()], "stream_options": {"include_usage": True}}
        chunks = list(chat(server, **streamed, max_completion_tokens=3, stream=True))
        assert "".join(each.delta.content or "" for chunk in chunks for each in chunk.choices) == expected.text
        assert chunks[-2].choices[0].finish_reason == choice.finish_reason and chunks[-1].usage == reply.usage


def test_a_completion_stops_abstains_and_says_what_it_ignored(server, monkeypatch):
    whole = chat(server).choices[0].message.content
    assert chat(server, stop=whole[-1]).choices[0].message.content == whole.partition(whole[-1])[0]
    unsure = chat(server, extra_body={"min_confidence": 1}).choices[0].message
    assert unsure.content == "" and "min_confidence" in unsure.refusal
    messages = [{"role": "system", "content": "Be brief"}, turn()]
    reply = chat(server, messages=messages, presence_penalty=0.7, user="me")
    assert reply.choices[0].message.content == whole
    assert ["presence_penalty" in reply.warnings[0], "system message" in reply.warnings[1]] == [True, True]
    assert "temperature" in chat(server, model="picks", temperature=1).warnings[0]
    monkeypatch.setattr(type(server.models["picks"]), "chat", True)
    expected = server.library["picks"].ask(RED, "Be brief\nWhich hue?").confidence
    assert chat(server, model="picks", messages=messages).choices[0].confidence == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"model": "gpt"}, 404, "model"),
        ({"n": 2}, 400, "n"),
        ({"logprobs": True}, 400, "logprobs"),
        ({"response_format": {"type": "json_object"}}, 400, "response_format"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, 400, "tools"),
        ({"max_tokens": 0}, 400, "max_tokens"),
        ({"temperature": -1}, 400, "temperature"),
        ({"messages": []}, 400, "messages"),
        ({"messages": [turn(), {"role": "tool", "content": "red"}, turn()]}, 400, "messages"),
        ({"messages": [turn(), turn() | {"role": "assistant"}, turn()]}, 400, "messages"),
        ({"messages": [turn(" ")]}, 400, "messages"),
        ({"messages": [turn(), {"role": "assistant", "content": "red"}]}, 400, "messages"),
    ],
)  # fmt: skip
def test_what_cannot_be_honoured_is_refused_in_openais_form(server, fields, status, param):
    with pytest.raises(openai.APIStatusError) as refused:
        chat(server, **fields, stream=True)
    assert (refused.value.status_code, refused.value.param, refused.value.type) == (
        status,
        param,
        "invalid_request_error",
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"model": None}, "Name a model"),
        ({"photo": url(b"no image")}, "not an image"),
        ({"photo": url(RED[:60])}, "Cannot read the photo"),
        ({"photo": url(encoded(kind="EPS"))}, "no EPS files"),
        ({"photo": "é"}, "base64"),
        ({"questions": []}, "questions"),
        ({"questions": [" "]}, "question is empty"),
        ({"questions": ["x" * 10_001]}, "at most 10000"),
        ({"choices": ["mauve"]}, "lacks 'mauve'"),
        ({"prompt": "no place"}, "{question}"),
        ({"top": True}, "top"),
        ({"min_confidence": 2}, "min_confidence"),
        ({"question": "Which?"}, "question: Extra"),
    ],
)
def test_a_bad_request_gets_one_message(server, fields, words):
    reply = ask(server, **fields)
    assert reply.status_code == 400 and words in reply.json()["error"]["message"]


@pytest.mark.parametrize("route", ["/v1/ask", "/v1/chat/completions"])
@pytest.mark.parametrize("kind", ["application/json", "multipart/form-data", "multipart/form-data; boundary=x"])
def test_a_malformed_body_gets_400(server, route, kind):
    for body in (b"", b"{", b"[]", b"\xff", b"[" * 10**5, b'{"questions": ["\\ud800"]}', b"--x\r\n\r\n"):
        reply = server.http.post(route, content=body, headers={"Content-Type": kind})
        assert reply.status_code == 400 and reply.json()["error"]["message"]


def test_no_url_is_fetched_and_no_path_opened(server, folder):
    with socket.create_server((LOOPBACK, 0)) as decoy:
        for name in (
            f"http://{LOOPBACK}:{decoy.getsockname()[1]}/a.png",
            str(folder / "red.png"),
            (folder / "red.png").as_uri(),
        ):
            assert "fetches no URL" in ask(server, photo=name).json()["error"]["message"]
            with pytest.raises(openai.BadRequestError, match="fetches no URL"):
                chat(server, messages=[turn("Which?", name)])
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()


def test_the_key_guards_all_but_health(server):
    def status(path, header):
        return server.http.get(path, headers={"Authorization": header.encode()}).status_code

    for path in ("/v1/models", "/docs", "/openapi.json"):
        assert {status(path, each) for each in ("", "Bearer", "Bearer é", "Basic a", f"Other {KEY}")} == {401}
        assert server.http.get(path, auth=("anyone", KEY)).status_code == 200
    assert server.http.get("/health", headers={"Authorization": ""}).json() == {"status": "ok"}
    with pytest.raises(openai.AuthenticationError):
        server.openai.with_options(api_key="wrong").models.list()


def test_a_large_body_gets_413_however_it_is_sent(server):
    assert ask(server, photo=url(RED.ljust(2 * 2**20))).status_code == 200
    assert ask(server, photo=url(RED.ljust(2 * 2**20 + 1))).status_code == 413
    assert server.http.post("/v1/ask", content=iter([bytes(2**20)] * 4)).status_code == 413  # chunked
    headers = {"Authorization": f"Bearer {KEY}"}
    with pytest.raises(urllib.error.HTTPError, match="413"):  # which sends it all before it reads
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(urllib.request.Request(f"{server.address}v1/ask", bytes(30 * 2**20), headers))
    connection = http.client.HTTPConnection(LOOPBACK, httpx.URL(server.address).port, timeout=60)
    connection.request("POST", "/v1/ask", headers=headers | {"Content-Length": str(10**12)})  # and never sends it
    assert json.load(connection.getresponse())["error"]["code"] == "too_large"
    connection.close()


def test_waiting_requests_share_a_batch_that_a_bad_one_does_not_spoil_and_a_full_queue_gives_429(server, hold):
    photos = [encoded((30 * number, 0, 99)) for number in range(QUEUE + 1)]
    with ThreadPoolExecutor(QUEUE + 2) as pool:

        def send(number):  # two are bad, so that one is whichever request is turned away
            questions = ["Is it " + "red " * number, *[""] * (number < 2)]
            return pool.submit(ask, server, photo=url(photos[number]), questions=questions)

        with hold(server.models["picks"]) as held:
            pool.submit(ask, server)
            assert held.busy.wait(60)
            sent = list(map(send, range(QUEUE + 1)))
            late = next(as_completed(sent))
            assert late.result().status_code == 429 and late.result().headers["Retry-After"]
            with pytest.raises(openai.RateLimitError):
                chat(server, model="picks")
            assert ask(server, model="runs/writes").status_code == 200
    assert len(list(filter(None, held.batches[1]))) == QUEUE
    for number, reply in enumerate(each.result() for each in sent):
        if number >= 2 and reply is not late.result():
            assert_same(
                reply.json()["answers"],
                server.library["picks"].ask_many([(photos[number], "Is it " + "red " * number)]),
            )
        else:
            assert reply.status_code == (429 if reply is late.result() else 400)


def test_a_model_that_fails_gives_500_and_answers_the_next_request(server, monkeypatch):
    monkeypatch.setattr(server.models["picks"], "ask_many", lambda *pairs, **options: 1 / 0)
    reply = ask(server)
    assert (reply.status_code, reply.json()["error"]["type"]) == (500, "server_error")
    monkeypatch.undo()
    assert ask(server).status_code == 200

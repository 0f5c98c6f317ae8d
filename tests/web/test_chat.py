"""Conversations, sampling and streams, through the official `openai` client and a real server."""

import base64
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import openai
import pytest
from PIL import Image

import zoo
from zoo.web.server import LOOPBACK, listen, serving

MODELS = {
    "places": "siglip+lm+mlp+genhead(tied=true)",
    "words": "vit+gru+coattn+gru",
    "single": "resnet18+lxmert+none+classifier",
}


def png(colour):
    stream = io.BytesIO()
    Image.new("RGB", (60, 40), colour).save(stream, "PNG")
    return stream.getvalue()


A, B, C = map(png, ("red", "green", "blue"))


def url(content):
    return "data:image/png;base64," + base64.b64encode(content).decode()


def user(*parts):
    def typed(part):
        is_text = isinstance(part, str)
        return {"type": "text", "text": part} if is_text else {"type": "image_url", "image_url": {"url": url(part)}}

    return {"role": "user", "content": list(map(typed, parts))}


def assistant(text="red"):
    return {"role": "assistant", "content": text}


@pytest.fixture(scope="module")
def server(build):
    models = {label: build(name) for label, name in MODELS.items()}
    with (
        serving(models, listen(LOOPBACK, 0), upload_mb=1, max_tokens=6) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as http,
        openai.OpenAI(
            base_url=f"{address}v1", api_key="-", max_retries=0, http_client=openai.DefaultHttpxClient(trust_env=False)
        ) as client,
    ):

        def chat(*messages, model="words", **fields):
            return client.chat.completions.create(model=model, messages=messages or [user(A, "Why?")], **fields)

        yield SimpleNamespace(models=models, chat=chat, http=http)


def pieces(stream):
    return [each.delta.content for chunk in stream for each in chunk.choices if each.delta.content]


def test_the_client_holds_a_streamed_conversation_about_two_photos_that_are_encoded_once(server):
    model, photos, encoded = server.models["places"], [png("teal"), png("pink")], []
    messages, history = [user(*photos, "Which is red?")], []
    with model.image.register_forward_hook(lambda _, given, __: encoded.append(len(given[0]))):
        for question, following in [("Which is red?", "Why?"), ("Why?", "Is it dark?"), ("Is it dark?", "")]:
            chunks = list(server.chat(*messages, model="places", stream=True))
            assert sum(encoded) == 2
            expected = model.ask(photos, question, history=history, max_tokens=6, top=1, attention=False)
            assert "".join(pieces(chunks)) == expected.text
            assert chunks[-1].choices[0].confidence == pytest.approx(expected.confidence, rel=1e-4, abs=0)
            history.append((question, expected.text))
            messages += [assistant(expected.text), user(following)]


@pytest.mark.parametrize(
    ("name", "messages", "photos", "texts"),
    [
        ("places", [user("Why?")], [], ["Why?"]),
        ("places", [user("Is it", A, " red? ")], [A], ["Is it\nred?"]),
        ("places", [{"role": "system", "content": "Be brief"}, user("Why?"), user(A)], [A], ["Why?"]),
        ("places", [user(A, B, C, "Is <image 2> red?")], [A, B, C], ["Is <image 2> red?"]),
        ("places", [user("Is ", A, " like ", B, "?")], [A, B], ["Is <image 1> like <image 2>?"]),
        ("places", [user("Which?", A, B)], [A, B], ["Which?<image 1><image 2>"]),
        ("words", [user("Which?", A, B)], [A, B], ["Which?"]),
        ("words", [user("Is", A, "like", B)], [A, B], ["Is <image 1> like <image 2>"]),
        ("places", [user("Why?", A), assistant(), user(B, "And?")], [A, B], ["Why?", "red", "<image 2>And?"]),
        ("words", [assistant("Hello"), user("Why?"), assistant(), user(A)], [A], ["Why?", "red", "<image 1>"]),
        (
            "places",  # the second photo stays in the turn that brought it
            [user(A, B, "Why?"), assistant(), assistant("no"), user("Is <image 2> red?")],
            [A, B],
            ["<image 1><image 2>Why?", "red\nno", "Is <image 2> red?"],
        ),
    ],
)
def test_messages_are_asked_as_the_library_would_be(server, hold, name, messages, photos, texts):
    with hold(model := server.models[name]) as held:
        pass
    [choice] = server.chat(*messages, model=name, temperature=0).choices
    history = tuple(zip(texts[:-1:2], texts[1::2], strict=True))
    [asked] = held.examples
    assert ([photo.source for photo in asked.photos], asked.history, asked.question) == (photos, history, texts[-1])
    expected = model.ask(photos, texts[-1], history=history, max_tokens=6, top=1, attention=False)
    assert choice.message.content == expected.text
    assert choice.confidence == pytest.approx(expected.confidence, rel=1e-4, abs=0)


def test_a_temperature_samples_as_the_library_does(server):
    def said(**fields):
        return server.chat(**fields).choices[0].message.content

    drawn = [said(temperature=2, top_p=0.9, seed=seed) for seed in range(4)]
    options = {"temperature": 2, "top_p": 0.9, "max_tokens": 6}
    assert drawn == [server.models["words"].ask(A, "Why?", seed=seed, **options).text for seed in range(4)]
    assert len(set(drawn)) > 1
    assert said() == said(temperature=0, top_p=0.5, seed=1) == said(temperature=2, top_p=0)


def test_ask_takes_several_photos_or_none_and_a_history(server):
    def confidence(**request):
        return server.http.post("/v1/ask", **request).json()["answers"][0]["confidence"]

    def expected(photos, **options):
        return pytest.approx(server.models["words"].ask(photos, "Why?", max_tokens=6, **options).confidence, rel=1e-5)

    fields, history = {"model": "words", "questions": ["Why?"]}, [["Is it red?", "no"]]
    assert confidence(json=fields | {"photo": [url(A), url(B)], "history": history}) == expected(
        [A, B], history=history
    )
    assert confidence(json=fields | {"photo": []}) == expected(None)
    assert confidence(data=fields, files=[("photo", ("a.png", A)), ("photo", ("b.png", B))]) == expected([A, B])
    assert server.http.post("/v1/ask", json=fields | {"photo": [url(A)] * 2, "photo_id": "a"}).status_code == 400


def test_limits_are_refused_while_the_model_is_busy(server, hold):
    refused = [
        ([user(*[b"never opened"] * 65, "Why?")], 400, "the limit is 64"),
        ([user(*[bytes(2**19 + 1)] * 2, "Why?")], 413, "1 MB in all"),
        ([*[user("Why?"), assistant()] * 201, user(A, "Why?")], 400, "the limit is 200"),
        ([user(A, "Is <image 2> red?")], 400, "names no photo"),
        ([user(A, B, "Why?")], 400, "exactly one photo"),
        ([user(A, "Why?"), assistant(), user("Why?")], 400, "no earlier turns"),
    ]
    with ThreadPoolExecutor() as pool, hold(server.models["single"]) as held:
        pool.submit(server.chat, model="single")
        assert held.busy.wait(60)
        for messages, status, words in refused:
            with pytest.raises(openai.APIStatusError, match=words) as error:
                server.chat(*messages, model="single", stream=True, timeout=20)
            assert error.value.status_code == status


def test_pieces_come_as_they_are_written_and_the_writing_stops_when_the_client_leaves(server, dictate):
    first_read = threading.Event()
    written = dictate(server.models["words"], "red green blue " * 600, {3: lambda: first_read.wait(60)}, pause=0.01)
    with server.chat(stream=True, max_tokens=2000) as stream:
        assert next(stream).choices[0].delta.content == "red" and len(written) <= 3
    first_read.set()
    server.chat(max_tokens=1)  # which waits for the same worker
    assert len(written) < 200


def test_a_request_whose_client_left_the_queue_is_not_answered(server, hold):
    with ThreadPoolExecutor() as pool, hold(server.models["words"]) as held:
        pool.submit(server.chat)
        assert held.busy.wait(60)
        for stream in (False, True):
            with pytest.raises(openai.APITimeoutError):
                server.chat(user("Is it gone?"), stream=stream, timeout=0.3)
        server.chat(model="single")  # by which time the server has seen them leave
    server.chat(user("Is it red?"), stream=True).close()
    assert held.batches == [["Why?"], ["Is it red?"]]


@pytest.mark.parametrize(
    ("stop", "text"), [("green blue", "red green red "), (["blue", "red green b"], "red green "), ("no!", None)]
)
def test_a_stop_sequence_that_spans_pieces_is_not_streamed(server, dictate, stop, text):
    dictate(server.models["words"], whole := "red green red green blue no")
    assert server.chat(stop=stop).choices[0].message.content == (text or whole)
    chunks = list(server.chat(stop=stop, stream=True))
    assert "".join(pieces(chunks)) == (text or whole)
    assert chunks[-1].choices[0].finish_reason == ("stop" if text else "length")


@pytest.mark.parametrize(("error", "words"), [(zoo.ZooError("No room."), "No room"), (KeyError(), "server failed")])
def test_an_error_in_mid_stream_is_raised_by_the_client(server, dictate, error, words):
    def fail():
        raise error

    dictate(server.models["words"], "red green blue no yes no", {3: fail})
    stream, read = server.chat(stream=True), []
    with pytest.raises(openai.APIError, match=words):
        read.extend(chunk.choices[0].delta.content for chunk in stream)
    assert read == ["red", " green"]
    assert server.chat(max_tokens=2).choices[0].message.content == "red green"

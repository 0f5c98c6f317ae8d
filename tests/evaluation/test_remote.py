"""`openai(url=...,model=...)`, against a mock server and against `zoo serve`, both on loopback."""

import base64
import csv
import io
import json
import os
import signal
import threading
import time
import traceback
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import small_vlms
import torch
from PIL import ExifTags, Image, ImageColor, ImageOps

import zoo
from zoo.catalog import lookup
from zoo.cli.arguments import command_for
from zoo.errors import Reading
from zoo.web.server import LOOPBACK, listen, serving

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
KEY = "sk-made/up-0123456789"
COLOURS = ["red", "green", "blue", "yellow"]
NAMES = {ImageColor.getrgb(colour): colour for colour in COLOURS}


def completion(text, end="stop", **more):
    return 200, {"choices": [{"message": {"role": "assistant", "content": text, **more}, "finish_reason": end}]}


def content_of(part):
    return base64.b64decode(part["image_url"]["url"].partition(",")[2])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with mock.lock:
            mock.requests.append(body)
            mock.keys.add(self.headers["Authorization"])
            mock.tries[asked := json.dumps(body["messages"])] += 1
            number, mock.busy = len(mock.requests), mock.busy + 1
            mock.most = max(mock.most, mock.busy)
        if (reply := mock.script(number, mock.tries[asked])) is None:
            photo = Image.open(io.BytesIO(content_of(body["messages"][0]["content"][0])))
            reply = completion(NAMES[photo.getpixel((0, 0))])
            mock.paid.append(asked)
        with mock.lock:
            mock.busy -= 1
        content = (reply[1] if isinstance(reply[1], str) else json.dumps(reply[1])).encode()
        self.send_response(reply[0])
        for header in {"Content-Length": len(content), "Retry-After-Ms": 1, "Location": "/elsewhere"}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *details):
        pass


class Mock(ThreadingHTTPServer):
    """Names a photo's colour, unless `script(request's number, question's try)` gives another reply."""

    request_queue_size = 64

    def __init__(self):
        super().__init__((LOOPBACK, 0), Handler)
        self.requests, self.paid, self.keys, self.tries = [], [], set(), Counter()
        self.lock, self.busy, self.most, self.script = threading.Lock(), 0, 0, lambda number, attempt: None

    def name(self, options=""):
        return f"openai(url=http://{LOOPBACK}:{self.server_port}/v1,model=m{options})"

    def handle_error(self, *details):  # a stalled reply finds its client gone
        pass


@pytest.fixture(autouse=True)
def _environment(monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def mock():
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def data(tmp_path):
    """Twelve questions, of which naming the colour gets eight right."""
    (photos := tmp_path / "photos").mkdir()
    rows = ["image,question,answer"]
    for colour in COLOURS:
        Image.new("RGB", (40, 30), colour).save(photos / f"{colour}.png")
        rows += [f"photos/{colour}.png,{row}" for row in (f"Colour?,{colour}", f"Which hue?,{colour}", "Round?,no")]
    (tmp_path / "data.csv").write_text("\n".join(rows))
    return tmp_path / "data.csv"


def texts(report):
    return [each.text for each in report.predictions]


def test_errors_stalls_and_empty_replies_change_no_score(mock, data):
    clean = zoo.evaluate(mock.name(), data)
    faults = [(429, {}), (500, "Oops"), "stall", completion(""), completion(None), (200, "<html>"), (200, {})]

    def script(number, attempt):
        fault = faults[number % len(faults)] if attempt <= 2 else None
        return (time.sleep(0.6) or completion("late")) if fault == "stall" else fault

    mock.tries.clear()
    mock.script = script
    report = zoo.evaluate(mock.name(",timeout=0.4,concurrency=12"), data)
    assert texts(report) == texts(clean) and report.metrics["accuracy"] == pytest.approx(100 * 8 / 12)
    assert min(mock.tries.values()) >= 3


@pytest.mark.parametrize("out", ["out", None])
@pytest.mark.parametrize("fault", ["status 500", "empty", "an error", "silent", "Ctrl+C"])
def test_a_failure_stops_the_job_and_no_reply_is_asked_for_twice(mock, data, tmp_path, fault, out):
    def script(number, attempt):
        if number == 5 and fault == "Ctrl+C":
            os.kill(os.getpid(), signal.SIGINT)
        elif number == 5:
            time.sleep(1.5 * (fault == "silent"))
            return {"status 500": (500, {}), "an error": completion("re", "error")}.get(fault, completion(" "))
        return time.sleep(0.25 * (number > 3 and fault != "silent"))  # so that some replies arrive after the failure

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts by ignoring it
    mock.script, options = script, {"out": out and tmp_path / out, "metrics": ()}
    with pytest.raises(KeyboardInterrupt) if fault == "Ctrl+C" else pytest.raises(zoo.ZooError, match=fault):
        zoo.evaluate(mock.name(f",retries=0,concurrency=3,timeout={1 if fault == 'silent' else 9}"), data, **options)
    assert 4 <= len(mock.paid) < 12 and mock.most <= 3 + (fault == "silent")
    if out and fault == "empty":  # the job's own folder is enough
        for file in (tmp_path / "cache" / "replies").iterdir():
            file.unlink()
    mock.script = lambda number, attempt: None
    assert zoo.evaluate(mock.name(), data, **options).metrics["accuracy"] == pytest.approx(100 * 8 / 12)
    assert len(mock.paid) == len(set(mock.paid)) == 12 and not list((tmp_path / "cache" / "replies").iterdir())


def test_a_filtered_reply_is_unanswered_and_asked_for_once(mock, data):
    filtered = {1: completion("red", "content_filter"), 2: (200, {"choices": [{"finish_reason": "content_filter"}]})}
    mock.script = lambda number, attempt: filtered.get(number)
    report = zoo.evaluate(mock.name(",concurrency=1"), data)
    assert (report.unanswered, report.metrics["accuracy"], len(mock.requests)) == (2, 50, 12)


def test_a_blind_benchmark_sends_each_distinct_request_once_even_if_it_resumes(mock, data, tmp_path):
    mock.script = lambda number, attempt: (400, {}) if number == 14 else completion("no")
    remote = zoo.load(mock.name(",concurrency=1"))
    tables = [zoo.benchmark(remote, data, out=tmp_path / "t", blind=True) for _ in range(2)]
    assert [len(each.failed) for each in tables] == [1, 0] and len(mock.requests) == 12 + 3 + 1
    assert (tables[1].results[1]["count"], round(tables[1].results[1]["score"])) == (12, 33)


def test_replies_outlast_a_change_of_data_and_a_failed_ask_but_not_of_prompt(mock, data, tmp_path):
    name, rows = mock.name(",concurrency=1"), zoo.read(data)
    mock.script = lambda number, attempt: (400, {}) if number in (4, 9) else None
    with pytest.raises(zoo.ZooError, match=rf"did not answer question {rows[3].id}, 'Colour\?' about .*green\.png"):
        zoo.evaluate(name, rows, out=tmp_path / "out", metrics=())
    zoo.evaluate(name, rows[:2], prompt="Say: {question}")
    assert "earlier attempt" in str(zoo.evaluate(name, rows.subset([*rows[:3], rows[4]])).notes)
    assert len(mock.paid) == 3 + 2 + 1
    with pytest.raises(zoo.ZooError, match="status 400"):
        zoo.load(name).ask(rows[0].photo, ["A?", "B?"])
    assert [each.question for each in zoo.load(name).ask(rows[0].photo, ["A?", "B?"])] == ["A?", "B?"]
    assert len(mock.paid) == 8


def test_the_key_is_sent_and_never_shown_or_stored(mock, data, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("MINE", KEY)
    name = mock.name(",key_env=MINE,concurrency=1")
    refusal = 401, {"error": {"message": f"Bad key {KEY}, or sk-made****6789."}}
    mock.script = lambda number, attempt: completion(f"You sent {KEY}") if number < 3 else refusal
    status, out, err = cli("eval", name, "--data", data, "--out", tmp_path / "out")
    with pytest.raises(zoo.ZooError, match="status 401: Bad key") as caught:
        zoo.load(name).ask(None, "Why?")
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()).decode("latin-1")
    assert status == 2 and "You sent" in stored and mock.keys == {f"Bearer {KEY}"}
    assert "6789" not in (out + err).replace(str(mock.server_port), "") + stored.partition("You sent")[2][:40]
    assert KEY not in stored + "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("openai(model=m)", "'url' is required"),
        ("openai(url=http://me:SECRET@HOST/v1,model=m)", "no user name"),
        ("opnai(url=http://me:SECRET,1@HOST/v1,model=m)", "no user name"),
        ("openai(url=http://me:SECRET/1@HOST/v1,model=m)", "no password"),
        ("openai(url=http://HOST/v1?key=SECRET,model=m)", "no password or query"),
        ("openai(url=http://HOST/v1,model=m,api_key=SECRET)", "no option 'api_key'"),
        ("openai(url=http://HOST/v1,model=m,key_env=SECRET)", "is not set"),
        ("openai(url=http://HOST/v1,model=m,SECRET)", "Cannot read"),
        ("openai(url=HOST,model=m)", "Give an address"),
    ],
)
def test_a_bad_name_is_refused_without_repeating_a_secret(mock, data, cli, name, message):
    status, out, err = cli("eval", name.replace("HOST", f"{LOOPBACK}:{mock.server_port}"), "--data", data)
    assert status == 2 and message in err and "SECRET" not in out + err and not mock.requests


def test_a_suggested_command_repeats_no_password():
    arguments = ["eval", f"openai(url=http://me:SECRET@{LOOPBACK}/v1,model=m)"]
    assert "SECRET" not in command_for(Reading("", "--columns", "answer=a"), arguments)


def test_photos_turns_and_choices_are_sent_as_a_local_model_gets_them(mock, tmp_path):
    mock.script = lambda number, attempt: completion("Hmm.\nAnswer: B ")
    remote, (red, blue) = zoo.load(mock.name()), (Image.new("RGB", (4, 4), each) for each in ("red", "blue"))
    assert remote.ask([red, blue], "And <image 2> now?", history=[("Safe?", "No.")]).text == "Hmm.\nAnswer: B "
    first, second, third = mock.requests[0]["messages"]
    assert [part.get("text") for part in first["content"] + third["content"]] == [None, "Safe?", "And ", None, " now?"]
    assert Image.open(io.BytesIO(content_of(third["content"][1]))).getpixel((0, 0)) == (0, 0, 255)
    assert second == {"role": "assistant", "content": "No."} and mock.requests[0]["temperature"] == 0
    assert remote.ask(None, "Pet?", choices=["cat", "dog"]).text == "dog"
    rows = [zoo.Example(id=0, question="Pet?", choices=("cat", "dog"), answers=("dog",))]
    rows.append(zoo.Example(id=1, question="Why?", answers=("so",)))
    assert zoo.evaluate(remote, zoo.Dataset(rows)).metrics["accuracy"] == 50
    lettered = "Pet?\nA. cat\nB. dog\nAnswer with the option's letter from the given choices directly."
    sent = [each["messages"][0]["content"] for each in mock.requests[1:]]
    assert sent == [lettered, lettered, "Why? Give a very brief answer."]


@pytest.mark.parametrize(
    ("suffix", "turn", "progressive", "sent"),
    [("jpg", 1, False, "JPEG"), ("jpg", 1, True, "JPEG"), ("jpg", 3, False, "PNG"), ("png", 6, False, "PNG")],
)
def test_a_photo_is_sent_upright_with_its_own_pixels_and_no_metadata(mock, tmp_path, suffix, turn, progressive, sent):
    tags, file = Image.Exif(), tmp_path / f"a.{suffix}"
    tags[ExifTags.Base.Orientation] = turn
    tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "SECRET"}
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 56, 3), dtype=np.uint8))
    noise.save(file, exif=tags, comment="SECRET", icc_profile=b"SECRET", progressive=progressive)
    file.write_bytes(file.read_bytes() + b"SECRET")
    mock.script = lambda number, attempt: completion("noise")
    zoo.load(mock.name()).ask(file, "What?")
    got = Image.open(io.BytesIO(content := content_of(mock.requests[0]["messages"][0]["content"][0])))
    assert np.array_equal(got, ImageOps.exif_transpose(Image.open(file)))
    assert got.format == sent and b"SECRET" not in content and not got.getexif() and "icc_profile" not in got.info


def test_cut_and_declined_replies_are_marked_and_a_redirect_is_not_followed(mock):
    newer = 400, {"error": {"message": "Use 'max_completion_tokens' instead."}}
    replies = [newer, completion("Well", "length"), completion(None, refusal="No."), (307, "")]
    mock.script, remote = lambda number, attempt: replies[number - 1], zoo.load(mock.name(",temperature=none"))
    assert remote.ask(None, "Why?", max_tokens=3).cut and remote.ask(None, "How?").abstained
    assert mock.requests[1].keys() == {"model", "messages", "max_completion_tokens"}
    with pytest.raises(zoo.ZooError, match="status 307"):
        remote.ask(None, "Where?")
    with pytest.raises(zoo.ZooError, match="no option 'beams'"):
        remote.ask(None, "Why?", beams=2)
    assert len(mock.requests) == 4


def test_commands_ask_it_and_those_that_need_weights_refuse_it(mock, data, tmp_path, cli):
    name, photos, limit = mock.name(), tmp_path / "photos", ("--max-tokens", 7)
    status, out, _ = cli("ask", name, photos / "red.png", "Colour?", "--json", *limit)
    assert status == 0 and [(each["text"], each["confidence"]) for each in json.loads(out)] == [("red", None)]
    assert cli("eval", name, "--data", data, *limit)[0] == 0
    for _ in range(2):
        assert cli("ask", name, photos, "Colour?", "--out", tmp_path / "a.csv", *limit)[0] == 0
    assert [
        row["answer"] for row in csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    ] == sorted(COLOURS)
    for command, *more in (
        ("train", "--train", data, "--out", tmp_path / "run"),
        ("export", "--to", "onnx", "--out", tmp_path / "export"),
        ("calibrate", "--data", data),
        ("serve", "--no-page"),
    ):
        status, _, err = cli(command, name, *more)
        assert status == 2 and "is a predictor" in err, command
    with pytest.raises(zoo.ZooError, match="is a predictor"):
        zoo.train(zoo.load(name), data)
    assert [each["max_tokens"] for each in mock.requests] == [7] * (1 + 12 + 4)


def test_a_saved_folder_cannot_name_a_server(mock, data, tmp_path):
    (model := zoo.build("none+embed+none+classifier", tiny=True)).prepare(data)
    record = json.loads((manifest := model.save(tmp_path / "saved") / "zoo.json").read_text())
    manifest.write_text(json.dumps(record | {"name": mock.name(), "recipe": mock.name()}))
    zoo.evaluate(str(tmp_path / "saved"), data)
    assert not mock.requests


def test_a_registered_predictor_opens_by_name(data, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(lookup.LOCAL, "entries", {})

    @zoo.register
    class Always(zoo.Predictor):
        class Spec(zoo.Predictor.Spec):
            say: str = "yes"

        def ask_many(self, examples):
            return [self.spec.say] * len(examples)

    report = zoo.evaluate("always(say=no)", data)
    assert (report.model, round(report.metrics["accuracy"])) == ("always(say=no)", 33)
    assert json.loads(cli("ask", "always", tmp_path / "photos" / "red.png", "So?", "--json")[1])[0]["text"] == "yes"


@pytest.mark.parametrize("chat", [True, False])
def test_a_model_scores_the_same_directly_and_through_zoo_serve(data, tmp_path, monkeypatch, short_answers, chat):
    if chat:
        small_vlms.write("LLaVA", tmp_path / "vlm")
        model = zoo.load(tmp_path / "vlm")
    else:
        torch.manual_seed(0)
        model = zoo.train("vit+gru+product+classifier", data, val=data, tiny=True, epochs=15, lr=0.02).model
    options, asked, ask_many = {"max_tokens": 6, "metrics": ()}, [], model.ask_many
    direct = zoo.evaluate(model, data, **options)
    monkeypatch.setattr(model, "ask_many", lambda pairs, **more: asked.extend(pairs) or ask_many(pairs, **more))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serving({"m": model}, listen(LOOPBACK, 0), key=KEY) as address:
        name = f"openai(url={address}v1,model=m,chat={chat})"
        served = zoo.evaluate(name, data, **options)
    assert texts(served) == texts(direct) and len(set(texts(direct))) > 2
    assert {each.question for each in asked} == {
        each.question + " Give a very brief answer." * chat for each in zoo.read(data)
    }
    assert served.metrics == direct.metrics and (chat or direct.metrics["accuracy"] > 50)
    assert [each.cut for each in served.predictions] == [each.cut for each in direct.predictions]

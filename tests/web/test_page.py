"""The page, driven in headless Chromium, and the routes beneath it."""

import base64
import json
import os
import re
import shutil
import socket
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import zoo
from zoo.inference.answer import Alternative, Answer
from zoo.web.sampling import pick_samples
from zoo.web.server import LOOPBACK, listen, serving

CAT = Path(__file__).parents[2] / "docs" / "images" / "cat.jpg"
MARKUP = "<i class=injected>${1+1} {{value}}</i>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE = 60_000  # milliseconds, for a busy machine
KEY = "open sesame"
CHOICES = ["red", "green", "blue", "dark red", "yes"]


@pytest.fixture(scope="module")
def site(build, folder):
    """Four models and twelve samples behind a key, in an environment that asks Gradio to open up."""
    Image.new("RGB", (4032, 3024), "navy").save(folder / "large.jpg")
    for number in range(11):
        Image.new("RGB", (60, 40), (20 * number, 99, 0)).save(folder / f"{number}.png")
    rows = [{"image": f"{number}.png", "question": f"{MARKUP} {number}", "answer": "red"} for number in range(11)]
    rows[1] |= {"question": "Which hue?", "choices": CHOICES}
    rows.append({"image": "large.jpg", "question": "Is it large?", "answer": "yes"})
    (folder / "samples.json").write_text(json.dumps(rows))
    models = {label: build("vit+gru(limit=128)+coattn+genhead") for label in ("first", "second")}
    models["single"] = build("resnet18+lxmert(limit=128)+none+classifier")
    models["blind"] = build("none+gru+none+classifier")
    for model in models.values():
        model.max_tokens = 2
    samples = pick_samples(zoo.read(folder / "samples.json"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", os.environ | {"GRADIO_ALLOWED_PATHS": str(folder)})
        with (
            serving(
                models, listen(LOOPBACK, 0), samples=samples, key=KEY, upload_mb=1, allow_hosts=["zoo.test"]
            ) as address,
            httpx.Client(base_url=address, auth=("", KEY), trust_env=False, timeout=60) as http,
        ):
            yield SimpleNamespace(address=address, models=models, http=http)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, site):
    login, elsewhere = {"username": "me", "password": KEY}, []
    page = browser.new_page(viewport={"width": 1280, "height": 900}, http_credentials=login)
    page.set_default_timeout(PATIENCE)

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    page.route(re.compile(f"^(?!{re.escape(site.address)})http"), refuse)
    page.goto(site.address)
    yield page
    page.close()
    assert not elsewhere


def upload(page, *paths):
    page.locator("#photo input[type=file]").set_input_files(paths)


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.get_by_role("button", name="Ask").click()


def is_shown(image):
    expect(image).not_to_have_js_property("naturalWidth", 0)


def test_questions_queue_stay_text_outlast_a_reload_and_follow_up_on_two_photos(page, site, folder, hold, dictate):
    upload(page, CAT)
    is_shown(page.locator("#photo img"))
    questions = ["What is it?", MARKUP, "Why?"]
    with hold(site.models["first"]):
        for count, question in enumerate(questions[:2], 1):
            ask(page, question)
            expect(page.get_by_text("Answering…")).to_have_count(count)
    expect(page.locator(".zoo-answer")).to_have_count(8)
    with hold(site.models["second"]):
        ask(page, questions[2])
        expect(page.get_by_text("Answering…")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Answering…")).to_be_visible()
    expect(page.locator(".zoo-answer")).to_have_count(12)
    expect(page.locator(".zoo-turn h2")).to_have_text(questions[::-1])
    assert not page.locator(".injected").count()
    blind = page.locator(".zoo-card").last
    expect(blind.locator(".zoo-answer .zoo-text")).to_have_text(site.models["blind"].ask(CAT, questions[0]).text)
    expect(blind).to_contain_text("does not show where it looks")
    assert "zoo-turn" not in call(site, None, "Another visitor")

    first, newest, seen = site.models["first"], page.locator(".zoo-turn").first, threading.Event()
    expect(page.locator("#photo img")).to_have_count(1)
    page.locator("#photo").get_by_label("Clear").click()
    upload(page, folder / "red.png", folder / "blue.png")
    expect(page.locator("#photo img")).to_have_count(2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(first, "max_tokens", 3)
        dictate(first, "dark red yes", {2: lambda: seen.wait(60)})
        ask(page, "Which is red?")
        expect(newest.locator(".zoo-writing").first).to_have_text("dark")
        # It waits for the answers that it follows.
        page.get_by_label("Follow-up").check()
        ask(page, "Why?")
        expect(newest).to_contain_text("Follow-up to “Which is red?”")
        with hold(first) as held, hold(site.models["blind"]) as other:
            seen.set()
        expect(page.locator(".zoo-answer")).to_have_count(18)
    assert [photo.id for photo in held.examples[0].photos] == ["red", "blue"]
    assert held.examples[0].history == (("Which is red?", "dark red yes"),)
    assert other.examples[-1].history[0][1] in site.models["blind"].answers
    expect(newest.locator(".zoo-problem")).to_contain_text("takes exactly one photo, not 2")
    expect(newest.locator("header img")).to_have_count(2)


def test_samples_answers_and_maps_are_visible_and_the_chosen_sample_is_answered(page, site, monkeypatch):
    model, asked = site.models["first"], []
    ask_many = model.ask_many

    def garden_path(examples, **options):
        asked.extend((each.photo_id, each.question) for each in examples)
        likelier = (Alternative(MARKUP, 0.23),)
        return [replace(each, confidence=0.07, alternatives=likelier) for each in ask_many(examples, **options)]

    monkeypatch.setattr(model, "ask_many", garden_path)
    samples = page.locator("#samples img")
    samples.first.click()
    expect(page.get_by_label("Question")).to_have_value(f"{MARKUP} 0")
    expect(samples).to_have_count(12)
    for sample in samples.all():
        expect(sample).to_be_in_viewport(ratio=0.99)
    samples.last.click()
    page.get_by_role("button", name="Ask").click()
    expect(page.locator(".zoo-answer")).to_have_count(4)
    assert asked == [("large", "Is it large?")]
    for answer in page.locator(".zoo-answer").all():
        expect(answer).to_be_in_viewport()
    card = page.locator(".zoo-card").first
    expect(card).to_contain_text("another can be likelier as a whole")
    expect(card).to_contain_text("The answer was cut")
    expect(card).not_to_contain_text("The question was cut")
    expect(card.locator(".zoo-other .zoo-text")).to_have_text(MARKUP)
    small = page.locator(".zoo-attention").first.bounding_box()["width"]
    assert small / 3 > 120  # three maps to a row
    page.locator(".zoo-attention").first.click()
    assert page.locator("dialog img").bounding_box()["width"] > 2 * small
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)

    page.set_viewport_size({"width": 375, "height": 667})
    ask(page, "Why? " * 400)
    expect(page.locator(".zoo-answer")).to_have_count(8)
    expect(page.locator(".zoo-answer").first).to_be_in_viewport(ratio=0.99)
    expect(card).to_contain_text("The question was cut")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_mistakes_are_explained_and_a_tiff_has_a_preview(page, site, tmp_path):
    ask(page, "What is it?")
    expect(page.locator(".zoo-problem")).to_contain_text("pick a sample first")
    (tmp_path / "large.png").write_bytes(bytes(2**20 + 1))
    upload(page, tmp_path / "large.png")
    expect(page.get_by_text(re.compile("exceed.*size")).first).to_be_visible()
    (tmp_path / "drawing.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    upload(page, tmp_path / "drawing.svg")
    expect(page.locator(".zoo-problem")).to_contain_text("photo drawing: it is not an image in a known format")
    assert "zoo-serve-" not in page.locator("body").inner_text()
    Image.new("I;16", (60, 40), 999).save(tmp_path / "scan.tiff")
    upload(page, tmp_path / "scan.tiff")
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 60)
    expect(page.locator(".zoo-problem")).to_have_count(0)
    ask(page, " ")
    expect(page.locator(".zoo-problem")).to_contain_text("Type a question first")
    page.get_by_label("Choices").fill("red, green")
    ask(page, "Which hue?")
    expect(page.locator(".zoo-problem")).to_contain_text("only one choice")
    page.get_by_label("Choices").fill("")
    ask(page, "Which hue?")
    expect(page.locator(".zoo-answer")).to_have_count(4)


def test_choices_get_their_shares_cards_come_as_they_are_ready_and_nothing_typed_is_lost(page, site, folder, hold):
    samples, question, choices = (
        page.locator("#samples img"),
        page.get_by_label("Question"),
        page.get_by_label("Choices"),
    )
    samples.nth(1).click()
    expect(choices).to_have_value("\n".join(CHOICES))
    with hold(site.models["first"]):
        page.get_by_role("button", name="Ask").dblclick()
        expect(page.locator(".zoo-answer")).to_have_count(3)
        expect(page.locator(".zoo-writing")).to_have_count(1)
        expect(page.locator(".zoo-attention").first).to_be_visible()
    expect(page.locator(".zoo-answer")).to_have_count(4)
    for card, model in zip(page.locator(".zoo-card").all(), site.models.values(), strict=True):
        answer = model.ask(folder / "1.png", "Which hue?", choices=CHOICES)
        ranked = [(answer.text, answer.confidence), *answer.alternatives]
        assert sorted(text for text, _ in ranked) == sorted(CHOICES)
        expect(card.locator(".zoo-text")).to_have_text([text for text, _ in ranked])
        shown = [float(each.strip("<>%")) for each in card.locator(".zoo-confidence").all_inner_texts()]
        assert shown == pytest.approx([100 * share for _, share in ranked], abs=1)

    samples.first.click()
    expect(choices).to_have_value("")
    upload(page, CAT)
    expect(page.locator("#photo img")).to_have_count(2)
    question.fill("Is it mine?")
    choices.fill("yes\n\nno\n")
    page.wait_for_function("JSON.stringify(sessionStorage).match(/yes.+no/)")
    page.reload()
    expect(page.locator("#photo img")).to_have_count(2)
    is_shown(page.locator("#photo img").last)
    samples.nth(1).click()
    expect(page.locator("#photo img")).to_have_count(1)
    expect(question).to_have_value("Is it mine?")
    question.press("Enter")
    expect(page.locator(".zoo-answer")).to_have_count(8)
    expect(page.locator(".zoo-turn h2")).to_have_text(["Is it mine?", "Which hue?"])
    assert sorted(page.locator(".zoo-card").first.locator(".zoo-text").all_inner_texts()) == ["no", "yes"]


def test_a_sentence_and_an_abstention_have_no_figure(page, site, monkeypatch):
    sentence, guess = "The eyes of the cat are green.", Alternative("red", 0.22)
    answers = {
        "first": Answer(text=sentence, confidence=0.002, calibrated=0.01, alternatives=(Alternative("Green", 0.001),)),
        "second": Answer(text="", confidence=0.002, abstained=True, alternatives=(Alternative(sentence, 0.002),)),
        "single": Answer(text="", confidence=0.22, abstained=True, alternatives=(guess,)),
        "blind": Answer(text=sentence, confidence=0.997),  # picked from a list, so it has one wording
    }
    for name, answer in answers.items():
        monkeypatch.setattr(site.models[name], "ask_many", lambda examples, answer=answer, **options: [answer])
    page.locator("#samples img").first.click()
    ask(page, "What color are the eyes?")
    expect(page.locator(".zoo-answer")).to_have_text([sentence, "", "", f"{sentence}>99%"])
    expect(page.locator(".zoo-other")).to_have_text([sentence, "red22%"])
    assert page.locator("#turns").inner_text().count("%") == 2


def test_the_reference_answers_at_the_first_try_and_its_examples_run(page, site, hold):
    def execute(route):
        with page.expect_response(re.compile("/v1/")) as reply:
            route.locator("button.execute").click()
        assert reply.value.status == 200, reply.value.text()
        return reply.value.json()

    def opened(path):
        route = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
        route.locator(".opblock-summary-control").click()
        return route

    page.goto(f"{site.address}docs")
    route, model, question = opened("/v1/ask"), site.models["first"], "Is it red, or blue & green?"
    route.locator("input[type=file]").set_input_files(CAT)
    route.locator("[data-property-name=questions] input[type=text]").fill(question)
    [answer], expected = execute(route)["answers"], model.ask(CAT, question)
    assert (answer["question"], answer["text"]) == (question, expected.text)
    assert answer["confidence"] == pytest.approx(expected.confidence, rel=1e-3)
    for choice in ("red, dark", "blue"):
        route.locator("[data-property-name=choices] .json-schema-form-item-add").click()
        route.locator("[data-property-name=choices] input[type=text]").last.fill(choice)
    [answer] = execute(route)["answers"]
    assert {answer["text"], *(each["text"] for each in answer["alternatives"])} == {"red, dark", "blue"}
    for _ in range(2):
        route.locator("[data-property-name=choices] .json-schema-form-item-remove").last.click()
    assert execute(route)["answers"][0]["text"] == expected.text
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    with hold(model) as held:
        pass
    route.locator(".body-param-content-type select").select_option("application/json")
    expect(route.locator("textarea")).to_have_value(re.compile("base64"))
    assert (
        execute(route)["answers"][0]["text"]
        == execute(opened("/v1/chat/completions"))["choices"][0]["message"]["content"]
    )
    assert [each.photo.image().getpixel((0, 0)) for each in held.examples] == [(255, 0, 0)] * 2
    assert execute(opened("/v1/models/{name}"))["id"] == "first"
    assert not page.locator(".errors-wrapper").count()


def start(site, photo, question, mode="New conversation", visitor=None):
    data = [photo and [{"image": photo}], question, mode, ""]
    headers = {"Cookie": f"zoo_visitor={visitor}"} if visitor else {}
    return site.http.post("/gradio_api/call/ask", json={"data": data}, headers=headers)


def call(site, photo, question="Which hue?", *more):
    """As a program calls the page: what it then shows, or the status of a refusal."""
    reply = start(site, photo, question, *more)
    return (
        site.http.get(f"/gradio_api/call/ask/{reply.json()['event_id']}").text
        if reply.is_success
        else reply.status_code
    )


def test_the_key_and_the_limit_cover_the_page(site):
    for path in ("/", "/config", "/gradio_api/info", "/gradio_api/file=a"):
        assert site.http.get(path, auth=("", "wrong")).status_code == 401
    from_elsewhere = site.http.get("/config", headers={"Host": "zoo.test", "Origin": "http://other.test"})
    assert from_elsewhere.is_success and "access-control-allow-origin" not in from_elsewhere.headers
    for size, status in ((2**20 - 1, 200), (2**20 + 1, 413), (2**21, 413)):
        assert site.http.post("/gradio_api/upload", files={"files": ("a.png", bytes(size))}).status_code == status
    small, large = (base64.b64encode(CAT.read_bytes().ljust(size)).decode() for size in (0, 3_500_000))
    assert "zoo-answer" in call(site, {"url": f"data:image/jpeg;base64,{small}"})
    assert call(site, {"url": f"data:image/jpeg;base64,{large}"}) == 413


def test_the_page_serves_its_own_files_alone_and_fetches_no_url(site, folder):
    [mine] = site.http.post("/gradio_api/upload", files={"files": ("a #1.jpg", CAT.read_bytes())}).json()
    assert "zoo-answer" in call(site, {"path": mine, "meta": {"_type": "gradio.FileData"}})
    assert site.http.get(f"/gradio_api/file={mine.replace('#', '%23')}").status_code == 200
    with socket.create_server((LOOPBACK, 0)) as decoy:
        around = f"{Path(mine).parent}/{os.path.relpath(folder / 'red.png', Path(mine).parent)}"
        for name in (f"http://{LOOPBACK}:{decoy.getsockname()[1]}/a.png", str(folder / "red.png"), around):
            file = {"path": name, "meta": {"_type": "gradio.FileData"}}
            assert [call(site, file), call(site, {"path": name}), call(site, None, file)] == [403] * 3
            for route, status in (("file=", 403), ("file/", 404), ("proxy=", 404)):
                assert site.http.get(f"/gradio_api/{route}{name.replace('..', '%2E%2E')}").status_code == status
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()


def test_a_model_that_fails_says_so_in_its_card_and_the_others_answer(site, monkeypatch):
    monkeypatch.setattr(site.models["first"], "ask_many", lambda *pairs, **options: 1 / 0)
    shown = call(site, {"url": "data:;base64," + base64.b64encode(CAT.read_bytes()).decode()}).rpartition("event:")[2]
    assert shown.count("zoo-answer") == 3 and "The server failed" in shown


def test_a_follow_up_adds_its_new_photos_and_a_new_conversation_forgets(site, folder, hold):
    red, blue = (
        {"url": "data:;base64," + base64.b64encode((folder / f"{each}.png").read_bytes()).decode()}
        for each in ("red", "blue")
    )
    with hold(site.models["blind"]) as held:
        pass
    call(site, red, "Which?", "New conversation", "me")
    shown = call(site, None, "Why?", "Follow-up", "me")
    assert "takes no earlier turns" in shown and "To ask without the earlier turns" in shown
    call(site, blue, "And?", "Follow-up", "me")
    call(site, blue, "Which?", "New conversation", "me")
    assert [(len(each.photos), len(each.history), each.question) for each in held.examples] == [
        (1, 0, "Which?"),
        (1, 1, "Why?"),
        (2, 2, "<image 2> And?"),
        (1, 0, "Which?"),
    ]


def test_no_event_ends_by_showing_a_later_question_as_unanswered(site, monkeypatch):
    """The browser shows whichever event's last value comes last."""
    photo, model = {"url": "data:;base64," + base64.b64encode(CAT.read_bytes()).decode()}, site.models["first"]
    ask_many, turn_of = model.ask_many, {"One?": threading.Event(), "Two?": threading.Event()}

    def in_turn(examples, **options):
        assert turn_of[examples[0].question].wait(60)
        return ask_many(examples, **options)

    monkeypatch.setattr(model, "ask_many", in_turn)
    event = start(site, photo, "One?", visitor="you").json()["event_id"]
    with site.http.stream("GET", f"/gradio_api/call/ask/{event}") as reply:
        values = (line for line in reply.iter_lines() if line.startswith("data: ["))
        next(values)
        start(site, photo, "Two?", visitor="you")
        for last in values:
            if "Two?" in last:
                turn_of["One?"].set()
            if "zoo-answer" in last:
                turn_of["Two?"].set()
    assert last.count("zoo-answer") == 8 and "Answering" not in last


def test_a_photo_alone_gets_a_models_own_questions_and_another_is_refused(browser, folder):
    model, photo = zoo.build("vit+embed+product+classifier", tiny=True), folder / "red.png"
    with pytest.warns(zoo.ZooWarning, match="each of its columns"):
        model.prepare([{"photo": folder / f"{each}.png", "hue": each, "lit": "no"} for each in ("red", "blue")])
    model.trained = True
    expected = {name: answer.text for name, answer in model.ask(photo).items()}
    with (
        serving({"mine": model}, listen(LOOPBACK, 0), samples=pick_samples(None)) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as http,
        browser.new_page() as page,
    ):
        reply = http.post("/v1/ask", files={"photo": photo.read_bytes()}).json()
        assert {each["name"]: each["text"] for each in reply["answers"]} == expected
        refused = http.post("/v1/ask", files={"photo": photo.read_bytes()}, data={"questions": "Why?"})
        assert refused.status_code == 400 and "not trained for" in refused.text
        part = {
            "type": "image_url",
            "image_url": {"url": f"data:image/png;base64,{base64.b64encode(photo.read_bytes()).decode()}"},
        }
        chat = http.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": [part]}]}).json()
        assert json.loads(chat["choices"][0]["message"]["content"]) == expected
        page.goto(address)
        upload(page, photo)
        is_shown(page.locator("#photo img"))
        ask(page, "")
        expect(page.locator(".zoo-answer .zoo-text")).to_have_text(list(expected.values()))
        ask(page, "Why?")
        expect(page.get_by_text("not trained for the question 'Why?'")).to_be_visible()

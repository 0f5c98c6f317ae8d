"""`zoo serve`, started as a user starts it and driven in headless Chromium."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import zoo

CAT = Path(__file__).parents[2] / "docs" / "images" / "cat.jpg"
MARKUP = "<i class=injected>${1+1} {{value}}</i>"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE = 60_000  # milliseconds, for a busy machine


@contextmanager
def serving(*arguments, **environment):
    command = [Path(sys.executable).with_name("zoo"), "serve", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            lines = []
            for line in process.stderr:
                lines.append(line)
                if address := re.search(r"The page is at (\S+)", line):
                    break
            else:
                pytest.fail("".join(lines))
            yield address[1]
        finally:
            process.terminate()
            process.communicate(timeout=60)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two models and a data file, served in an environment that asks Gradio to open up."""
    folder = tmp_path_factory.mktemp("site")
    Image.new("RGB", (60, 40), "red").save(folder / "red.png")
    (folder / "data.csv").write_text(f"image,question,answer\nred.png,Which hue?,{MARKUP}\n")
    for label, name in {"looks": "vit+gru+coattn+classifier", "blind": "none+gru+none+classifier"}.items():
        model = zoo.build(name, tiny=True)
        model.prepare(folder / "data.csv")
        model.save(folder / label)
    (folder / "tmp").mkdir()
    arguments = [folder / "looks", folder / "blind", "--data", folder / "data.csv", "--upload-mb", "1"]
    loose = {"GRADIO_ALLOWED_PATHS": str(folder), "GRADIO_SERVER_NAME": "localhost", "TMPDIR": str(folder / "tmp")}
    with serving(*arguments, **loose) as address:
        yield SimpleNamespace(address=address, folder=folder)
        assert list(folder.glob("tmp/zoo-serve-*"))
    assert not list(folder.glob("tmp/zoo-serve-*")), "uploads outlive the server"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, site):
    page, elsewhere = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.set_default_timeout(PATIENCE)

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    page.route(lambda url: url.startswith("http") and not url.startswith(site.address), refuse)
    page.goto(site.address)
    yield page
    page.close()
    assert not elsewhere


def upload(page, path):
    page.locator("#photo input[type=file]").set_input_files(path)


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.get_by_role("button", name="Ask").click()


def test_an_upload_gets_two_answers_and_a_picture_with_markup_kept_as_text(page):
    upload(page, CAT)
    expect(page.locator("#photo img")).to_be_visible()
    ask(page, "What is it?")
    expect(page.locator(".zoo-answer .zoo-text")).to_have_text([MARKUP, MARKUP])
    looks, blind = page.locator(".zoo-card").all()
    assert looks.bounding_box()["y"] == blind.bounding_box()["y"]
    expect(looks.locator(".zoo-attention")).not_to_have_js_property("naturalWidth", 0)
    expect(blind).to_contain_text("does not show where it looks")
    ask(page, MARKUP)
    expect(page.locator(".zoo-turn h2")).to_have_text([MARKUP, "What is it?"])
    assert not page.locator(".injected").count()


def test_mistakes_are_explained_and_a_sample_brings_its_question(page, tmp_path):
    ask(page, "What is it?")
    expect(page.locator(".zoo-problem")).to_contain_text("pick a sample first")
    (tmp_path / "large.png").write_bytes(bytes(2**20 + 1))
    upload(page, tmp_path / "large.png")
    expect(page.get_by_text(re.compile("exceed.*size")).first).to_be_visible()
    (tmp_path / "text.png").write_text("no image")
    upload(page, tmp_path / "text.png")
    expect(page.get_by_role("button", name="Remove Image")).to_be_visible()
    ask(page, "What is it?")
    expect(page.locator(".zoo-problem")).to_contain_text("Is the file a JPEG")
    page.locator("#samples img").click()
    expect(page.get_by_label("Question")).to_have_value("Which hue?")
    ask(page, " ")
    expect(page.locator(".zoo-problem")).to_contain_text("Type a question first")
    ask(page, "Which hue?")
    expect(page.locator(".zoo-answer")).to_have_count(2)


def fetch(address, **options):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(address, **options)) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, b""


def test_it_is_on_loopback_without_analytics_and_serves_only_its_own_copies(site):
    assert site.address.startswith("http://127.0.0.1:")
    assert json.loads(fetch(f"{site.address}config")[1])["analytics_enabled"] is False
    [thumbnail] = site.folder.glob("tmp/zoo-serve-*/*/image.webp")
    assert fetch(f"{site.address}gradio_api/file={thumbnail}")[0] == 200
    for name in ("data.csv", "red.png", "looks/zoo.json"):
        assert fetch(f"{site.address}gradio_api/file={site.folder / name}")[0] == 403


@pytest.mark.parametrize(("size", "status"), [(2**20 - 1, 200), (2**20 + 1, 413)])
def test_the_server_itself_limits_an_upload(site, size, status):
    body = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\n%s\r\n--x--\r\n' % bytes(size)
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert fetch(f"{site.address}gradio_api/upload", data=body, headers=headers)[0] == status


def test_a_port_in_use_is_one_message(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [Path(sys.executable).with_name("zoo"), "serve", site.folder / "blind", "--port"]
        result = subprocess.run([*command, str(taken.getsockname()[1])], capture_output=True, text=True, timeout=300)
    assert result.returncode == 2
    assert "error: Cannot listen on 127.0.0.1" in result.stderr and "Traceback" not in result.stderr


def test_data_without_photos_is_refused(cli, tmp_path):
    (tmp_path / "data.csv").write_text("image,question,answer\ngone.png,Why?,so\n")
    status, _, error = cli("serve", "blip-vqa", "--data", tmp_path / "data.csv")
    assert status == 2 and "no photo to offer as a sample" in error


def test_without_gradio_the_message_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    status, _, error = cli("serve", "blip-vqa")
    assert status == 2 and "vqa-zoo[web]" in error

"""The names that a server on loopback answers to. Every request goes to the test's own server."""

import httpx
import pytest

import zoo
from zoo.web.sampling import pick_samples
from zoo.web.server import LOOPBACK, listen, serving


@pytest.fixture(scope="module")
def get(build, folder):
    models, samples = {"blind": build("none+gru+none+classifier")}, pick_samples(zoo.read(folder / "data.csv"))
    with (
        serving(models, listen(LOOPBACK, 0), samples=samples, allow_hosts=["VQA.example:8443"]) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as http,
    ):
        yield lambda path, host: http.get(path, headers={"Host": host})


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:7860", "vqa.example"])
def test_loopback_and_allowed_names_are_answered(get, host):
    assert get("/v1/models", host).status_code == 200
    assert "Which hue" in get("/config", host).text


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.example", "127.0.0.1.example", "a.vqa.example", "192.0.2.1:7860", "[]", ""]
)
def test_any_other_name_is_refused_by_the_page_and_the_api(get, host):
    for path in ("/", "/config", "/v1/models", "/docs", "/health"):
        reply = get(path, host)
        assert reply.status_code == 400 and "--allow-host" in reply.json()["error"]["message"]


def test_it_is_refused_by_default(build):
    with serving({"blind": build("none+gru+none+classifier")}, listen(LOOPBACK, 0)) as address:
        replies = [httpx.get(f"{address}health", headers=each, trust_env=False) for each in ({}, {"Host": "a.example"})]
    assert [reply.status_code for reply in replies] == [200, 400]

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

import zoo

ANSWERS = ["red", "green", "blue", "dark red", "yes", "no"]


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    """Three photos, and questions about them."""
    folder = tmp_path_factory.mktemp("web")
    for colour in ANSWERS[:3]:
        Image.new("RGB", (60, 40), colour).save(folder / f"{colour}.png")
    rows = [
        f"{ANSWERS[row % 3]}.png,Which hue is it? Is it {answer}? Be brief,{answer}"
        for row, answer in enumerate(ANSWERS)
    ]
    (folder / "data.csv").write_text("\n".join(["image,question,answer", *rows]))
    return folder


@pytest.fixture(scope="package")
def build(folder):
    def build(name):
        torch.manual_seed(0)
        model = zoo.build(name, tiny=True)
        model.prepare(folder / "data.csv")
        model.trained = True
        return model

    return build


@pytest.fixture
def hold(monkeypatch):
    """Keeps a model busy with its next batch until the block ends, and records the questions of every batch."""

    @contextmanager
    def hold(model):
        held, release, ask_many = SimpleNamespace(busy=threading.Event(), batches=[]), threading.Event(), model.ask_many

        def slowly(pairs, **options):
            held.batches.append([question for _, question in pairs])
            held.busy.set()
            assert release.wait(60)
            return ask_many(pairs, **options)

        monkeypatch.setattr(model, "ask_many", slowly)
        try:
            yield held
        finally:
            release.set()

    return hold

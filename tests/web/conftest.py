import threading
import time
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
        held = SimpleNamespace(busy=threading.Event(), batches=[], examples=[])
        held.release = release = threading.Event()
        ask_many = model.ask_many

        def slowly(examples, **options):
            held.examples += examples
            held.batches.append([getattr(each, "question", None) for each in examples])
            held.busy.set()
            assert release.wait(60)
            return ask_many(examples, **options)

        monkeypatch.setattr(model, "ask_many", slowly)
        try:
            yield held
        finally:
            release.set()

    return hold


@pytest.fixture
def dictate(monkeypatch):
    """Makes a model write a text, calling `after[n]` once it has n tokens. Returns the tokens as they are written."""

    def dictate(model, text, after=None, pause=0):
        head, written, place = model.head, [], None
        ids, start, step = head.tokenizer.encode_answer(text), head.start, head.step

        def forced(result, at):
            nonlocal place
            place = at
            (after or {}).get(at, lambda: time.sleep(pause))()
            written.append(ids[at])
            result.logits[:, ids[at]] += 1e4
            return result

        def starting(context):
            nonlocal place
            place = None  # a head may start by taking a step
            return forced(start(context), 0)

        def stepping(*given):
            return step(*given) if place is None else forced(step(*given), place + 1)

        monkeypatch.setattr(head, "start", starting)
        monkeypatch.setattr(head, "step", stepping)
        return written

    return dictate

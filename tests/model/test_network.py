"""The network takes tensors and gives tensors."""

import builtins
import io
import json
import os
from dataclasses import replace

import pytest
import torch
from stored.surface import colours

import zoo
from zoo.catalog.lookup import LOCAL


@pytest.mark.parametrize(
    "name", ["resnet18+gpt2+coattn+genhead", "vit(frozen=false)+bert(frozen=true)+stacked+classifier", "blip-vqa"]
)
def test_forward_opens_no_file(name, tmp_path, monkeypatch):
    rows = colours(3)
    model = zoo.build(name, tiny=True)
    model.prepare(rows)
    model(model.collate(rows[:2])).loss.backward()  # Python may still import a module on first use
    batch = model.collate(rows[2:])

    def refuse(path, *_, **__):
        raise AssertionError(f"forward touched {path}")

    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "unused"))
    with monkeypatch.context() as patch:
        for module, function in ((builtins, "open"), (io, "open"), (os, "open"), (os, "stat"), (os, "mkdir")):
            patch.setattr(module, function, refuse)
        loss = model.train()(batch).loss
    assert loss.isfinite() and not (tmp_path / "unused").exists()


def test_rows_know_their_photo_until_they_are_rewritten():
    photos = zoo.Regions.pad([torch.full((2, 3), float(n)) for n in range(3)], [torch.zeros(2, 4)] * 3)
    rows = photos.select_rows(torch.tensor([2, 2, 0])).select_rows(torch.tensor([2, 1, 0, 0]))
    assert rows.photos is photos and rows.photo_of_row.tolist() == [0, 2, 2, 2]
    assert torch.equal(rows.features, photos.features[rows.photo_of_row])
    rewritten = replace(rows, features=torch.randn(4, 2, 3))
    assert rewritten.photos is rewritten and rewritten.photo_of_row.tolist() == [0, 1, 2, 3]


@pytest.fixture
def penalised(monkeypatch):
    monkeypatch.setattr(LOCAL, "entries", {})

    @zoo.register
    class Penalised(zoo.Fusion):
        def __init__(self, spec, wiring):
            super().__init__(spec, wiring)
            self.width, self.size = wiring.query_width, torch.nn.Parameter(torch.ones(()))

        def forward(self, queries, text):
            return zoo.Fused(states=queries, terms={"size": self.size * text.mask.sum(1)})


@pytest.mark.parametrize("head", ["classifier", "genhead", "genhead(question_loss=true)", "decoder"])
def test_a_fusions_term_is_added_to_each_rows_loss(penalised, head):
    rows = colours(2)
    model = zoo.build(f"none+gru+penalised+{head}", tiny=True)
    model.prepare(rows)
    loss = model(model.collate(rows))
    torch.testing.assert_close(loss.terms["size"], torch.tensor([2.0, 5, 2, 5]) * loss.counts)
    model.fusion.size.data.zero_()
    torch.testing.assert_close(model(model.collate(rows)).totals, loss.totals - loss.terms["size"])


def test_terms_are_trained_on_and_logged_apart(penalised, tmp_path):
    name = "none+gru+penalised+genhead(question_loss=true)"
    run = zoo.train(name, colours(), tiny=True, epochs=2, out=tmp_path / "run")
    first = json.loads((tmp_path / "run" / "metrics.jsonl").read_text().splitlines()[0])
    assert 2 < first["loss/size"] < 5 and 0 < first["loss/question"] < first["loss"] - first["loss/size"]
    assert run.model.fusion.size < 1

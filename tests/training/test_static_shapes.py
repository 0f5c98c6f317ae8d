"""Buckets and the compiled step. Graphs are traced but not lowered: making kernels takes minutes."""

import random
from functools import partial

import pytest
import torch
from torch.overrides import TorchFunctionMode

import zoo
from zoo.inputs.buckets import MOST_BUCKETS, Shape, choose_buckets
from zoo.training.optimiser import Optimiser
from zoo.training.settings import Settings

NAMES = ["vgg11+gpt2+coattn+genhead", "resnet18+gru+stacked+classifier", "fit-siglip"]
READS = {"item", "tolist", "numpy", "cpu", "nonzero", "masked_select", "__bool__", "__int__", "__float__", "__index__"}


@pytest.fixture
def graphs(monkeypatch):
    seen = []

    def backend(graph, inputs):
        seen.append(graph)
        return graph.forward

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    return seen


@pytest.mark.parametrize("name", NAMES)
def test_a_compiled_run_has_the_losses_of_an_eager_one_from_few_graphs(name, task, graphs):
    options = {"tiny": True, "epochs": 2, "batch_size": 8, "lr": 0.01}
    runs = [zoo.train(name, task, compile=each, **options) for each in (True, False)]
    compiled, eager = ([epoch["loss"] for epoch in run.history] for run in runs)
    assert compiled == pytest.approx(eager, rel=1e-4) and eager[1] < eager[0]
    assert 2 <= len(graphs) <= 8


def test_a_model_compiles_whole_in_a_users_own_loop(task, graphs):
    model = zoo.build(NAMES[1], tiny=True)
    model.prepare(task)
    batch = model.collate(zoo.read(task)[:4])
    torch.testing.assert_close(torch.compile(model, fullgraph=True)(batch).loss, model(batch).loss)
    assert len(graphs) == 1


def test_a_part_that_does_not_declare_static_shapes_stays_eager(task, graphs, capsys):
    zoo.train("resnet18+gru+mcb+classifier", task, tiny=True, epochs=1, compile=True)
    assert not graphs and "mcb does not declare static shapes" in capsys.readouterr().err


class NoReads(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert getattr(function, "__name__", "") not in READS, f"the step calls {function.__name__}"
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", NAMES)
def test_a_step_reads_no_value_back_to_the_host(name, task):
    model = zoo.build(name.replace("fit-siglip", "siglip(grid=1,standardise=true)+gru+dotattn+classifier"), tiny=True)
    model.prepare(task)
    optimiser, batch = Optimiser(model.train(), Settings()), model.collate(zoo.read(task)[:4])
    if not model.text.wiring.continued:  # packing wants the lengths on the host, where a bucket has none to read
        batch = zoo.Batch({**batch, "question": batch.question.bucketed(12, 48, 12)})
    with NoReads():
        optimiser.step([batch])
    with NoReads(), pytest.raises(AssertionError, match="calls item"):
        model(batch).loss.item()


@pytest.mark.parametrize("seed", range(5))
def test_buckets_hold_their_batches_and_pad_little(seed):
    chance = random.Random(seed)
    rows = [([chance.randint(4, 9) + int(chance.expovariate(0.3))] * 8, [chance.randint(2, 3)] * 8) for _ in range(99)]
    buckets = choose_buckets(shapes := [Shape.of(*each) for each in rows])
    used = [next(bucket for bucket in buckets if bucket.covering(shape) == bucket) for shape in shapes]
    assert len(buckets) <= MOST_BUCKETS
    assert sum(each.longest for each in used) < 1.15 * sum(each.longest for each in shapes)

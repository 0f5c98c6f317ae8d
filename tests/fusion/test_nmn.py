import pytest
import torch
import torch.nn.functional as F
from fusion.plain import unit

import zoo

MODULES = ["noop", "find", "transform", "filter", "and", "describe"]
DIM, STEPS, DEPTH = 10, 5, 3


def moved(pointer, by):
    """Mass that would leave either end stays there."""
    return torch.zeros_like(pointer).index_add(0, (torch.arange(DEPTH) + by).clamp(0, DEPTH - 1), pointer)


def written(stack, pointer, top):
    return pointer[:, None] * top + (1 - pointer[:, None]) * stack, pointer


def intersected(stack, pointer):
    below = moved(pointer, -1)
    return written(stack, below, torch.minimum(pointer @ stack, below @ stack))


def statement(w, q, words, features):
    v = w.lin("region", features / features.norm()) + w["region_bias"]
    stack, pointer, memory = v.new_zeros(DEPTH, len(v)), torch.eye(DEPTH).double()[0], v.new_zeros(DIM)
    c, maps = w["controller.first"], []
    for asked in w.lin("controller.steps", q).chunk(STEPS):
        u = w.lin("controller.join", torch.cat([asked, c]))
        shares = w.lin("controller.choose.2", F.elu(w.lin("controller.choose.0", u))).softmax(0)
        c = w.lin("controller.score", u * words)[:, 0].softmax(0) @ words
        pooled = (pointer @ stack).softmax(0) @ v
        found = w.lin("find.score", unit(v * w.lin("find.argument", c)))[:, 0]
        shifted = w.lin("transform.score", unit(v * w.lin("transform.argument", c) * pooled))[:, 0]
        described = w.lin("describe", torch.cat([c, memory, unit(w.lin("aspect", c) * pooled)]))
        pushed = written(stack, moved(pointer, 1), found)
        outcomes = {
            "noop": (stack, pointer, memory),
            "find": (*pushed, 0),
            "transform": (*written(stack, pointer, shifted), 0),
            "filter": (*intersected(*pushed), 0),
            "and": (*intersected(stack, pointer), 0),
            "describe": (stack, pointer, described),
        }
        stack, pointer, memory = (
            sum(share * outcomes[module][item] for module, share in zip(MODULES, shares, strict=True))
            for item in range(3)
        )
        pointer = (pointer / 0.2).softmax(0)
        maps.append((pointer @ stack).softmax(0))
    return torch.cat([q, memory]), torch.stack(maps)


def test_equations(agrees):
    agrees(f"nmn(dim={DIM},steps={STEPS},stack={DEPTH})", statement)


@pytest.mark.filterwarnings("ignore:.*untrained")
@pytest.mark.parametrize("head", ["classifier", "gru", "genhead", "decoder"])
def test_an_answer_shows_the_chosen_modules(head):
    model, photo = zoo.build(f"features+lstm+nmn(steps=4)+{head}", tiny=True), zoo.Photo(id="cat")
    model.prepare(zoo.Dataset([zoo.Example(id=1, photo=photo, question="What is it?", answers=("a cat",))]))
    choose = model.fusion.controller.choose[-1]
    for module in ("filter", "describe"):
        with torch.no_grad():
            choose.weight.zero_()
            choose.bias.copy_(torch.tensor([45.0 if each == module else 1.0 for each in MODULES]).log())
        note = model.ask(photo, "What is it?", max_tokens=2).attention.note
        assert note.split(" → ") == [f"{module} 90%"] * 4

"""Every pair of built-in part classes meets in a model that trains and answers, or cannot meet in any."""

from dataclasses import replace
from itertools import combinations, product
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import torch
import yaml

import zoo

SLOTS = ("image", "text", "fusion", "head")
REGISTRY = yaml.safe_load((Path(__file__).parents[1] / "registry.yaml").read_bytes())
ROWS = [(0, "What color is the big ball?", "red"), (1, "Who?", "a small dog"), (0, "Is it red?", "yes")]
PHOTOS = [
    zoo.Photo(np.random.default_rng(n).integers(256, size=(40 + 8 * n, 48, 3), dtype=np.uint8), id=f"photo{n}")
    for n in range(2)
]
DATA = zoo.Dataset(zoo.Example(id=q, photo=PHOTOS[n], question=q, answers=(a,)) for n, q, a in ROWS)


def classes(slot):
    """Each class of a slot, under the first of its words."""
    words = {entry["target"]: word for word, entry in reversed(REGISTRY[slot].items())}
    return {word: resolve_name(target) for target, word in reversed(words.items())}


CLASSES = {slot: classes(slot) for slot in SLOTS}
TRAITS = {
    (slot, word): kind.traits_of(kind.Spec(**REGISTRY[slot][word].get("options", {})))
    for slot in SLOTS
    for word, kind in CLASSES[slot].items()
}


def fault(words):
    image, text, fusion, head = (TRAITS[each] for each in zip(SLOTS, words, strict=True))
    if head.needs_continuation and not text.continues:
        return "cannot continue a text"
    if fusion.connects and not text.takes_tokens:
        return "has no place for them"
    if not image.blind and not any(part.reads_regions or part.connects for part in (text, fusion, head)):
        return "no part looks"
    return None


def pairs(words):
    return set(combinations(zip(SLOTS, words, strict=True), 2))


def cover(candidates):
    """A few of the candidates that hold all of their pairs: for each pair still missing, the one that adds most."""
    holders, chosen = {}, []
    for words in candidates:
        for pair in sorted(pairs(words)):
            holders.setdefault(pair, []).append(words)
    missing = set(holders)
    for pair in sorted(holders, key=lambda pair: len(holders[pair])):
        if pair in missing:
            chosen.append(max(holders[pair], key=lambda words: len(pairs(words) & missing)))
            missing -= pairs(chosen[-1])
    return chosen


EVERY = list(product(*CLASSES.values()))
WORKING = cover(words for words in EVERY if fault(words) is None)


@pytest.mark.parametrize("words", WORKING, ids="+".join)
def test_it_trains_a_step_and_answers(words):
    torch.manual_seed(0)
    model = zoo.build("+".join(words), tiny=True)
    model.prepare(DATA)
    batch, weights = model.collate(DATA), [weight for weight in model.parameters() if weight.requires_grad]
    before = model.train()(batch).loss
    before.backward()
    torch.nn.utils.clip_grad_norm_(weights, 1, error_if_nonfinite=True)
    torch.optim.SGD(weights, lr=1e-3).step()
    with torch.no_grad():
        assert model(batch).loss < before
    assert 0 < model.ask(PHOTOS[1], "Who is it?", max_tokens=2, top=2).confidence <= 1


def test_only_a_text_model_that_cannot_continue_or_take_tokens_leaves_a_pair_out():
    left_out = set().union(*map(pairs, EVERY)) - set().union(*map(pairs, WORKING))
    stopping = [word for word, kind in CLASSES["text"].items() if not issubclass(kind, zoo.Continuation)]
    unconnected = product(CLASSES["text"].keys() - {"lm", "gpt2"}, ("linear", "mlp", "pixelshuffle", "resampler"))
    assert left_out == {(("text", word), ("head", "genhead")) for word in stopping} | {
        (("text", text), ("fusion", connector)) for text, connector in unconnected
    }


@pytest.mark.parametrize("reason", ["cannot continue a text", "has no place for them", "no part looks"])
def test_the_others_are_refused_before_anything_is_built(reason, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "__init__", lambda self: pytest.fail("a part was built"))
    for words in cover(words for words in EVERY if fault(words) == reason):
        with pytest.raises(zoo.ZooError, match=f"cannot work: .*{reason}.* Try '"):
            zoo.build("+".join(words))


@pytest.mark.parametrize(
    "words", sorted({words[1:] for words in EVERY if fault(words) == "no part looks"}), ids="+".join
)
@torch.no_grad()
def test_where_no_part_looks_the_regions_change_nothing(words):
    model = zoo.build("+".join(["none", *words]), tiny=True)
    model.prepare(DATA)
    for weight in model.parameters():  # a weight that starts at zero may be all that hides the photo
        weight += 0.1 * torch.randn_like(weight)
    before = model(model.collate(DATA)).totals
    model.image.register_forward_hook(
        lambda _, given, made: replace(made, features=-made.features, boxes=made.boxes / 2)
    )
    assert torch.equal(model(model.collate(DATA)).totals, before)

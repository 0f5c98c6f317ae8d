"""A part learns, stays still when frozen, and comes back from disk as it was."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace

import torch

from zoo.data.examples import Dataset
from zoo.model.loading import load
from zoo.model.model import Model
from zoo.network.tensors import tensors_of
from zoo.testing.checks.base import Mismatch, check, require, require_same
from zoo.testing.probe import Probe, probes
from zoo.testing.subject import Subject

_OVERFIT_STEPS = 600


@check(
    gradients=True,
    cause="a layer that is never used (as an output layer, unless wiring.continued), a `detach`, or two "
    "zero-initialised layers in a row.",
)
def gradients(subject: Subject) -> None:
    """Every trainable weight gets a gradient within five steps."""
    for model in subject.models(shaken=False, frozen=False):
        waiting = {name: each for name, each in model.parts[subject.kind].named_parameters() if each.requires_grad}
        for _ in _steps(model, subject.examples(), 5):
            # A bias before a softmax is reached, though its gradient is zero.
            waiting = {
                name: each
                for name, each in waiting.items()
                if each.grad is None or (each.dim() > 1 and not each.grad.any())
            }
            if not waiting:
                break
        require(not waiting, f"none for {', '.join(list(waiting)[:6])}" + (", and more" if len(waiting) > 6 else ""))


@check(gradients=True, cause="a buffer updated without asking self.training, or a `train` that skips the base class's.")
def frozen(subject: Subject) -> None:
    """With frozen=true, training leaves every weight and buffer bit-identical."""
    model = next(subject.models(frozen=True))
    part = model.parts[subject.kind]
    before = {name: tensor.clone() for name, tensor in tensors_of(part).items()}
    for _ in _steps(model, subject.examples(), 2):
        if subject.kind == "image":  # the cache would spare it the run
            Probe.of(subject, model).outputs()
    moved = [name for name, tensor in tensors_of(part).items() if not tensor.equal(before[name])]
    require(not moved, f"{', '.join(moved[:6])} changed")


@check("text", "head", cause="a `prepare` that builds its layer or its vocabulary anew; use zoo.grow.")
def growth(subject: Subject) -> None:
    """Preparing on other data keeps the weights that the part has, and the ids of the words that it knows."""
    probe = next(probes(subject))
    part, examples = probe.model.parts[subject.kind], subject.examples()
    before = {name: tensor.clone() for name, tensor in tensors_of(part).items()}
    probe.model.prepare([replace(each, question="Anything novel?", answers=("quite so",)) for each in examples])
    after = tensors_of(part)
    for name, old in before.items():
        require(after[name][tuple(map(slice, old.shape))].equal(old), f"{name} lost its values")
    require(_ids(Probe.of(subject, probe.model)) == _ids(probe), "known words or answers have other ids")


def _ids(probe: Probe) -> list[list[int]]:
    votes, tokens = probe.targets.votes, probe.targets.tokens
    answers = votes.nonzero() if votes is not None else tokens.ids if tokens else None
    assert answers is not None
    return [*probe.question.ids.tolist(), *answers.tolist()]


@check(
    cause="a random tensor that is no buffer, or a vocabulary that `save` does not write or `__init__` does not read."
)
def save_and_load(subject: Subject) -> None:
    """A saved model loads, and the part gives the same outputs."""
    for probe in probes(subject):
        with tempfile.TemporaryDirectory() as folder:
            loaded = load(probe.model.save(folder), device=subject.device)
        require_same(probe.outputs(), Probe.of(subject, loaded).outputs(), "after loading")


@check(
    gradients=True,
    cause="an output that drops the query or the photo, targets off by one, or dropout in the tiny form.",
)
def overfit(subject: Subject) -> None:
    """Inside a model, it learns eight examples and then answers them exactly."""
    model, examples = next(subject.models(shaken=False)), subject.examples()
    pairs = [(example.photo, example.question) for example in examples]
    for step, loss in enumerate(_steps(model, examples, _OVERFIT_STEPS), 1):
        if step % 20 == 0:
            answers = zip(model.ask_many(pairs, precision="fp32"), examples, strict=True)
            wrong = [
                f"{given.text!r} for {example.answer!r}" for given, example in answers if given.text != example.answer
            ]
            if not wrong:
                return
            last = f"a loss of {loss:.3g} after {step} steps, and {', '.join(wrong)}"
    raise Mismatch(last)


def _steps(model: Model, examples: Dataset, count: int) -> Iterator[float]:
    """Train, yielding the loss while the gradients are there to look at."""
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(trainable, lr=4e-3, betas=(0.9, 0.98), fused=True)
    batch = model.collate(examples)
    model.train()
    for _ in range(count):
        optimiser.zero_grad()
        loss = model(batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trainable, 1.0)
        optimiser.step()
        yield loss.item()

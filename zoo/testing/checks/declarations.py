"""What a part says about itself is true."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from zoo.model import building
from zoo.parts.connector import Connector
from zoo.parts.head import ScoringHead
from zoo.parts.records import Fused, Text
from zoo.parts.regions import Regions
from zoo.parts.text import Continuation
from zoo.testing.checks.base import NAMES, check, difference, require, require_same
from zoo.testing.probe import Outputs, Probe, probes, text_outputs
from zoo.testing.subject import Subject


@check(cause="a misspelt key or a blank reason in `exempt`.")
def exemptions(subject: Subject) -> None:
    """Each exemption names a check, and gives a reason."""
    exempt = subject.part_class.exempt
    require(isinstance(exempt, Mapping), f"{exempt!r}, which is no dict from a check's name to the reason")
    for name, reason in exempt.items():
        require(name in NAMES, f"there is no check called {name!r}")
        require(isinstance(reason, str) and reason.strip(), f"the exemption from {name} has no reason")


@check(cause="a field without Field(description=...), or of a type that JSON cannot hold.")
def spec(subject: Subject) -> None:
    """The spec is frozen, refuses unknown keys, describes every field and round-trips as JSON."""
    for own in subject.specs:
        schema = type(own)
        require(schema.model_config.get("frozen"), "the spec is not frozen")
        require(schema.model_config.get("extra") == "forbid", "the spec accepts unknown keys")
        for name, field in schema.model_fields.items():
            require(field.description, f"the field {name!r} has no description")
        again = schema.model_validate_json(own.model_dump_json())
        require(again == own, f"{own!r} came back as {again!r}")


@check(cause="`__init__` reads a tensor's values, as with item(), tolist() or an `if`; use plain Python numbers there.")
def outline(subject: Subject) -> None:
    """It can be built on the meta device, where `zoo info` counts its weights without holding them."""
    building.outline(next(subject.names()), tiny=True)


@check(
    cause="a width set to a constant instead of from the wiring, a dropped dimension, or a mask that is not boolean."
)
def shapes(subject: Subject) -> None:
    """Outputs have the declared widths and the documented shapes, masks are boolean, and boxes lie in 0..1."""
    for probe in probes(subject):
        model, (rows, tokens) = probe.model, probe.question.ids.shape
        if subject.kind == "image":
            _require_regions(probe.regions, rows, model.image.width)
        elif subject.kind == "text":
            _require_text(probe, probe.text(), rows, tokens)
        elif subject.kind == "fusion":
            if subject.traits.connects:
                _require_regions(probe.handed(), rows, model.text.token_width)
            _require_fused(probe, probe.context().fuse(probe.queries), rows)
        else:
            _require_shape("Loss.totals", probe.loss().totals, rows)
            _require_shape("Loss.counts", probe.loss().counts, rows)
            if isinstance(model.head, ScoringHead):
                scores = model.head.scores(probe.context())
                _require_shape("the scores", scores, rows, len(model.head.answers))
                require(scores.max() <= 1e-6, f"a score of {scores.max():.3g}, which is no log-probability")
            else:
                step = model.head.start(probe.context())
                _require_shape("Step.logits", step.logits, rows, max(step.logits.shape[-1], len(model.head.tokenizer)))
                if step.attention is not None:
                    _require_shape("Step.attention", step.attention, *probe.regions.mask.shape)


@check(
    "text", "fusion", "head", cause="a softmax over the wrong dimension, or without the mask; use zoo.masked_softmax."
)
def attention(subject: Subject) -> None:
    """Attention is never negative, and sums to one over the real regions."""
    for probe in probes(subject):
        for name, rows in probe.outputs().items():
            for weights in rows if name.endswith(".attention") else ():
                sums = weights.sum(-1)
                require(weights.min() >= 0, f"{name} holds {weights.min():.3g}")
                require((sums - 1).abs().max() < 1e-3, f"{name} sums to between {sums.min():.3g} and {sums.max():.3g}")


@check(cause="`traits` was not changed along with the code. Combinations are allowed or refused by it.")
def traits(subject: Subject) -> None:
    """What the part's outputs depend on is what its traits declare."""
    declared = subject.traits
    for probe in probes(subject):
        if subject.kind == "image":
            features = probe.outputs()["Regions.features"]
            varies = difference({"": features[1:]}, {"": features[:-1]}) is not None
            require(
                varies != declared.blind, f"blind={declared.blind}, and photos {'differ' if varies else 'look alike'}"
            )
            continue
        other = replace(probe.regions, features=torch.randn_like(probe.regions.features))
        reads = difference(_own(probe), _own(replace(probe, regions=other))) is not None
        came = f"reads_regions={declared.reads_regions}, and other regions {'change' if reads else 'do not change'}"
        connected = probe.model.text.wiring.connected
        require(reads == (declared.reads_regions or connected), f"{came} the output{' behind a connector' * connected}")
        if subject.kind == "fusion":
            is_one = isinstance(probe.model.fusion, Connector)
            require(is_one == declared.connects, f"connects={declared.connects}, which must say if it is a Connector")
        if subject.kind == "fusion" and not declared.reads_question:
            asked = replace(probe, question=replace(probe.question, ids=probe.question.ids.roll(1, dims=0)))
            require_same(probe.outputs(), asked.outputs(), "reads_question is false, but with another question")
        if subject.kind == "text":
            is_one = isinstance(probe.model.text, Continuation)
            require(is_one or not declared.continues, "continues=True, and the class is no zoo.Continuation")
        if declared.causal and probe.question.ids.shape[1] > 1:
            ids = probe.question.ids.clone()
            ids[:, -1] = ids[:, 0]
            changed = replace(probe, question=replace(probe.question, ids=ids))
            before, after = ({"Text.states": list(each.text().states[:, :-1])} for each in (probe, changed))
            require_same(before, after, "causal is true, but with another last token")


def _own(probe: Probe) -> Outputs:
    """The outputs, without what merely passes through from the regions or the fusion."""
    if probe.kind == "text":
        text = probe.text()
        rewritten = text.regions.features is not probe.regions.features and not probe.model.text.wiring.connected
        return {name: rows for name, rows in text_outputs(text).items() if rewritten or "Regions" not in name}
    if probe.kind == "fusion":
        return probe.outputs()

    def without_regions(module: object, inputs: tuple[Tensor, Text], fused: Fused) -> Fused:
        return Fused(states=torch.ones_like(fused.states))

    with probe.model.fusion.register_forward_hook(without_regions):
        return probe.outputs()


def _require_shape(name: str, tensor: Tensor, *shape: int) -> None:
    require(tensor.shape == shape, f"{name} is {list(tensor.shape)}, not {list(shape)}")


def _require_mask(name: str, mask: Tensor, *shape: int) -> None:
    _require_shape(name, mask, *shape)
    require(mask.dtype == torch.bool, f"{name} is {mask.dtype}")
    require(mask.any(1).all(), f"{name} has a row with nothing real")


def _require_regions(regions: Regions, rows: int, width: int) -> None:
    count = regions.mask.shape[-1]
    _require_mask("Regions.mask", regions.mask, rows, count)
    _require_shape("Regions.features", regions.features, rows, count, width)
    _require_shape("Regions.boxes", regions.boxes, rows, count, 4)
    boxes = regions.boxes[regions.mask]
    require(boxes.min() >= -1e-6 and boxes.max() <= 1 + 1e-6, f"boxes from {boxes.min():.3g} to {boxes.max():.3g}")
    require((boxes[:, 2:] >= boxes[:, :2]).all(), "a box that ends before it starts")
    require(
        regions.grid is None or regions.grid[0] * regions.grid[1] <= count, f"a {regions.grid} grid of {count} regions"
    )


def _require_text(probe: Probe, text: Text, rows: int, tokens: int) -> None:
    part = probe.model.text
    _require_mask("Text.mask", text.mask, rows, tokens)
    require(text.mask.equal(probe.question.mask), "Text.mask is not the question's")
    _require_shape("Text.states", text.states, rows, tokens, part.width)
    _require_shape("Text.pooled", text.pooled, rows, part.pooled_width or part.width)
    _require_regions(text.regions, rows, part.region_width or probe.handed().features.shape[2])
    require(text.regions.mask.equal(probe.regions.mask), "the regions are not passed on one for one")
    require(
        len(text.layers) == probe.wants.layers, f"{len(text.layers)} layers, where {probe.wants.layers} were wanted"
    )
    for layer in text.layers:
        _require_mask("a layer's mask", layer.mask, rows, layer.mask.shape[-1])
        _require_shape("a layer's states", layer.states, *layer.mask.shape, part.width)
    if text.attention is not None:
        _require_shape("Text.attention", text.attention, rows, tokens, probe.regions.mask.shape[1])
    if probe.targets.tokens is not None:
        _require_shape("the answer's states", probe.teach()[1], *probe.targets.tokens.ids.shape, part.width)


def _require_fused(probe: Probe, fused: Fused, rows: int) -> None:
    queries = probe.queries.shape[1]
    _require_shape("Fused.states", fused.states, rows, queries, probe.model.fusion.width)
    if fused.attention is not None:
        glimpses = fused.attention.shape[2] if fused.attention.dim() == 4 else 1
        _require_shape("Fused.attention", fused.attention, rows, queries, glimpses, probe.regions.mask.shape[1])

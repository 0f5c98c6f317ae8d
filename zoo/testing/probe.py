"""Running the part under test on inputs that a check may alter, and collecting what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from zoo.inputs.collator import Collator
from zoo.inputs.features import PhotoFeed
from zoo.model.model import Model
from zoo.parts.head import ScoringHead
from zoo.parts.records import Context, Loss, Targets, Text, Wants
from zoo.parts.regions import Regions
from zoo.parts.rows import move
from zoo.parts.text import Continuation
from zoo.parts.tokens import Tokens
from zoo.testing.subject import Subject

ROWS = (0, 3, 5, 6)
"""Four photos, and questions and answers of unequal lengths."""

Outputs = dict[str, list[Tensor]]
"""For each output of the part, each row's values without their padding."""


@dataclass(frozen=True, kw_only=True)
class Probe:
    model: Model
    kind: str
    pixels: list[Any]
    regions: Regions
    question: Tokens
    targets: Targets
    queries: Tensor

    @classmethod
    def of(cls, subject: Subject, model: Model, rows: tuple[int, ...] = ROWS) -> "Probe":
        everything = subject.examples()
        examples = [everything[row] for row in rows]
        batch = Collator(model, PhotoFeed(model, [], None, {}))(examples).to(model.device)
        pixels = move([model.image.preprocess(example.photos[0]) for example in examples], model.device)
        with torch.no_grad():
            regions = model.image(pixels)
        shape = (len(everything), 3, model.fusion.wiring.query_width)
        queries = torch.randn(shape, generator=torch.Generator().manual_seed(0))[list(rows)]
        assert batch.targets is not None
        return cls(
            model=model,
            kind=subject.kind,
            pixels=pixels,
            regions=regions,
            question=batch.question,
            targets=batch.targets,
            queries=queries.to(model.device),
        )

    @property
    def wants(self) -> Wants:
        return Wants(layers=self.model.head.wiring.layers, attention=True, cache=self.model.text.wiring.continued)

    def handed(self) -> Regions:
        """Return what the text model is handed, as a record that remembers no projection."""
        return self.model.connected(replace(self.regions))

    def text(self) -> Text:
        text: Text = self.model.text(self.question, self.handed(), self.wants)
        return text

    def context(self) -> Context:
        return self.model.context_of(self.question, self.text(), self.model.fusion)

    def teach(self) -> tuple[Text, Tensor]:
        assert isinstance(self.model.text, Continuation) and self.targets.tokens is not None
        wants = Wants(layers=self.wants.layers)
        return self.model.text.teach(self.question, self.targets.tokens, self.handed(), wants)

    def loss(self) -> Loss:
        if not self.model.text.wiring.continued:
            return self.model.head.loss(self.context(), self.targets)
        text, states = self.teach()
        context = self.model.context_of(self.question, text, self.model.fusion)
        return self.model.head.loss(context, replace(self.targets, states=states))

    def answering(self, answers: list[list[int]]) -> "Probe":
        return replace(self, targets=Targets(tokens=Tokens.pad(answers).moved(self.model.device)))

    def outputs(self) -> Outputs:
        if self.kind == "image":
            return region_outputs(self.model.image(self.pixels))
        if self.kind == "text":
            outputs = text_outputs(self.text())
            if self.targets.tokens is not None:
                outputs["the answer's states"] = real(self.teach()[1], self.targets.tokens.mask)
            return outputs
        if self.kind == "fusion" and self.model.text.wiring.connected:
            return region_outputs(self.handed())
        context, head = self.context(), self.model.head
        if self.kind == "fusion":
            fused = context.fuse(self.queries)
            outputs = {f"Fused.terms[{name!r}]": list(values) for name, values in fused.terms.items()}
            outputs |= _looks("Fused.attention", fused.attention, context.text)
            return {"Fused.states": list(fused.states), **outputs}
        if isinstance(head, ScoringHead):
            return {"the loss": list(self.loss().totals), "the scores": list(head.scores(context))}
        step = head.start(context)
        outputs = {"the loss": list(self.loss().totals), "Step.logits": list(step.logits)}
        outputs |= _looks("Step.attention", step.attention, context.text)
        assert self.targets.tokens is not None
        step = head.step(step.state, self.targets.tokens.ids[:, 0])
        outputs["the second Step.logits"] = list(step.logits)
        return outputs | _looks("the second Step.attention", step.attention, context.text)


def probes(subject: Subject, **options: Any) -> Iterator[Probe]:
    return (Probe.of(subject, model) for model in subject.models(**options))


def real(values: Tensor, mask: Tensor) -> list[Tensor]:
    return [row[places] for row, places in zip(values, mask, strict=True)]


def region_outputs(regions: Regions) -> Outputs:
    return {
        "Regions.features": real(regions.features, regions.mask),
        "Regions.boxes": real(regions.boxes, regions.mask),
    }


def text_outputs(text: Text) -> Outputs:
    outputs = {"Text.states": real(text.states, text.mask), "Text.pooled": list(text.pooled)}
    outputs |= {f"Text.layers[{place}]": real(each.states, each.mask) for place, each in enumerate(text.layers)}
    if text.attention is not None:
        rows = real(text.attention, text.mask)
        outputs["Text.attention"] = [row[:, places] for row, places in zip(rows, text.regions.mask, strict=True)]
    return outputs | region_outputs(text.regions)


def _looks(name: str, attention: Tensor | None, text: Text) -> Outputs:
    if attention is None:
        return {}
    return {name: [row[..., places] for row, places in zip(attention, text.regions.mask, strict=True)]}

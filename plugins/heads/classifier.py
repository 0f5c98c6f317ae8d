"""Answering as classification over the commonest training answers."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.layers.matching import AnswerMatch
from zoo_plugins.layers.weight_norm import NormalisedLinear

_ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "elu": nn.ELU, "tanh": nn.Tanh}


class Classifier(zoo.ScoringHead):
    """logits = Lin(drop(act(Lin(drop(fused))))), from the pooled question fused with the photo.

    With n_a of n references giving answer a, the softmax loss is −Σ_a (n_a / n) log p_a. The sigmoid loss is
    binary cross-entropy against the accuracy that answer a would earn, summed over the answers.

    On multiple-choice data it also learns to tell the right choice from the question's others.

    `match` adds 20 (1 + Lin(fused)) cos(g, e_a − ē) to each logit, for the photo's global token g and the answers'
    SigLIP embeddings e with their mean ē. So put the same SigLIP in front, with standardise=true. The answers are
    embedded before the first step; a few thousand take minutes on a CPU.
    """

    traits = zoo.Traits(static=True)
    tiny = {"hidden": 48, "dropout": 0.0, "input_dropout": 0.0}
    path_options = ("match",)

    class Spec(zoo.AnswerHead.Spec):
        answers: int = Field(default=3000, ge=1, description="How many of the commonest training answers to keep.")
        hidden: int = Field(default=1024, ge=0, description="The hidden layer's width; 0 for no hidden layer.")
        activation: Literal["relu", "gelu", "elu", "tanh"] = Field(default="relu", description="Its activation.")
        layer_norm: bool = Field(default=False, description="Normalise it after the activation, as BERT's heads do.")
        weight_norm: bool = Field(default=False, description="Learn each layer's norm apart from its direction.")
        dropout: float = Field(default=0.5, ge=0, lt=1, description="Dropout before the output layer.")
        input_dropout: float = Field(default=0.2, ge=0, lt=1, description="Dropout before the hidden layer.")
        loss: Literal["softmax", "sigmoid"] = Field(default="softmax", description="Whether the answers compete.")
        smoothing: float = Field(default=0.0, ge=0, lt=1, description="Label smoothing, for the softmax loss.")
        match: str | None = Field(
            default=None,
            description="A SigLIP's hub id or folder, best the image encoder's. Answers that would caption the photo "
            "are favoured.",
        )
        precision: Literal["fp32", "bf16"] = Field(default="fp32", description="In which `match` embeds the answers.")

    @classmethod
    def traits_of(cls, spec: Any) -> zoo.Traits:
        return replace(cls.traits, reads_regions=spec.match is not None)

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.answers = zoo.AnswerList(wiring.folder)
        linear = NormalisedLinear if spec.weight_norm else nn.Linear
        self.hidden = nn.Sequential()
        if spec.hidden:
            self.hidden = nn.Sequential(
                nn.Dropout(spec.input_dropout),
                linear(wiring.fused_width, spec.hidden),
                _ACTIVATIONS[spec.activation](),
                nn.LayerNorm(spec.hidden, eps=1e-12) if spec.layer_norm else nn.Identity(),
            )
        self.drop = nn.Dropout(spec.dropout)
        with warnings.catch_warnings(action="ignore"):  # torch remarks on a layer with no rows yet
            self.output = linear(spec.hidden or wiring.fused_width, len(self.answers))
        self.match: AnswerMatch | None = None
        if spec.match is not None:
            from zoo_plugins.loading.contrastive import towers_config  # transformers takes seconds to import

            self.towers = towers_config(zoo.Checkpoint(spec.match, wiring), "siglip")
            widths = spec.hidden or wiring.fused_width, wiring.region_width, self.towers.text_config.projection_size
            self.match = AnswerMatch(*widths, answers=len(self.answers))
            # Saved, so that a loaded head embeds new answers as it did its first.
            self.register_buffer("pretrained", torch.tensor(wiring.pretrained))

    def prepare(self, corpus: zoo.Corpus) -> None:
        known = len(self.answers)
        self.answers.grow(corpus.answers, most=self.spec.answers)
        if isinstance(self.output, NormalisedLinear):
            self.output.grow(len(self.answers))
        else:
            zoo.grow(self.output, len(self.answers))
        if self.spec.loss == "sigmoid" and len(self.answers) > known:
            # At even odds for thousands of answers, the first epoch would go on learning to say no.
            with torch.no_grad():
                self.output.bias[known:] = -math.log(len(self.answers))
        if self.match is not None and (new := list(self.answers)[known:]):
            from zoo_plugins.loading.contrastive import caption_embeddings

            like = self.match.embeddings
            self.match.extend(
                caption_embeddings(self.spec.match, new, like.device, half=self.spec.precision == "bf16")
                if self.pretrained
                else torch.randn(len(new), like.shape[1])
            )

    def preparation_flops(self) -> float:
        if self.match is None:
            return 0
        text = self.towers.text_config
        weights = text.num_hidden_layers * text.hidden_size * (4 * text.hidden_size + 2 * text.intermediate_size)
        return float(2 * weights * text.max_position_embeddings * len(self.answers))

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.match is not None:
            self.towers.save_pretrained(folder)

    def scores(self, context: zoo.Context) -> Tensor:
        logits = self.logits(context)
        return logits.log_softmax(-1) if self.spec.loss == "softmax" else F.logsigmoid(logits)

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        assert targets.votes is not None and targets.references is not None
        logits, references = self.logits(context), targets.references[:, None]
        if self.spec.loss == "softmax":
            totals = F.cross_entropy(
                logits, targets.votes / references, reduction="none", label_smoothing=self.spec.smoothing
            )
        else:
            earned = _earned(targets.votes, references)
            totals = F.binary_cross_entropy_with_logits(logits, earned, reduction="none").sum(1)
        return zoo.Loss(totals=totals, counts=torch.ones_like(targets.references))

    def logits(self, context: zoo.Context) -> Tensor:
        fused = context.fuse(context.text.pooled[:, None]).states[:, 0]
        states = self.hidden(fused)
        logits: Tensor = self.output(self.drop(states)).float()
        return logits if self.match is None else logits + self.match(states, context.text.regions)


def _earned(votes: Tensor, references: Tensor) -> Tensor:
    """VQA's leave-one-out accuracy (0, 0.3, 0.6, 0.9, 1 of ten); below four references, whether any agrees."""
    own, others = ((votes - 1) / 3).clamp(0, 1), (votes / 3).clamp(max=1)
    left_out = (votes * own + (references - votes) * others) / references
    return torch.where(references >= 4, left_out, votes.clamp(max=1))

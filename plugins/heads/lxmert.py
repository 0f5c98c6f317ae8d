"""LXMERT's VQA classifier (Tan and Bansal 2019)."""

import json
from collections.abc import Iterable
from typing import Self

from pydantic import Field, model_validator
from torch import Tensor, nn
from transformers import LxmertForQuestionAnswering

import zoo
from zoo_plugins.heads.classifier import Classifier
from zoo_plugins.paths import local_path


class LxmertClassifier(zoo.ScoringHead):
    """logits = Lin(LN(GELU(Lin(pooled)))), twice as wide inside, with binary cross-entropy on soft targets.

    The checkpoint does not say which answer each row stands for, so the list comes from `labels`.
    """

    class Spec(zoo.AnswerHead.Spec):
        model: str | None = Field(
            default=None,
            description="A fine-tuned LXMERT, as a hub id or a local folder. Without one, the head is new.",
        )
        labels: str | None = Field(
            default=None, description="A JSON file of the model's answers in order, such as trainval_label2ans.json."
        )
        answers: int = Field(default=3129, ge=1, description="How many of the commonest training answers to include.")

        @model_validator(mode="after")
        def _labelled(self) -> Self:
            if self.model is not None and self.labels is None:
                raise ValueError("a pretrained head needs its answer list, as labels=FILE.json")
            return self

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        shape = Classifier.Spec(
            answers=spec.answers,
            hidden=2 * wiring.fused_width,
            activation="gelu",
            layer_norm=True,
            dropout=0,
            input_dropout=0,
            loss="sigmoid",
        )
        self.classifier = Classifier(shape, wiring)
        self.answers = self.classifier.answers
        if spec.labels is not None and wiring.folder is None:
            self.answers.extend(_read_labels(spec.labels))
            zoo.grow(self.classifier.output, len(self.answers))
        if spec.model is not None and wiring.pretrained:
            self._load(zoo.Checkpoint(spec.model, wiring))

    def prepare(self, corpus: zoo.Corpus) -> None:
        self.classifier.prepare(corpus)

    def scores(self, context: zoo.Context) -> Tensor:
        return self.classifier.scores(context)

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        return self.classifier.loss(context, targets)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return () if self.spec.model is None else self.parameters()

    def _load(self, checkpoint: zoo.Checkpoint) -> None:
        config, name = checkpoint.config(tiny=None), checkpoint.source
        if config.model_type != "lxmert":
            raise zoo.ZooError(f"{name} is a {config.model_type} model, not an LXMERT.")
        if config.num_qa_labels != len(self.answers):
            raise zoo.ZooError(
                f"{name} scores {config.num_qa_labels:,} answers, and {self.spec.labels} lists {len(self.answers):,}. "
                "Give the list that it was fine-tuned with."
            )
        if config.hidden_size != self.wiring.fused_width:
            raise zoo.ZooError(
                f"The head of {name} reads a width of {config.hidden_size}, and is given {self.wiring.fused_width}. "
                "Put it after its own text model and no fusion, or leave out `model` for a new head."
            )
        first, _, norm, last = checkpoint.network(LxmertForQuestionAnswering, config).answer_head.logit_fc
        _, own_first, _, own_norm = self.classifier.hidden
        for own, pretrained in ((own_first, first), (own_norm, norm), (self.classifier.output, last)):
            own.load_state_dict(pretrained.state_dict())


def _read_labels(file: str) -> list[str]:
    """A list of answers, or a map from each answer to its row: the authors publish both."""
    try:
        labels = json.loads(local_path(file).read_bytes())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise zoo.ZooError(f"Cannot read the answer list {file}: {cause}. Give a JSON file of the answers.") from error
    if isinstance(labels, dict):
        by_row = {row: answer for answer, row in labels.items() if isinstance(row, int)}
        labels = [by_row.get(row) for row in range(len(labels))]
    if not isinstance(labels, list) or not labels or not all(isinstance(label, str) for label in labels):
        raise zoo.ZooError(f'{file} is not an answer list: give ["net", "pitcher", …] or {{"net": 0, …}}.')
    return labels

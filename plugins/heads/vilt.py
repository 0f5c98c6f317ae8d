"""ViLT's VQA classifier (Kim et al. 2021)."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field
from torch import Tensor, nn
from transformers import ViltForQuestionAnswering

import zoo
from zoo_plugins.heads.classifier import Classifier
from zoo_plugins.loading.vilt import ViltCheckpoint


class ViltClassifier(zoo.ScoringHead):
    """logits = Lin(GELU(LN(Lin(pooled)))), twice as wide inside, with binary cross-entropy on soft targets.

    A checkpoint's answers are its `id2label`. Training adds those that it lacks.
    """

    path_options = ("model",)

    class Spec(zoo.AnswerHead.Spec):
        model: str | None = Field(
            default=None,
            description="A ViLT fine-tuned for VQA, as a hub id or a local folder. Without one, the head is new.",
        )
        answers: int = Field(default=3129, ge=1, description="How many of the commonest training answers to include.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        width = 2 * wiring.fused_width
        self.classifier = Classifier(
            Classifier.Spec(answers=spec.answers, hidden=width, dropout=0, loss="sigmoid"), wiring
        )
        # The norm comes before the activation, which is not the order of BERT's heads.
        self.classifier.hidden = nn.Sequential(nn.Linear(wiring.fused_width, width), nn.LayerNorm(width), nn.GELU())
        self.answers = self.classifier.answers
        if spec.model is not None and wiring.folder is None and not wiring.tiny:
            self._start_from(ViltCheckpoint(spec.model, wiring))

    def prepare(self, corpus: zoo.Corpus) -> None:
        self.classifier.prepare(corpus)

    def scores(self, context: zoo.Context) -> Tensor:
        return self.classifier.scores(context)

    def loss(self, context: zoo.Context, targets: zoo.Targets) -> zoo.Loss:
        return self.classifier.loss(context, targets)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return () if self.spec.model is None else self.parameters()

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        config.id2label = dict(enumerate(self.answers))
        config.label2id = {answer: row for row, answer in enumerate(self.answers)}
        return {"classifier": nn.Sequential(*self.classifier.hidden, self.classifier.output)}

    def _start_from(self, checkpoint: ViltCheckpoint) -> None:
        config = checkpoint.whole_config()
        if self.wiring.pretrained and config.hidden_size != self.wiring.fused_width:
            raise zoo.ZooError(
                f"The head of {checkpoint.source} reads a width of {config.hidden_size}, and is given "
                f"{self.wiring.fused_width}. Put it after its own text model and no fusion, or leave out `model` for "
                "a new head."
            )
        if set(config.id2label) != set(range(config.num_labels)):
            raise zoo.ZooError(f"The id2label of {checkpoint.source} does not number its answers 0, 1, 2 and so on.")
        self.answers.extend(config.id2label[row] for row in range(config.num_labels))
        zoo.grow(self.classifier.output, len(self.answers))
        if self.wiring.pretrained:
            pretrained = checkpoint.without_layers(ViltForQuestionAnswering, config).classifier
            self.classifier.hidden.load_state_dict(pretrained[:-1].state_dict())
            self.classifier.output.load_state_dict(pretrained[-1].state_dict())

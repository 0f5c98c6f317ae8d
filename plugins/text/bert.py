"""BERT (Devlin et al. 2019)."""

from collections.abc import Iterable

import torch
from torch import nn

import zoo
from zoo_plugins.bases.prefix import QUESTION, Cursor, Elements, PrefixText
from zoo_plugins.layers.lora import base_parameters, revisions


class Bert(PrefixText):
    """Reads `[CLS] question [SEP]` in both directions, and continues with `answer [SEP]` as the second sentence.

    The pooled vector is the state of `[CLS]`.

    It writes through a prefix mask: the question sees none of the answer, and each answer token is predicted from a
    `[MASK]` that sees the question and the tokens before it. Answers come out in lower case and keep their spacing, as
    in t-shirt and 1.50.
    """

    traits = zoo.Traits(continues=True)

    def __init__(self, spec: PrefixText.Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        self.build(checkpoint)
        self.adapt()
        self.revision, self.base_revision = revisions(checkpoint, spec.lora)

    def prefix(self, question: zoo.Tokens, regions: zoo.Regions) -> tuple[Elements, Cursor]:
        ids = question.ids
        words = Elements(
            contents=self.network.get_input_embeddings()(ids),
            types=torch.full_like(ids, QUESTION),
            positions=torch.arange(ids.shape[1], device=ids.device).expand_as(ids),
            mask=question.mask,
        )
        return words, Cursor(position=question.mask.sum(1, keepdim=True))

    def text(self, layers: list[zoo.Memory], question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        states = layers[-1].states
        return zoo.Text(states=states, mask=question.mask, pooled=states[:, 0], regions=regions)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return base_parameters(self)

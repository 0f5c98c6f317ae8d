"""Word embeddings alone."""

from pydantic import Field
from torch import nn

import zoo
from zoo_plugins.bases.word_model import WordModel


class Embed(WordModel):
    """x_t = drop(tanh(Emb(w_t))), and their mean as the pooled vector: a bag of words.

    A word that a GloVe file lacks starts at random, or has zeros with glove_mode=beside. Only the training data's words
    are taken from the file, and a saved model answers without it.
    """

    traits = zoo.Traits(causal=True)
    tiny = {"embedding": 24, "dropout": 0.0}

    class Spec(WordModel.Spec):
        dropout: float = Field(default=0.1, ge=0, lt=1, description="Dropout on the embeddings.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.width = self.word_width
        self.drop = nn.Dropout(spec.dropout)

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        states = self.with_glove(self.drop(self.embedding(question.ids).tanh()), question.ids)
        pooled = zoo.masked_mean(states, question.mask)
        return zoo.Text(states=states, mask=question.mask, pooled=pooled, regions=regions)

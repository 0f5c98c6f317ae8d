"""What decoders with a vocabulary from the training answers have in common."""

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

import zoo


class WordHead(zoo.GenerativeHead):
    """An embedding and an output layer that grow with the data."""

    class Spec(zoo.AnswerHead.Spec):
        characters: bool = Field(default=False, description="Write character by character, instead of word by word.")
        min_count: int = Field(default=1, ge=1, description="Rarer tokens of the training answers become <unk>.")

    tokenizer: zoo.WordTokenizer

    def __init__(self, spec: Spec, wiring: zoo.Wiring, *, embedding: int, dim: int, bias: bool = True) -> None:
        super().__init__(spec, wiring)
        self.tokenizer = zoo.WordTokenizer(wiring.folder, characters=spec.characters)
        self.embedding = nn.Embedding(len(self.tokenizer), embedding)
        self.output = nn.Linear(dim, len(self.tokenizer), bias=bias)

    def prepare(self, corpus: zoo.Corpus) -> None:
        answers = (answer for answers in corpus.answers for answer in answers)
        self.tokenizer.grow(answers=answers, min_count=self.spec.min_count)
        zoo.grow(self.embedding, len(self.tokenizer))
        zoo.grow(self.output, len(self.tokenizer))


def starts(context: zoo.Context) -> Tensor:
    """[B]: the token that a decoder reads first."""
    ids = context.question.ids
    return ids.new_full((len(ids),), zoo.WordTokenizer.START)


def preceding(answer: zoo.Tokens) -> Tensor:
    """[B,N]: the token that a decoder reads before each of the answer's."""
    return F.pad(answer.ids[:, :-1], (1, 0), value=zoo.WordTokenizer.START)

"""What text models with a vocabulary from the training data have in common."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.loading.glove import check_glove, read_glove


class WordModel(zoo.TextModel):
    """A table of word embeddings that grows with the data, and may start from GloVe's."""

    path_options = ("glove",)

    class Spec(zoo.TextModel.Spec):
        embedding: int = Field(default=300, ge=1, description="The width of a word's embedding.")
        glove: str | None = Field(default=None, description="A GloVe text file of that width, to start words from.")
        glove_mode: Literal["start", "fixed", "beside"] = Field(
            default="start",
            description="With a GloVe file: go on training its vectors, keep them fixed, or keep them fixed beside "
            "learned embeddings.",
        )
        min_count: int = Field(default=1, ge=1, description="Rarer training words are read as unknown.")
        limit: int | None = Field(
            default=None, ge=1, description="Cut questions to this many words. By default they are read whole."
        )

    tokenizer: zoo.WordTokenizer

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        if spec.glove is not None and wiring.folder is None:  # a saved model holds its vectors
            check_glove(spec.glove, None if wiring.tiny else spec.embedding)
        self.tokenizer = zoo.WordTokenizer(wiring.folder, limit=spec.limit)
        self.embedding = nn.Embedding(len(self.tokenizer), spec.embedding)
        # Training may never meet an unknown word, and noise would be a poor thing to read for one.
        nn.init.zeros_(self.embedding.weight[zoo.WordTokenizer.UNKNOWN])
        self.beside: nn.Embedding | None = None
        self.word_width = spec.embedding
        if spec.glove is not None and spec.glove_mode == "fixed":
            self.embedding.requires_grad_(False)
        elif spec.glove is not None and spec.glove_mode == "beside":
            self.beside = nn.Embedding.from_pretrained(torch.zeros_like(self.embedding.weight))
            self.word_width *= 2

    def prepare(self, corpus: zoo.Corpus) -> None:
        known = len(self.tokenizer)
        answers = (answer for answers in corpus.answers for answer in answers) if self.wiring.continued else ()
        self.tokenizer.grow(corpus.questions, answers, min_count=self.spec.min_count)
        zoo.grow(self.embedding, len(self.tokenizer))
        if self.beside is not None:
            zoo.grow(self.beside, len(self.tokenizer))
            nn.init.zeros_(self.beside.weight[known:])  # for the words that GloVe lacks
        if self.spec.glove is not None and known < len(self.tokenizer):
            self._start_from_glove(known)

    def with_glove(self, embedded: Tensor, ids: Tensor) -> Tensor:
        """[B,T,word_width]: the embedded words, and any fixed vectors beside them."""
        return embedded if self.beside is None else torch.cat([embedded, self.beside(ids)], dim=-1)

    @torch.no_grad()
    def _start_from_glove(self, first: int) -> None:
        """Give the words from `first` on their vectors. The tiny form takes as much of each as it has room for."""
        check_glove(self.spec.glove, None if self.wiring.tiny else self.spec.embedding)
        table, words = (self.beside or self.embedding).weight, self.tokenizer.words
        vectors = read_glove(self.spec.glove, words[first:])
        for place, word in enumerate(words[first:], first):
            if (vector := vectors.get(word)) is not None:
                table[place, : len(vector)] = vector[: self.spec.embedding]
        if not vectors and first == zoo.WordTokenizer.STOP + 1:
            raise zoo.ZooError(
                f"The GloVe file {self.spec.glove} has none of the training data's words. Give one in their language, "
                "or leave out `glove`."
            )

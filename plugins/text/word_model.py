"""What text models with a vocabulary from the training data have in common."""

from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

import zoo


class WordModel(zoo.TextModel):
    """A table of word embeddings that grows with the data, and may start from GloVe's."""

    class Spec(zoo.TextModel.Spec):
        embedding: int = Field(default=300, ge=1, description="The width of a word's embedding.")
        glove: str | None = Field(default=None, description="A GloVe text file of that width, to start words from.")
        glove_mode: Literal["start", "fixed", "beside"] = Field(
            default="start",
            description="With a GloVe file: go on training its vectors, keep them fixed, or keep them fixed beside "
            "learned embeddings.",
        )
        min_count: int = Field(default=1, ge=1, description="Rarer training words are read as unknown.")
        limit: int = Field(default=128, ge=1, description="The most words of a question that are read.")

    tokenizer: zoo.WordTokenizer

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        if spec.glove is not None and wiring.folder is None and not Path(spec.glove).expanduser().is_file():
            raise zoo.ZooError(f"There is no GloVe file at {spec.glove}.")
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
        if self.spec.glove is not None and not self.wiring.tiny and known < len(self.tokenizer):
            new = {word: place for place, word in enumerate(self.tokenizer.words) if place >= known}
            with torch.no_grad():
                for word, vector in read_glove(Path(self.spec.glove), set(new), self.spec.embedding).items():
                    (self.beside or self.embedding).weight[new[word]] = vector

    def with_glove(self, embedded: Tensor, ids: Tensor) -> Tensor:
        """[B,T,word_width]: the embedded words, and any fixed vectors beside them."""
        return embedded if self.beside is None else torch.cat([embedded, self.beside(ids)], dim=-1)


def read_glove(path: Path, words: set[str], width: int) -> dict[str, Tensor]:
    """The vectors of those `words` that the file has. It is read line by line, and never held whole."""
    vectors = {}
    try:
        with path.expanduser().open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                word, _, rest = line.partition(" ")
                values = rest.split() if word in words or number == 1 else []
                if number == 1 and word.isdigit() and len(values) == 1:
                    continue  # word2vec's header
                if len(values) == width:
                    vectors[word] = torch.from_numpy(np.array(values, dtype=np.float32))
                elif values and (not vectors or len(values) < width):  # longer: one of GloVe's words with a space
                    raise ValueError(f"line {number} has {len(values)} numbers, and the option is embedding={width}")
    except (OSError, ValueError) as error:
        raise zoo.ZooError(f"Cannot read the GloVe file {path}: {error}.") from error
    return {word: vector for word, vector in vectors.items() if word in words}

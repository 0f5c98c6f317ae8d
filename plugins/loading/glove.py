"""A GloVe file as the start of word embeddings."""

from collections.abc import Collection
from itertools import islice

import torch
from torch import Tensor

import zoo
from zoo_plugins.metrics.vectors import TextVectors
from zoo_plugins.paths import local_path


def check_glove(file: str, width: int | None) -> None:
    """Refuse a file that holds no word vectors, or has another `width`. Only its first lines are read."""
    path = local_path(file)
    if not path.is_file():
        raise zoo.ZooError(f"There is no GloVe file at {file}. Give the path of an unpacked one, or leave out `glove`.")
    TextVectors(path)
    with path.open("rb") as lines:
        *_, line = islice(filter(bytes.strip, lines), 2)  # the first may be word2vec's header
    found = len(line.split()) - 1
    if width is not None and found != width:
        raise zoo.ZooError(
            f"The vectors in {file} are {found} wide, and the text model has embedding={width}. "
            f"Give it embedding={found}, or a file of width {width}."
        )


def read_glove(file: str, words: Collection[str]) -> dict[str, Tensor]:
    """The vectors of those `words` that the file has."""
    found = TextVectors(local_path(file)).of(set(words))
    vectors = {word: torch.from_numpy(vector) for word, vector in found.items()}
    for word, vector in vectors.items():
        if not vector.isfinite().all():
            raise zoo.ZooError(f"In {file}, the vector of {word!r} is not finite. Mend or remove its line.")
    return vectors

"""Word vectors, from a text file or from a pretrained model's embedding table."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

import zoo
from zoo_plugins.paths import local_path

_TABLES = ("word_embeddings.weight", "wte.weight", "embed_tokens.weight", "shared.weight")


class TextVectors:
    """GloVe's text format, or word2vec's, which is the same under a line of two counts."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, f"the file {path.name}"
        self.of(())  # a file that is not one of vectors fails now, before any question is answered

    def of(self, words: Collection[str]) -> dict[str, np.ndarray]:
        """Only these words' lines are parsed, so a file of gigabytes takes little memory."""
        found: dict[str, np.ndarray] = {}
        width = number = 0
        try:
            with self.path.open(encoding="utf-8-sig", newline="\n") as lines:
                for number, line in enumerate(lines, 1):
                    word, _, rest = line.partition(" ")
                    if not line.strip() or (number == 1 and word.isdigit() and rest.strip().isdigit()):
                        continue
                    width = width or len(np.array(rest.split(), dtype=np.float32)) or -1
                    if not words:
                        break
                    # A few of GloVe's words hold spaces. Such a line is longer, and is not this word's.
                    if word in words and word not in found and len(rest.split()) <= width:
                        found[word] = np.array(rest.split(), dtype=np.float32).reshape(width)
        except OSError as error:
            raise zoo.ZooError(f"Cannot read the word vectors {self.path}: {error.strerror}.") from error
        except ValueError as error:
            raise self._malformed(number) from error
        if width < 1:
            raise self._malformed(number)
        return found

    def _malformed(self, line: int) -> zoo.ZooError:
        return zoo.ZooError(
            f"Cannot read {self.path} at line {max(line, 1)}. Word vectors are UTF-8 text, "
            "as GloVe and word2vec write it: on each line a word and the same count of numbers."
        )


class ModelVectors:
    """A word's vector is the mean of its pieces' rows. Only the table is read: no model is run."""

    def __init__(self, model: str) -> None:
        self.name = f"the embedding table of {model}"
        try:
            self._tokenizer = Tokenizer.from_file(_file(model, "tokenizer.json"))
            with safe_open(_file(model, "model.safetensors"), framework="np") as weights:
                names = [name for name in weights.keys() if name.endswith(_TABLES)]  # noqa: SIM118
                self._table = weights.get_tensor(names[0]).astype(np.float32)
        except Exception as error:  # the hub, its HTTP client and the two readers share no base class
            raise zoo.ZooError(
                f"Cannot get word vectors from {model!r} ({type(error).__name__}). "
                "Name a GloVe or word2vec text file, as wmd(vectors=glove.txt), "
                "or a model with tokenizer.json and model.safetensors."
            ) from error
        self._tokenizer.no_padding()

    def of(self, words: Collection[str]) -> dict[str, np.ndarray]:
        special = {id for id, token in self._tokenizer.get_added_tokens_decoder().items() if token.special}
        # The space makes a byte-level tokenizer give the form that a word has inside a sentence.
        spelled = {word: " " + word.encode(errors="replace").decode() for word in words}
        pieces = {word: self._tokenizer.encode(text, add_special_tokens=False).ids for word, text in spelled.items()}
        return {word: self._table[ids].mean(0) for word, ids in pieces.items() if ids and special.isdisjoint(ids)}


def open_vectors(name: str) -> TextVectors | ModelVectors:
    path = local_path(name)
    return TextVectors(path) if path.is_file() or path.suffix in (".txt", ".vec") else ModelVectors(name)


def _file(model: str, name: str) -> str:
    folder = local_path(model)
    return str(folder / name) if folder.is_dir() else hf_hub_download(model, name)

"""A frozen text model's states on disk, so that epochs and trials read each question once between them."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zoo.files import replacing, write_record
from zoo.model.cache_folder import FORMAT, RECORD, cache_folder
from zoo.model.fingerprint import compact, fingerprint
from zoo.parts.records import Text, Wants
from zoo.parts.regions import Regions
from zoo.parts.rows import select_rows
from zoo.parts.text import Continuation, TextModel
from zoo.parts.tokens import Tokens
from zoo.progress import say

if TYPE_CHECKING:
    from zoo.model.model import Model


class TextCache:
    """One file for each question, with its answer where the head continues the text. It serves training alone."""

    def __init__(self, text: TextModel, name: str, precision: str) -> None:
        self.text = text
        self.folder = cache_folder() / fingerprint(text, precision.encode())
        write_record(self.folder / RECORD, FORMAT, {"encoder": name})

    @classmethod
    def of(cls, model: "Model", precision: str, tokens: int) -> "TextCache | None":
        """None where the states depend on more than the tokens, or where a GPU makes them as fast as a disk."""
        text, choice = model.text, model.blueprint.text
        fixed = text.frozen and not any(weight.requires_grad for weight in text.parameters())
        if not fixed or choice.traits.reads_regions or model.head.wiring.layers or model.device.type != "cpu":
            return None
        if (megabytes := 2 * text.width * tokens / 1e6) >= 100:
            say(f"The states of the frozen {choice} will take up to {megabytes:,.0f} MB in {cache_folder()}.")
        return cls(text, str(choice), precision)

    def read(self, question: Tokens, answer: Tokens | None, regions: Regions) -> tuple[Text, Tensor | None]:
        """What the model's `forward` gives, or with an answer its `teach`."""
        keys = list(zip(_rows(question), _rows(answer) if answer else [()] * len(question.ids), strict=True))
        paths = [self._path(key) for key in keys]
        stored = {path: _read(path) for path in set(paths)}
        if missing := {path: row for row, path in enumerate(paths) if stored[path] is None}:
            picked = select_rows((question, answer, regions), torch.tensor(list(missing.values())))
            stored |= {path: _write(path, row) for path, row in zip(missing, self._encode(*picked), strict=True)}
        rows = [row for path in paths if (row := stored[path]) is not None]

        def batch(name: str) -> Tensor:
            return pad_sequence([row[name].float() for row in rows], batch_first=True)

        text = Text(states=batch("states"), mask=question.mask, pooled=batch("pooled"), regions=regions)
        return text, batch("taught") if answer else None

    @torch.no_grad()
    def _encode(self, question: Tokens, answer: Tokens | None, regions: Regions) -> list[dict[str, Tensor]]:
        if answer is not None and isinstance(self.text, Continuation):
            text, taught = self.text.teach(question, answer, regions, Wants())
            extras = [{"taught": states[:length]} for states, length in zip(taught, answer.lengths, strict=True)]
        else:
            text, extras = self.text(question, regions, Wants()), [{}] * len(question.ids)
        return [
            {"states": text.states[row, :length], "pooled": text.pooled[row], **extras[row]}
            for row, length in enumerate(question.lengths)
        ]

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()
        return self.folder / digest[:2] / f"{digest}.safetensors"


def _rows(tokens: Tokens) -> list[tuple[int, ...]]:
    return [tuple(ids[:length]) for ids, length in zip(tokens.ids.tolist(), tokens.lengths, strict=True)]


def _read(path: Path) -> dict[str, Tensor] | None:
    try:
        return load(path.read_bytes())
    except (FileNotFoundError, SafetensorError):
        return None


def _write(path: Path, row: dict[str, Tensor]) -> dict[str, Tensor]:
    """Returns the row as it is stored, so that a cold cache trains as a warm one does."""
    row = {name: compact(states) for name, states in row.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(row))
    return row

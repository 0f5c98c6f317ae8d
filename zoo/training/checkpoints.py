"""What a run stores as it goes: enough to resume exactly, and its best and last models."""

import pickle
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any

import torch

from zoo.errors import ZooError
from zoo.files import replacing
from zoo.model.model import Model
from zoo.network.tensors import tensors_of
from zoo.storage import saving, weights
from zoo.storage.manifest import WEIGHTS, model_folder
from zoo.training.optimiser import Optimiser
from zoo.training.run import CHECKPOINT, FORMAT, RunFolder


@dataclass(kw_only=True)
class Progress:
    step: int = 0
    """Steps done."""
    log: list[dict[str, Any]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    """Of each step of the epoch under way."""
    seconds: float = 0.0
    """Spent on the steps of the epoch under way."""

    @property
    def epochs(self) -> list[dict[str, Any]]:
        return [line for line in self.log if "metrics" in line]

    def best(self, metric: str) -> dict[str, Any]:
        """Of equal epochs the latest, which has learned more that a small validation set cannot show."""
        return max(reversed(self.epochs), key=lambda epoch: epoch["metrics"][metric])


class Checkpoints:
    def __init__(self, folder: RunFolder, model: Model, optimiser: Optimiser, by_reference: Collection[str]) -> None:
        self.folder, self.model, self.optimiser, self.by_reference = folder.path, model, optimiser, by_reference

    def save(self, progress: Progress) -> None:
        state = {"format": FORMAT, "progress": asdict(progress), "weights": self._tensors(), **self.optimiser.state()}
        with replacing(self.folder / CHECKPOINT) as draft, draft.open("wb") as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # how torch reports a full disk
                raise OSError(f"the disk may be full ({error})") from error

    def resume(self) -> Progress:
        path = self.folder / CHECKPOINT
        if not path.exists():
            return Progress()
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise ZooError(f"{path} is damaged. Delete it to start this run again.") from error
        weights.fill(self._tensors(), state["weights"], path)
        self.optimiser.restore(state)
        return Progress(**state["progress"])

    def save_model(self, name: str) -> None:
        saving.save(self.model, self.model.manifest(self.by_reference), self.model.seen, self.folder / name)

    def restore_best(self) -> None:
        path = model_folder(self.folder / "best") / WEIGHTS
        weights.fill(self._tensors(), weights.read_tensors(path), path)

    def _tensors(self) -> dict[str, torch.Tensor]:
        return tensors_of(self.model, without=self.by_reference)

"""What a run stores as it goes: enough to resume exactly, and its best and last models."""

import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.files import replacing
from zoo.inputs.fingerprint import is_fixed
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


class Checkpoints:
    """Between writes, the best epoch's weights wait in memory, so that short epochs are not spent on saving."""

    def __init__(self, folder: RunFolder, model: Model, optimiser: Optimiser, *, by_reference: bool) -> None:
        self.folder, self.model, self.optimiser = folder.path, model, optimiser
        # Frozen pretrained weights never change, and come with the model when it is built again.
        self.fixed = [slot for slot, part in model.parts.items() if is_fixed(part) and part.revision]
        self.by_reference = self.fixed if by_reference else []
        self.unwritten_best: dict[str, Tensor] | None = None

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
        self._restore(state["weights"], path)
        self.optimiser.restore(state)
        return Progress(**state["progress"])

    def hold_best(self) -> None:
        self.unwritten_best = self._copy()

    def save_models(self, *names: str) -> None:
        """The model as it is now under each name, and any best epoch that was held and is not replaced."""
        held, self.unwritten_best = self.unwritten_best, None
        if held is not None and "best" not in names:
            now = self._copy()
            self._restore(held, self.folder)
            try:
                self.save_models("best")
            finally:
                self._restore(now, self.folder)
        if not names:
            return
        manifest = self.model.manifest(self.by_reference)
        for name in names:
            saving.save(self.model, manifest, self.model.seen, self.folder / name)

    def restore_best(self) -> None:
        path = model_folder(self.folder / "best") / WEIGHTS
        self._restore(weights.read_tensors(path), path)

    def _tensors(self) -> dict[str, Tensor]:
        return tensors_of(self.model, without=self.fixed)

    def _copy(self) -> dict[str, Tensor]:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self._tensors().items()}

    def _restore(self, stored: dict[str, Tensor], source: Path) -> None:
        changing = {name: tensor for name, tensor in stored.items() if name.partition(".")[0] not in self.fixed}
        weights.fill(self._tensors(), changing, source)

"""What a run stores as it goes: enough to resume exactly, and its best and last models."""

import zipfile
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.files import FORMAT, link, replacing
from zoo.inference.calibration import Calibration
from zoo.model.model import Model
from zoo.network.tensors import digest_of
from zoo.storage import saving, weights
from zoo.storage.ledger import reading
from zoo.storage.manifest import WEIGHTS, Manifest, Reference, model_folder
from zoo.storage.references import Sources, base_of, fixed_tensors, stored_tensors
from zoo.training.optimiser import Optimiser
from zoo.training.run import CHECKPOINT, CHECKPOINT_WEIGHTS


@dataclass(kw_only=True)
class Progress:
    step: int = 0
    """Steps done."""
    log: list[dict[str, Any]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    """Of each step since the last validation."""
    seconds: float = 0.0
    """Spent on those steps."""

    @property
    def epochs(self) -> list[dict[str, Any]]:
        return [line for line in self.log if "metrics" in line]


class Checkpoints:
    """Between writes, the best epoch's weights wait in memory, so that short epochs are not spent on saving.

    An epoch's weights are written once: best/, last/ and the checkpoint share the file.
    """

    def __init__(
        self, folder: Path, model: Model, optimiser: Optimiser, sources: Sources, *, by_reference: bool
    ) -> None:
        self.folder, self.model, self.optimiser, self.by_reference = folder, model, optimiser, by_reference
        self.sources = sources
        # Frozen pretrained weights never change, and come with the model when it is built again.
        self.fixed = {slot: set(fixed) for slot, part in model.parts.items() if (fixed := fixed_tensors(part))}
        self.unwritten_best: tuple[dict[str, Tensor], tuple[Calibration, ...]] | None = None
        self.written: tuple[Path, str] | None = None
        """The file that `save_models` has just left the present weights in, and their digest."""

    def save(self, progress: Progress) -> None:
        # Named by step, so that the checkpoint before keeps its weights until this one has replaced it.
        path = self.folder / CHECKPOINT_WEIGHTS.replace("*", str(progress.step))
        with replacing(path) as draft:
            if self.written:
                link(self.written[0], draft)
            else:
                weights.write_tensors(self._tensors(), draft)
        digest = self.written[1] if self.written else digest_of(self._tensors())
        state = {"format": FORMAT, "progress": asdict(progress), "digest": digest, **self.optimiser.state()}
        with replacing(self.folder / CHECKPOINT) as draft, draft.open("wb") as file:
            usual = torch.serialization.get_crc32_options()
            try:
                torch.serialization.set_crc32_options(True)
                torch.save(state, file)
            except RuntimeError as error:  # how torch reports a full disk
                raise OSError(f"the disk may be full ({error})") from error
            finally:
                torch.serialization.set_crc32_options(usual)
        for older in set(self.folder.glob(CHECKPOINT_WEIGHTS)) - {path}:
            older.unlink()

    def resume(self) -> Progress:
        path = self.folder / CHECKPOINT
        if not path.exists():
            return Progress()
        try:
            with zipfile.ZipFile(path) as archive:  # torch writes a checksum for each record, and never reads it
                if archive.testzip():
                    raise zipfile.BadZipFile
            state = torch.load(path, map_location="cpu", weights_only=True)
            progress = Progress(**state["progress"])
            stored = weights.read_tensors(
                self.folder / CHECKPOINT_WEIGHTS.replace("*", str(progress.step)), state["digest"]
            )
        except Exception as error:  # a damaged archive raises errors of many kinds
            raise ZooError(f"The checkpoint is damaged. Delete {path} to start this run again.") from error
        self._restore(stored, path)
        self.optimiser.restore(state)
        return progress

    def hold_best(self) -> None:
        self.unwritten_best = self._copy()

    def save_models(self, *names: str) -> None:
        """The model as it is now under each name, and any best epoch that was held and is not replaced."""
        held, self.unwritten_best = self.unwritten_best, None
        if held is not None and "best" not in names:
            now = self._copy()
            self._become(*held)
            try:
                self.save_models("best")
            finally:
                self._become(*now)
        self.written = None
        if not names:
            return
        tensors = stored_tensors(self.model, self._bases)
        manifest = self.model.manifest(digest_of(tensors))
        for slot, reference in self._references.items():
            manifest.parts[slot].borrowed = reference
        for name in names:
            source = self.written[0] if self.written else tensors
            folder = saving.save(self.model, manifest, self.model.seen, self.folder / name, weights=source)
            self.written = folder / WEIGHTS, manifest.digest

    def restore_best(self) -> None:
        with reading(model_folder(self.folder / "best")) as best:
            self._restore(weights.read_tensors(best / WEIGHTS, Manifest.read(best).digest), best / WEIGHTS)

    @cached_property
    def _bases(self) -> dict[str, set[str]]:
        """The tensors of each slot that the hub gives again, and that a run with adapters or a connector leaves out."""
        parts = self.model.parts
        if self.model.blueprint.fusion.traits.connects or any(part.base_revision for part in parts.values()):
            return {slot: base for slot in self.fixed if (base := base_of(parts[slot]))}
        return self.fixed if self.by_reference else {}

    @cached_property
    def _references(self) -> dict[str, Reference]:
        return {slot: self.sources.reference(slot, base) for slot, base in self._bases.items()}

    def _tensors(self) -> dict[str, Tensor]:
        return stored_tensors(self.model, self.fixed)

    def _copy(self) -> tuple[dict[str, Tensor], tuple[Calibration, ...]]:
        return {name: each.to("cpu", copy=True) for name, each in self._tensors().items()}, self.model.calibrations

    def _become(self, tensors: dict[str, Tensor], calibrations: tuple[Calibration, ...]) -> None:
        self._restore(tensors, self.folder)
        self.model.calibrations = calibrations

    def _restore(self, stored: dict[str, Tensor], source: Path) -> None:
        fixed = {f"{slot}.{name}" for slot, names in self.fixed.items() for name in names}
        weights.fill(self._tensors(), {name: each for name, each in stored.items() if name not in fixed}, source)

"""A frozen encoder's regions on disk: one file for each photo, in half precision."""

import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from rich.filesize import decimal
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from zoo.errors import ZooError
from zoo.files import read_record, replacing
from zoo.inputs.cache_directory import FORMAT, RECORD, cache_root
from zoo.inputs.fingerprint import Fingerprint, compact
from zoo.parts.image import ImageEncoder
from zoo.parts.photo import Photo
from zoo.parts.regions import Regions
from zoo.parts.rows import move
from zoo.progress import progress_bar, say

WORTH_ANNOUNCING = 64


class FeatureCache:
    """Keyed by the photo's content and the encoder's fingerprint."""

    def __init__(self, encoder: ImageEncoder, name: str, device: torch.device) -> None:
        self.encoder, self.name, self.checksum = encoder, name, _checksum(encoder)
        pixels = torch.arange(48 * 64 * 3).mul(7).remainder(251).to(torch.uint8).view(48, 64, 3)
        inputs = encoder.preprocess(Photo(pixels.numpy(), id="probe"))
        tensors = inputs if isinstance(inputs, tuple) else [inputs]
        probe = b"".join(tensor.float().numpy().tobytes() for tensor in tensors)
        self.fingerprint = Fingerprint(encoder, name, probe, self._run([inputs], device).features)

    def is_current(self, encoder: ImageEncoder) -> bool:
        return encoder is self.encoder and _checksum(encoder) == self.checksum

    def missing(self, digests: Iterable[str]) -> list[str]:
        return [digest for digest in digests if not self._path(digest).exists()]

    def fill(self, photos: Mapping[str, Photo], device: torch.device) -> None:
        """Encode the photos, given by digest, that are not stored yet."""
        if not self.missing(photos):
            return
        self.fingerprint.record()
        # Whoever waits here finds the work done: a sweep's workers encode each photo once between them.
        with FileLock(self.fingerprint.folder / "lock"):
            if missing := self.missing(photos):
                self._encode(missing, photos, device)

    def read(self, photos: Sequence[tuple[str, Photo]], device: torch.device) -> Regions:
        """The stored regions of (digest, photo) pairs, on the CPU, in the precision that they were stored in."""
        rows = [self._read(digest, photo, device) for digest, photo in photos]
        grids = {tuple(row["grid"].tolist()) for row in rows}
        grid = grids.pop() if len(grids) == 1 else None
        return Regions.pad([row["features"] for row in rows], [row["boxes"] for row in rows], grid or None)

    def _read(self, digest: str, photo: Photo, device: torch.device) -> dict[str, Tensor]:
        try:
            return load(self._path(digest).read_bytes())
        except (FileNotFoundError, SafetensorError):  # cleared or damaged since it was filled
            self._path(digest).unlink(missing_ok=True)
            self.fill({digest: photo}, device)
            return load(self._path(digest).read_bytes())

    def _path(self, digest: str) -> Path:
        return _entry(self.fingerprint.folder, digest)

    def _run(self, inputs: list[Any], device: torch.device) -> Regions:
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            return move(self.encoder(move(inputs, device)), torch.device("cpu"))

    def _encode(self, digests: list[str], photos: Mapping[str, Photo], device: torch.device) -> None:
        # One photo goes first: its size tells what the whole will take.
        size = 32 if device.type == "cuda" else 4
        batches = [digests[:1], *(digests[start : start + size] for start in range(1, len(digests), size))]
        large = len(digests) >= WORTH_ANNOUNCING
        with ThreadPoolExecutor() as pool, progress_bar("Encoding photos", len(digests), show=large) as advance:
            coming = pool.map(self.encoder.preprocess, [photos[digests[0]]])
            for batch, following in zip(batches, [*batches[1:], []], strict=True):
                inputs = list(coming)
                coming = pool.map(self.encoder.preprocess, [photos[digest] for digest in following])
                regions = self._run(inputs, device)
                for row, digest in enumerate(batch):
                    with replacing(self._path(digest)) as draft:
                        draft.write_bytes(_serialise(regions, row))
                if large and batch is batches[0]:
                    self._announce(len(digests), self._path(batch[0]).stat().st_size)
                advance(len(batch))

    def _announce(self, count: int, each: int) -> None:
        needed, free = count * each, shutil.disk_usage(self.fingerprint.folder).free
        plan = f"{count:,} photos through {self.name} will take {decimal(needed)} in {cache_root()}"
        if needed > free:
            raise ZooError(f"{plan}, and {decimal(free)} is free. Point ZOO_CACHE at a larger disk.")
        say(f"{plan}.")


def probably_cached(encoder: str, digests: Collection[str]) -> set[str]:
    """The photos that are stored under an encoder's name. To be sure would take its weights."""
    folders = [
        path.parent for path in cache_root().glob(f"*/{RECORD}") if read_record(path, FORMAT)["encoder"] == encoder
    ]
    return max(
        ({each for each in digests if _entry(folder, each).exists()} for folder in folders), key=len, default=set()
    )


def _entry(folder: Path, digest: str) -> Path:
    return folder / digest[:2] / f"{digest}.safetensors"


def _serialise(regions: Regions, row: int) -> bytes:
    real, grid = regions.mask[row], torch.tensor(regions.grid or (), dtype=torch.int64)
    features, boxes = regions.features[row][real], regions.boxes[row][real]
    return save({"features": compact(features), "boxes": boxes.float(), "grid": grid})


def _checksum(encoder: ImageEncoder) -> object:
    """Changes when a layer is swapped or a weight is written to, and costs far less than a fingerprint."""
    sums = [tensor.detach().sum().float() for tensor in (*encoder.parameters(), *encoder.buffers())]
    return list(map(type, encoder.modules())), sums and torch.stack(sums).tolist()

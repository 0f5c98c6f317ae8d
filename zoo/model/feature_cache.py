"""A frozen encoder's regions on disk: one file for each photo, in half precision."""

import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from filelock import FileLock
from rich.filesize import decimal
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from zoo.errors import ZooError
from zoo.files import replacing, write_record
from zoo.model.cache_folder import FORMAT, RECORD, cache_folder
from zoo.model.fingerprint import compact, fingerprint
from zoo.model.products import fast_products
from zoo.parts.image import ImageEncoder
from zoo.parts.photo import Photo
from zoo.parts.regions import Regions
from zoo.parts.rows import move
from zoo.progress import progress_bar, say

WORTH_ANNOUNCING = 64


class FeatureCache:
    """Keyed by the photo's content, and by the encoder's code, spec, preprocessing and weights."""

    def __init__(self, encoder: ImageEncoder, name: str) -> None:
        self.encoder, self.name = encoder, name
        self.stamp = _stamp(encoder)
        self.key = _key(encoder)

    @property
    def folder(self) -> Path:
        return cache_folder() / self.key

    def is_current(self, encoder: ImageEncoder) -> bool:
        return encoder is self.encoder and _stamp(encoder) == self.stamp

    def fill(self, photos: Mapping[str, Photo], device: torch.device) -> None:
        """Encode the photos, given by digest, that are not stored yet."""
        if not self._missing(photos):
            return
        write_record(self.folder / RECORD, FORMAT, {"encoder": self.name})
        # Whoever waits here finds the work done: a sweep's workers encode each photo once between them.
        with FileLock(self.folder / "lock"):
            if missing := self._missing(photos):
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
        return self.folder / digest[:2] / f"{digest}.safetensors"

    def _missing(self, photos: Mapping[str, Photo]) -> list[str]:
        return [digest for digest in photos if not self._path(digest).exists()]

    def _encode(self, digests: list[str], photos: Mapping[str, Photo], device: torch.device) -> None:
        # One photo goes first: its size tells what the whole will take.
        size = 32 if device.type == "cuda" else 4
        batches = [digests[:1], *(digests[start : start + size] for start in range(1, len(digests), size))]
        large = len(digests) >= WORTH_ANNOUNCING
        with (
            ThreadPoolExecutor() as pool,
            progress_bar("Encoding photos", len(digests), show=large) as advance,
        ):
            coming = pool.map(self.encoder.preprocess, [photos[digests[0]]])
            for batch, following in zip(batches, [*batches[1:], []], strict=True):
                inputs = list(coming)
                coming = pool.map(self.encoder.preprocess, [photos[digest] for digest in following])
                with torch.no_grad(), torch.autocast(device.type, enabled=False), fast_products(self.encoder, device):
                    regions = move(self.encoder(move(inputs, device)), torch.device("cpu"))
                for row, digest in enumerate(batch):
                    with replacing(self._path(digest)) as draft:
                        draft.write_bytes(_serialise(regions, row))
                if large and batch is batches[0]:
                    self._announce(len(digests), self._path(batch[0]).stat().st_size)
                advance(len(batch))

    def _announce(self, count: int, each: int) -> None:
        needed, free = count * each, shutil.disk_usage(self.folder).free
        plan = f"{count:,} photos through {self.name} will take {decimal(needed)} in {cache_folder()}"
        if needed > free:
            raise ZooError(f"{plan}, and {decimal(free)} is free. Point ZOO_CACHE at a larger disk.")
        say(f"{plan}.")


def _serialise(regions: Regions, row: int) -> bytes:
    real = regions.mask[row]
    return save(
        {
            "features": compact(regions.features[row][real]),
            "boxes": regions.boxes[row][real].float(),
            "grid": torch.tensor(regions.grid or (), dtype=torch.int64),
        }
    )


def _stamp(encoder: ImageEncoder) -> list[tuple[int, int]]:
    """Changes when a tensor is replaced or written to, and costs far less than hashing it."""
    return [(tensor.data_ptr(), tensor._version) for tensor in (*encoder.parameters(), *encoder.buffers())]


def _key(encoder: ImageEncoder) -> str:
    # What the spec does not say shows in what it does to a picture, such as a mean read from a config file.
    probe = torch.arange(48 * 64 * 3).mul(7).remainder(251).to(torch.uint8).view(48, 64, 3)
    inputs = encoder.preprocess(Photo(probe.numpy()))
    tensors = inputs if isinstance(inputs, tuple) else [inputs]
    return fingerprint(encoder, b"".join(tensor.float().numpy().tobytes() for tensor in tensors))

"""A frozen encoder's regions, made once for each photo and kept in half precision."""

import json
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import Any

import psutil
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from zoo.errors import ZooError
from zoo.inputs.cache_directory import cache_root
from zoo.inputs.feature_store import DiskStore, MemoryStore
from zoo.inputs.fingerprint import Fingerprint, compact
from zoo.inputs.looking_ahead import ahead
from zoo.inputs.threads import helper_threads
from zoo.network.devices import is_out_of_memory, release_memory
from zoo.network.matmul import fast_matmul
from zoo.parts.image import ImageEncoder
from zoo.parts.memory import bytes_of
from zoo.parts.photo import Photo
from zoo.parts.pixels import DECODING_VERSION
from zoo.parts.regions import Regions
from zoo.parts.rows import move, tensors_in
from zoo.progress import progress_bar

WORTH_ANNOUNCING = 64
BATCH_BYTES = 2**26
"""A batch of photos is closed once it takes this much."""
_EXTRA = "extras."


class FeatureCache:
    """Keyed by the photo's content and the encoder's fingerprint. With a `budget` of bytes, it is memory alone."""

    def __init__(self, encoder: ImageEncoder, name: str, device: torch.device, budget: int | None = None) -> None:
        self.encoder, self.name, self.checksum = encoder, name, _checksum(encoder)
        self.alone = True
        """Photos are encoded one by one until the encoder shows no extras, which would be stored with their padding."""
        self.fingerprint = _fingerprint(encoder, name, device) if budget is None else None
        self.store = DiskStore(self.fingerprint) if self.fingerprint else MemoryStore(budget or 0)

    def is_current(self, encoder: ImageEncoder) -> bool:
        moved = self.fingerprint is not None and self.fingerprint.root != cache_root()
        return not moved and encoder is self.encoder and _checksum(encoder) == self.checksum

    def missing(self, digests: Iterable[str]) -> list[str]:
        return [digest for digest in digests if digest not in self.store]

    def fill(self, photos: Mapping[str, Photo], device: torch.device) -> None:
        """Encode the photos, given by digest, that are not stored yet."""
        self.store.begin(photos)
        if self.missing(photos):
            with self.store.writing():
                self._encode(self.missing(photos), photos, device)

    def read(self, photos: Sequence[tuple[str, Photo]], device: torch.device) -> Regions:
        """The stored regions of (digest, photo) pairs, on the CPU, in the precision that they were stored in."""
        entries = [self.store.get(digest) or b"" for digest, _ in photos]
        if (regions := _stacked(entries)) is not None:
            return regions
        rows = [self._read(entry, *named, device) for entry, named in zip(entries, photos, strict=True)]
        layouts = {(tuple(row["grid"].tolist()), len(row["boxes"])) for row in rows}
        return Regions.pad(
            [row["features"] for row in rows],
            [row["boxes"] for row in rows],
            (layouts.pop()[0] or None) if len(layouts) == 1 else None,
            [{key.removeprefix(_EXTRA): row[key] for key in row if key.startswith(_EXTRA)} for row in rows],
        )

    def _read(self, entry: bytes, digest: str, photo: Photo, device: torch.device) -> dict[str, Tensor]:
        with suppress(SafetensorError):
            return load(entry)
        # Cleared, evicted or damaged since it was filled.
        entry = self._serialise(_run(self.encoder, [self.encoder.preprocess(photo)], device), 0)
        self.store.put({digest: entry})
        return load(entry)

    def _encode(self, digests: list[str], photos: Mapping[str, Photo], device: torch.device) -> None:
        large, most = len(digests) >= WORTH_ANNOUNCING, 64 if device.type == "cuda" else 4
        count = 2 * max(most, psutil.cpu_count() or 1)
        coming = ahead(self.encoder.preprocess, (photos[each] for each in digests), count=count, budget=2 * BATCH_BYTES)
        with (
            closing(coming),
            helper_threads(1) as writer,
            progress_bar("Encoding photos", len(digests), show=large) as advance,
        ):
            done, inputs = 0, list[Any]()
            written: Future[None] | None = None
            while done < len(digests):
                # Where there are many, one goes first: its size tells what the whole will take.
                size = min(len(digests) - done, 1 if self.alone or (large and not done) else most)
                held = bytes_of(tensors_in(inputs))
                while len(inputs) < size and held < BATCH_BYTES:
                    inputs.append(next(coming))
                    held += bytes_of(tensors_in(inputs[-1]))
                size = min(size, len(inputs))
                if (regions := self._attempt(inputs[:size], device)) is None:
                    release_memory()
                    most = -(-size // 2)
                    continue
                self.alone, inputs = bool(regions.extras), inputs[size:]
                if written:
                    written.result()
                written = writer.submit(self._keep, digests[done : done + size], regions)
                if large and not done:
                    written.result()
                    self.store.expect(len(digests), len(self._serialise(regions, 0)))
                done += size
                advance(size)
            if written:
                written.result()

    def _attempt(self, inputs: list[Any], device: torch.device) -> Regions | None:
        """Return the regions, or None if so many photos do not fit. A frozen encoder gives the same in any batch."""
        try:
            return _run(self.encoder, inputs, device)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(inputs) == 1:
                raise ZooError(
                    f"Out of memory while {self.name} encoded one photo. Lower its `tokens` or `size`, or choose a "
                    "smaller encoder."
                ) from error
        return None

    def _keep(self, digests: list[str], regions: Regions) -> None:
        self.store.put({digest: self._serialise(regions, row) for row, digest in enumerate(digests)})

    def _serialise(self, regions: Regions, row: int) -> bytes:
        real, grid = regions.mask[row], torch.tensor(regions.grid or (), dtype=torch.int64)
        features, boxes = regions.features[row][real], regions.boxes[row][real].float()
        extras = {_EXTRA + name: values[row].clone() for name, values in regions.extras.items()}
        return save(
            {
                "features": features if self.encoder.lossless else compact(features),
                "boxes": boxes,
                "grid": grid,
                **extras,
            }
        )


def _stacked(entries: list[bytes]) -> Regions | None:
    """Entries of one layout, as a grid encoder's are, read as one array rather than tensor by tensor."""
    size = 8 + int.from_bytes(entries[0][:8], "little")  # of a safetensors header, with its length
    header, length = entries[0][:size], len(entries[0])
    if len(entries) == 1 or not all(len(entry) == length and entry.startswith(header) for entry in entries):
        return None
    try:
        first = load(entries[0])
    except SafetensorError:
        return None
    table = torch.frombuffer(bytearray().join(entries), dtype=torch.uint8).view(len(entries), -1)[:, size:]
    spans = {name: slice(*about["data_offsets"]) for name, about in json.loads(header[8:]).items()}
    if len(first) > 3 or not (table[:, spans["grid"]] == table[:1, spans["grid"]]).all():
        return None
    features, boxes = (
        table[:, spans[name]].contiguous().view(first[name].dtype).view(-1, *first[name].shape)
        for name in ("features", "boxes")
    )
    mask = torch.ones(features.shape[:2], dtype=torch.bool)
    return Regions(features=features, mask=mask, boxes=boxes, grid=tuple(first["grid"].tolist()) or None)


def _run(encoder: ImageEncoder, inputs: list[Any], device: torch.device) -> Regions:
    with torch.no_grad(), torch.autocast(device.type, enabled=False), fast_matmul(device, tiny=encoder.wiring.tiny):
        return move(encoder(move(inputs, device)), torch.device("cpu"))


def _fingerprint(encoder: ImageEncoder, name: str, device: torch.device) -> Fingerprint:
    pixels = torch.arange(48 * 64 * 3).mul(7).remainder(251).to(torch.uint8).view(48, 64, 3)
    inputs = encoder.preprocess(Photo(pixels.numpy(), id="probe"))
    probe = bytes([DECODING_VERSION]) + b"".join(tensor.float().numpy().tobytes() for tensor in tensors_in(inputs))
    return Fingerprint(encoder, name, probe, _run(encoder, [encoder.abridge(inputs)], device).features)


def _checksum(encoder: ImageEncoder) -> object:
    """Changes when a layer is swapped or a weight is written to, and costs far less than a fingerprint."""
    sums = [tensor.detach().sum(dtype=torch.float32) for tensor in (*encoder.parameters(), *encoder.buffers())]
    return list(map(type, encoder.modules())), sums and torch.stack(sums).tolist()

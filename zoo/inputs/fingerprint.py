"""What the two caches share: a frozen part's directory, and the precision that its outputs are kept in."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import torch
from torch import Tensor

from zoo.files import write_record
from zoo.inputs.cache_directory import RECORD, cache_root
from zoo.network.tensors import digest_of, tensors_of
from zoo.parts.part import Part

_TOLERANCE = 5e-3  # above what another device or thread count changes


class Fingerprint:
    """A part's spec and weights, and what its code makes of a probe: so an edit counts only if it changes outputs."""

    def __init__(self, part: Part, name: str, probe_input: bytes, probe_output: Tensor) -> None:
        spec = part.spec.model_dump(mode="json", exclude={"frozen", "pretrained", "standardise"}, exclude_defaults=True)
        shape, means = list(probe_output.shape), probe_output.float().flatten(0, -2).mean(0).nan_to_num().cpu()
        self.name, self.sample = name, means[:: -(-len(means) // 256)]
        self.key = json.dumps([type(part).__qualname__, spec, _digests(part), shape], sort_keys=True).encode()
        self.root = cache_root()
        while True:
            self.key = hashlib.sha256(self.key + probe_input).digest()
            self.folder = self.root / self.key.hex()[:32]
            if self._matches():
                return

    def record(self) -> None:
        """Call this before writing to the folder."""
        write_record(self.folder / RECORD, {"encoder": self.name, "probe": self.sample.tolist()})

    def mark_used(self) -> None:
        with suppress(OSError):  # new, or read-only
            os.utime(self.folder / RECORD)

    def _matches(self) -> bool:
        try:
            sample = json.loads((self.folder / RECORD).read_bytes())["probe"]
        except OSError:  # nothing is stored there
            return True
        except (ValueError, KeyError):
            return False
        return bool(torch.dist(torch.tensor(sample), self.sample) <= _TOLERANCE * self.sample.norm())


def _digests(part: Part) -> list[str]:
    """One for each tensor, since a single hash could use only one core."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(digest_of, ({name: tensor} for name, tensor in tensors_of(part).items())))


def is_fixed(part: Part) -> bool:
    return part.frozen and not any(weight.requires_grad for weight in part.parameters())


def compact(values: Tensor) -> Tensor:
    """A copy in half precision, unless that would overflow."""
    half = values.half()
    return (half if half.isfinite().all() else values.float()).contiguous().clone()

"""What the two caches share: the key of a frozen part, and the precision that its outputs are kept in."""

import hashlib
import inspect
import json
from contextlib import suppress

from torch import Tensor

from zoo.model import weights
from zoo.model.cache_folder import FORMAT
from zoo.parts.part import Part


def fingerprint(part: Part, extra: bytes) -> str:
    """Covers the part's code, spec and weights."""
    spec = part.spec.model_dump(mode="json", exclude={"frozen", "pretrained"})
    hasher = hashlib.sha256(json.dumps([FORMAT, spec, weights.digest(part)], sort_keys=True).encode())
    for owner in type(part).__mro__:
        if issubclass(owner, Part) and not owner.__module__.startswith("zoo.parts"):
            hasher.update(owner.__qualname__.encode())
            for method in filter(inspect.isfunction, vars(owner).values()):
                with suppress(OSError):  # typed at a prompt, so there is no source
                    hasher.update(inspect.getsource(method).encode())
    hasher.update(extra)
    return hasher.hexdigest()[:32]


def compact(values: Tensor) -> Tensor:
    """A copy in half precision, unless that would overflow."""
    half = values.half()
    return (half if half.isfinite().all() else values.float()).contiguous().clone()

"""Checksums of a large network's tensors as they were loaded, which spare a second copy to compare them with."""

import zlib
from collections.abc import Mapping

import torch
from torch import Tensor, nn

_RECORD = "checksums_as_loaded"
_ROW, _ROWS = 256, 2**10
"""Words that are summed together, and the rows that are widened at once, which then fit a processor's cache."""


def record_as_loaded(network: nn.Module) -> None:
    vars(network)[_RECORD] = {name: _checksum(each) for name, each in network.state_dict().items()}


def still_as_loaded(module: nn.Module, tensors: Mapping[str, Tensor]) -> set[str] | None:
    """Name those of the module's `tensors` that are as they were loaded, or return None if it has no record."""
    records = {
        f"{prefix}.{name}": checksum
        for prefix, network in module.named_modules()
        for name, checksum in vars(network).get(_RECORD, {}).items()
    }
    if not records:
        return None
    # peft moves an adapted layer's own weights one level down.
    return {name for name, each in tensors.items() if records.get(name.replace(".base_layer", "")) == _checksum(each)}


def _checksum(tensor: Tensor) -> tuple[str, tuple[int, ...], int]:
    """Sum the bits exactly, a short stretch at a time and on the tensor's own device, and hash the sums."""
    raw = tensor.detach().contiguous().view(-1).view(torch.uint8)
    raw = raw.clone() if raw.storage_offset() % 4 else raw
    whole = len(raw) - len(raw) % (4 * _ROW)
    crc = zlib.crc32(raw[whole:].cpu().numpy().data)
    if whole:
        sums = torch.cat([rows.sum(1) for rows in raw[:whole].view(torch.int32).view(-1, _ROW).split(_ROWS)])
        crc = zlib.crc32(sums.cpu().numpy().data, crc)
    return str(tensor.dtype), tuple(tensor.shape), crc

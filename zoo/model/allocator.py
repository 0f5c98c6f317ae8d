"""Letting the CPU reuse the memory of freed tensors, as torch already does on a GPU."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
_MIB = 2**20
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_users = 0


@contextmanager
def reusing_memory(device: torch.device) -> Iterator[None]:
    """glibc hands each large block back to the kernel, and faulting it in again costs a quarter of a step."""
    global _users
    if _GLIBC is None or device.type != "cpu":
        yield
        return
    _users += 1
    _GLIBC.mallopt(_MMAP_MAX, 0)
    _GLIBC.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        _users -= 1
        if not _users:  # back to the values at which glibc settles by itself
            _GLIBC.mallopt(_MMAP_MAX, 65536)
            _GLIBC.mallopt(_MMAP_THRESHOLD, 32 * _MIB)
            _GLIBC.mallopt(_TRIM_THRESHOLD, 64 * _MIB)

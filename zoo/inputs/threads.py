"""Threads that prepare inputs beside the model's own."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from threadpoolctl import ThreadpoolController


def helper_threads(count: int | None = None) -> ThreadPoolExecutor:
    """Return a pool in whose threads torch starts no workers.

    Each would otherwise start its own, and GNU OpenMP, with more workers than cores, sleeps after every operation.
    """
    return ThreadPoolExecutor(count, initializer=_work_alone, initargs=(_openmp(),))


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(prefix="libgomp")


def _work_alone(openmp: ThreadpoolController) -> None:
    torch.get_num_threads()  # torch sets a thread's limit on first use, which would undo this one
    openmp.limit(limits=1)  # for this thread only, unlike `torch.set_num_threads`

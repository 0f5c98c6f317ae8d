"""Several processes save one folder at the same moment, as under torchrun, and each then loads it.

python benchmarks/saving.py --rounds 200
"""

import argparse
import multiprocessing
import sys
import tempfile
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import torch

import zoo

# They differ in their weights' shapes and in their files, so that a mixture of two saves cannot load.
NAMES = ["none+gru(dim=8)+none+genhead", "none+gpt2+none+genhead", "none+lstm+none+classifier", "none+embed+none+gru"]


def save_and_load(rank: int, scratch: Path, rounds: int, barrier: Barrier, failures: Any) -> None:
    torch.set_num_threads(1)
    model = zoo.build(NAMES[rank % len(NAMES)], tiny=True, device="cpu")
    for number in range(rounds):
        folder = scratch / str(number // 2)  # a new folder, and then one that holds a model
        try:
            barrier.wait()
            zoo.load(model.save(folder), device="cpu")  # while others are still saving
        except zoo.ZooError as error:
            failures.append((number, str(error)))
        if barrier.wait() == 0:
            try:
                zoo.load(folder, device="cpu")
            except zoo.ZooError as error:
                failures.append((number, str(error)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--processes", type=int, default=4)
    options = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, context.Manager() as manager:
        shared = Path(scratch), options.rounds, context.Barrier(options.processes, timeout=600), manager.list()
        workers = [context.Process(target=save_and_load, args=(rank, *shared)) for rank in range(options.processes)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        failures = dict(list(shared[-1]))
    if any(worker.exitcode for worker in workers):
        sys.exit("A process crashed.")
    for number, message in failures.items():
        print(f"Round {number + 1}: {message}")
    print(f"A loadable model in {options.rounds - len(failures)} of {options.rounds} rounds.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()

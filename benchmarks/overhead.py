"""What a batched answer costs outside torch, which caps the answers a second of any device."""

import argparse
import os
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import patch

from torch.overrides import TorchFunctionMode
from workload import ANSWER_TOKENS, write_gpt2, write_split

import zoo

WORDS = 1000
"""The network is made small, since its time is left out."""


class InsideTorch(TorchFunctionMode):
    """The thread's time in torch's calls. Making Python's lists is no work that a device could take over."""

    seconds = 0.0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        start = time.perf_counter()
        result = function(*args, **(kwargs or {}))
        if getattr(function, "__name__", "") != "tolist":
            self.seconds += time.perf_counter() - start
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=4096)
    count = parser.parse_args().questions
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        gpt2 = write_gpt2(Path(scratch, "gpt2"), WORDS, n_embd=8, n_layer=1, n_head=1)
        name = f'timm(model=test_resnet,size=32)+gpt2(model="{gpt2}")+coattn(dim=8)+genhead(tied=true)'
        model = zoo.build(name, pretrained=False, device="cpu")
        pairs = [(each.photo, each.question) for each in write_split(Path(scratch, "data"), count, 0, WORDS)]
        model.cache_photos([photo for photo, _ in pairs])
        costs = []
        for _ in range(3):
            start = time.perf_counter()
            with patch("zoo.network.matmul._gains", lambda: False), InsideTorch() as inside:  # it is for CPUs alone
                model.ask_many(pairs, batch_size=1024, max_tokens=ANSWER_TOKENS)
            costs.append((time.perf_counter() - start - inside.seconds) / count)
    print(f"{1e6 * min(costs):.1f} µs an answer outside torch, at best of three, with five questions a photo")


if __name__ == "__main__":
    main()

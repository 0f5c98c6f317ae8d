"""Which of a model's weights have changed since it was built."""

from pathlib import Path

import torch
from torch import Tensor, nn

_SAMPLE = 256
"""Values kept of each parameter."""


class Provenance:
    """Tracks which weights have changed since a model was built.

    Only those identify a run's starting point: a random start differs in every process, and must not stop a resume.
    """

    def __init__(self, module: nn.Module) -> None:
        self.built = samples(module)
        self.start: str | None = None
        """A digest of the changed weights with which its latest run began, if any had changed."""
        self.runs: dict[Path, tuple[str | None, str]] = {}
        """For a run's folder: `start`, and a digest of the samples as that run left them."""

    def changed(self, module: nn.Module, *, grown: bool) -> dict[str, Tensor]:
        """Return the parameters whose values have changed; with `grown`, also those that are new or reshaped."""
        weights, found = dict(module.named_parameters()), {}
        for name, (shape, now) in samples(module).items():
            old_shape, before = self.built.get(name, (None, now))
            if grown if shape != old_shape else not torch.equal(before.to(now.dtype), now):
                found[name] = weights[name].detach()
        return found


def samples(module: nn.Module) -> dict[str, tuple[torch.Size, Tensor]]:
    return {
        name: (weight.shape, _sample(weight.detach()))
        for name, weight in module.named_parameters()
        if not weight.is_meta and not nn.parameter.is_lazy(weight)
    }


def _sample(weight: Tensor) -> Tensor:
    stride = weight.numel() // _SAMPLE | 1  # odd, so that the sample is not one column of a matrix
    return weight.reshape(-1)[::stride].to("cpu", copy=True)

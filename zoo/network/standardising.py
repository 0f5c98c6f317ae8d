"""Giving each dimension of a part's outputs zero mean and unit variance over the training data."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor, nn

from zoo.parts.regions import Regions


class Standardiser(nn.Module):
    """Changes nothing until it is fitted. It is fitted once, so that a trained model keeps the inputs that it knows."""

    mean: Tensor
    std: Tensor
    fitted: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))
        self.register_buffer("fitted", torch.tensor(False))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std

    def fit(self, batches: Iterable[Tensor]) -> None:
        """From values [n,width]."""
        count, sums = 0, torch.zeros(2, len(self.mean), dtype=torch.float64)
        for values in batches:
            values = values.cpu().double()
            count, sums = count + len(values), sums + torch.stack([values.sum(0), values.square().sum(0)])
        if count:
            mean, square = sums / count
            std = (square - mean.square()).clamp(min=0).sqrt()
            self.mean.copy_(mean)
            # A dimension that hardly varied here must not blow up where it does.
            self.std.copy_(std.clamp(min=0.1 * std.mean()) if std.mean() > 1e-6 else torch.ones_like(std))
        self.fitted.fill_(True)


class RegionStandardiser(nn.Module):
    """A global token is another kind of vector than a grid's cells, so it has statistics of its own."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.whole, self.cells = Standardiser(width), Standardiser(width)

    def forward(self, regions: Regions) -> Regions:
        whole, cells = regions.features.tensor_split([regions.global_tokens], dim=1)
        return replace(regions, features=torch.cat([self.whole(whole), self.cells(cells)], dim=1))

    def fit(self, batches: list[Regions]) -> None:
        self.whole.fit(each.features[:, : each.global_tokens].flatten(0, 1) for each in batches)
        self.cells.fit(each.features[:, each.global_tokens :][each.mask[:, each.global_tokens :]] for each in batches)

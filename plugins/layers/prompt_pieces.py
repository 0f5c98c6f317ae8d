"""Stretches of a VLM's prompt, which can be joined and then read in one call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Piece:
    inputs: Mapping[str, Tensor]
    """The network's arguments that have a value for each token: [B,S] or [B,S,E]."""
    mask: Tensor
    """[B,S]"""
    positions: Tensor
    """[B,S,A]: one axis, or under M-RoPE one each for time, row and column."""

    @property
    def end(self) -> Tensor:
        """[B,1]: the position of the token that comes next."""
        return self.positions.amax(2).masked_fill(~self.mask, -1).amax(1, keepdim=True) + 1

    def followed_by(self, inputs: Mapping[str, Tensor], mask: Tensor) -> "Piece":
        positions = (self.end + mask.cumsum(1) - 1)[..., None].expand(-1, -1, self.positions.shape[2])
        return Piece(inputs=inputs, mask=mask, positions=positions)

    def __getitem__(self, index: tuple[Tensor | slice, slice]) -> "Piece":
        inputs = {name: values[index] for name, values in self.inputs.items()}
        return Piece(inputs=inputs, mask=self.mask[index], positions=self.positions[index])

    def __add__(self, other: "Piece") -> "Piece":
        return Piece(
            inputs={name: torch.cat([values, other.inputs[name]], dim=1) for name, values in self.inputs.items()},
            mask=torch.cat([self.mask, other.mask], dim=1),
            positions=torch.cat([self.positions, other.positions], dim=1),
        )

    def packed(self) -> tuple["Piece", Tensor]:
        """With all padding in front, where it fills no sliding window; and each token's new place [B,S]."""
        order = padding_first(self.mask)
        inputs = {name: at(values, order) for name, values in self.inputs.items()}
        return replace(
            self, inputs=inputs, mask=at(self.mask, order), positions=at(self.positions, order)
        ), order.argsort(1)

    def arguments(self) -> dict[str, Tensor]:
        positions = self.positions.clamp(min=0).permute(2, 0, 1)
        return {**self.inputs, "attention_mask": self.mask, "position_ids": positions.squeeze(0)}


def padding_first(mask: Tensor) -> Tensor:
    return mask.byte().argsort(dim=1, stable=True)


def at(values: Tensor, places: Tensor) -> Tensor:
    """values [B,S,...] at places [B,N]."""
    return values[torch.arange(len(values), device=values.device)[:, None], places]

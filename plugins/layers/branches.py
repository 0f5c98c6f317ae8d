"""Reading a photo's tokens and all its rows' words in one pass, as a tree whose branches do not see each other."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from zoo_plugins.layers.attention import additive
from zoo_plugins.layers.key_values import KeyValues
from zoo_plugins.layers.prompt_pieces import Piece

_LONGEST = 512
"""In tokens. Past this, attention under a full mask costs more than the single pass saves."""


def takes_branches(network: Any) -> bool:
    """Say whether tokens meet only in attention that obeys a given mask, and so in no window or recurrent state."""
    layers = DynamicCache(config=network.config).layers
    obeys = network.is_backend_compatible() and not getattr(network, "_is_stateful", False)
    return bool(obeys and layers) and all(type(layer) is DynamicLayer for layer in layers)


class Branches(NamedTuple):
    prefix: Tensor
    """The states [P,S,H] of each photo's prefix."""
    tails: Tensor
    """[B,T,H]"""
    cache: KeyValues | None


def read_as_branches(
    body: Any, prefix: Piece, tails: Piece, rows: Tensor, *, cache: bool, **more: Any
) -> Branches | None:
    """Read the tails without their padding. Return None if reading them apart would be quicker.

    `prefix` has a row for each of P photos, and `rows` [B] says which of them each of the `tails` follows.
    """
    (photos, size), length = prefix.mask.shape, tails.mask.shape[1]
    owners = torch.arange(photos, device=rows.device)[:, None]
    owned = (rows.repeat_interleave(length) == owners) & tails.mask.flatten()  # [P,B·T]
    count = int(owned.sum(1).max())
    if size + count > _LONGEST or photos * count > tails.mask.numel():  # the photos' rows are too uneven
        return None
    picks = (~owned).byte().argsort(dim=1, stable=True)[:, :count]
    tree = prefix + Piece(
        inputs={name: values.flatten(0, 1)[picks] for name, values in tails.inputs.items()},
        mask=owned.gather(1, picks),
        positions=tails.positions.flatten(0, 1)[picks],
    )
    branch = torch.cat([picks.new_full((photos, size), -1), picks // length], dim=1)
    related = (branch[:, None] < 0) | (branch[:, None] == branch[:, :, None])
    sees = (related & tree.mask[:, None]).tril() | torch.eye(size + count, dtype=torch.bool, device=rows.device)
    mask = additive(sees, body.get_input_embeddings().weight.dtype)[:, None]
    output = body(**tree.arguments() | {"attention_mask": mask}, **more, use_cache=cache)
    places = size - 1 + owned.cumsum(1).view(photos, -1, length)[rows, torch.arange(len(rows), device=rows.device)]
    states, entries = output.last_hidden_state, KeyValues.of(body, output, tree.mask) if cache else None
    if entries and not entries.can_share:
        return None
    kept = entries and entries.branched(size, rows, places, tails.mask)
    return Branches(states[:, :size], states[rows[:, None], places], kept)

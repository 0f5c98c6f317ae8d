"""The key-value cache of every transformer here: transformers' own, as a state that the decoder can pick rows from."""

import copy
import inspect
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

_ROOM = 16
"""How many more tokens a layer allocates for, whenever it is full."""


class KeyValues:
    """A cache with the mask [B,S] of its entries. Padding stays where it fell, so positions come from the mask.

    `shift` [B,1] is added to them, where some tokens shared a position, as a photo's do under M-RoPE.
    """

    def __init__(self, entries: Any, mask: Tensor, shift: Tensor | None = None) -> None:
        self.entries, self.mask, self.shift = entries, mask, shift

    @classmethod
    def of(cls, network: Any, output: Any, mask: Tensor, shift: Tensor | None = None) -> "KeyValues":
        return cls(output[cache_keyword(network.__class__)], mask, shift)

    @classmethod
    def empty(cls, mask: Tensor) -> "KeyValues":
        """For as many rows as `mask` has, and for layers that call `append` themselves."""
        return cls(DynamicCache(), mask[:, :0])

    def grow(self, count: int) -> Tensor:
        """Make room for `count` tokens that every layer will append. Gives their positions [B,count]."""
        positions = self.mask.sum(1, keepdim=True) + torch.arange(count, device=self.mask.device)
        self.mask = F.pad(self.mask, (0, count), value=True)
        return positions if self.shift is None else positions + self.shift

    def append(self, layer: int, keys: Tensor, values: Tensor) -> Any:
        """Add keys and values [B,heads,N,d] to a layer. Gives all that it then has."""
        return self.entries.update(keys, values, layer)

    def argument(self, network: Any) -> dict[str, Any]:
        return {cache_keyword(network.__class__): self.entries}

    def reorder(self, order: Tensor) -> None:
        """Put each row's entries in the order [B,S]."""
        self.mask, places = self.mask.gather(1, order), order[:, None, :, None]
        for layer in self.entries.layers:
            layer.keys, layer.values = (each.take_along_dim(places, dim=2) for each in (layer.keys, layer.values))

    def fork(self) -> "KeyValues":
        """A cache that can grow without changing this one."""
        entries = copy.copy(self.entries)
        entries.layers = list(map(_forked, entries.layers))
        return KeyValues(entries, self.mask, self.shift)

    def select_rows(self, rows: Tensor) -> "KeyValues":
        forked = self.fork()
        forked.entries.reorder_cache(rows)
        return KeyValues(forked.entries, self.mask[rows], None if self.shift is None else self.shift[rows])

    def shared_by(self, rows: Tensor, size: int | None = None) -> "KeyValues":
        """Return a cache for these rows, which may repeat, that holds each entry, or the first `size`, only once."""
        entries = copy.copy(self.entries)
        entries.layers = [_Shared(each.keys[:, :, :size], each.values[:, :, :size], rows) for each in entries.layers]
        return KeyValues(entries, self.mask[rows, :size], None if self.shift is None else self.shift[rows])

    def branched(self, size: int, rows: Tensor, places: Tensor, mask: Tensor) -> "KeyValues":
        """Return a cache in which each of these rows has the first `size` entries, and then those at `places` [B,T]."""
        shared = self.shared_by(rows, size)
        for new, old in zip(shared.entries.layers, self.entries.layers, strict=True):
            new.keys, new.values = (each[rows[:, None], :, places].transpose(1, 2) for each in (old.keys, old.values))
        shared.mask = torch.cat([shared.mask, mask], dim=1)
        return shared

    @property
    def can_share(self) -> bool:
        """Whether every layer keeps plain keys and values, and no window or recurrent state."""
        layers = self.entries.layers if type(self.entries) is DynamicCache else ()
        return bool(layers) and all(type(layer) is DynamicLayer and layer.is_initialized for layer in layers)


class _Shared(DynamicLayer):
    """Holds each photo's entries once, and each row's own after them. Only the layer at work has them joined."""

    keys: Tensor
    values: Tensor

    def __init__(self, keys: Tensor, values: Tensor, rows: Tensor) -> None:
        super().__init__()
        self.lazy_initialization(keys, values)
        self.common, self.rows = (keys.contiguous(), values.contiguous()), rows
        self.keys, self.values = keys[:, :, :0][rows], values[:, :, :0][rows]

    def update(self, keys: Tensor, values: Tensor, *rest: Any, **more: Any) -> Any:
        own = super().update(keys, values, *rest, **more)
        return tuple(
            torch.cat([one.index_select(0, self.rows), two], 2) for one, two in zip(self.common, own, strict=True)
        )

    def get_seq_length(self) -> int:
        return self.common[0].shape[2] + self.keys.shape[2]

    def reorder_cache(self, rows: Any) -> None:
        self.rows, self.keys, self.values = (each.index_select(0, rows) for each in (self.rows, self.keys, self.values))


class _Preallocated(DynamicLayer):
    """Writes each token into spare room, where the plain layer would copy all that it holds."""

    keys: Tensor
    values: Tensor
    room: tuple[Tensor, Tensor] | None = None
    """Buffers whose start is `keys` and `values`."""

    def update(self, keys: Tensor, values: Tensor, *rest: Any, **more: Any) -> Any:
        if torch.is_grad_enabled() or not self.is_initialized or keys.dtype != self.keys.dtype:
            return super().update(keys, values, *rest, **more)
        start, end = self.keys.shape[2], self.keys.shape[2] + keys.shape[2]
        if self.room is None or self.keys.data_ptr() != self.room[0].data_ptr() or end > self.room[0].shape[2]:
            spare = (0, 0, 0, end - start + _ROOM)
            self.room = F.pad(self.keys, spare), F.pad(self.values, spare)
        self.room[0][:, :, start:end], self.room[1][:, :, start:end] = keys, values
        self.keys, self.values = self.room[0][:, :, :end], self.room[1][:, :, :end]
        return self.keys, self.values


def _forked(layer: Any) -> Any:
    """An attention layer never changes the entries that it has, so they can be shared. A recurrent one does."""
    if type(layer) not in (DynamicLayer, _Preallocated):
        return copy.deepcopy(layer) if hasattr(layer, "conv_states") else copy.copy(layer)
    forked = _Preallocated()
    forked.__dict__.update(vars(layer), room=None)
    return forked


@cache
def cache_keyword(network_class: Any) -> str:
    """Newer releases of transformers call it `cache`, and older ones know only `past_key_values`."""
    return "cache" if "cache" in inspect.signature(network_class.forward).parameters else "past_key_values"

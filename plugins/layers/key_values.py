"""The key-value cache of every transformer here: transformers' own, as a state that the decoder can pick rows from."""

import copy
import inspect
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import DynamicCache


class KeyValues:
    """A cache with the mask [B,S] of its entries. Padding stays where it fell, so positions come from the mask."""

    def __init__(self, entries: Any, mask: Tensor) -> None:
        self.entries, self.mask = entries, mask

    @classmethod
    def of(cls, network: Any, output: Any, mask: Tensor) -> "KeyValues":
        return cls(output[cache_keyword(type(network))], mask)

    @classmethod
    def empty(cls, mask: Tensor) -> "KeyValues":
        """For as many rows as `mask` has, and for layers that call `append` themselves."""
        return cls(DynamicCache(), mask[:, :0])

    def grow(self, count: int) -> Tensor:
        """Make room for `count` tokens that every layer will append. Gives their positions [B,count]."""
        positions = self.mask.sum(1, keepdim=True) + torch.arange(count, device=self.mask.device)
        self.mask = F.pad(self.mask, (0, count), value=True)
        return positions

    def append(self, layer: int, keys: Tensor, values: Tensor) -> Any:
        """Add keys and values [B,heads,N,d] to a layer. Gives all that it then has."""
        return self.entries.update(keys, values, layer)

    def argument(self, network: Any) -> dict[str, Any]:
        return {cache_keyword(type(network)): self.entries}

    def fork(self) -> "KeyValues":
        """A cache that can grow without changing this one."""
        entries = copy.copy(self.entries)
        # An attention layer replaces its tensors as it grows, so they can be shared. A recurrent one writes in place.
        entries.layers = [
            copy.deepcopy(layer) if hasattr(layer, "conv_states") else copy.copy(layer) for layer in entries.layers
        ]
        return KeyValues(entries, self.mask)

    def select_rows(self, rows: Tensor) -> "KeyValues":
        forked = self.fork()
        forked.entries.reorder_cache(rows)
        return KeyValues(forked.entries, self.mask.index_select(0, rows))


def cache_keyword(network_class: type[Any]) -> str:
    """Newer releases of transformers call it `cache`, and older ones know only `past_key_values`."""
    return "cache" if "cache" in inspect.signature(network_class.forward).parameters else "past_key_values"

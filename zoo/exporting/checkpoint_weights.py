"""The parts' weights under the names that transformers' own class gives them."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from zoo.exporting.checking import RefusalError
from zoo.network.network import Network

_ADAPTER = "default"
Pieces = Collection[tuple[str, nn.Module | Tensor]]


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, Tensor]
    """Without the adapters."""
    adapters: dict[str, Any]
    """peft's LoRA layers, by the name of the layer that each wraps."""

    @classmethod
    def of(cls, network: Network, config: Any, processor: Any) -> "Weights":
        """Collect the weights of a checkpoint's pieces, and refuse if any is left over."""
        pieces = [each for part in network.parts.values() for each in part.to_transformers(config, processor).items()]
        placed = set(map(id, _tensors(pieces).values()))
        if left := [name for name, weight in network.named_parameters() if id(weight) not in placed]:
            raise RefusalError(f"a {config.model_type} model has no place for {len(left)} weights, such as {left[0]}")
        return cls.named(pieces)

    @classmethod
    def named(cls, pieces: Pieces) -> "Weights":
        modules = (piece.named_modules(prefix=prefix) for prefix, piece in pieces if isinstance(piece, nn.Module))
        adapters = {name: each for name, each in chain(*modules) if hasattr(each, "lora_A")}
        tensors = {name.replace(".base_layer.", "."): each for name, each in _tensors(pieces).items()}
        return cls({name: each for name, each in tensors.items() if ".lora_" not in name}, adapters)

    @property
    def dtype(self) -> torch.dtype:
        return max(self.tensors.values(), key=torch.numel).dtype

    @torch.no_grad()
    def merge_into(self, target: Any, unset: set[str]) -> None:
        """`unset` names the target's tensors that its checkpoint did not supply."""
        state = self._state_of(target)
        if unset := unset - self.tensors.keys():
            raise RefusalError(f"neither it nor {_name(target)} has the weight {min(unset)}")
        for name, tensor in self.tensors.items():
            state[name].copy_(tensor)
        for name, layer in self.adapters.items():
            state[f"{name}.weight"].copy_(self.tensors[f"{name}.weight"].float() + layer.get_delta_weight(_ADAPTER))

    @torch.no_grad()
    def as_adapter_of(self, target: Any) -> Any:
        """A `PeftModel`."""
        from peft import LoraConfig, get_peft_model

        state = self._state_of(target)
        for name, tensor in self.tensors.items():
            if not torch.equal(state[name], tensor.to(state[name])):
                raise RefusalError(f"{name} was trained too, and an adapter holds only LoRA's. Leave out --adapter")
        first = next(iter(self.adapters.values()))
        config = LoraConfig(r=first.r[_ADAPTER], lora_alpha=first.lora_alpha[_ADAPTER], target_modules=[*self.adapters])
        adapted = get_peft_model(target, config)
        for name, layer in self.adapters.items():
            for half in ("lora_A", "lora_B"):
                target.get_submodule(f"{name}.{half}").load_state_dict(layer.get_submodule(half).state_dict())
        return adapted

    def _state_of(self, target: Any) -> dict[str, Tensor]:
        state: dict[str, Tensor] = target.state_dict()
        for name, tensor in self.tensors.items():
            if name not in state or state[name].shape != tensor.shape:
                raise RefusalError(f"{_name(target)} has no weight {name} of shape {list(tensor.shape)}")
        return state


def _tensors(pieces: Pieces) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for name, piece in pieces:
        if isinstance(piece, Tensor):
            tensors[name] = piece
        else:
            tensors |= piece.state_dict(prefix=name and f"{name}.", keep_vars=True)
    return tensors


def _name(target: Any) -> str:
    return str(target.name_or_path or type(target).__name__)

"""The parts' weights under the names that transformers' own class gives them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from zoo.exporting.checking import RefusalError
from zoo.network.network import Network

_ADAPTER = "default"


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, Tensor]
    """Without the adapters."""
    adapters: dict[str, Any]
    """peft's LoRA layers, by the name of the layer that each wraps."""

    @classmethod
    def of(cls, network: Network, config: Any, processor: Any) -> "Weights":
        tensors: dict[str, Tensor] = {}
        adapters: dict[str, Any] = {}
        for part in network.parts.values():
            for prefix, piece in part.to_transformers(config, processor).items():
                if isinstance(piece, Tensor):
                    tensors[prefix] = piece
                    continue
                tensors |= piece.state_dict(prefix=prefix and f"{prefix}.", keep_vars=True)
                adapters |= {name: each for name, each in piece.named_modules(prefix=prefix) if hasattr(each, "lora_A")}
        placed = set(map(id, tensors.values()))
        if left := [name for name, weight in network.named_parameters() if id(weight) not in placed]:
            raise RefusalError(f"a {config.model_type} model has no place for {len(left)} weights, such as {left[0]}")
        plain = {name.replace(".base_layer.", "."): each for name, each in tensors.items() if ".lora_" not in name}
        return cls(plain, adapters)

    @torch.no_grad()
    def merge_into(self, target: Any, unset: set[str]) -> None:
        """`unset` names the target's tensors that its checkpoint did not supply."""
        state = self._state_of(target)
        if unset := unset - self.tensors.keys():
            raise RefusalError(f"neither it nor {target.name_or_path} has the weight {min(unset)}")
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
                raise RefusalError(f"{target.name_or_path} has no weight {name} of shape {list(tensor.shape)}")
        return state

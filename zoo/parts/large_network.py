"""Building a network that may fill the machine: refused early if it cannot fit, and quantised as it is read."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from zoo.errors import ZooError
from zoo.parts import quantised
from zoo.parts.memory import HOST, fits, needed_bytes, require_free

_QUANTISER_NOTES = (
    "quantization_config",
    "quantization_method",
    "hf_quantizer",
    "is_quantized",
    "is_loaded_in_4bit",
    "is_loaded_in_8bit",
)


@dataclass(frozen=True)
class LargeNetwork:
    """Describes a transformers network, which messages call `name`, as it is to be held on `device`."""

    name: str
    auto_class: Any
    config: Any
    dtype: torch.dtype
    bits: int | None
    device: torch.device

    def outline(self) -> Any:
        """Build it without weights."""
        with torch.device("meta"):
            network = self.auto_class.from_config(copy.deepcopy(self.config), dtype=self.dtype)
        return self.quantised(network)

    def quantised(self, network: Any) -> Any:
        if self.bits:
            if not (names := quantised.quantisable(network)):
                raise ZooError(f"{self.name} has no plain linear layers to quantise. Leave out bits={self.bits}.")
            quantised.quantise(network, names, self.bits)
        return network

    def require_room(self, *, whole_in_ram: bool) -> None:
        """Refuse it if it does not fit, and name the options with which it would."""
        if whole_in_ram:
            whole = needed_bytes(replace(self, bits=None).outline(), HOST)
            require_free(whole, HOST, f"Building {self.name} before it is moved or quantised")
        if fits(needed := needed_bytes(self.outline(), self.device), self.device):
            return
        advice = "Choose a smaller model."
        for bits in (None, 8, 4):
            if fits(needed_bytes(replace(self, dtype=torch.bfloat16, bits=bits).outline(), self.device), self.device):
                advice = f"Its weights fit with the options dtype=bfloat16{f',bits={bits}' if bits else ''}."
                break
        require_free(needed, self.device, self.name, advice)

    def read(self, load: Callable[..., Any]) -> Any:
        """Read its weights straight onto the device. `load` takes more options for transformers."""
        if not self.bits:
            return load() if self.device == HOST else load(device_map={"": self.device})
        outline = replace(self, bits=None).outline()
        names = quantised.quantisable(outline)
        how = quantised.while_loading(outline, set(names), self.bits, self.dtype)
        network = load(device_map={"": self.device}, quantization_config=how)
        for name, weight in network.named_parameters():  # transformers checks no shapes while it quantises
            shape = getattr(weight, "quant_state", weight).shape
            if shape != (wanted := outline.get_parameter(name).shape):
                raise ZooError(f"In {self.name}, {name} is {list(shape)}, and not {list(wanted)}.")
        quantised.quantise(network, names, self.bits)
        # To transformers it is a plain model again, whose configuration can be saved and built from.
        for owner in (network, network.config):
            for name in _QUANTISER_NOTES:
                vars(owner).pop(name, None)
        return network

    def blank(self) -> Any:
        """Build it with zeros on its device, for saved weights to fill."""
        from accelerate import init_empty_weights

        if self.bits:
            quantised.bitsandbytes()
        with init_empty_weights(include_buffers=False):  # some buffers are computed, and not saved
            network = self.auto_class.from_config(self.config, dtype=self.dtype)
        self.quantised(network).tie_weights()
        require_free(needed_bytes(network, self.device), self.device, f"The saved {self.name}")
        blanks = {
            weight: torch.nn.Parameter(torch.zeros_like(weight, device=self.device), weight.requires_grad)
            for weight in network.parameters()
        }
        for module in network.modules():
            for name, weight in list(module.named_parameters(recurse=False, remove_duplicate=False)):
                setattr(module, name, blanks[weight])
        return network.to(self.device)

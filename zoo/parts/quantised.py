"""Linear layers whose weights are held in 4 or 8 bits, in bitsandbytes' formats."""

import logging
import sys
from collections.abc import Collection, Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.errors import ZooError

SCALES = "_scales"
"""Added to a quantised weight's name, it names its scales."""
_BLOCK = 64


class QuantisedLinear(nn.Linear):
    """Holds NF4 codes with a scale for each 64 weights (Dettmers et al. 2023), or int8 with a scale for each row.

    The weights are expanded for each product, and the inputs are never rounded, so no row depends on its batch mates.
    bitsandbytes' own layers keep state outside their tensors, and rewrite it as they run. These hold two plain
    tensors, which are saved, moved, copied and hashed like any others.
    """

    def __init__(self, like: nn.Linear, bits: int, packed: tuple[Tensor, Tensor] | None = None) -> None:
        nn.Module.__init__(self)
        self.in_features, self.out_features, self.bits = like.in_features, like.out_features, bits
        self.weight, self.weight_scales = (
            nn.Parameter(each, requires_grad=False) for each in packed or pack(like.weight.detach(), bits)
        )
        self.register_parameter("bias", like.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        if torch.is_autocast_enabled(kind := inputs.device.type):
            inputs = inputs.to(torch.get_autocast_dtype(kind))
        outputs: Tensor = _Product.apply(inputs, self)
        return outputs if self.bias is None else outputs + self.bias.to(outputs.dtype)

    def expanded(self, dtype: torch.dtype) -> Tensor:
        """Return the matrix [out,in] that the codes stand for."""
        scales = self.weight_scales.float()
        if self.bits == 8:
            return self.weight.to(dtype).mul_(scales[:, None] / 127)
        functional, count = bitsandbytes().functional, self.in_features * self.out_features
        shape = torch.Size((1, count) if count % _BLOCK else (count // _BLOCK, _BLOCK))  # no block spans two rows
        state = functional.QuantState(scales, shape, blocksize=_BLOCK, quant_type="nf4", dtype=dtype)
        matrix: Tensor = functional.dequantize_4bit(self.weight, state)
        return matrix.view(self.out_features, self.in_features)


class _Product(torch.autograd.Function):
    """Expands the weights again for the gradient, where autograd would keep every layer's."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: QuantisedLinear) -> Tensor:
        context.layer = layer
        return F.linear(inputs, layer.expanded(inputs.dtype))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return gradient @ context.layer.expanded(gradient.dtype), None


def pack(weight: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Return a matrix's codes and scales."""
    if weight.is_meta and bits == 8:
        return torch.empty_like(weight, dtype=torch.int8), weight.new_empty(len(weight), dtype=torch.float32)
    if weight.is_meta:
        codes, scales = (-(-weight.numel() // 2), 1), -(-weight.numel() // _BLOCK)
        return weight.new_empty(codes, dtype=torch.uint8), weight.new_empty(scales, dtype=torch.float32)
    if bits == 8:
        return bitsandbytes().functional.int8_vectorwise_quant(weight.half())[:2]
    packed, state = bitsandbytes().functional.quantize_4bit(weight, blocksize=_BLOCK, quant_type="nf4")
    return packed, state.absmax


def quantisable(network: Any) -> list[str]:
    """Name the linear layers of a transformers model's decoder. Embeddings, the output and a tower stay as they are."""
    inside = set(network.get_decoder().modules()) - {network.get_output_embeddings()}
    return [name for name, layer in network.named_modules() if layer in inside and type(layer) is nn.Linear]


def quantise(network: nn.Module, names: Collection[str], bits: int) -> None:
    """Replace these layers, taking over the codes of any that transformers quantised as it loaded them."""
    for name in names:
        layer: Any = network.get_submodule(name)
        weight, packed = layer.weight, None
        if not weight.is_floating_point():
            packed = weight.data, weight.SCB if bits == 8 else weight.quant_state.absmax
        network.set_submodule(name, QuantisedLinear(layer, bits, packed))


def while_loading(network: nn.Module, names: Collection[str], bits: int, dtype: torch.dtype) -> Any:
    """Return the configuration under which transformers quantises these layers one by one, as it reads them."""
    from transformers import BitsAndBytesConfig

    others = [name for name, layer in network.named_modules() if hasattr(layer, "weight") and name not in names]
    return BitsAndBytesConfig(
        load_in_4bit=bits == 4,
        load_in_8bit=bits == 8,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=others,
    )


def layers_of(module: nn.Module) -> dict[str, QuantisedLinear]:
    return {name: layer for name, layer in module.named_modules() if isinstance(layer, QuantisedLinear)}


def count_parameters(module: nn.Module) -> int:
    """Count a module's weights as the network has them, however they are packed."""
    packed = sum(
        layer.in_features * layer.out_features - layer.weight.numel() - layer.weight_scales.numel()
        for layer in layers_of(module).values()
    )
    return sum(weight.numel() for weight in module.parameters()) + packed


def bits_of(module: nn.Module) -> int | None:
    return next((layer.bits for layer in layers_of(module).values()), None)


def expand(module: nn.Module) -> None:
    """Replace each quantised layer with a plain one that computes the same."""
    for name, layer in layers_of(module).items():
        plain = nn.Linear(layer.in_features, layer.out_features, bias=False, device="meta")
        plain.weight = nn.Parameter(layer.expanded(torch.float32), requires_grad=False)
        plain.bias = layer.bias
        module.set_submodule(name, plain)


def packed_for(module: nn.Module, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return `tensors`, with each matrix that is meant for a quantised layer of `module` as codes and scales."""
    packed = dict(tensors)
    for prefix, layer in layers_of(module).items():
        matrix = packed.get(name := f"{prefix}.weight")
        if matrix is not None and matrix.is_floating_point():
            packed[name], packed[name + SCALES] = pack(matrix, layer.bits)
    return packed


def bitsandbytes() -> Any:
    """Import bitsandbytes, without the code that it would fetch from the hub for some CPUs. No layer here runs that."""
    if (imported := sys.modules.get("bitsandbytes")) is not None:
        return imported
    modules: dict[str, Any] = sys.modules
    log, kernels = logging.getLogger("bitsandbytes.backends.cpu.ops"), modules.get("kernels")
    modules["kernels"], log.disabled = None, True
    try:
        import bitsandbytes
    except ImportError as error:
        raise ZooError(
            "4-bit and 8-bit weights need bitsandbytes. It comes with the `bits` extra, or: pip install bitsandbytes"
        ) from error
    finally:
        log.disabled = False
        del modules["kernels"]
        if kernels is not None:
            modules["kernels"] = kernels
    return bitsandbytes

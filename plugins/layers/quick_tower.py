"""Two savings in transformers' towers of SigLIP's kind, which most VLMs have. The weights and their names stay."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def quicken(network: nn.Module) -> None:
    module: Any
    for module in list(network.modules()):
        if hasattr(module, "patch_embedding") and hasattr(module, "position_embedding"):
            module.register_forward_hook(_contiguous)
        elif _is_gelu_mlp(getattr(module, "mlp", None)):
            module.mlp = FusedMlp(module.mlp)


class FusedMlp(nn.Module):
    """Where no gradient is wanted, oneDNN applies the GELU while the product is still in the processor's cache."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.fc1, self.fc2, self.training = mlp.fc1, mlp.fc2, mlp.training

    def forward(self, states: Tensor) -> Any:
        if self._fuses(states):
            weight, bias = self.fc1.weight, self.fc1.bias
            return self.fc2(torch.ops.mkldnn._linear_pointwise(states, weight, bias, "gelu", [], "tanh"))
        return self.fc2(F.gelu(self.fc1(states), approximate="tanh"))

    def _fuses(self, states: Tensor) -> bool:
        if torch.is_grad_enabled() or torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
            return False
        plain = type(self.fc1) is nn.Linear and states.is_cpu and states.dtype == torch.float32
        return plain and torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()


def _is_gelu_mlp(mlp: Any) -> bool:
    activation = getattr(getattr(mlp, "config", None), "hidden_act", None)
    return activation == "gelu_pytorch_tanh" and list(dict(mlp.named_children())) == ["activation_fn", "fc1", "fc2"]


def _contiguous(embeddings: nn.Module, inputs: Any, states: Any) -> Any:
    """A convolution stores its output channel by channel, and every later norm and sum would copy it or stride."""
    return states.contiguous() if isinstance(states, Tensor) else states

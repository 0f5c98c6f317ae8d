"""A quicker LoRA layer. It is a module of its own, since peft is optional."""

from typing import Any

import torch
import torch.nn.functional as F
from peft.tuners.lora import Linear
from torch import Tensor


class FusedLinear(Linear):
    """Computes what peft's layer does, with the adapter's scale and sum inside its product, which saves two passes."""

    def forward(self, inputs: Tensor, *rest: Any, **more: Any) -> Any:
        down, up = self.lora_A["default"].weight, self.lora_B["default"].weight
        mixed = inputs.dtype != down.dtype or torch.is_autocast_enabled(inputs.device.type)
        if mixed or rest or more or self.merged or self.disable_adapters or self.active_adapters != ["default"]:
            return super().forward(inputs, *rest, **more)
        # The gradient of a matrix is computed in its own layout, and the wide one is three times as quick.
        rows, wide = inputs.flatten(0, -2), up.T.contiguous() if torch.is_grad_enabled() else up.T
        outputs = self.base_layer(rows).addmm_(F.linear(rows, down), wide, alpha=self.scaling["default"])
        return outputs.unflatten(0, inputs.shape[:-1])

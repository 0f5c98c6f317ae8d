"""Low-rank adapters (Hu et al. 2021) for pretrained text models, through peft."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils import parametrize
from transformers.pytorch_utils import Conv1D

import zoo

Rank = Annotated[
    int | None,
    Field(ge=1, le=1024, description="Train adapters of this rank, and keep the weights beneath them fixed."),
]
"""A spec's field, declared as `lora: Rank = None`."""


def add_adapters(network: nn.Module, rank: int | None) -> None:
    """Freeze `network`, and give each linear layer but the output an adapter that starts by changing nothing.

    Without a rank, nothing happens.
    """
    if rank is None:
        return
    peft = zoo.Checkpoint.import_peft(f"lora={rank}")
    transposed = any(isinstance(module, Conv1D) for module in network.modules())
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed)
    peft.inject_adapter_in_model(config, network)
    for weight in network.parameters():
        if weight.requires_grad:  # small updates would vanish in half precision
            weight.data = weight.data.float()
    from zoo_plugins.layers.fused_lora import FusedLinear

    for layer in network.modules():
        if type(layer) is peft.tuners.lora.Linear:
            layer.__class__ = FusedLinear


@torch.no_grad()
def readapted(saved: nn.Module, new: nn.Module) -> dict[str, Tensor]:
    """Return the tensors with which `new` computes what `saved` does, where their adapters differ.

    An adapter is kept where the new one's rank can hold it, and is otherwise merged into `saved`'s own weights.
    """
    state = {name: tensor.clone() for name, tensor in new.state_dict().items() if "lora_" in name}
    for name, layer in saved.named_modules():
        if isinstance(layer, _TokenShifts) and f"{name}.lora_rows" in state:
            state[f"{name}.lora_rows"] = layer.lora_rows
        elif hasattr(layer, "lora_A"):
            _carry_over(layer, name, state)
    tensors = saved.state_dict()
    for name in [name for name in tensors if name.endswith("lora_rows") and name not in state]:
        shifts: Any = saved.get_submodule(name.removesuffix(".lora_rows"))
        table = tensors[name.replace("0.lora_rows", "original")]
        table.copy_(shifts(table))
    own_names = {_plain(name): name for name in new.state_dict()}
    return state | {
        own_names.get(_plain(name), name): tensor for name, tensor in tensors.items() if "lora_" not in name
    }


def _carry_over(layer: Any, name: str, state: dict[str, Tensor]) -> None:
    down, up = layer.lora_A["default"].weight, layer.lora_B["default"].weight
    new_down, new_up = (state.get(f"{name}.lora_{half}.default.weight") for half in "AB")
    if new_down is not None and new_up is not None and len(new_down) >= len(down):
        # Every rank has the same scale, and the spare columns start at zero.
        new_down[: len(down)], new_up[:, : len(down)] = down, up
    elif not layer.get_base_layer().weight.is_floating_point():
        raise zoo.ZooError(
            f"Adapters cannot be merged into quantised weights. Give it lora={len(down)} or more, or leave out `bits`."
        )
    else:
        layer.get_base_layer().float()
        layer.merge()


def _plain(name: str) -> str:
    """Return what a tensor is called where there are no adapters."""
    return name.replace(".base_layer", "").replace("parametrizations.weight.original", "weight")


def revisions(checkpoint: zoo.Checkpoint, rank: int | None, *, whole: bool = True) -> tuple[str | None, str | None]:
    """A part's `revision` and `base_revision`. It is `whole` if, adapters aside, the checkpoint has all its weights."""
    if rank is not None:
        return None, checkpoint.revision
    return checkpoint.revision if whole else None, None


def base_parameters(network: nn.Module) -> Iterator[nn.Parameter]:
    """For `pretrained_parameters`: all but the adapters, which train at the rate of new weights."""
    return (weight for name, weight in network.named_parameters() if "lora_" not in name)


def adapt_tokens(network: Any, ids: Sequence[int]) -> None:
    """Let these tokens learn in a frozen embedding, and in the output layer that is tied to it.

    peft's `trainable_token_indices` would leave heads no linear output layer, and its rows would decay towards zero.
    """
    embedding = network.get_input_embeddings()
    shifts = _TokenShifts(ids, embedding.embedding_dim)
    embedding.register_forward_hook(shifts.embed)
    parametrize.register_parametrization(network.get_output_embeddings(), "weight", shifts, unsafe=True)


class _TokenShifts(nn.Module):
    """What is added to a few rows of an embedding table."""

    ids: Tensor

    def __init__(self, ids: Sequence[int], width: int) -> None:
        super().__init__()
        self.register_buffer("ids", torch.tensor(ids), persistent=False)
        self.lora_rows = nn.Parameter(torch.zeros(len(ids), width))

    def forward(self, table: Tensor) -> Tensor:
        return table.index_add(0, self.ids, self.lora_rows)

    def embed(self, embedding: nn.Module, inputs: tuple[Tensor], vectors: Tensor) -> Tensor:
        return vectors + (inputs[0][..., None] == self.ids).to(vectors.dtype) @ self.lora_rows

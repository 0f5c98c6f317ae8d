"""Any of timm's backbones."""

import math
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from pydantic import Field, field_validator
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

import zoo
from zoo_plugins.paths import local_path

_TINY_MODEL, _TINY_SIZE = "test_resnet", 64
_AFTER_THE_MAP = ("pre_logits", "head", "fc_norm", "attn_pool")


class Timm(zoo.GridEncoder):
    """The last feature map of a timm model, whether it is channels-first, channels-last or a row of tokens.

    A model that ends in several branches, such as CrossViT, needs pooled=true.
    """

    class Spec(zoo.GridEncoder.Spec):
        model: str = Field(default="resnet50.a1_in1k", description="timm's name for it, with any weights tag.")
        weights: str | None = Field(default=None, description="A local file of weights, in timm's layout.")
        pooled: bool = Field(default=False, description="Give one region: the last hidden layer, such as VGG's fc7.")

        @field_validator("model")
        @classmethod
        def _known(cls, model: str) -> str:
            if not timm.is_model(model):
                raise ValueError("timm has no such model; timm.list_models() names them")
            try:
                timm.get_pretrained_cfg(model)
            except RuntimeError as error:
                raise ValueError(str(error)) from error
            return model

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.source = name = _TINY_MODEL if wiring.tiny else spec.model
        config = timm.get_pretrained_cfg(name)
        self.size = _TINY_SIZE if wiring.tiny else spec.size or config.input_size[-1]
        self.mean, self.std = config.mean, config.std
        self.resampling = Image.Resampling[config.interpolation.upper()]
        options = {"img_size": self.size} if config.fixed_input_size else {}
        self.network, unfilled = self._create(name, config, options)
        self.width = self.network.head_hidden_size if spec.pooled else self.network.num_features
        # VGG keeps 93% of its weights there. SelecSLS's `head` is the last stage of its map.
        for layer in () if spec.pooled or name.startswith("selecsls") else _AFTER_THE_MAP:
            if isinstance(getattr(self.network, layer, None), nn.Module):
                setattr(self.network, layer, nn.Identity())
        if missing := [key for key in self.network.state_dict() if key in unfilled]:
            file = spec.weights or config.hf_hub_id
            raise zoo.ZooError(f"{file} lacks {len(missing)} of the weights of {name}, such as {missing[0]}.")

    def encode(self, pixels: Tensor) -> tuple[Tensor, tuple[int, int]]:
        maps = self.network.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        if self.spec.pooled:
            return self.network.forward_head(maps, pre_logits=True)[:, None], (1, 1)
        if not isinstance(maps, Tensor):
            raise zoo.ZooError(
                f"timm's {self.source} ends in several branches, not in one map of the photo. "
                "Give it pooled=true for one region, or choose another model."
            )
        if maps.dim() == 3:
            cells = maps[:, getattr(self.network, "num_prefix_tokens", 0) :]
            side = math.isqrt(cells.shape[1])
            whole = maps[:, : 1 if self.spec.grid and getattr(self.network, "has_class_token", False) else 0]
            return torch.cat([whole, cells[:, -side * side :]], dim=1), (side, side)
        if getattr(self.network, "output_fmt", "NCHW") != "NHWC":
            maps = maps.permute(0, 2, 3, 1)
        return maps.flatten(1, 2), (maps.shape[1], maps.shape[2])

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def _create(self, name: str, config: Any, options: dict[str, Any]) -> tuple[Any, set[str]]:
        """Return the network, and the names of the tensors that its file did not fill."""
        if not self.wiring.pretrained:
            return timm.create_model(name, num_classes=0, **options), set()
        if self.spec.weights is not None:
            file = local_path(self.spec.weights)
        else:
            with zoo.Checkpoint.fetching(f"the weights of {name} from {config.hf_hub_id or 'the hub'}", "weights=FILE"):
                if not config.hf_hub_id:
                    raise ValueError("timm lists no pretrained weights for it.")
                filename = config.hf_hub_filename or "model.safetensors"
                file = Path(hf_hub_download(config.hf_hub_id, filename, revision=self.wiring.revision))
            self.revision = file.parent.name
        overlay = {"file": str(file), "custom_load": False}
        try:
            with _Copies() as copies:
                network = timm.create_model(
                    name, pretrained=True, pretrained_cfg_overlay=overlay, num_classes=0, **options
                )
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError, SafetensorError) as error:
            raise zoo.ZooError(
                f"Cannot load {file} as the weights of {name}: {str(error)[:300] or 'no such file'}"
            ) from error
        state = network.state_dict(keep_vars=True)
        return network, {key for key, each in state.items() if each.is_floating_point() and each not in copies.targets}


class _Copies(TorchFunctionMode):
    """Notes which tensors are copied into. Without a classifier, timm loads leniently and returns no report."""

    def __init__(self) -> None:
        super().__init__()
        self.targets: set[Tensor] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.copy_:
            self.targets.add(args[0])
        return func(*args, **kwargs or {})

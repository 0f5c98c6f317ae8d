"""The vision tower and projector of any vision-language model from transformers."""

import copy
import inspect
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from transformers import AutoModelForImageTextToText

import zoo
from zoo_plugins.layers.dtypes import Dtype
from zoo_plugins.layers.quick_tower import quicken
from zoo_plugins.loading.vlm import DEFAULT, identify_tower, keep_tower, open_vlm
from zoo_plugins.loading.vlm_photos import PhotoInputs

_USUAL_OUTPUTS = ("last_hidden_state", "pooler_output", "hidden_states", "attentions")
_SMALL_INPUT = 16


class VlmTower(zoo.ImageEncoder):
    """One region for each of the photo's tokens in the prompt, as the model's own processor resizes and tiles it.

    Its extras are for the `vlm` text model: "prefix" (which of the prompt's tokens, up to the photo's last, are
    real), "tokens.*" (their ids and types), "inputs.*" (such as the grid's size), "layers.*" (features for deeper
    layers) and "split" (whether the model takes features photo by photo).

    Features are cached in the weights' own precision, so a photo takes megabytes.
    """

    lossless = True
    exempt = {"gradients": "Many VLMs take features from before their tower's last layers."}
    path_options = ("model",)

    class Spec(zoo.ImageEncoder.Spec):
        model: str = Field(default=DEFAULT, description="A hub id, with any @revision, or a local folder.")
        tokens: int | None = Field(
            default=None, ge=1, description="The most tokens for a photo, which is shrunk or tiled less to fit."
        )
        shrink: Literal["processor", "photo"] | None = Field(
            default=None,
            description="How `tokens` is kept to: by one setting of the processor where it has one (the default), "
            "which can be exported, or photo by photo.",
        )
        dtype: Dtype = "float32"

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint, dtype = zoo.Checkpoint(spec.model, wiring), getattr(torch, spec.dtype)
        self.config, self.processor = open_vlm(checkpoint)
        without_layers = copy.deepcopy(self.config)  # so that the language model's weights are never read
        without_layers.get_text_config().num_hidden_layers = 0
        self.network = checkpoint.large_network(AutoModelForImageTextToText, without_layers, dtype=dtype)
        self.source = identify_tower(self.network, self.config, loaded=wiring.pretrained)
        keep_tower(self.network)
        quicken(self.network)
        self.width = self.config.get_text_config().hidden_size
        self.revision = checkpoint.revision
        # Written out, so that it enters the cache's key.
        self.spec = spec.model_copy(update={"shrink": spec.tokens and (spec.shrink or "processor")})
        self.inputs = PhotoInputs(self.processor, self.config, self.spec)

    def prepare(self, corpus: zoo.Corpus) -> None:
        self.keep_in_float32()

    def preprocess(self, photo: zoo.Photo) -> dict[str, Tensor]:
        image = photo.image()
        try:
            return self.inputs(image)
        except ValueError as error:
            raise zoo.ZooError(f"The processor of {self.spec.model} refuses the photo {photo}: {error}") from error

    def abridge(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.config.model_type not in ("idefics3", "smolvlm"):  # whose processors enlarge any photo to many tiles
            return inputs
        cell = self.config.vision_config.patch_size * self.config.scale_factor
        corner = {name: inputs[name][:, :1, ..., :cell, :cell] for name in inputs if name.startswith("pixel_")}
        return inputs | corner | {"boxes": inputs["boxes"][:1]}

    def forward(self, inputs: Sequence[dict[str, Tensor]]) -> zoo.Regions:
        features, extras = zip(*map(self._encode, inputs), strict=True)
        return zoo.Regions.pad(features, [each["boxes"] for each in inputs], extras=extras)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        if self.spec.tokens is not None:
            bounded = self.inputs.bounded()
            if not self.inputs.agrees_with(bounded):
                raise zoo.ZooError(
                    f"Under tokens={self.spec.tokens} this model shrinks photos in a way that no setting of its "
                    "processor does, so an export would answer otherwise. Build it without `tokens`, with start_from "
                    "for every slot, and evaluate and export that."
                )
            processor.image_processor = bounded.image_processor
        return {"": self.network}

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.processor.save_pretrained(folder)

    def _encode(self, inputs: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        ids, encode = inputs["input_ids"], self.network.base_model.get_image_features
        end = int((ids[0] == self.config.image_token_id).nonzero()[-1]) + 1
        extras = {"prefix": torch.ones(end, dtype=torch.bool, device=ids.device)}
        wanted, arguments = inspect.signature(encode).parameters, {}
        for name, value in inputs.items():
            if name in wanted:
                arguments[name] = value.to(self.network.dtype) if value.is_floating_point() else value
            if value.shape == ids.shape and not value.is_floating_point():
                extras[f"tokens.{name}"] = value[0, :end]
            elif (
                value.numel() <= _SMALL_INPUT and len(value) == 1 and value.dim() > 1 and not value.is_floating_point()
            ):
                extras[f"inputs.{name}"] = value[0]
        output = encode(**arguments, return_dict=True)
        extras["split"] = torch.tensor([not isinstance(output.pooler_output, Tensor)], device=ids.device)
        for name, layers in output.items():
            if name not in _USUAL_OUTPUTS and isinstance(layers, list | tuple):
                extras[f"layers.{name}"] = torch.stack(list(map(_flat, layers)), dim=1)
        features = _flat(output.pooler_output)
        if features.shape != (len(inputs["boxes"]), self.width):
            raise zoo.ZooError(f"{self.spec.model} does not give one feature for each token, so it is not supported.")
        return features, extras


def _flat(features: Tensor | Sequence[Tensor]) -> Tensor:
    """[R,D], from one photo's features in tiles or in a list."""
    return torch.cat([each.flatten(0, -2) for each in ([features] if isinstance(features, Tensor) else features)])

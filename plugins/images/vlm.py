"""The vision tower and projector of any vision-language model from transformers."""

import copy
import inspect
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from pydantic import Field
from torch import Tensor, nn
from transformers import AutoModelForImageTextToText

import zoo
from zoo_plugins.layers.dtypes import Dtype
from zoo_plugins.layers.token_boxes import coordinates, token_boxes
from zoo_plugins.loading.vlm import DEFAULT, keep_tower, open_vlm, source_of
from zoo_plugins.tokenization.vlm import process

_USUAL_OUTPUTS = ("last_hidden_state", "pooler_output", "hidden_states", "attentions")
_SMALLEST_SIDE, _SMALL_INPUT, _SIZES_KEPT = 28, 16, 256
_SQUARE = (64, 64)
_TOKENIZER = threading.Lock()  # a processor sets its tokenizer's padding on each call


class VlmTower(zoo.ImageEncoder):
    """One region for each of the photo's tokens in the prompt, as the model's own processor resizes and tiles it.

    Its extras are for the `vlm` text model: "prefix" (which of the prompt's tokens, up to the photo's last, are
    real), "tokens.*" (their ids and types), "inputs.*" (such as the grid's size), "layers.*" (features for deeper
    layers) and "split" (whether the model takes features photo by photo).
    """

    lossless = True
    exempt = {"gradients": "Many VLMs take features from before their tower's last layers."}

    class Spec(zoo.ImageEncoder.Spec):
        model: str = Field(default=DEFAULT, description="A hub id, with any @revision, or a local folder.")
        tokens: int | None = Field(
            default=None, ge=1, description="The most tokens for a photo, which is shrunk or tiled less to fit."
        )
        dtype: Dtype = "float32"

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint, dtype = zoo.Checkpoint(spec.model, wiring), getattr(torch, spec.dtype)
        self.config, self.processor = open_vlm(checkpoint, dtype)
        without_layers = copy.deepcopy(self.config)  # so that the language model's weights are never read
        without_layers.get_text_config().num_hidden_layers = 0
        self.network = checkpoint.network(AutoModelForImageTextToText, without_layers, dtype=dtype)
        keep_tower(self.network)
        self.width = self.config.get_text_config().hidden_size
        self.source, self.revision = source_of(spec), checkpoint.revision
        self.plans: dict[tuple[int, int], tuple[tuple[int, int], dict[str, Any], Tensor]] = {}

    def preprocess(self, photo: zoo.Photo) -> dict[str, Tensor]:
        image = photo.image()
        try:
            size, options, boxes = self.plans.get(image.size) or self._plan(image.size)
            return {**self._process(image.resize(size, Image.Resampling.BICUBIC), options), "boxes": boxes}
        except ValueError as error:
            raise zoo.ZooError(f"The processor of {self.spec.model} refuses the photo {photo}: {error}") from error

    def forward(self, inputs: Sequence[dict[str, Tensor]]) -> zoo.Regions:
        features, extras = zip(*map(self._encode, inputs), strict=True)
        return zoo.Regions.pad(features, [each["boxes"] for each in inputs], extras=extras)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return self.parameters()

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        if self.spec.tokens is not None:
            pixels, (_, options, _) = processor.image_processor, self._plan(_SQUARE)
            processor.image_processor = type(pixels).from_dict({**pixels.to_dict(), **options})
            message = (
                f"The export's processor has no tokens={self.spec.tokens}, and may tile or shrink photos otherwise."
            )
            warnings.warn(message, zoo.ZooWarning, stacklevel=2)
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

    def _process(self, image: Image.Image, options: dict[str, Any]) -> dict[str, Any]:
        with _TOKENIZER:
            return process(self.processor, image, **options)

    def _plan(self, size: tuple[int, int]) -> tuple[tuple[int, int], dict[str, Any], Tensor]:
        """For photos of this size: the size and options that keep to `tokens`, and each token's box."""
        for smaller, options in self._ever_smaller(size):
            inputs = self._process(coordinates(smaller), options)
            count = int((inputs["input_ids"] == self.config.image_token_id).sum())
            if count <= (self.spec.tokens or count):
                patch = getattr(getattr(self.config, "vision_config", None), "patch_size", None)
                plan = smaller, options, token_boxes(inputs, count, self.processor.image_processor, patch)
                if len(self.plans) < _SIZES_KEPT:
                    self.plans[size] = plan
                return plan
        raise zoo.ZooError(
            f"tokens={self.spec.tokens} is too few: {self.spec.model} takes at least {count} for a photo."
        )

    def _ever_smaller(self, size: tuple[int, int]) -> Iterator[tuple[tuple[int, int], dict[str, Any]]]:
        """A processor that enlarges photos to fill its tiles must be told to cut fewer. Others follow the photo."""
        yield size, {}
        pixels = self.processor.image_processor
        if getattr(pixels, "do_image_splitting", False) and getattr(pixels, "max_image_size", None):
            tile = pixels.max_image_size["longest_edge"]
            edges = range(pixels.size["longest_edge"] - tile, tile, -tile)
            yield from ((size, {"size": {"longest_edge": edge}}) for edge in edges)
            yield size, {"do_image_splitting": False}
        elif getattr(pixels, "max_patches", None):
            yield from ((size, {"max_patches": count}) for count in range(pixels.max_patches - 1, 0, -1))
        else:
            while min(size) > _SMALLEST_SIDE:
                yield (size := (round(0.85 * size[0]), round(0.85 * size[1]))), {}


def _flat(features: Tensor | Sequence[Tensor]) -> Tensor:
    """[R,D], from one photo's features in tiles or in a list."""
    return torch.cat([each.flatten(0, -2) for each in ([features] if isinstance(features, Tensor) else features)])

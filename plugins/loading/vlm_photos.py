"""Handing a photo to a VLM's processor: within a number of tokens, and in a shape that it takes."""

import copy
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from PIL import Image, ImageOps
from torch import Tensor

import zoo
from zoo_plugins.loading.token_boxes import coordinates, token_boxes
from zoo_plugins.tokenization.vlm import process

Size = tuple[int, int]
_SMALLEST_SIDE, _SIZES_KEPT = 28, 256
_SQUARE, _USUAL_SIZES = (64, 64), [(64, 64), (1600, 1200), (600, 1600)]
_TOKENIZER = threading.Lock()  # a processor sets its tokenizer's padding on each call


@dataclass(frozen=True)
class _Plan:
    """What is done to photos of one size."""

    padded: Size
    shrunk: Size
    options: dict[str, Any]
    boxes: Tensor


class PhotoInputs:
    def __init__(self, processor: Any, config: Any, spec: Any) -> None:
        self.released, self.config, self.spec = processor, config, spec
        self.plans: dict[Size, _Plan] = {}

    def __call__(self, image: Image.Image) -> dict[str, Tensor]:
        """Return the processor's inputs, and each token's box as "boxes"."""
        plan = self._plan(image.size)
        if plan.padded != image.size:
            image = ImageOps.pad(image, plan.padded, color="white")
        image = image.resize(plan.shrunk, Image.Resampling.BICUBIC)
        return {**_process(self.processor, image, plan.options), "boxes": plan.boxes}

    @cached_property
    def processor(self) -> Any:
        return self.bounded() if self.spec.shrink == "processor" else self.released

    def bounded(self) -> Any:
        """Return the processor under its most generous setting that keeps photos to `tokens`, if it has one."""
        pixels, best = self.released.image_processor, self.released
        for options, hardest in reversed(list(_settings(pixels, self.spec.tokens))):  # the fewer tiles, the quicker
            processor = copy.copy(self.released)
            processor.image_processor = type(pixels).from_dict({**pixels.to_dict(), **options})
            if self._count(_process(processor, coordinates(hardest), {})) > self.spec.tokens:
                break
            best = processor
        return best

    def agrees_with(self, processor: Any) -> bool:
        """Tell whether `processor` alone makes the same pixels of photos of usual sizes."""
        pairs = ((self(image), _process(processor, image, {})) for image in map(coordinates, _USUAL_SIZES))
        return all(own["pixel_values"].equal(other["pixel_values"]) for own, other in pairs)

    def _plan(self, size: Size) -> _Plan:
        """A strip that the processor refuses, or cannot fit into `tokens`, is padded until it can."""
        padded, plan = size, self.plans.get(size)
        while plan is None:
            try:
                plan = self._plan_within(size, padded)
            except (ValueError, RuntimeError, ZeroDivisionError, zoo.ZooError):
                if padded[0] == padded[1]:
                    raise
                if padded == size:
                    self._plan(_SQUARE)  # which raises where the shape is not the cause
                short = min(2 * min(padded), max(size))
                padded = max(size[0], short), max(size[1], short)
        if len(self.plans) < _SIZES_KEPT:
            self.plans[size] = plan
        return plan

    def _plan_within(self, size: Size, padded: Size) -> _Plan:
        for shrunk, options in self._ever_smaller(padded):
            inputs = _process(self.processor, coordinates(shrunk), options)
            if (count := self._count(inputs)) <= (self.spec.tokens or count):
                patch = getattr(getattr(self.config, "vision_config", None), "patch_size", None)
                boxes = token_boxes(inputs, count, self.processor.image_processor, patch)
                if padded != size:
                    boxes = ((boxes - 0.5) * torch.tensor(padded * 2) / torch.tensor(size * 2) + 0.5).clamp(0, 1)
                return _Plan(padded, shrunk, options, boxes)
        raise zoo.ZooError(
            f"tokens={self.spec.tokens} is too few: {self.spec.model} takes at least {count} for a photo."
        )

    def _ever_smaller(self, size: Size) -> Iterator[tuple[Size, dict[str, Any]]]:
        """A processor that enlarges photos to fill its tiles must be told to cut fewer. Others follow the photo."""
        yield size, {}
        tilings = [options for options, _ in _tilings(self.processor.image_processor)]
        yield from ((size, options) for options in tilings[1:])
        while not tilings and min(size) > _SMALLEST_SIDE:
            yield (size := (round(0.85 * size[0]), round(0.85 * size[1]))), {}

    def _count(self, inputs: dict[str, Any]) -> int:
        return int((inputs["input_ids"] == self.config.image_token_id).sum())


def _process(processor: Any, image: Image.Image, options: dict[str, Any]) -> dict[str, Any]:
    with _TOKENIZER:
        return process(processor, image, **options)


def _tilings(pixels: Any) -> Iterator[tuple[dict[str, Any], Size]]:
    """Yield settings for ever fewer tiles, the processor's own first, each with a size that takes the most tokens."""
    if getattr(pixels, "do_image_splitting", False) and getattr(pixels, "max_image_size", None):
        tile = pixels.max_image_size["longest_edge"]
        yield {}, _SQUARE
        edges = range(pixels.size["longest_edge"] - tile, tile, -tile)
        yield from (({"size": {"longest_edge": edge}}, _SQUARE) for edge in edges)
        yield {"do_image_splitting": False}, _SQUARE
    elif getattr(pixels, "max_patches", None):
        yield from (({"max_patches": count}, (64 * count, 64)) for count in range(pixels.max_patches, 0, -1))


def _settings(pixels: Any, tokens: int) -> Iterator[tuple[dict[str, Any], Size]]:
    yield from _tilings(pixels)
    if getattr(pixels, "merge_size", None) and pixels.size.get("longest_edge"):  # Qwen's, which bounds the area
        most = min(pixels.size["longest_edge"], tokens * (pixels.patch_size * pixels.merge_size) ** 2)
        least = min(pixels.size["shortest_edge"], most // 4)  # enlarging rounds up
        area = {"size": {"shortest_edge": least, "longest_edge": most}, "min_pixels": least, "max_pixels": most}
        yield area, _USUAL_SIZES[1]

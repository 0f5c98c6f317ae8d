"""A SigLIP or CLIP tower as the vision model of transformers' Llava or Idefics3."""

import copy
from typing import Any

import torch
from torch import Tensor
from transformers import CLIPImageProcessor, Idefics3ImageProcessor, Idefics3VisionConfig

import zoo

_POSITIONS = "embeddings.position_embedding.weight"
_SHAPE = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "image_size", "patch_size")
_GAIN = 64
"""Lifts a norm's output clear of the rounding of the states that it is added to, and stays within float16."""


def add_tower(stock: zoo.StockModel, tower: Any) -> None:
    """Write the tower's weights, its configuration and an image processor that stretches a photo as it does."""
    config, size = copy.deepcopy(tower.network.config), tower.size
    weights = {name: each for name, each in tower.network.state_dict().items() if not name.startswith("head.")}
    if size != config.image_size:
        table = weights[_POSITIONS]
        tokens = table.new_empty(1, (size // config.patch_size) ** 2 + (tower.family == "clip"), table.shape[1])
        weights[_POSITIONS] = tower.network.embeddings.interpolate_pos_encoding(tokens, size, size)[0]
        config.image_size = size
    pixels = {"image_mean": list(tower.mean), "image_std": list(tower.std), "resample": tower.resampling}
    if stock.config.model_type == "idefics3":
        prefix, edge = "model.vision_model", {"longest_edge": size}
        config = Idefics3VisionConfig(
            **{key: getattr(config, key) for key in (*_SHAPE, "hidden_act", "layer_norm_eps")}
        )
        # Without its first resize, which keeps the photo's shape, it goes straight to the square.
        images = Idefics3ImageProcessor(
            **pixels, size=edge, max_image_size=edge, do_resize=False, do_image_splitting=False
        )
    else:
        prefix, square = "model.vision_tower", {"height": size, "width": size}
        images = CLIPImageProcessor(**pixels, size=square, crop_size=square, do_center_crop=False)
        _select_features(stock, tower, config, weights)
    stock.config.vision_config, stock.processor["image_processor"] = config, images
    stock.weights |= {f"{prefix}.{name}": each for name, each in weights.items()}


def _select_features(stock: zoo.StockModel, tower: Any, config: Any, weights: dict[str, Tensor]) -> None:
    """Tell Llava which of the tower's hidden states to read. By default they all come before the last norm."""
    clip, layer = tower.family == "clip", tower.spec.layer
    if not clip:
        config.vision_use_head = False
        config.tie_last_hidden_states = layer is None  # which makes the last of them the normed one
    elif layer is None:
        _append_norm(config, weights)
        layer, stock.matrix = [-2, -1], torch.cat([-stock.matrix, stock.matrix], dim=1) / _GAIN
    strategy = "default" if clip else "full"  # the default drops a class token
    stock.config.vision_feature_layer, stock.config.vision_feature_select_strategy = layer or -1, strategy
    stock.config.image_seq_length = (config.image_size // config.patch_size) ** 2
    stock.processor.update(
        patch_size=config.patch_size, vision_feature_select_strategy=strategy, num_additional_image_tokens=int(clip)
    )


def _append_norm(config: Any, weights: dict[str, Tensor]) -> None:
    """Add a layer that gives x + gain · norm(x), since CLIP's own class norms its class token alone.

    Its attention is zero. Its MLP is linear, because f(z) − f(−z) = z for every form of GELU.
    """
    width, first, new = config.hidden_size, "encoder.layers.0.", f"encoder.layers.{config.num_hidden_layers}."
    if config.intermediate_size < 2 * width:
        reason = "LlavaForConditionalGeneration leaves out CLIP's last norm, and this tower is too narrow to add it"
        raise zoo.MisfitError(reason, "image", {"layer": -2})
    layer = {name.removeprefix(first): torch.zeros_like(each) for name, each in weights.items() if first in name}
    layer |= {f"layer_norm2.{name}": weights[f"post_layernorm.{name}"] for name in ("weight", "bias")}
    signs = torch.cat([torch.eye(width), -torch.eye(width)])
    layer["mlp.fc1.weight"][: 2 * width], layer["mlp.fc2.weight"][:, : 2 * width] = signs, _GAIN * signs.T
    weights |= {new + name: each for name, each in layer.items()}
    config.num_hidden_layers += 1

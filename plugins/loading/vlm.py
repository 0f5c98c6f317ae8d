"""Opening a vision-language model from transformers, and keeping one half of it."""

import hashlib
import inspect
from typing import Any

import psutil
import torch
from torch import nn
from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoModelForImageTextToText

import zoo
from zoo_plugins.loading.tiny import tiny_llava

DEFAULT = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
_SEAM = "mm_encoder_outputs"
_SAMPLE = 4096


def open_vlm(checkpoint: zoo.Checkpoint, dtype: torch.dtype) -> tuple[Any, Any]:
    """The configuration and the processor, of a model that can be used. No weights are fetched to find out."""
    if checkpoint.wiring.tiny:
        return tiny_llava(checkpoint)
    config = checkpoint.config(None)
    if reason := _objection(config):
        raise zoo.ZooError(f"{checkpoint.source} is a {config.model_type} model, which {reason}")
    if torch.get_default_device().type != "meta":
        _require_room(checkpoint.source, config, dtype)
    return config, checkpoint.processor()


def identify_tower(network: Any, config: Any, *, loaded: bool) -> str:
    """Describe a whole network's tower by its shapes and, if `loaded`, its weights, which `config` then remembers.

    The weights count by their signs, which are the same in every dtype.
    """
    language = {*network.get_decoder().parameters(), *network.get_output_embeddings().parameters()}
    tower = [weight.detach() for weight in network.parameters() if weight not in language]
    if loaded:
        signs = (each.flatten()[:: each.numel() // _SAMPLE | 1].signbit().cpu().numpy().tobytes() for each in tower)
        config.tower_digest = _digest(b"".join(signs))
    shapes = _digest(str([list(each.shape) for each in tower]).encode())
    return f"{config.model_type} tower {shapes} {getattr(config, 'tower_digest', '')}".strip()


def is_same_tower(one: str, other: str) -> bool:
    """Where either has no weights to go by, as in an outline, the shapes decide."""
    words = one.split(), other.split()
    return min(map(len, words)) >= 3 and all(own == theirs for own, theirs in zip(*words, strict=False))


def keep_tower(network: Any) -> None:
    _remove(network, {network.get_decoder(), network.get_output_embeddings()})


def keep_language_model(network: Any) -> None:
    body, decoder = network.base_model, network.get_decoder()
    _remove(body, {child for child in body.children() if decoder not in child.modules()})
    for name, _ in list(body.named_parameters(recurse=False)):
        setattr(body, name, None)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _remove(network: nn.Module, unwanted: set[nn.Module]) -> None:
    for module in list(network.modules()):
        for name, child in list(module.named_children()):
            if child in unwanted:
                setattr(module, name, None)


def _objection(config: Any) -> str | None:
    if config.is_encoder_decoder or getattr(config.get_text_config(), "is_encoder_decoder", False):
        return "is an encoder-decoder. Only a VLM whose language model is a decoder can be opened."
    if type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        advice = "" if hasattr(config, "vision_config") else " For a text-only model, use lm(model=...) in a name."
        return f"does not write text about photos.{advice}"
    network = MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[type(config)]
    takes_features = hasattr(network, "get_image_features") and _SEAM in inspect.signature(network.forward).parameters
    if not takes_features or getattr(config, "image_token_id", None) is None:
        return "cannot be handed a photo's features as tokens of its prompt, so it is not supported."
    if getattr(config, "quantization_config", None):
        return "is quantised. Open the original, with dtype=bfloat16."
    return None


def _require_room(source: str, config: Any, dtype: torch.dtype) -> None:
    with torch.device("meta"):
        count = AutoModelForImageTextToText.from_config(config).num_parameters()
    gpus = (torch.cuda.get_device_properties(index).total_memory for index in range(torch.cuda.device_count()))
    if count * dtype.itemsize > (room := max([psutil.virtual_memory().total, *gpus])):
        advice = f'Try "vlm(model={source},dtype=bfloat16)".' if 2 * count < room else "Choose a smaller model."
        needs = f"{count * dtype.itemsize / 1e9:,.0f} GB for its weights alone"
        raise zoo.ZooError(f"{source} needs {needs}, and this machine has {room / 1e9:,.0f}. {advice}")

"""Opening a vision-language model from transformers, and keeping one half of it."""

import hashlib
import inspect
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from packaging.version import Version
from torch import nn
from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoModelForImageTextToText

import zoo
from zoo_plugins.loading.tiny import tiny_llava

DEFAULT = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
_SEAM = "mm_encoder_outputs"
_HAS_SEAM = Version(transformers.__version__).release >= (5, 18)
_SAMPLE = 4096


def open_vlm(checkpoint: zoo.Checkpoint) -> tuple[Any, Any]:
    """The configuration and the processor, of a model that can be used. No weights are fetched to find out."""
    if checkpoint.wiring.tiny:
        return tiny_llava(checkpoint)
    return _usable_config(checkpoint), checkpoint.processor()


def require_room(spec: Any, wiring: zoo.Wiring) -> None:
    """Refuse a model that is too large before its tower is built, which would fetch every weight."""
    if wiring.pretrained:
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        config, dtype = _usable_config(checkpoint), getattr(torch, spec.dtype)
        checkpoint.require_room(AutoModelForImageTextToText, config, dtype=dtype, bits=spec.bits)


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
    _take_features(body)


def _usable_config(checkpoint: zoo.Checkpoint) -> Any:
    config = checkpoint.config(None)
    if reason := _objection(config):
        raise zoo.ZooError(f"{checkpoint.source} is a {config.model_type} model, which {reason}")
    return config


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
    keyword = _SEAM if _HAS_SEAM else "pixel_values"
    takes_features = hasattr(network, "get_image_features") and keyword in inspect.signature(network.forward).parameters
    if not takes_features or getattr(config, "image_token_id", None) is None:
        return "cannot be handed a photo's features as tokens of its prompt, so it is not supported."
    if getattr(config, "quantization_config", None):
        return "is quantised. Open the original, with bits=4 or dtype=bfloat16."
    return None


def _take_features(body: Any) -> None:
    """Have a model take a photo's features under the keyword that transformers has for them from 5.18 on."""
    if not _HAS_SEAM:
        body.get_image_features = _carried
        body.register_forward_pre_hook(_as_pixels, with_kwargs=True)


def _as_pixels(body: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    if encoded := kwargs.pop(_SEAM, None):
        fields = vars(encoded["image"])
        features = fields["pooler_output"]
        # There, deeper layers' features are not split by photo, and a tile's tokens must all be in one row.
        deeper = {
            name: [torch.cat(list(each)) for each in layers]
            for name, layers in fields.items()
            if layers is not features
        }
        features = features.transpose(0, 1) if isinstance(features, torch.Tensor) else features
        kwargs["pixel_values"] = torch.empty(1)
        kwargs["pixel_values"].encoded = SimpleNamespace(pooler_output=features, **deeper)
    return args, kwargs


def _carried(pixel_values: Any, *args: Any, **kwargs: Any) -> Any:
    return pixel_values.encoded

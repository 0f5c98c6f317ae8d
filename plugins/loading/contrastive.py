"""The checkpoints of CLIP (Radford et al. 2021) and SigLIP (Zhai et al. 2023), each of which holds two towers."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from transformers import AutoConfig, PreTrainedTokenizerFast, SiglipTextModel

import zoo

Family = Literal["clip", "siglip"]
SIGLIP_TOKENIZER = PreTrainedTokenizerFast
"""It reads tokenizer.json. The class that SigLIP's checkpoints name needs SentencePiece, and gives no offsets."""
_SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 1}
_EMBEDDED: dict[tuple[str, str, bool], dict[str, Tensor]] = {}
"""By hub id and revision, since a refit and each trial of a sweep ask for the same texts."""


def towers_config(checkpoint: zoo.Checkpoint, family: Family) -> Any:
    special = {"vocab_size": 258, "bos_token_id": 256, "eos_token_id": 257, "pad_token_id": 257}
    text, vision = {**_SIZES, **special, "max_position_embeddings": 64}, {**_SIZES, "image_size": 32, "patch_size": 8}
    config = checkpoint.config(AutoConfig.for_model(family, text_config=text, vision_config=vision))
    if config.model_type != family:
        raise zoo.ZooError(f"{checkpoint.source} is a {config.model_type} model, and this part reads {family} models.")
    return config


@torch.no_grad()
@torch.random.fork_rng(devices=[])
def caption_embeddings(source: str, texts: Sequence[str], device: torch.device, *, half: bool) -> Tensor:
    """Embed texts as [N,width] with the pretrained text tower of a SigLIP, in bf16 if `half`."""
    checkpoint = zoo.Checkpoint(source, zoo.Wiring(pretrained=True))
    config = towers_config(checkpoint, "siglip").text_config
    known = _EMBEDDED.setdefault((checkpoint.source, checkpoint.revision, half), {}) if checkpoint.revision else {}
    if new := [text for text in texts if text not in known]:
        tower = checkpoint.network(SiglipTextModel, config).to(device, torch.bfloat16 if half else torch.float32)
        padding = {"padding": "max_length", "max_length": config.max_position_embeddings, "truncation": True}
        tokenizer = checkpoint.tokenizer(SIGLIP_TOKENIZER)
        ids = tokenizer(new, split_special_tokens=True, return_tensors="pt", **padding).input_ids
        pooled = [tower(input_ids=rows.to(device)).pooler_output.float().cpu() for rows in ids.split(32)]
        known.update(zip(new, torch.cat(pooled), strict=True))
    return torch.stack([known[text] for text in texts])

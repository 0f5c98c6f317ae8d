"""The checkpoints of CLIP (Radford et al. 2021) and SigLIP (Zhai et al. 2023), each of which holds two towers."""

from typing import Any, Literal

from transformers import AutoConfig, PreTrainedTokenizerFast

import zoo

Family = Literal["clip", "siglip"]
SIGLIP_TOKENIZER = PreTrainedTokenizerFast
"""It reads tokenizer.json. The class that SigLIP's checkpoints name needs SentencePiece, and gives no offsets."""
_SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 1}


def towers_config(checkpoint: zoo.Checkpoint, family: Family) -> Any:
    special = {"vocab_size": 258, "bos_token_id": 256, "eos_token_id": 257, "pad_token_id": 257}
    text, vision = {**_SIZES, **special, "max_position_embeddings": 64}, {**_SIZES, "image_size": 32, "patch_size": 8}
    config = checkpoint.config(AutoConfig.for_model(family, text_config=text, vision_config=vision))
    if config.model_type != family:
        raise zoo.ZooError(f"{checkpoint.source} is a {config.model_type} model, and this part reads {family} models.")
    return config

"""The tiny forms of a language model and of a vision-language model."""

from typing import Any

from transformers import CLIPImageProcessor, CLIPVisionConfig, LlamaConfig, LlavaConfig, LlavaProcessor

import zoo


def tiny_llama() -> LlamaConfig:
    return LlamaConfig(
        vocab_size=257,
        hidden_size=48,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.1,
        bos_token_id=256,
        eos_token_id=256,
    )


def tiny_llava(checkpoint: zoo.Checkpoint) -> tuple[Any, Any]:
    """A configuration and a processor."""
    tokenizer, text = checkpoint.tokenizer(eos_token="<|end|>"), tiny_llama()
    tokenizer.add_tokens(["<image>"], special_tokens=True)
    text.vocab_size = len(tokenizer)
    sizes = {"hidden_size": 24, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlavaConfig(
        vision_config=CLIPVisionConfig(**sizes, image_size=32, patch_size=16),
        text_config=text,
        image_token_index=len(tokenizer) - 1,
        vision_feature_layer=-1,
    )
    pixels = CLIPImageProcessor(size={"height": 32, "width": 32}, do_center_crop=False)
    options = {"patch_size": 16, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return config, LlavaProcessor(pixels, tokenizer, **options)

"""Vision-language models of each family with small random weights, saved in transformers' layout."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TEXT = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT |= {"num_key_value_heads": 1, "head_dim": 16, "vocab_size": 1500, "initializer_range": 0.2}
TEXT |= {"bos_token_id": 256, "eos_token_id": 257, "pad_token_id": 258}
VISION = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION |= {"image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}
PINPOINTS = [[32, 64], [64, 32], [64, 64]]
CHAT = (
    "{% for m in messages %}<bos>{{ m.role }}: {% for c in m.content %}"
    "{{ 'PHOTO' if c.type == 'image' else c.text }}{% endfor %}<eos>\n{% endfor %}"
    "{% if add_generation_prompt %}<bos>assistant:\n{% endif %}"
)


def tokenizer(*more, **named):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({byte: place for place, byte in enumerate(alphabet)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.add_special_tokens(["<bos>", "<eos>", "<pad>", "<image>", "<video>", "<open>", "<close>", *more])
    marks = {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>"}
    named = {"image_token": "<image>", "video_token": "<video>", **named}
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, **marks, extra_special_tokens=named)


IMAGE, VIDEO, OPEN, CLOSE = range(259, 263)


def chat(photo="<image>"):
    return {"chat_template": CHAT.replace("PHOTO", photo)}


def qwen(name, vision, text=(), rope=()):
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3], **dict(rope)}
    config = getattr(hf, f"{name}Config")(
        text_config={**TEXT, "rope_parameters": rope, **dict(text)},
        vision_config={"depth": 2, "num_heads": 2, "patch_size": 8, **vision},
        image_token_id=IMAGE,
        video_token_id=VIDEO,
        vision_start_token_id=OPEN,
        vision_end_token_id=CLOSE,
    )
    pixels = hf.Qwen2VLImageProcessor(patch_size=8, size={"shortest_edge": 256, "longest_edge": 96 * 96})
    third = name.startswith("Qwen3")
    processor = getattr(hf, "Qwen3VLProcessor" if third else f"{name}Processor")
    video = hf.Qwen3VLVideoProcessor() if third else hf.Qwen2VLVideoProcessor()
    return config, processor(pixels, tokenizer(), video, **chat("<open><image><close>"))


def llava(name, pixels, text="llama", **options):
    config = getattr(hf, f"{name}Config")(
        text_config={**TEXT, "model_type": text, **({"sliding_window": 24} if text == "mistral" else {})},
        vision_config={**VISION, "model_type": "clip_vision_model"},
        image_token_index=IMAGE,
        **options,
    )
    pixels = pixels(size={"shortest_edge": 32}, crop_size=SQUARE, **options)
    counting = {"patch_size": 8, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return config, getattr(hf, f"{name}Processor")(pixels, tokenizer(), **counting, **chat("<image>\n"))


def onevision():
    config = hf.LlavaOnevisionConfig(
        text_config={**TEXT, "model_type": "qwen2"},
        vision_config={**VISION, "model_type": "siglip_vision_model", "vision_use_head": False},
        image_token_index=IMAGE,
        video_token_index=VIDEO,
        image_grid_pinpoints=PINPOINTS,
    )
    pixels = hf.LlavaOnevisionImageProcessor(size=SQUARE, image_grid_pinpoints=PINPOINTS)
    options = {"num_image_tokens": 16, "vision_feature_select_strategy": "full", **chat("<image>\n")}
    return config, hf.LlavaOnevisionProcessor(pixels, tokenizer(), hf.LlavaOnevisionVideoProcessor(), **options)


def paligemma():
    config = hf.PaliGemmaConfig(
        text_config={**TEXT, "model_type": "gemma"},
        vision_config={**VISION, "model_type": "siglip_vision_model", "vision_use_head": False},
        image_token_index=IMAGE,
        projection_dim=32,
        tie_word_embeddings=False,
    )
    return config, hf.PaliGemmaProcessor(hf.SiglipImageProcessor(size=SQUARE, image_seq_length=16), tokenizer())


def gemma3():
    layers = {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]}
    config = hf.Gemma3Config(
        text_config={**TEXT, **layers},
        vision_config={**VISION, "vision_use_head": False},
        mm_tokens_per_image=4,
        image_token_index=IMAGE,
        boi_token_index=OPEN,
        eoi_token_index=CLOSE,
        tie_word_embeddings=False,
    )
    words = tokenizer(boi_token="<open>", eoi_token="<close>")
    return config, hf.Gemma3Processor(hf.Gemma3ImageProcessor(size=SQUARE), words, image_seq_length=4, **chat("<open>"))


def internvl():
    config = hf.InternVLConfig(
        text_config={**TEXT, "model_type": "qwen2"},
        vision_config=VISION,
        image_token_id=IMAGE,
        tie_word_embeddings=False,
    )
    words = tokenizer(start_image_token="<open>", end_image_token="<close>", context_image_token="<image>")
    pixels = hf.GotOcr2ImageProcessor(size=SQUARE, max_patches=4)
    return config, hf.InternVLProcessor(pixels, words, hf.InternVLVideoProcessor(), 4, **chat("<image>\n"))


def idefics(name, *video):
    config = getattr(hf, f"{name}Config")(
        text_config={**TEXT, "model_type": "llama"}, vision_config=VISION, image_token_id=IMAGE, pad_token_id=258
    )
    pixels = getattr(hf, f"{name}ImageProcessor")(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    words = tokenizer("<fake_token_around_image>", "<global-img>", "<end_of_utterance>")
    return config, getattr(hf, f"{name}Processor")(pixels, words, *video, image_seq_len=4, **chat())


_QWEN = {"hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 32}
_LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
FAMILIES = {
    "Qwen2-VL": lambda: qwen("Qwen2VL", {"embed_dim": 16, "hidden_size": 32}),
    "Qwen2.5-VL": lambda: qwen("Qwen2_5_VL", {**_QWEN, "window_size": 32, "fullatt_block_indexes": [1]}),
    "Qwen3-VL": lambda: qwen("Qwen3VL", {**_QWEN, "deepstack_visual_indexes": [0, 1], "num_position_embeddings": 16}),
    "Qwen3.5": lambda: qwen(
        "Qwen3_5",
        {**_QWEN, "num_position_embeddings": 16},
        {**_LINEAR, "layer_types": ["linear_attention", "full_attention"]},
        {"partial_rotary_factor": 1.0},
    ),
    "LLaVA": lambda: llava("Llava", hf.CLIPImageProcessor),
    "LLaVA-NeXT": lambda: llava("LlavaNext", hf.LlavaNextImageProcessor, "mistral", image_grid_pinpoints=PINPOINTS),
    "LLaVA-OneVision": onevision,
    "PaliGemma": paligemma,
    "Gemma 3": gemma3,
    "InternVL": internvl,
    "Idefics3": lambda: idefics("Idefics3"),
    "SmolVLM2": lambda: idefics("SmolVLM", hf.SmolVLMVideoProcessor()),
}


def write(family, folder):
    """Returns transformers' own model and processor, read back from the folder."""
    torch.manual_seed(0)
    config, processor = FAMILIES[family]()
    network = hf.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        for weight in network.parameters():  # some projectors start at zero, and the photo must matter
            weight += 0.1 * torch.randn_like(weight)
        network.get_output_embeddings().weight[259:] = 0  # so that the answers are text
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return hf.AutoModelForImageTextToText.from_pretrained(folder), hf.AutoProcessor.from_pretrained(folder)


def inputs(processor, photo, question):
    if not processor.chat_template:
        return processor(images=[photo], text=[f"<image>{question}"], return_tensors="pt")
    turn = {"role": "user", "content": [{"type": "image", "image": photo}, {"type": "text", "text": question}]}
    options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
    return processor.apply_chat_template([turn], **options)

"""Made-up photos, questions and a tokenizer with the sizes of VGGPT-2's own, so that a benchmark needs no download."""

from pathlib import Path

import numpy as np
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, LlamaConfig, PreTrainedTokenizerFast, SiglipConfig, SiglipImageProcessor

import zoo

WORDS, SMOL_WORDS = 50_256, 49_151
QUESTIONS_A_PHOTO = 5
ANSWER_TOKENS = 3
"""On average, with the stop. With 7.35 words in a question and two marks around it, a sample has 12.35 tokens."""
LONGEST = 24


def write_gpt2(folder: Path, words: int = WORDS, **sizes: int) -> Path:
    """GPT-2's configuration, and a tokenizer of its size in which each word is one token."""
    vocabulary = {f"w{number}": number for number in range(words)} | {"<|endoftext|>": words}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="<|endoftext|>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|endoftext|>").save_pretrained(folder)
    GPT2Config(vocab_size=words + 1, bos_token_id=words, eos_token_id=words, **sizes).save_pretrained(folder)
    return folder


def write_connector(folder: Path, *, tiny: bool = False) -> str:
    """Write configurations with the shapes of SigLIP B/16 and SmolLM2-135M, and return the name that joins them."""
    small = {"hidden_size": 36, "intermediate_size": 72, "num_hidden_layers": 1, "num_attention_heads": 3}
    SiglipConfig(
        vision_config=small if tiny else {}, text_config={"bos_token_id": 1, "eos_token_id": 1}
    ).save_pretrained(folder / "siglip")
    SiglipImageProcessor().save_pretrained(folder / "siglip")
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "num_attention_heads": 9}
    text = write_gpt2(folder / "lm", SMOL_WORDS)  # for its tokenizer
    marks = {"vocab_size": SMOL_WORDS + 1, "bos_token_id": SMOL_WORDS, "eos_token_id": SMOL_WORDS}
    config = LlamaConfig(**(small if tiny else sizes), **marks, num_key_value_heads=3, tie_word_embeddings=True)
    config.save_pretrained(text)
    return f'siglip(model="{folder / "siglip"}")+lm(model="{text}")+pixelshuffle+genhead(tied=true)'


def write_split(
    folder: Path, questions: int, seed: int, vocabulary: int = WORDS, each: int = QUESTIONS_A_PHOTO
) -> zoo.Dataset:
    """Write `each` questions for each photo, unless the folder has them already."""
    if (folder / "questions.csv").exists():
        return zoo.read(folder / "questions.csv")
    chance = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)

    def words(count: int) -> str:
        return " ".join(f"w{number}" for number in chance.integers(vocabulary, size=count))

    lines = ["image,question,answer"]
    for row in range(questions):
        photo = f"{row // each}.jpg"
        if row % each == 0:
            pixels = chance.integers(256, size=(30, 40, 3), dtype=np.uint8)
            Image.fromarray(pixels).resize((320, 240)).save(folder / photo)
        asked = min(3 + chance.poisson(4.35), LONGEST - 6)
        lines.append(f"{photo},{words(asked)},{words(chance.integers(1, 4))}")
    (folder / "questions.csv").write_text("\n".join(lines))
    return zoo.read(folder / "questions.csv")

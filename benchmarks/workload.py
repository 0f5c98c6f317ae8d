"""Made-up photos, questions and a tokenizer with the sizes of VGGPT-2's own, so that a benchmark needs no download."""

from pathlib import Path

import numpy as np
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, PreTrainedTokenizerFast

import zoo

WORDS = 50_256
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


def write_split(folder: Path, questions: int, seed: int, vocabulary: int = WORDS) -> zoo.Dataset:
    chance = np.random.default_rng(seed)
    folder.mkdir(parents=True)

    def words(count: int) -> str:
        return " ".join(f"w{number}" for number in chance.integers(vocabulary, size=count))

    lines = ["image,question,answer"]
    for row in range(questions):
        photo = f"{row // QUESTIONS_A_PHOTO}.jpg"
        if row % QUESTIONS_A_PHOTO == 0:
            pixels = chance.integers(256, size=(30, 40, 3), dtype=np.uint8)
            Image.fromarray(pixels).resize((320, 240)).save(folder / photo)
        asked = min(3 + chance.poisson(4.35), LONGEST - 6)
        lines.append(f"{photo},{words(asked)},{words(chance.integers(1, 4))}")
    (folder / "questions.csv").write_text("\n".join(lines))
    return zoo.read(folder / "questions.csv")

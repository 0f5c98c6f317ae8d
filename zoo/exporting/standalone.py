"""Ask the exported model: python example.py PHOTO QUESTION..."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps
from tokenizers import Tokenizer


class Model:
    def __init__(self, folder: str | Path, graph: str = "model.onnx") -> None:
        self.settings = json.loads(Path(folder, "preprocessing.json").read_bytes())
        self.answers = json.loads(Path(folder, "answers.json").read_bytes())
        self.session = onnxruntime.InferenceSession(Path(folder, graph), providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0 on. Either way, a "[SEP]" in a question stays text.
            self.encode = partial(tokenizer.compile().encode, encode_special_tokens=True)
        else:
            tokenizer.encode_special_tokens, self.encode = True, partial(tokenizer.encode)

    def pixels(self, photo: Image.Image) -> tuple[np.ndarray, np.ndarray]:
        """Normalised pixels [3,S,S], and the corners of what they show, in 0..1 of the photo."""
        photo = ImageOps.exif_transpose(photo)
        if photo.has_transparency_data:
            photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
        size, crop, resampling, mean, std = map(self.settings.get, ("size", "crop", "resampling", "mean", "std"))
        left, top = ((side - crop * min(photo.size)) / 2 if crop else 0 for side in photo.size)
        box = (left, top, photo.width - left, photo.height - top)
        square = photo.convert("RGB").resize((size, size), Image.Resampling[resampling], box)
        values = (np.asarray(square, "f") / 255 - np.array(mean, "f")) / np.array(std, "f")
        return values.transpose(2, 0, 1), np.divide(box, photo.size * 2, dtype="f")

    def inputs(self, photos: list[Image.Image], questions: list[tuple[int, str]]) -> dict[str, np.ndarray]:
        texts = [self.settings["prompt"].replace("{question}", text.strip()).strip() for _, text in questions]
        rows = [self.encode(text).ids or self.settings["empty_question"] for text in texts]
        longest = max(map(len, rows))
        pixels, windows = map(np.stack, zip(*map(self.pixels, photos), strict=True))
        return {
            "pixel_values": pixels,
            "windows": windows,
            "input_ids": np.array([row + [0] * (longest - len(row)) for row in rows], np.int64),
            "attention_mask": np.array([np.arange(longest) < len(row) for row in rows], np.int64),
            "photo_index": np.array([place for place, _ in questions], np.int64),
        }

    def probabilities(self, photos: list[Image.Image], questions: list[tuple[int, str]]) -> np.ndarray:
        """A row for each question, which comes after its photo's index; a column for each of `answers`."""
        return self.session.run(None, self.inputs(photos, questions))[0]


if __name__ == "__main__":
    model = Model(Path(__file__).parent)
    for row in model.probabilities([Image.open(sys.argv[1])], [(0, question) for question in sys.argv[2:]]):
        print(f"{model.answers[row.argmax()]} ({row.max():.0%})")

"""Ask the exported model: python example.py PHOTO [QUESTION]..."""

import json
import math
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image
from tokenizers import Tokenizer

Photo = str | Path | Image.Image


class Model:
    def __init__(self, folder: str | Path, graph: str = "model.onnx") -> None:
        self.settings = json.loads(Path(folder, "preprocessing.json").read_bytes())
        self.reader = runpy.run_path(str(Path(folder, "photos.py")))
        self.answers = json.loads(Path(folder, "answers.json").read_bytes())
        record = Path(folder, "export.json")
        about = json.loads(record.read_bytes()) if record.exists() else {}
        self.questions = {each["name"] or each["text"]: each for each in about.get("questions", ())}
        self.refuses_others = about.get("others") == "refused"
        self.session = onnxruntime.InferenceSession(Path(folder, graph), providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0 on. Either way, a "[SEP]" in a question stays text.
            self.encode = partial(tokenizer.compile().encode, encode_special_tokens=True)
        else:
            tokenizer.encode_special_tokens, self.encode = True, partial(tokenizer.encode)

    def ask(self, photo: Photo, question: str) -> tuple[str, float]:
        """Return the answer and its confidence, which is calibrated if the model's is."""
        for name, own in self.questions.items():
            if own["name"] and _words(question) in (_words(name), _words(own["text"])):
                return self.ask_all(photo, [name])[name]
        if self.refuses_others:
            raise ValueError(f"This model was not trained for {question!r}. It knows: {', '.join(self.questions)}.")
        row = self.probabilities([photo], [(0, question)])[0]
        confidence = float(row.max())
        if fit := self.settings["calibration"]:
            sure = min(max(confidence, 1e-6), 1 - 1e-6)
            logit = fit["a"] * math.log(sure) - fit["b"] * math.log1p(-sure) + fit["offset"]
            confidence = (1 + math.tanh(logit / 2)) / 2
        return self.answers[row.argmax()], confidence

    def ask_all(self, photo: Photo, names: list[str] | None = None) -> dict[str, tuple[str, float]]:
        """Answer the fixed questions that the model was trained on, by name. A confidence is among their answers."""
        if not (asked := {name: self.questions[name] for name in names or self.questions}):
            raise ValueError("This model was not trained on a few fixed questions. Give it one.")
        rows, found = self.probabilities([photo], [(0, each["text"]) for each in asked.values()]), {}
        for (name, question), row in zip(asked.items(), rows, strict=True):
            own = {each.casefold(): each for each in question["choices"] or self.answers}
            shares = {own[each.casefold()]: row[n] for n, each in enumerate(self.answers) if each.casefold() in own}
            best = max(shares, key=shares.__getitem__)
            found[name] = best, float(shares[best] / sum(shares.values()))
        return found

    def read(self, photo: Photo) -> Image.Image:
        if isinstance(photo, Image.Image):
            return self.reader["as_seen"](photo)
        with Path(photo).open("rb") as file:
            return self.reader["decode"](file)

    def pixels(self, source: Photo) -> tuple[np.ndarray, np.ndarray]:
        """Normalised pixels [3,S,S], and the corners of what they show, in 0..1 of the photo."""
        photo = self.read(source)
        size, crop, resampling, mean, std = map(self.settings.get, ("size", "crop", "resampling", "mean", "std"))
        left, top = ((side - crop * min(photo.size)) / 2 if crop else 0 for side in photo.size)
        box = (left, top, photo.width - left, photo.height - top)
        square = photo.resize((size, size), Image.Resampling[resampling], box)
        values = (np.asarray(square, "f") / 255 - np.array(mean, "f")) / np.array(std, "f")
        return values.transpose(2, 0, 1), np.divide(box, photo.size * 2, dtype="f")

    def inputs(self, photos: list[Photo], questions: list[tuple[int, str]]) -> dict[str, np.ndarray]:
        texts = [self.settings["prompt"].replace("{question}", text.strip()).strip() for _, text in questions]
        rows = [self.encode(text).ids or self.settings["empty_question"] for text in texts]
        longest = max(map(len, rows))
        if longest > (limit := self.settings["question_limit"] or longest):
            raise ValueError(f"A question takes {longest} tokens, and the model has room for {limit}.")
        pixels, windows = map(np.stack, zip(*map(self.pixels, photos), strict=True))
        return {
            "pixel_values": pixels,
            "windows": windows,
            "input_ids": np.array([row + [0] * (longest - len(row)) for row in rows], np.int64),
            "attention_mask": np.array([np.arange(longest) < len(row) for row in rows], np.int64),
            "photo_index": np.array([place for place, _ in questions], np.int64),
        }

    def probabilities(self, photos: list[Photo], questions: list[tuple[int, str]]) -> np.ndarray:
        """Uncalibrated: a row for each question, which comes after its photo's index, and a column for each answer."""
        return self.session.run(None, self.inputs(photos, questions))[0]


def _words(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip("?？. ")


if __name__ == "__main__":
    model = Model(Path(__file__).parent)
    for name, answer in ({} if sys.argv[2:] else model.ask_all(sys.argv[1])).items():
        print("{}: {} ({:.0%})".format(name, *answer))
    for question in sys.argv[2:]:
        print("{} ({:.0%})".format(*model.ask(sys.argv[1], question)))

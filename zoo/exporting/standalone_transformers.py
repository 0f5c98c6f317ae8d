"""Ask the exported model: python example.py PHOTO QUESTION... [--base FOLDER] [--device cuda]"""

import argparse
import json
import math
import runpy
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image


class Model:
    def __init__(self, folder: str | Path, base: str | Path | None = None, device: str | torch.device = "cpu") -> None:
        """Open the export. `base` is the folder of an adapter's base model, if that did not come from the hub."""
        self.settings = settings = json.loads(Path(folder, "asking.json").read_bytes())
        self.decode = runpy.run_path(str(Path(folder, "photos.py")))["decode"]
        self.processor = transformers.AutoProcessor.from_pretrained(folder, **settings["processor"])
        loader, adapter = getattr(transformers, settings["loader"]), settings["adapter"]
        if adapter is None:
            self.network = loader.from_pretrained(folder, dtype=settings["dtype"])
        else:
            from peft import PeftModel

            if base is None and adapter["local"]:
                base = Path(folder).resolve().parent / adapter["base"]
                if not base.is_dir():
                    raise FileNotFoundError(f"Put the base model at {base}, or give its folder with --base.")
            source = base or adapter["base"]
            self.network = loader.from_pretrained(source, revision=adapter["revision"], dtype=settings["dtype"])
            PeftModel.from_pretrained(self.network, str(folder))  # which adapts it in place
        if not settings["picks"]:
            self.network.generation_config = transformers.GenerationConfig.from_pretrained(folder)
        self.network.to(device).eval()

    def ask(self, photo: str | Path, question: str) -> tuple[str, float]:
        """Return the answer and its confidence, which is calibrated if the model's is."""
        probabilities, ids = self.probabilities(photo, question)
        confidence = float(probabilities.gather(1, ids[:, None]).double().prod())
        if fit := self.settings["calibration"]:
            sure = min(max(confidence, 1e-6), 1 - 1e-6)
            logit = fit["a"] * math.log(sure) - fit["b"] * math.log1p(-sure) + fit["offset"]
            confidence = (1 + math.tanh(logit / 2)) / 2
        if self.settings["picks"]:
            return self.network.config.id2label[int(ids)], confidence
        if self.settings["thinking"]:  # a reply that never leaves the block has no answer
            rest = self.processor.decode(ids).partition("</think>")[2]
            ids = self.processor.tokenizer.encode(rest, add_special_tokens=False)
        return self.processor.decode(ids, skip_special_tokens=True).strip(), confidence

    @torch.no_grad()
    def probabilities(self, photo: str | Path, question: str) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the probabilities [N,V] of each token of the answer, or of each listed answer, and the picks [N]."""
        inputs = self.inputs(photo, question).to(self.network.device, self.network.dtype)
        if self.settings["picks"]:
            probabilities = self.network(**inputs).logits.float().sigmoid()
            return probabilities, probabilities.argmax(1)
        options = {"output_logits": True, "return_dict_in_generate": True}
        output = self.network.generate(**inputs, generation_config=self.network.generation_config, **options)
        return torch.cat(output.logits).float().softmax(1), output.sequences[0, -len(output.logits) :]

    def inputs(self, photo: str | Path, question: str) -> Any:
        with Path(photo).open("rb") as file:
            image = self.decode(file)
        text, tokenizer = (
            self.settings["prompt"].replace("{question}", question.strip()).strip(),
            self.processor.tokenizer,
        )
        for token in tokenizer.added_tokens_decoder.values():
            if token.special and token.content in text:
                raise ValueError(f"The question holds {token.content}, which the tokenizer would not read as text.")
        if limit := self.settings["question_tokens"]:
            spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
            text = text[: spans[limit][0]] if len(spans) > limit else text
        size, most = image.size, self.settings["photo_tokens"]
        while True:  # the photo shrinks until it takes no more tokens than in training
            inputs = self._process(image.resize(size, Image.Resampling.BICUBIC), text)
            if not most or min(size) <= 28 or (inputs["input_ids"] == self.network.config.image_token_id).sum() <= most:
                return inputs
            size = round(0.85 * size[0]), round(0.85 * size[1])

    def _process(self, image: Image.Image, text: str) -> Any:
        if self.processor.chat_template:
            turn = {"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": text}]}
            options = {"add_generation_prompt": True, "enable_thinking": self.settings["thinking"], "tokenize": True}
            return self.processor.apply_chat_template([turn], **options, return_dict=True, return_tensors="pt")
        marker = str(getattr(self.processor, "image_token", None) or "")
        inputs = self.processor(images=[image], text=[marker + text], return_tensors="pt")
        inputs.pop("labels", None)
        return inputs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Ask the exported model about a photo.")
    parser.add_argument("photo")
    parser.add_argument("questions", nargs="+")
    parser.add_argument("--base", help="the folder of an adapter's base model")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    model = Model(Path(__file__).parent, arguments.base, arguments.device)
    for question in arguments.questions:
        print("{} ({:.0%})".format(*model.ask(arguments.photo, question)))

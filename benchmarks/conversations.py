"""Whether a VLM gives transformers' own answers with several photos, with none, and after earlier turns.

    python benchmarks/conversations.py A.jpg B.jpg C.jpg

Both sides read each photo as one tile, unless --tiles is given.
"""

import argparse
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import zoo

MODEL, TOKENS = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", 24
HISTORY = [("What is in the picture?", "A room."), ("Is it indoors?", "Yes.")]


def cases(a: Any, b: Any, c: Any) -> dict[str, tuple[dict[str, Any], list[list[Any]]]]:
    """Return what the zoo is asked, and the same as turns for transformers."""
    earlier = [[text] for exchange in HISTORY for text in exchange]
    earlier[0].insert(0, a)
    return {
        "three photos": ({"photo": [a, b, c], "question": "What differs?"}, [[a, b, c, "What differs?"]]),
        "photos in a sentence": (
            {"photo": [a, b], "question": "Is <image 2> like <image 1>?"},
            [["Is ", b, " like ", a, "?"]],
        ),
        "no photo": ({"photo": None, "question": "What is a spoon for?"}, [["What is a spoon for?"]]),
        "after two turns": (
            {"photo": a, "question": "What colours are there?", "history": HISTORY},
            [*earlier, ["What colours are there?"]],
        ),
    }


def message(place: int, turn: list[Any]) -> dict[str, Any]:
    content = [
        {"type": "text", "text": each} if isinstance(each, str) else {"type": "image", "image": each} for each in turn
    ]
    return {"role": "assistant" if place % 2 else "user", "content": content}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", nargs=3)
    parser.add_argument("--tiles", action="store_true")
    arguments = parser.parse_args()
    model = zoo.load(f"vlm(model={MODEL}{'' if arguments.tiles else ',tokens=64'})", device="cpu")
    network = AutoModelForImageTextToText.from_pretrained(MODEL, dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(MODEL)
    processor.image_processor.do_image_splitting = arguments.tiles
    for name, (asked, turns) in cases(*(Image.open(path).convert("RGB") for path in arguments.photos)).items():
        ours = model.ask(**asked, max_tokens=TOKENS, top=1, attention=False).text
        messages = [message(*each) for each in enumerate(turns)]
        options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
        inputs = processor.apply_chat_template(messages, **options)
        ids = network.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        theirs = processor.decode(ids, skip_special_tokens=True).strip()
        print(f"{name}: {'the same' if ours == theirs else f'transformers says {theirs!r}'}: {ours!r}", flush=True)


if __name__ == "__main__":
    main()

"""Tuning a VLM with LoRA, against transformers with PEFT: float32, one tile a photo, and batches of eight.

The zoo starts from a cold cache, and its time includes validation and saving. Neither's includes loading weights.
"""

import argparse
import os
import tempfile
import time
import warnings
from statistics import median
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForImageTextToText, AutoProcessor
from vlm import questions

import zoo

EACH, BATCH, EPOCHS, RANK = 8, 8, 2, 8
PEER_STEPS = 3
"""Each of the peer's steps costs the same, so a few stand for all."""


def zoo_seconds(model_id: str, rows: list[zoo.Example]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        model = zoo.build(f"vlm(model={model_id},tokens=64,lora={RANK})", device="cpu")
        start = time.perf_counter()
        zoo.train(model, rows, val=rows[:2], out=f"{scratch}/run", epochs=EPOCHS, batch_size=BATCH)
        return (time.perf_counter() - start) / (EPOCHS * len(rows))


def conversation(row: zoo.Example) -> list[dict[str, Any]]:
    asked = [{"type": "image", "image": row.photos[0].image()}, {"type": "text", "text": row.question}]
    return [
        {"role": "user", "content": asked},
        {"role": "assistant", "content": [{"type": "text", "text": row.answer}]},
    ]


def peer_seconds(model_id: str, rows: list[zoo.Example]) -> float:
    processor = AutoProcessor.from_pretrained(model_id, do_image_splitting=False)
    network = AutoModelForImageTextToText.from_pretrained(model_id, dtype=torch.float32)
    network = get_peft_model(network, LoraConfig(r=RANK, target_modules=r".*text_model.*_proj")).train()
    optimiser = torch.optim.AdamW([each for each in network.parameters() if each.requires_grad], 1e-4, fused=True)
    batches = [rows[step::EACH][:BATCH] for step in range(PEER_STEPS)]
    start = time.perf_counter()
    for batch in batches:
        inputs = processor.apply_chat_template(
            list(map(conversation, batch)),
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
        )
        network(**inputs, labels=inputs.input_ids.where(inputs.attention_mask.bool(), -100)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return (time.perf_counter() - start) / sum(map(len, batches))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct", help="one of SmolVLM's kind")
    parser.add_argument("--photos", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side, since a machine's speed drifts")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = questions(zoo.read(arguments.file), arguments.photos, EACH)
    rounds = []
    for _ in range(arguments.rounds):
        rounds.append((zoo_seconds(arguments.model, rows), peer_seconds(arguments.model, rows)))
        print("a sample: {:.3f} s in the zoo, {:.3f} s in transformers with PEFT".format(*rounds[-1]), flush=True)
    own, theirs = map(median, zip(*rounds, strict=True))
    print(f"medians: {own:.3f} s and {theirs:.3f} s, which is {theirs / own:.2f} times as long")


if __name__ == "__main__":
    main()

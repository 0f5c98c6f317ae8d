"""What 8 and 4 bits cost in agreement with the full model and save in weights, and a 4-bit LoRA run's round trip."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import zoo
from zoo.parts.memory import bytes_of
from zoo.parts.quantised import layers_of

ASKING = {"prompt": "{question} Answer with one word.", "max_tokens": 4}


def questions(file: str, photos: int, each: int) -> zoo.Dataset:
    data, by_photo = zoo.read(file), dict[str, list[zoo.Example]]()
    for row in data:
        by_photo.setdefault(row.photo_key, []).append(row)
    chosen = [rows[:each] for rows in by_photo.values() if len(rows) >= each][:photos]
    if len(chosen) < photos:
        sys.exit(f"{file} has only {len(chosen)} photos with {each} questions.")
    return data.subset([row for rows in chosen for row in rows])


def compare(name: str, rows: zoo.Dataset) -> None:
    full: list[zoo.Answer] = []
    for bits in ("none", 8, 4):
        model = zoo.load(f"{name},bits={bits})")
        model.cache_photos(rows.photos())
        start, answers = time.perf_counter(), model.ask_many(rows, **ASKING)
        taken, full = time.perf_counter() - start, full or answers
        same = [(own, other) for own, other in zip(answers, full, strict=True) if own.text == other.text]
        shift = statistics.fmean([abs(own.confidence - other.confidence) for own, other in same] or [0])
        whole, text = (bytes_of(each.parameters()) / 1e6 for each in (model, model.text))
        packed = sum(bytes_of(layer.parameters()) for layer in layers_of(model).values()) / 1e6
        print(
            f"bits={bits}: {whole:,.0f} MB of weights, {text:,.0f} in the language model, {packed:,.0f} of those "
            f"quantised; {len(same)} of {len(rows)} answers the same, at confidences {shift:.3f} apart; {taken:.1f} s",
            flush=True,
        )
        del model


def round_trip(name: str, rows: zoo.Dataset, each: int, folder: Path) -> None:
    train, val = rows[:each], rows[-2:]
    settings = {"max_steps": 2, "batch_size": each // 2, "prompt": ASKING["prompt"], "metric": "loss", "lr": 1e-3}
    run = zoo.train(f"{name},bits=4,lora=8)", train, val=val, out=folder / "run", **settings)
    print("validation loss:", ", ".join(f"{line['validation_loss']:.3f}" for line in run.history), flush=True)
    wanted = run.model.ask_many(rows[-each:], **ASKING)
    for place in (folder / "run" / "best", run.model.save(folder / "saved")):
        answers = zoo.load(place).ask_many(rows[-each:], **ASKING)
        same = sum((a.text, a.confidence) == (b.text, b.confidence) for a, b in zip(answers, wanted, strict=True))
        size = (place / "model.safetensors").stat().st_size / 1e6
        print(
            f"{place.name}/, of step {run.best_step}: {size:,.0f} MB; {same} of {each} answers and confidences the same"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--photos", type=int, default=6)
    parser.add_argument("--each", type=int, default=4, help="questions a photo")
    arguments = parser.parse_args()
    rows = questions(arguments.file, arguments.photos, arguments.each)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = scratch
        compare(name := f'vlm(model="{arguments.model}",tokens={arguments.tokens}', rows)
        round_trip(name, rows, arguments.each, Path(scratch))


if __name__ == "__main__":
    main()

"""Time reading and scoring files of VQA v2's size, and of a tenth of it.

    python benchmarks/scale.py [SHARE ...]
    python benchmarks/scale.py --shards [COUNT ...]

The files are generated in the official layout, or as a folder of Parquet shards with 500 rows each.
Each measurement runs in a fresh process, so that its peak memory is its own.
"""

import argparse
import json
import random
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path

import zoo

TRAIN_QUESTIONS, VAL_QUESTIONS = 443_757, 214_354
QUESTIONS_A_PHOTO = 5.36
DISTINCT_ANSWERS = 200_000
ROWS_A_SHARD = 500
Cost = tuple[float, float, float]


def generate(folder: Path, split: str, count: int) -> Path:
    """A questions file, its annotations and a results file. Answers follow Zipf's law, as real ones do."""
    chance = random.Random(0)
    vocabulary = ["yes", "no", *(f"The thing-{rank}" for rank in range(DISTINCT_ANSWERS))]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    questions, annotations, results = [], [], []
    for id in range(count):
        image, kind = int(id / QUESTIONS_A_PHOTO), f"kind {id % 65}"
        likely = chance.choices(vocabulary, cum_weights=weights, k=4)
        answers = [
            {"answer": answer, "answer_confidence": "yes", "answer_id": number}
            for number, answer in enumerate(chance.choices(likely, weights=(12, 2, 1, 1), k=10), 1)
        ]
        ids = {"image_id": image, "question_id": id}
        types = {"question_type": kind, "answer_type": ("yes/no", "number", "other")[id % 3]}
        questions.append(json.dumps({**ids, "question": f"What is beside object {id}?"}))
        annotations.append(json.dumps({**ids, **types, "multiple_choice_answer": likely[0], "answers": answers}))
        results.append({"question_id": id, "answer": chance.choice(likely)})
    path = folder / f"v2_OpenEnded_mscoco_{split}_questions.json"
    path.write_text(f'{{"data_subtype": "{split}", "questions": [{", ".join(questions)}]}}')
    (folder / f"v2_mscoco_{split}_annotations.json").write_text(f'{{"annotations": [{", ".join(annotations)}]}}')
    (folder / "results.json").write_text(json.dumps(results))
    return path


def generate_shards(folder: Path, count: int) -> Path:
    """Multiple-choice questions, laid out as the hub does it."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    shards = count // ROWS_A_SHARD
    for shard in range(shards):
        rows = [
            {
                "image": f"{int(id / QUESTIONS_A_PHOTO)}.jpg",
                "question": f"What is beside object {id}?",
                "choices": [f"thing {id + place}" for place in range(4)],
                "answer": id % 4,
            }
            for id in range(shard * ROWS_A_SHARD, (shard + 1) * ROWS_A_SHARD)
        ]
        pq.write_table(pa.Table.from_pylist(rows), folder / f"val-{shard:05}-of-{shards:05}.parquet")
    return folder


def sharded(folder: Path) -> Cost:
    with warnings.catch_warnings(action="ignore"):
        zoo.read(folder / "val-00000-*")  # imports are no cost of a shard
    return cost_of(lambda: zoo.read(folder))


def reading(questions: Path) -> Cost:
    return cost_of(lambda: zoo.read(questions))


def scoring(questions: Path) -> Cost:
    data = zoo.read(questions)
    return cost_of(lambda: zoo.score(questions.with_name("results.json"), data))


def cost_of(work: Callable[[], object]) -> Cost:
    """Wall seconds, CPU seconds, and the process's peak memory in GB."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - wall, time.process_time() - cpu, peak / 1e9


def measure(job: Callable[[Path], Cost], write: Callable[..., Path], count: int) -> None:
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        questions = fresh.submit(write, Path(folder), count=count).result()
        wall, cpu, peak = fresh.submit(job, questions).result()
    print(f"| {job.__name__} | {count:,} | {wall:.1f} | {cpu:.1f} | {peak:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shares", nargs="*", type=float, default=(0.1, 1), metavar="SHARE")
    parser.add_argument("--shards", nargs="*", type=int, metavar="COUNT", help="by default, 50 and 500")
    options = parser.parse_args()
    print("| Job | Questions | Wall, s | CPU, s | Peak memory, GB |\n|---|---|---|---|---|")
    if options.shards is not None:
        for shards in options.shards or (50, 500):
            measure(sharded, generate_shards, shards * ROWS_A_SHARD)
        return
    for share in options.shares:
        measure(reading, partial(generate, split="train2014"), round(share * TRAIN_QUESTIONS))
        measure(scoring, partial(generate, split="val2014"), round(share * VAL_QUESTIONS))


if __name__ == "__main__":
    main()

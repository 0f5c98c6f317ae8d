"""An evaluation's folder: what `--out` writes, and what `zoo compare` reads back."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.data.examples import Dataset
from zoo.data.groups import groups_of
from zoo.errors import ZooError
from zoo.evaluation.report import Report, plain
from zoo.evaluation.spreadsheet import write_csv
from zoo.files import PathLike, as_path, read_record, write_record, write_text

FORMAT = 1
RECORD = "report.json"
QUESTIONS = "predictions.jsonl"
RESULTS = "results.json"
_FILES = (RECORD, QUESTIONS, "predictions.csv", RESULTS, "report.html")


@dataclass(frozen=True, kw_only=True)
class Stored:
    folder: Path
    record: dict[str, Any]
    questions: list[dict[str, Any]]


def check_folder(out: PathLike | None) -> None:
    """Refuse, before any work, a folder that cannot be written or whose files would be lost."""
    if out is None:
        return
    folder = as_path(out)
    require_writable(folder)
    taken = [name for name in _FILES if (folder / name).exists()]
    if taken and not is_evaluation(folder):
        raise ZooError(f"{folder / taken[0]} is not from an evaluation, and would be lost. Choose another --out.")


def require_writable(folder: Path) -> None:
    existing = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ZooError(f"Cannot write to {folder}: {existing} is not a folder that can be written.")


def store(report: Report, data: Dataset, folder: Path) -> None:
    """Write the folder, replacing an earlier evaluation in it."""
    from zoo.evaluation.page import report_page

    # The record goes first, marked as unfinished, so that a folder left half-written is known for what it is.
    write_record(folder / RECORD, FORMAT, {"kind": "evaluation", "complete": False})
    write_text(folder / RESULTS, json.dumps(_results(report, *data.result_keys)) + "\n")
    questions = list(_questions(report))
    write_text(folder / QUESTIONS, "".join(json.dumps(question) + "\n" for question in questions))
    write_csv(
        folder / "predictions.csv",
        ["id", "photo", "question", "prediction", "confidence", "references", *report.scores],
        (
            [
                q["id"],
                q["photo"],
                q["question"],
                q["prediction"],
                q["confidence"],
                " | ".join(q["references"]),
                *q["scores"].values(),
            ]
            for q in questions
        ),
    )
    write_text(folder / "report.html", report_page(report))
    write_record(folder / RECORD, FORMAT, {"kind": "evaluation", "complete": True, **report.to_dict()})


def load_stored(out: PathLike) -> Stored:
    folder = as_path(out)
    if not is_evaluation(folder):
        raise ZooError(f"{folder} holds no evaluation. Make one with `zoo eval` or `zoo score`, and --out.")
    record = read_record(folder / RECORD, FORMAT)
    if not record.get("complete"):
        raise ZooError(f"The evaluation in {folder} was interrupted. Run it again.")
    try:
        questions = [json.loads(line) for line in (folder / QUESTIONS).read_bytes().splitlines()]
    except (OSError, ValueError) as error:
        raise ZooError(f"Cannot read {folder / QUESTIONS}: {error}") from error
    if len(questions) != record["count"]:
        raise ZooError(f"{folder / QUESTIONS} has {len(questions):,} of its {record['count']:,} lines.")
    return Stored(folder=folder, record=record, questions=questions)


def is_evaluation(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / RECORD).read_bytes())["kind"] == "evaluation")
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _results(report: Report, id_key: str, text_key: str) -> Any:
    if not id_key:
        return {prediction.id: {text_key: prediction.text} for prediction in report.predictions}
    return [{id_key: prediction.id, text_key: prediction.text} for prediction in report.predictions]


def _questions(report: Report) -> Iterator[dict[str, Any]]:
    clusters = groups_of([prediction.example for prediction in report.predictions]).tolist()
    for place, prediction in enumerate(report.predictions):
        example = prediction.example
        yield {
            "id": example.id,
            "photo": example.photo.id,
            "photo_number": clusters[place],
            "question": example.question,
            "prediction": prediction.text,
            "confidence": plain(prediction.confidence),
            **({} if prediction.calibrated is None else {"calibrated": plain(prediction.calibrated)}),
            **{flag: True for flag in ("cut", "question_cut") if getattr(prediction, flag)},
            "references": example.references,
            **({"choices": example.choices} if example.choices else {}),
            "scores": {name: plain(scores[place]) for name, scores in report.scores.items()},
        }

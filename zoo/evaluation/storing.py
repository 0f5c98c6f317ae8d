"""An evaluation's folder. Its predictions are the result, and readers compute scores from them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zoo.migrations as migrations
from zoo.data.examples import Dataset, Example
from zoo.data.groups import groups_of
from zoo.errors import ZooError
from zoo.evaluation.report import Prediction, Report, plain
from zoo.files import PathLike, as_path, write_record
from zoo.parts.photo import Photo
from zoo.storage.job import Job
from zoo.storage.ledger import reading

QUESTIONS, RESULTS = "predictions.jsonl", "results.json"
_OF_THE_ANSWER = ("calibrated", "cut", "question_cut")
_OF_THE_QUESTION = ("choices", "answer_type", "question_type", "official")
_LONGEST_FIELD = 10_000


@dataclass(frozen=True, kw_only=True)
class Stored:
    folder: Path
    record: dict[str, Any]
    predictions: list[Prediction]
    """Their photos have no pixels, and are equal within a group."""
    scores: list[dict[str, float | None]]
    """Each question's figures as they were first computed, for a metric that cannot be run again."""


def evaluation_job(out: PathLike | None) -> Job | None:
    """Return the job for `out`, having refused before any work a folder whose files would be lost."""
    if out is None:
        return None
    (job := Job("evaluation", as_path(out))).check()
    return job


def store(report: Report, data: Dataset, job: Job) -> None:
    """Write the evaluation's files. The caller has claimed the job."""
    from zoo.evaluation.page import report_page

    groups = groups_of([prediction.example for prediction in report.predictions]).tolist()
    rows = (
        _row(prediction, group) | {"scores": {name: plain(scores[place]) for name, scores in report.scores.items()}}
        for place, (prediction, group) in enumerate(zip(report.predictions, groups, strict=True))
    )
    id_key, text_key = data.result_keys
    answered = [each for prediction in report.predictions for each in (prediction, *prediction.rotations)]
    results: Any = [{id_key: each.id, text_key: each.answer} for each in answered]
    texts = {
        RESULTS: json.dumps(results if id_key else {each.id: {text_key: each.answer} for each in answered}) + "\n",
        QUESTIONS: "".join(json.dumps(row, default=str, skipkeys=True) + "\n" for row in rows),
        "report.html": report_page(report),
    }
    record = {**(job.read() or {}), "complete": True, **report.to_dict()}
    with job.publishing() as draft:
        for name, text in texts.items():
            (draft / name).write_text(text, encoding="utf-8", newline="")
        report.questions_sheet().write_csv(draft / "predictions.csv")
        write_record(draft / job.path.name, record)


def load_stored(out: PathLike) -> Stored:
    folder = as_path(out)
    with reading(folder) as source:
        if (record := Job("evaluation", folder).read()) is None:
            raise ZooError(f"{folder} holds no evaluation. Make one with `zoo eval` or `zoo score`, and --out.")
        if not record.get("complete"):
            raise ZooError(f"The evaluation in {folder} was interrupted. Repeat its command, which goes on from there.")
        try:
            rows = list(map(json.loads, (source / QUESTIONS).read_bytes().splitlines()))
            predictions = list(map(_prediction, migrations.predictions(rows, record, folder)))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise ZooError(f"Cannot read {folder / QUESTIONS}: {error!r}") from error
    if len(rows) != record["count"]:
        raise ZooError(f"{folder / QUESTIONS} has {len(rows):,} of its {record['count']:,} lines.")
    return Stored(folder=folder, record=record, predictions=predictions, scores=[r.get("scores", {}) for r in rows])


def _row(prediction: Prediction, group: int) -> dict[str, Any]:
    example = prediction.example
    optional = {name: plain(getattr(prediction, name)) for name in _OF_THE_ANSWER}
    optional |= {name: getattr(example, name) for name in _OF_THE_QUESTION}
    optional |= {
        "history": example.history,
        "answers": example.right_choice and example.answers,
        "fields": {name: cell for name, cell in example.fields.items() if len(str(cell)) <= _LONGEST_FIELD},
        "rotations": [_row(each, group) for each in prediction.rotations],
    }
    return {
        **{"id": example.id, "photo": example.photo_id, "photo_number": group, "question": example.question},
        **{"prediction": prediction.text, "confidence": plain(prediction.confidence), "references": example.references},
        **({} if prediction.read_as is None else {"read_as": prediction.read_as}),
        **{name: value for name, value in optional.items() if value},
    }


def _prediction(row: Mapping[str, Any]) -> Prediction:
    about = {name: row[name] for name in (*_OF_THE_QUESTION[1:], "fields", "id", "question", "history") if name in row}
    example = Example(
        **about,
        choices=tuple(row.get("choices", ())),
        photo=Photo(id=str(row["photo_number"])),
        answers=tuple(row.get("answers", row["references"])),
        right_choice=row["references"][0] if "answers" in row else None,
    )
    return Prediction(
        **{name: row[name] for name in (*_OF_THE_ANSWER, "confidence") if name in row},
        example=example,
        text=row["prediction"],
        rotations=tuple(map(_prediction, row.get("rotations", ()))),
    )

"""Putting a report together: the figures, the baselines, and what a reader should know of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import Any

from zoo.data.checks import has_answers
from zoo.data.examples import Dataset
from zoo.data.origins import model_labelled_note
from zoo.data.summary import TrainingSummary
from zoo.evaluation.choosing import chance_level, reading_notes
from zoo.evaluation.metric import Metric
from zoo.evaluation.ranking import CIRCULAR, Ranking, own_metric
from zoo.evaluation.reliability import reliability
from zoo.evaluation.report import Prediction, Report
from zoo.evaluation.scoresheet import (
    Groups,
    Scoresheet,
    accuracy_of,
    answer_types,
    ceiling_of,
    question_types,
    unseen_shares,
)
from zoo.inference.calibration import Calibration

_IF_NOT_BEATEN = {
    "chance": ("the chance baseline", "choosing at random would do as well"),
    "prior": ("the question prior", "giving the commonest training answer to each type of question would do as well"),
    "shuffled": ("with shuffled photos", "nothing here shows that the model uses the photo"),
}


def report_on(
    predictions: list[Prediction],
    data: Dataset,
    metrics: Mapping[str, Metric],
    *,
    model: str,
    out_of: int,
    columns: Mapping[str, Groups],
    run: str = "",
    prompt: str | None = None,
    notes: Sequence[str] = (),
    seen: TrainingSummary | None = None,
    closed_list: Collection[str] | None = None,
    shuffled: Sequence[str] | None = None,
    calibrations: Sequence[Calibration] = (),
) -> Report:
    """Score predictions that `with_answers` has read, and build their report with its baselines and notes.

    `shuffled` holds the model's answers about the wrong photos; `out_of` is the whole split's size.
    """
    covered = [f"This report covers {len(data):,} of the split's {out_of:,} questions."] if len(data) < out_of else []
    texts = [prediction.answer for prediction in predictions]
    unanswered = [each for each, text in zip(predictions, texts, strict=True) if not text.strip()]
    covered += filter(None, [model_labelled_note(data)])
    notes = [*covered, *data.notes, *notes, *reading_notes(predictions, unanswered)]
    bare = Report(model=model, run=run, prompt=prompt, data=Path(data.source).name or "data", predictions=predictions)
    bare = replace(bare, unanswered=len(unanswered))
    if not has_answers(data):
        return replace(bare, notes=[*notes, "The split has no answers, so there are predictions and no scores."])

    ranking = Ranking(own_metric(data))
    sheet = ranking.score_answers(predictions, metrics)
    lead, overall, scores = sheet.first_figure(ranking.name), sheet.overall(ranking.name), sheet.scores()
    if lead != "accuracy":
        notes.insert(0, f"The headline figure is {'circular accuracy' if lead == CIRCULAR else lead}.")
    baselines = _baselines(data, sheet, seen, closed_list, shuffled)
    training = {"shared_photos": seen.shared_photos(data), **unseen_shares(seen, texts, data)} if seen else {}
    return replace(
        bare,
        headline=lead,
        metric_of=sheet.metric_of,
        metrics={name: value for name, value in overall.items() if name not in ("count", "intervals")},
        intervals=overall["intervals"],
        by_type=sheet.summaries(answer_types(data)),
        by_question_type=sheet.summaries(question_types(data), recount=False),
        by_column={column: sheet.summaries(groups) for column, groups in columns.items()},
        baselines=baselines,
        training=training,
        scores=scores,
        calibration=reliability(predictions, scores["accuracy"], sheet.groups, calibrations),
        notes=[
            *notes,
            *_training_notes(training, data),
            *_remarks(data, scores["accuracy"], baselines),
            *sheet.notes(),
        ],
    )


def answer_notes(predictions: Sequence[Prediction]) -> Iterator[str]:
    """Yield notes on what may have cost a model marks, such as answers that were cut or wordy."""
    total = len(predictions)
    if cut := sum(map(attrgetter("question_cut"), predictions)):
        yield f"{cut:,} of {total:,} questions were cut to fit the text model's `limit`."
    if cut := sum(map(attrgetter("cut"), predictions)):
        yield f"{cut:,} of {total:,} answers were cut off at the model's `max_tokens`."
    if written := [each for each in predictions if each.example.answers and not each.example.choices]:
        given = len(" ".join([each.answer for each in written]).split()) / len(written)
        wanted = len(" ".join([each.example.answers[0] for each in written]).split()) / len(written)
        if given > 2 * wanted + 1:
            yield (
                f"The answers have {given:.1f} words on average and the references {wanted:.1f}, so right answers may "
                "fail to match. Ask a chat model for shorter ones with --prompt, or add --metrics token-f1."
            )


def _baselines(
    data: Dataset,
    sheet: Scoresheet,
    seen: TrainingSummary | None,
    closed_list: Collection[str] | None,
    shuffled: Sequence[str] | None,
) -> dict[str, dict[str, Any]]:
    chosen = any(example.choices for example in data)
    # The prior knows nothing of a row's own choices. A named question has the same ones as in training.
    guessable = not any(example.choices and not example.definition for example in data)
    answers = {
        "prior": [seen.guess(example.question) for example in data] if seen and guessable else None,
        "shuffled": shuffled,
    }
    chance = {"chance": chance_level(data)} if chosen else {}
    found = chance | {name: accuracy_of(texts, data) for name, texts in answers.items() if texts}
    if closed_list and not all(example.choices for example in data):
        found["ceiling"] = ceiling_of(closed_list, sheet, data)
    return found


def _training_notes(training: Mapping[str, float], data: Dataset) -> Iterator[str]:
    if training.get("shared_photos"):
        yield (
            f"{training['shared_photos']:,} of the {len(data.photos()):,} photos here were in the training data, or "
            "share a group with a photo that was. These scores may overstate how the model does on new photos."
        )
    if training:
        yield (
            f"{training['unseen_references']:.1f}% of the expected answers and {training['unseen_predictions']:.1f}% "
            "of the predictions never occur in the training data."
        )


def _remarks(data: Dataset, scores: Sequence[float], baselines: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """Yield what follows from each baseline that the model fails to beat. Chance speaks only of multiple choice."""
    chosen = [score for score, example in zip(scores, data, strict=True) if example.choices]
    for name, (title, conclusion) in _IF_NOT_BEATEN.items():
        if name not in baselines:
            continue
        subject, accuracy, level = "The accuracy", fmean(scores), baselines[name]["accuracy"]
        if name == "chance" and len(chosen) < len(data):
            subject, accuracy, level = "The multiple-choice accuracy", fmean(chosen), level * len(data) / len(chosen)
            yield (
                "The chance baseline counts every open question as wrong. On the multiple-choice questions alone, "
                f"chance is {level:.1f} and the model scores {accuracy:.1f}."
            )
        if accuracy <= level + 1e-9:
            yield f"{subject}, {accuracy:.1f}, is no higher than {title}, {level:.1f}: {conclusion}."

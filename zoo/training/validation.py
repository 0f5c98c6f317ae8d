"""Scoring an epoch, with the questions shared among the processes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.data.examples import Dataset, Example
from zoo.errors import ZooError
from zoo.evaluation.predicting import predict
from zoo.evaluation.ranking import Ranking, own_metric
from zoo.evaluation.reliability import helpful_calibration, questions_digest
from zoo.inference.answer import Answer
from zoo.inference.asking import answer
from zoo.inference.calibration import Calibration
from zoo.inference.predictor import Predictor
from zoo.inference.request import Request
from zoo.inputs.collator import Collator
from zoo.inputs.prompts import PLAIN
from zoo.model.model import Model
from zoo.processes import Processes
from zoo.training.settings import LOSS, Settings
from zoo.training.validation_loss import ValidationLoss

_LONG_ANSWER = 6
"""Words. An answer of this length seldom matches its reference, however good it is."""


class Validation(Predictor):
    """Asks the model as it now is, through the run's own collator, whose features are already on the device."""

    def __init__(self, model: Model, collator: Collator, val: Dataset, settings: Settings) -> None:
        self.model, self.collator, self.val, self.settings = model, collator, val, settings
        self.prompt, self.loss = model.prompt, ValidationLoss(model, collator, val, settings)
        long = sum(not each.choices and len(each.answer.split()) >= _LONG_ANSWER for each in val)
        self.metric = settings.metric or (LOSS if self.loss.rows and 2 * long >= len(val) else own_metric(val))
        if val and self.metric == LOSS and not self.loss.rows:
            raise ZooError("Loss cannot choose the epoch, since this model has room for no validation answer.")
        # A calibration is fitted on the commoner kind of question, and only about photos that were not trained on.
        self.chosen = 2 * sum(bool(each.choices) for each in val) > len(val)
        seen = model.seen.trained_on(val) if model.seen else [False] * len(val)
        self.unseen = np.array([bool(e.choices) == self.chosen and not s for e, s in zip(val, seen, strict=True)], bool)

    def ask_many(self, examples: Sequence[Example], **options: Any) -> list[Answer]:
        return answer(self.model, examples, self.collator, Request(lettered=self.model.lettered, **options))

    def __call__(self) -> dict[str, Any]:
        """Return the `validation_loss` and the `metrics`. Where loss chooses, no answer is written."""
        if not self.val:
            return {"validation_loss": None, "metrics": {}}
        processes = Processes.launched(cpu=self.model.device.type == "cpu")
        loss = self.loss(processes)
        return loss | ({"metrics": {LOSS: loss["validation_loss"]}} if self.metric == LOSS else self._score(processes))

    def _score(self, processes: Processes) -> dict[str, Any]:
        """Return the answers' `metrics`, the chosen one's `interval`, and a `calibration` if one helps."""
        settings, ranking = self.settings, Ranking(self.metric)
        predictions = predict(
            self,
            self.val,
            processes=processes,
            step=len(self.val),
            label="Validating",
            batch_size=math.ceil(settings.batch_size / processes.count),
            max_tokens=self.model.token_limit(self.val, frugal=True),
            precision=settings.precision,
        )
        sheet = ranking.scoresheet(predictions)
        scores, figure = sheet.overall(ranking.name), sheet.first_figure(ranking.name)
        interval = scores["intervals"].get(figure)
        sure, right = np.array([each.confidence for each in predictions]), sheet.values("accuracy") / 100
        calibration, _ = helpful_calibration(sure[self.unseen], right[self.unseen], sheet.groups[self.unseen])
        conditions = {"choices": self.chosen, "prompt": self.prompt or PLAIN}
        conditions |= {"fitted_on": questions_digest(self.val, choices=self.chosen)} if calibration else {}
        return {
            "metrics": {name: scores[name] for name in sheet.metric_of} | {self.metric: scores[figure]},
            "interval": interval and list(interval),
            **({"calibration": calibration.model_dump() | conditions} if calibration else {}),
            **({"lower_is_better": True} if ranking.lower_is_better else {}),
        }


def calibrations_of(epoch: dict[str, Any]) -> tuple[Calibration, ...]:
    return (Calibration(**epoch["calibration"]),) if "calibration" in epoch else ()

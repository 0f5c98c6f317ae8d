"""Scoring an epoch, with the questions shared among the processes."""

import math
from typing import Any

import numpy as np
from accelerate import PartialState
from accelerate.utils import gather_object

from zoo.data.examples import Dataset
from zoo.data.groups import groups_of
from zoo.data.summary import TrainingSummary
from zoo.evaluation.measuring import ACCURACIES, metrics_named
from zoo.evaluation.ranking import Ranking
from zoo.evaluation.reliability import helpful_calibration
from zoo.evaluation.scoresheet import Scoresheet
from zoo.inference.asking import Request, answer
from zoo.inference.calibration import Calibration
from zoo.inputs.collator import Collator
from zoo.inputs.prompts import PLAIN
from zoo.model.model import Model
from zoo.training.settings import Settings


class Validation:
    def __init__(self, val: Dataset, settings: Settings) -> None:
        self.val, self.settings = val, settings
        self.ranking = Ranking(settings.metric)
        self.figure = self.ranking.figure(val) if val else ""

    def note_what_is_seen(self, seen: TrainingSummary) -> None:
        """A calibration is fitted on the commoner kind of question, and only about photos that were not trained on."""
        self.chosen = 2 * sum(bool(each.choices) for each in self.val) > len(self.val)
        alike = np.array([bool(each.choices) == self.chosen for each in self.val], dtype=bool)
        self.unseen, self.groups = alike & ~np.array(seen.trained_on(self.val), dtype=bool), groups_of(self.val)

    def __call__(self, model: Model, collator: Collator) -> dict[str, Any]:
        """The epoch's `metrics`, the chosen one's `interval`, and a `calibration` if one helps."""
        if not self.val:
            return {"metrics": {}}
        processes, settings, ranking = PartialState(), self.settings, self.ranking
        size = math.ceil(settings.batch_size / processes.num_processes)
        request = Request(
            batch_size=size,
            max_tokens=model.token_limit(self.val, frugal=True),
            precision=settings.precision,
            prompt=model.prompt,
            lettered=model.lettered,
        )
        places = range(processes.process_index, len(self.val), processes.num_processes)
        own = zip(places, answer(model, [self.val[place] for place in places], collator, request), strict=True)
        _, texts, confidences = zip(*sorted(gather_object([(n, a.text, a.confidence) for n, a in own])), strict=True)
        sheet = Scoresheet(texts, self.val, metrics_named(ACCURACIES) | {ranking.name: ranking.metric})
        scores, figure = sheet.overall(ranking.name), self.figure
        interval = scores.pop("intervals").get(figure)
        del scores["count"]
        credits = np.array(sheet.scores()["accuracy"])[self.unseen] / 100
        calibration, _ = helpful_calibration(np.array(confidences)[self.unseen], credits, self.groups[self.unseen])
        conditions = {"choices": self.chosen, "prompt": model.prompt or PLAIN}
        return {
            "metrics": scores | {settings.metric: scores[figure]},
            "interval": interval and list(interval),
            **({"calibration": calibration.model_dump() | conditions} if calibration else {}),
            **({"lower_is_better": True} if ranking.metric.lower_is_better else {}),
        }


def calibrations_of(epoch: dict[str, Any]) -> tuple[Calibration, ...]:
    return (Calibration(**epoch["calibration"]),) if "calibration" in epoch else ()

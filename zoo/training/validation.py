"""Scoring an epoch, with the questions shared among the processes."""

import math
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from zoo.data.examples import Dataset
from zoo.errors import ZooError
from zoo.evaluation.measuring import ACCURACIES, figures_of, metrics_named
from zoo.evaluation.scoresheet import Scoresheet
from zoo.inference.asking import Request, answer
from zoo.inference.calibration import Calibration
from zoo.inputs.collator import Collator
from zoo.model.model import Model
from zoo.training.settings import Settings


class Validation:
    def __init__(self, val: Dataset, settings: Settings) -> None:
        self.val, self.settings = val, settings
        (self.name, self.metric), *others = metrics_named(settings.metric).items()
        trial = figures_of(self.metric, [each.answer for each in val[:2]], val[:2]) if val else {}
        if others or any(figure.each is None for figure in list(trial.values())[:1]):
            raise ZooError(
                f"The best epoch is chosen by one metric with a value for each question, not {settings.metric!r}."
            )

    def __call__(self, model: Model, collator: Collator) -> dict[str, Any]:
        """The epoch's `metrics`, the chosen one's `interval`, and a `calibration`."""
        if not self.val:
            return {"metrics": {}}
        processes, settings = PartialState(), self.settings
        size = math.ceil(settings.batch_size / processes.num_processes)
        request = Request(
            batch_size=size, max_tokens=model.max_tokens, precision=settings.precision, prompt=model.prompt
        )
        places = range(processes.process_index, len(self.val), processes.num_processes)
        own = zip(places, answer(model, [self.val[place] for place in places], collator, request), strict=True)
        _, texts, confidences = zip(*sorted(gather_object([(n, a.text, a.confidence) for n, a in own])), strict=True)
        sheet = Scoresheet(texts, self.val, metrics_named(ACCURACIES) | {self.name: self.metric})
        scores, figure = sheet.summary(), sheet.first_figure(self.name)
        interval = scores.pop("intervals").get(figure)
        del scores["count"]
        chosen = 2 * sum(bool(each.choices) for each in self.val) > len(self.val)
        alike = [place for place, each in enumerate(self.val) if bool(each.choices) == chosen]
        credits = sheet.scores()["accuracy"]
        calibration = Calibration.fit(
            [confidences[n] for n in alike], [credits[n] / 100 for n in alike], choices=chosen
        )
        return {
            "metrics": scores | {settings.metric: scores[figure]},
            "interval": interval and list(interval),
            "calibration": calibration.model_dump(),
            **({"lower_is_better": True} if getattr(self.metric, "lower_is_better", False) else {}),
        }

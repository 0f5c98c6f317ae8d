"""Putting a split's questions to a model, under the right prompt, on one process or shared among several."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from zoo.data.examples import Dataset, Example
from zoo.errors import CutWarning
from zoo.evaluation.report import Prediction
from zoo.inputs.prompts import BRIEF
from zoo.progress import progress_bar

if TYPE_CHECKING:
    from zoo.inference.answer import Answer
    from zoo.model.model import Model

# Questions go to the model several batches at a time, which lets it group them and see each photo once.
_BATCHES_A_STEP = 16


class Answerer:
    """Under torchrun, each process answers about its share of the photos, and all get every answer."""

    def __init__(
        self, model: "Model", data: Dataset, *, prompt: str | None, batch_size: int, distributed: bool, **options: Any
    ) -> None:
        self._model, self._batch_size, self._options = model, batch_size, options
        self._given = model.prompt if prompt is None else prompt
        self._brief = self._given is None and model.chat and not all(example.choices for example in data)
        self.prompt = BRIEF if self._brief else self._given
        self._rank, self._processes = 0, 1
        if distributed and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=model.device.type == "cpu")
            self._rank, self._processes = state.process_index, state.num_processes
        photos = data.photos()[self._rank :: self._processes]
        self._own = {photo.key for photo in photos}
        model.cache_photos(photos)

    @property
    def is_main(self) -> bool:
        return self._rank == 0

    def notes(self) -> list[str]:
        if self._brief:
            return [f"This chat model has no prompt, so open questions were asked as {BRIEF!r}. --prompt changes that."]
        return [] if self.prompt is None else [f"The prompt was {self.prompt!r}."]

    def __call__(self, examples: Sequence[Example], label: str) -> list[Prediction]:
        """Only a little of each answer is kept: attention maps for a whole split would fill the memory."""
        own = [place for place, example in enumerate(examples) if example.photo.key in self._own]
        found: list[tuple[int, dict[str, Any]]] = []
        with progress_bar(label, len(own), show=self.is_main) as advance, warnings.catch_warnings():
            warnings.simplefilter("ignore", CutWarning)
            for places, prompt in self._steps(examples, own):
                asked = [replace(examples[place], answers=(), right_choice=None) for place in places]
                answers = self._model.ask_many(asked, batch_size=self._batch_size, prompt=prompt, **self._options)
                found += zip(places, map(_kept, answers), strict=True)
                advance(len(places))
        if self._processes > 1:
            from accelerate.utils import gather_object

            found = gather_object(found)
        kept = dict(found)
        return [Prediction(example=example, **kept[place]) for place, example in enumerate(examples)]

    def _steps(self, examples: Sequence[Example], places: list[int]) -> Iterator[tuple[list[int], str | None]]:
        """Lettered choices come with an instruction of their own, and go without the brief one."""
        groups: dict[str | None, list[int]] = {}
        for place in places:
            groups.setdefault(self._given if examples[place].choices else self.prompt, []).append(place)
        step = self._batch_size * _BATCHES_A_STEP
        for prompt, group in groups.items():
            yield from ((group[start : start + step], prompt) for start in range(0, len(group), step))


def _kept(answer: "Answer") -> dict[str, Any]:
    return {name: getattr(answer, name) for name in ("text", "confidence", "calibrated", "cut", "question_cut")}

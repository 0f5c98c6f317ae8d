"""`zoo.mix`: several sets, of any formats, as one to train on."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from zoo.data.examples import Dataset, Example
from zoo.data.reading import read
from zoo.data.splits import training_splits
from zoo.errors import ZooError

_SPLIT = "split"


def mix(*sets: Any, weights: Sequence[float] | None = None) -> Dataset:
    """Mix sets for training. Each is a `Dataset`, or anything that `zoo.read` takes.

    An id gains its set's number, as in `2/17`. Each set's split column is obeyed.

    If any set marks validation rows, those are the validation data, and nothing else is held out. Otherwise groups are
    held out of all the sets together. The metric is the sets' own if they agree, and otherwise accuracy.

    Args:
        weights: For each set, how often its rows come up in an epoch: 3 is three times, and 0.5 is a half that is
            drawn anew each epoch. Rows are repeated only in training, so validation has each of its own once.
    """
    if not sets:
        raise ZooError("Give zoo.mix the sets to mix, as zoo.mix('a.csv', 'b.json').")
    weights = [1] * len(sets) if weights is None else weights
    if not isinstance(weights, list | tuple) or len(weights) != len(sets):
        raise ZooError(f"Give one weight for each training set: {len(sets)} in all, not {weights!r}.")
    if not all(isinstance(weight, int | float) and 0 < weight < math.inf for weight in weights):
        raise ZooError(f"Each weight must be a number above 0, and these are {weights!r}.")
    parts = [read(each) for each in sets]
    names = [part.source or f"set {number}" for number, part in enumerate(parts, 1)]
    contents = [[(each.photo_key, each.question, each.answers, each.choices) for each in part] for part in parts]
    for place, content in enumerate(contents):
        if content in contents[:place]:
            raise ZooError(f"{names[place]} is in the mixture twice. Name it once, and give it a weight.")
    splits = [training_splits(part) for part in parts]
    marked = any(val for _, val in splits)
    examples = [
        _placed(example, number, name, weight, {_SPLIT: kind} if marked else {})
        for number, (name, weight, (train, val)) in enumerate(zip(names, weights, splits, strict=True), 1)
        for kind, rows in (("train", train), ("val", val or ()))
        for example in rows
    ]
    metrics = {part.metric for part in parts}
    return Dataset(
        examples,
        source=" + ".join(names),
        metric=metrics.pop() if len(metrics) == 1 else "accuracy",
        notes=dict.fromkeys(note for part in parts for note in part.notes),
        split_column=_SPLIT if marked else None,
    )


def _placed(example: Example, number: int, source: str, weight: float, fields: dict[str, str]) -> Example:
    # Its group stays as it is: one patient may be in two sets, and must be held out of both.
    return replace(
        example,
        id=f"{number}/{example.id}",
        source=example.source or source,
        weight=example.weight * float(weight),
        fields={**example.fields, **fields},
        rotations=tuple(_placed(each, number, source, weight, fields) for each in example.rotations),
    )

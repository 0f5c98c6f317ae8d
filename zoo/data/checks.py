"""Everything that is wrong with a split, found in one pass before any work starts."""

import math
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from zoo.data.examples import MAX_CHARACTERS, MAX_CHOICES, Dataset, Example
from zoo.data.markers import conversation_faults, without_history
from zoo.errors import ZooError, ZooWarning
from zoo.parts.photo import Photo
from zoo.progress import progress_bar

PhotoCheck = Callable[[Photo], None]
ExampleCheck = Callable[[Example], object]
_LISTED = 50
_WITHOUT_HISTORY = "To read each exchange without the turns before it, add --columns history="
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, kw_only=True)
class Problem:
    index: int
    row: int
    message: str
    source: str = ""

    def __str__(self) -> str:
        return f"row {self.row}{f' of {self.source}' if self.source else ''}: {self.message}"


def problems(
    data: Dataset, *, check_photo: PhotoCheck | None, need_answers: bool, check_example: ExampleCheck | None = None
) -> list[Problem]:
    """List every problem, row by row. The two checks are a model's, and raise `ZooError` for what it cannot take."""
    bad_photos = _bad_photos(data, check_photo) if check_photo else {}
    first_use: dict[str, int] = {}
    found = []
    for index, example in enumerate(data):
        messages = (
            [example.problem]
            if example.problem
            else list(_faults(example, need_answers, asked=check_photo is not None))
        )
        if check_example and not messages and (refusal := _refusal(check_example, example)):
            mends = example.history and not _refusal(check_example, without_history(example))
            messages.append(f"{refusal} {_WITHOUT_HISTORY}" if mends else refusal)
        if bad_photos and not example.problem:
            messages += [bad_photos[photo.key] for photo in example.photos if photo.key in bad_photos]
        first = first_use.setdefault(str(example.id), index)
        if first != index:
            messages.append(f"The id {example.id!r} is already used in row {data[first].row or first + 1}.")
        for message in messages:
            found.append(Problem(index=index, row=example.row or index + 1, message=message, source=example.source))
    return found


def usable(
    data: Dataset,
    *,
    check_photo: PhotoCheck | None,
    need_answers: bool,
    skip_bad: bool = False,
    check_example: ExampleCheck | None = None,
) -> Dataset:
    """Return `data` if it is sound. Otherwise raise one error that lists why, or with `skip_bad` drop the bad rows."""
    name = data.source or "the data"
    if not data:
        raise ZooError(f"There are no questions in {name}.")
    if need_answers and not has_answers(data):
        raise ZooError(
            f"There are no answers in {name}. Name a table's answer column with --columns answer=NAME; "
            "name a separate file of answers with --annotations."
        )
    found = problems(data, check_photo=check_photo, need_answers=need_answers, check_example=check_example)
    if not found:
        return data
    bad = {problem.index for problem in found}
    count = f"{len(bad):,} of the {len(data):,} questions in {name}"
    if len(bad) == len(data):
        lost = check_photo and data.photos() and not any(photo.exists() for photo in data.photos())
        advice = "\nIf the photos lie elsewhere, name their folder with --images." if lost else ""
        raise ZooError(f"None of the questions in {name} can be used:\n{_listing(found, 10)}{advice}")
    if not skip_bad:
        raise ZooError(
            f"{count} cannot be used:\n{_listing(found, _LISTED)}\nMend them, or leave them out with --skip-bad."
        )
    warnings.warn(f"Skipping {count}:\n{_listing(found, 10)}", ZooWarning, stacklevel=2)
    kept = data.subset(example for index, example in enumerate(data) if index not in bad)
    kept.notes += (f"Skipped {len(bad):,} of {len(data):,} questions for their problems. The first: {found[0]}",)
    return kept


def has_answers(data: Dataset) -> bool:
    """Say whether any question has a reference answer. In a test split none has."""
    return any(example.answers for example in data)


def _refusal(check_example: ExampleCheck, example: Example) -> str | None:
    try:
        check_example(example)
    except ZooError as error:
        return str(error)
    return None


def _faults(example: Example, need_answers: bool, *, asked: bool) -> Iterator[str]:
    """Yield a row's own faults. Those of its photos and turns matter only where it is `asked`, and not just scored."""
    if not example.question.strip():
        yield "The question is blank."
    if not 0 < example.weight < math.inf:
        yield f"The weight must be a number above 0, not {example.weight}."
    if len(example.question) > MAX_CHARACTERS:
        yield f"The question has {len(example.question):,} characters; the limit is {MAX_CHARACTERS:,}."
    answers = "".join(example.answers)
    if need_answers and not answers.strip():
        yield "The answer is blank."
    if len(answers) > MAX_CHARACTERS and max(map(len, example.answers)) > MAX_CHARACTERS:
        yield f"An answer is over the limit of {MAX_CHARACTERS:,} characters."
    if not (text := example.question + answers).isascii() and _HALF_CHARACTER.search(text):
        yield "The text holds half of a surrogate pair, as a cut-off emoji leaves."
    if asked and (len(example.photos) != 1 or example.history or example.choices or "<" in example.question):
        yield from conversation_faults(example)
    if example.choices:
        yield from _choice_faults(example)


def _choice_faults(example: Example) -> Iterator[str]:
    if len(example.choices) > MAX_CHOICES:
        yield f"There are {len(example.choices):,} choices; the limit is {MAX_CHOICES:,}."
    if not all(choice.strip() for choice in example.choices):
        yield "A choice is blank."
    if max(map(len, example.choices)) > MAX_CHARACTERS:
        yield f"A choice is over the limit of {MAX_CHARACTERS:,} characters."
    if _HALF_CHARACTER.search("".join(example.choices)):
        yield "A choice holds half of a surrogate pair, as a cut-off emoji leaves."
    references = example.references
    if len(references) == 1 and references[0] not in example.choices:
        yield f"The answer {references[0][:40]!r} is none of the choices."


def _bad_photos(data: Dataset, check_photo: PhotoCheck) -> dict[str, str]:
    photos = data.photos()
    bad = {}
    with progress_bar("Checking photos", len(photos)) as advance:
        for photo in photos:
            try:
                check_photo(photo)
            except ZooError as error:
                bad[photo.key] = str(error)
            advance(1)
    return bad


def _listing(found: list[Problem], most: int) -> str:
    lines = [f"  {problem}" for problem in found[:most]]
    if len(found) > most:
        lines.append(f"  and {len(found) - most:,} more, which `zoo data FILE` lists.")
    return "\n".join(lines)

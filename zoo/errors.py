"""What the zoo raises and warns, and the wording that its messages share."""

import shlex
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError


class ZooError(Exception):
    """Reports a mistake that the user can mend. The message says how."""


class WriteError(ZooError):
    """A file could not be written. It stops a whole job, and is never taken for the failure of one trial."""


class OtherJobError(ZooError):
    """A folder holds a job of this kind with other settings, data or weights."""

    def __init__(self, message: str, changed: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.changed = set(changed)
        """The names of what differs."""


class FinishedRunError(OtherJobError):
    """A finished run was asked for another length. Its `model` can go on in `out`, with the settings `more`."""

    def __init__(self, refusal: str, model: Path, out: Path, more: Mapping[str, int]) -> None:
        ZooError.__init__(self, refusal, model, out, more)
        self.refusal, self.model, self.out, self.more, self.changed = refusal, model, out, more, set(more)

    def __str__(self) -> str:
        more = "".join(f", {name}={value}" for name, value in self.more.items())
        return self.offering(f"zoo.train({str(self.model)!r}, ..., out={str(self.out)!r}{more})")

    def offering(self, command: str) -> str:
        """Return the message with the command that continues the run."""
        return f"{self.refusal} That run has finished. To train on from its best model, in a new folder:\n  {command}"


class PhotoError(ZooError):
    """One photo cannot be decoded."""

    def __init__(self, message: str, photo: str = "") -> None:
        super().__init__(message)
        self.photo = photo


class Reading(NamedTuple):
    """One way to read ambiguous input, and what selects it."""

    meaning: str
    option: str
    """A flag, such as `--columns`; or the name of a file, which `value` then replaces."""
    value: str


class AmbiguityError(ZooError):
    """Reports input that can be read in several ways. `readings` holds the option that selects each."""

    def __init__(self, doubt: str, readings: Iterable[tuple[str, str, str]]) -> None:
        self.doubt, self.readings = doubt, [Reading(*each) for each in readings]
        super().__init__(doubt, self.readings)

    def __str__(self) -> str:
        flagged = ([each.option, each.value] if each.option[:2] == "--" else [each.value] for each in self.readings)
        return self.offering(list(map(shlex.join, flagged)))

    def offering(self, commands: Sequence[str]) -> str:
        """Return the message with one command under each reading."""
        lines = (f"  {each.meaning}:\n    {command}" for each, command in zip(self.readings, commands, strict=True))
        return "\n".join([self.doubt, *lines])


_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class ZooWarning(UserWarning):
    """Warns that the work goes on, but that its result may not be what the user expects."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message)
        # Python makes a warning before it consults the filters, so reports get those that the user has silenced too.
        if (notes := _NOTES.get()) is not None and message not in notes:
            notes.append(message)


class CutWarning(ZooWarning):
    """Some questions of one call were cut. A report counts them over all its calls, and so does not repeat this."""

    def __init__(self, message: str = "") -> None:
        UserWarning.__init__(self, message)


@contextmanager
def noted() -> Iterator[list[str]]:
    """Collect the text of each `ZooWarning` that this thread gives, so that a report can repeat it."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known words, or all of them where none is near."""
    choices = sorted(set(known))
    near = get_close_matches(word, choices, n=3)
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There is none to choose from."


def explain(error: ValidationError, schema: type[BaseModel]) -> str:
    """pydantic's complaints as plain sentences, with a suggestion for each unknown key."""
    sentences = []
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            sentences.append(f"There is no option {key!r}. {suggest(key, schema.model_fields)}")
        elif problem["type"] == "missing":
            sentences.append(f"{key!r} is required.")
        else:
            sentences.append(f"{key}={problem['input']!r}: {message}." if key else f"{message}.")
    return " ".join(sentences)


def download_failure(error: BaseException) -> str:
    """Why a download from the hub failed, in a sentence or two."""
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, RepositoryNotFoundError):  # transformers wraps the hub's errors
        cause = cause.__cause__
    if isinstance(cause, GatedRepoError):
        return "The repository is gated. Accept its terms on its page on the hub, and sign in with `hf auth login`."
    if cause is not None:
        return "The hub has no such repository. If it is private, sign in with `hf auth login`."
    return first_line(error)


def first_line(error: BaseException) -> str:
    """A library's error, as one sentence."""
    line = textwrap.shorten(str(error).strip().partition("\n")[0], 300).rstrip(".")
    return f"{type(error).__name__}: {line}."

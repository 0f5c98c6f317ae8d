"""What the zoo raises and warns, and the wording that its messages share."""

import textwrap
from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel, ValidationError


class ZooError(Exception):
    """A mistake that the user can mend. The message says how."""


class ZooWarning(UserWarning):
    """The work goes on, but its result may not be what the user expects."""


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

"""Choosing the checks that apply to a part, and running them."""

import os
import tempfile
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal
from unittest import mock

import torch

from zoo.catalog import lookup
from zoo.catalog.entry import SLOTS
from zoo.errors import ZooError, suggest
from zoo.testing.checks import CHECKS
from zoo.testing.checks.base import Check, Mismatch
from zoo.testing.subject import Subject


@dataclass(frozen=True, kw_only=True)
class Result:
    check: str
    status: Literal["passed", "failed", "exempt"]
    message: str = ""


def check(part: str | type, *, kind: str | None = None, only: str | None = None) -> None:
    """Run the kit on a part, and raise `AssertionError` with every failure.

    Args:
        part: A word with any options, such as "coattn(heads=4)", or a class.
        kind: The slot, where the word is in several.
        only: The name of one check.
    """
    subject = Subject(part, kind)
    checks = {each.name: each for each in applicable(subject)}
    if only is not None and only not in checks:
        raise ZooError(f"No check called {only!r} applies to {subject}. {suggest(only, checks)}")
    results = [run(subject, each) for name, each in checks.items() if only in (None, name)]
    if failures := [f"{result.check}: {result.message}" for result in results if result.status == "failed"]:
        raise AssertionError(f"{subject} fails {len(failures)} of {len(results)} checks.\n\n" + "\n\n".join(failures))


def parametrize(*parts: str | type, kind: str | None = None, plugin: str | None = None) -> Callable[[Any], Any]:
    """A pytest decorator that gives one test for each part and check. `plugin` enrols all of a plugin's parts.

    ```python
    @zoo.testing.parametrize(plugin="my-plugin")
    def test_conformance(check):
        check()
    ```
    """
    import pytest

    subjects = [Subject(part, kind) for part in parts]
    subjects += [
        Subject(lookup.label(entry), entry.kind)
        for entry in lookup.entries(kind)
        if entry.plugin == plugin and entry.kind in SLOTS
    ]
    if not subjects:
        raise ZooError(f"There is no part to check. `zoo plugins` shows whether {plugin or 'yours'} is loaded.")

    def test(subject: Subject, each: Check) -> None:
        result = run(subject, each)
        if result.status == "exempt":
            pytest.skip(result.message)
        if result.status == "failed":
            pytest.fail(f"{subject} fails {each.name}: {result.message}", pytrace=False)

    cases = [
        pytest.param(partial(test, subject, each), id=f"{subject.kind}-{subject.word}-{each.name}")
        for subject in subjects
        for each in applicable(subject)
    ]
    return pytest.mark.parametrize("check", cases)


def applicable(subject: Subject) -> list[Check]:
    return [each for each in CHECKS if subject.kind in each.kinds and each.when(subject)]


def run(subject: Subject, each: Check) -> Result:
    reason = subject.part_class.exempt.get(each.name, "").strip()
    if reason and each.name != "exemptions":
        return Result(check=each.name, status="exempt", message=reason)
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, ZOO_CACHE=scratch),
        torch.random.fork_rng(devices=[]),
        warnings.catch_warnings(action="ignore"),
        subject.registered(),
    ):
        try:
            torch.default_generator.manual_seed(0)
            each.run(subject)
        except Mismatch as mismatch:
            came = str(mismatch)
        except Exception as error:
            came = f"{type(error).__name__}: {error}{_where(error)}"
        else:
            return Result(check=each.name, status="passed")
    message = f"\n  expected: {each.expects}\n  got: {came}\n  usual cause: {each.cause}"
    return Result(check=each.name, status="failed", message=message)


def _where(error: Exception) -> str:
    """The last line of the traceback that is not torch's."""
    library = os.path.dirname(torch.__file__)  # noqa: PTH120
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(library)]
    own = [frame for frame in frames if not frame.filename.endswith("placement.py")][-1]
    return f"\n       at {own.filename}:{own.lineno}: {own.line}"

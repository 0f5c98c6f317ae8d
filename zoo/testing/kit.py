"""Choosing the checks that apply to a part, and running them."""

import os
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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


def check(part: str | type, *, kind: str | None = None, only: str | None = None, device: str = "auto") -> None:
    """Run the conformance checks on a part, and raise `AssertionError` with every failure.

    Args:
        part: A word with any options, such as "coattn(heads=4)", or a class.
        kind: The slot, where the word is in several.
        only: The name of one check.
        device: "auto" is CUDA where there is one, and else the CPU.
    """
    subject = Subject(part, kind, device)
    checks = {each.name: each for each in applicable(subject)}
    if only is not None and only not in checks:
        raise ZooError(f"No check called {only!r} applies to {subject}. {suggest(only, checks)}")
    results = [run(subject, each) for name, each in checks.items() if only in (None, name)]
    if failures := [f"{result.check}:{result.message}" for result in results if result.status == "failed"]:
        raise AssertionError(f"{subject} fails {len(failures)} of {len(results)} checks.\n\n" + "\n\n".join(failures))


def parametrize(
    *parts: str | type, kind: str | None = None, plugin: str | None = None, device: str = "auto"
) -> Callable[[Any], Any]:
    """Return a pytest decorator that makes a test for each part and check. `plugin` enrols all of a plugin's parts.

    ```python
    @zoo.testing.parametrize(plugin="my-plugin")
    def test_conformance(check):
        check()
    ```
    """
    import pytest

    named = [(part, kind) for part in parts]
    named += [
        (lookup.label(entry), entry.kind)
        for entry in lookup.entries(kind)
        if entry.plugin == (plugin or "").lower() and entry.kind in SLOTS
    ]
    if not named:
        raise ZooError(f"There is no part to check. `zoo plugins` shows whether {plugin or 'yours'} is loaded.")

    def test(subject: Subject, each: Check) -> None:
        result = run(subject, each)
        if result.status == "exempt":
            pytest.skip(result.message)
        if result.status == "failed":
            pytest.fail(f"{subject} fails {each.name}:{result.message}", pytrace=False)

    cases = []
    for part, slot in named:
        try:
            subject = Subject(part, slot, device)
        except ZooError as error:  # a part that cannot be imported fails alone, and not the whole file
            label = "-".join(filter(None, [slot, getattr(part, "__name__", str(part)), "loads"]))
            cases.append(pytest.param(partial(pytest.fail, str(error), pytrace=False), id=label))
            continue
        for each in applicable(subject):
            cases.append(pytest.param(partial(test, subject, each), id=f"{subject.kind}-{subject.word}-{each.name}"))
    return pytest.mark.parametrize("check", cases)


def applicable(subject: Subject) -> list[Check]:
    return [each for each in CHECKS if subject.kind in each.kinds and each.when(subject)]


def run(subject: Subject, each: Check) -> Result:
    exempt = subject.part_class.exempt
    reason = exempt.get(each.name) if isinstance(exempt, Mapping) and each.name != "exemptions" else None
    if isinstance(reason, str) and reason.strip():
        return Result(check=each.name, status="exempt", message=reason.strip())
    with _repeatable(subject.device), subject.registered():
        try:
            each.run(subject)
        except Mismatch as mismatch:
            came = str(mismatch)
        except Exception as error:
            came = f"{type(error).__name__}: {error}{_where(error)}"
        else:
            return Result(check=each.name, status="passed")
    message = f"\n  expected: {each.expects}\n  got: {came}\n  usual cause: {each.cause}"
    return Result(check=each.name, status="failed", message=message)


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """A fixed seed and exact float32, leaving the caller's random state and feature cache as they were."""
    gpus = [device] if device.type == "cuda" else []
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, ZOO_CACHE=scratch),
        torch.random.fork_rng(devices=gpus),
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        warnings.catch_warnings(action="ignore"),
    ):
        torch.default_generator.manual_seed(0)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(0)
        yield


def _where(error: Exception) -> str:
    """The last line of the traceback that is not torch's."""
    library = torch.__path__[0] + os.sep
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(library)]
    own = [frame for frame in frames if not frame.filename.endswith("placement.py")][-1]
    return f"\n       at {own.filename}:{own.lineno}: {own.line}"

"""Keeping warnings, so that a report can say what the terminal said."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from zoo.errors import ZooWarning


@contextmanager
def noted() -> Iterator[list[str]]:
    """Yield a list that holds, after the block, the text of each `ZooWarning`. All warnings are still shown, once."""
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=ZooWarning) as caught:
            yield notes
    finally:
        for text, warning in {str(warning.message): warning for warning in caught or ()}.items():
            warnings.warn(warning.message, stacklevel=4)
            if issubclass(warning.category, ZooWarning):
                notes.append(text)

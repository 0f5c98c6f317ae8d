"""A model zoo for visual question answering. `__all__` and `zoo.testing` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo.catalog.lookup import register
    from zoo.catalog.plugins import Registry, hookimpl
    from zoo.data.examples import Dataset, Example
    from zoo.data.format import Format
    from zoo.data.reading import read
    from zoo.data.source import Source
    from zoo.errors import ZooError, ZooWarning
    from zoo.evaluation.evaluating import evaluate
    from zoo.evaluation.metric import Metric
    from zoo.evaluation.report import Report
    from zoo.evaluation.scoring import score
    from zoo.parts.photo import Photo
    from zoo.parts.spec import Spec

__all__ = [
    "Dataset",
    "Example",
    "Format",
    "Metric",
    "Photo",
    "Registry",
    "Report",
    "Source",
    "Spec",
    "ZooError",
    "ZooWarning",
    "evaluate",
    "hookimpl",
    "read",
    "register",
    "score",
]

# Each name is imported on first use, so that listing parts and scoring results never load torch.
_HOMES = {
    "register": "zoo.catalog.lookup",
    "Registry": "zoo.catalog.plugins",
    "hookimpl": "zoo.catalog.plugins",
    "Dataset": "zoo.data.examples",
    "Example": "zoo.data.examples",
    "Format": "zoo.data.format",
    "read": "zoo.data.reading",
    "Source": "zoo.data.source",
    "ZooError": "zoo.errors",
    "ZooWarning": "zoo.errors",
    "evaluate": "zoo.evaluation.evaluating",
    "Metric": "zoo.evaluation.metric",
    "Report": "zoo.evaluation.report",
    "score": "zoo.evaluation.scoring",
    "Photo": "zoo.parts.photo",
    "Spec": "zoo.parts.spec",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module("zoo.testing")
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]

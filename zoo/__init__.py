"""A model zoo for visual question answering. `__all__` and `zoo.testing` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import Field

    from zoo.catalog.lookup import register
    from zoo.catalog.plugins import Registry, hookimpl
    from zoo.data.answers import normalise_answer
    from zoo.data.examples import Dataset, Example
    from zoo.data.format import Format
    from zoo.data.reading import read
    from zoo.data.source import Source
    from zoo.errors import ZooError, ZooWarning
    from zoo.evaluation.evaluating import evaluate
    from zoo.evaluation.metric import Metric
    from zoo.evaluation.report import Report
    from zoo.evaluation.scoring import score
    from zoo.model.answer import Answer
    from zoo.model.building import build
    from zoo.model.loading import load
    from zoo.model.model import Model
    from zoo.parts.answer_list import AnswerList
    from zoo.parts.fusion import Fusion
    from zoo.parts.head import AnswerHead, GenerativeHead, ScoringHead
    from zoo.parts.image import ImageEncoder
    from zoo.parts.layers import grow, masked_mean, masked_softmax, token_loss
    from zoo.parts.part import Corpus, Traits, Wiring
    from zoo.parts.photo import Photo
    from zoo.parts.records import Context, Fused, Loss, Memory, Step, Targets, Text, Wants
    from zoo.parts.regions import Regions
    from zoo.parts.rows import select_rows
    from zoo.parts.text import Continuation, TextModel
    from zoo.parts.tokenizer import Encoded, Tokenizer
    from zoo.parts.tokens import Tokens
    from zoo.parts.words import WordTokenizer
    from zoo.sweeps.sweeping import sweep
    from zoo.sweeps.table import Table
    from zoo.training.run import Run
    from zoo.training.train import train

__all__ = [
    "Answer",
    "AnswerHead",
    "AnswerList",
    "Context",
    "Continuation",
    "Corpus",
    "Dataset",
    "Encoded",
    "Example",
    "Field",
    "Format",
    "Fused",
    "Fusion",
    "GenerativeHead",
    "ImageEncoder",
    "Loss",
    "Memory",
    "Metric",
    "Model",
    "Photo",
    "Regions",
    "Registry",
    "Report",
    "Run",
    "ScoringHead",
    "Source",
    "Step",
    "Table",
    "Targets",
    "Text",
    "TextModel",
    "Tokenizer",
    "Tokens",
    "Traits",
    "Wants",
    "Wiring",
    "WordTokenizer",
    "ZooError",
    "ZooWarning",
    "build",
    "evaluate",
    "grow",
    "hookimpl",
    "load",
    "masked_mean",
    "masked_softmax",
    "normalise_answer",
    "read",
    "register",
    "score",
    "select_rows",
    "sweep",
    "token_loss",
    "train",
]

# Each name is imported on first use, so that listing parts and scoring results never load torch.
_HOMES = {
    "Field": "pydantic",
    "register": "zoo.catalog.lookup",
    "Registry": "zoo.catalog.plugins",
    "hookimpl": "zoo.catalog.plugins",
    "normalise_answer": "zoo.data.answers",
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
    "Answer": "zoo.model.answer",
    "build": "zoo.model.building",
    "load": "zoo.model.loading",
    "Model": "zoo.model.model",
    "AnswerList": "zoo.parts.answer_list",
    "Fusion": "zoo.parts.fusion",
    "AnswerHead": "zoo.parts.head",
    "GenerativeHead": "zoo.parts.head",
    "ScoringHead": "zoo.parts.head",
    "ImageEncoder": "zoo.parts.image",
    "grow": "zoo.parts.layers",
    "masked_mean": "zoo.parts.layers",
    "masked_softmax": "zoo.parts.layers",
    "token_loss": "zoo.parts.layers",
    "Corpus": "zoo.parts.part",
    "Traits": "zoo.parts.part",
    "Wiring": "zoo.parts.part",
    "Photo": "zoo.parts.photo",
    "Context": "zoo.parts.records",
    "Fused": "zoo.parts.records",
    "Loss": "zoo.parts.records",
    "Memory": "zoo.parts.records",
    "Step": "zoo.parts.records",
    "Targets": "zoo.parts.records",
    "Text": "zoo.parts.records",
    "Wants": "zoo.parts.records",
    "Regions": "zoo.parts.regions",
    "select_rows": "zoo.parts.rows",
    "Continuation": "zoo.parts.text",
    "TextModel": "zoo.parts.text",
    "Encoded": "zoo.parts.tokenizer",
    "Tokenizer": "zoo.parts.tokenizer",
    "Tokens": "zoo.parts.tokens",
    "WordTokenizer": "zoo.parts.words",
    "sweep": "zoo.sweeps.sweeping",
    "Table": "zoo.sweeps.table",
    "Run": "zoo.training.run",
    "train": "zoo.training.train",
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

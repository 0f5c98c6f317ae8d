"""The ONNX folder: the graph, its tokenizer, preprocessing and answers, and the check that they match the model."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.data.examples import Example
from zoo.exporting.checking import (
    Check,
    RefusalError,
    compare,
    context_of,
    indexed,
    made_up,
    require_close,
    write_readme,
)
from zoo.exporting.graph import float32_copy, write_graph
from zoo.exporting.tokenizer_file import portable
from zoo.inputs.prompts import PLAIN
from zoo.network.network import Network
from zoo.parts.grid import GridEncoder
from zoo.parts.head import ScoringHead
from zoo.progress import progress_bar

GRAPH, INT8_GRAPH = "model.onnx", "model.int8.onnx"
TOLERANCE = 0.01
_BATCH_SIZE, _RANGE_BATCHES = 16, 8
Batches = Sequence[Sequence[Example]]


def require_exportable(network: Network) -> None:
    image, head = network.blueprint.image.entry.name, network.blueprint.head.entry.name
    if not isinstance(network.head, ScoringHead):
        raise RefusalError(
            f"its head, {head}, writes an answer token by token, and the graph scores a fixed list in one pass. "
            "Train a classifier; a fine-tuned VLM or BLIP goes --to transformers"
        )
    if not isinstance(network.image, GridEncoder):
        raise RefusalError(f"its image encoder, {image}, does not read a square of pixels as a fixed grid")
    if type(network.image).preprocess is not GridEncoder.preprocess:
        raise RefusalError(f"its image encoder, {image}, has a preprocessing of its own, beyond one resize")
    if not len(network.head.answers):
        raise RefusalError("it is untrained, and has no answers to pick from")
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise RefusalError("it needs the `onnx` extra, or: pip install onnx onnxruntime onnxscript")


def write(network: Network, folder: Path, data: Sequence[Example], *, prompt: str | None, int8: bool) -> Any:
    """Gives the figures of each check."""
    from zoo.exporting import quantising, standalone

    twin: Any = float32_copy(network)
    _write_inputs(twin, folder, prompt)
    write_graph(twin, folder / GRAPH)

    @torch.no_grad()
    def by_model(batch: Sequence[Example]) -> Any:
        return twin.head.scores(context_of(twin, batch, prompt)).exp().numpy()

    def by_export(exported: standalone.Model, batches: Batches) -> list[np.ndarray]:
        return _rows("Asking the export", lambda batch: exported.probabilities(*_opened(batch)), batches)

    # Other numbers of photos, questions and tokens than it was traced with, down to one and up to the limit.
    samples, exported = made_up([(96, 64), (64, 80), (72, 72)]), standalone.Model(folder)
    shapes = [samples, samples[1:2], [replace(samples[0], question=f"{samples[3].question} " * 50), samples[1]]]
    checks: dict[str, Check] = {"made_up": compare(_rows("Checking", by_model, shapes), by_export(exported, shapes))}
    require_close(checks["made_up"], TOLERANCE)
    if data:
        ordered = sorted(data, key=lambda example: example.photo.key)
        batches = [ordered[start : start + _BATCH_SIZE] for start in range(0, len(ordered), _BATCH_SIZE)]
        expected = _rows("Asking the model", by_model, batches)
        checks["data"] = compare(expected, by_export(exported, batches))
        require_close(checks["data"], TOLERANCE)
        if int8:
            spread = batches[:: -(-len(batches) // _RANGE_BATCHES)]
            quantising.quantise(folder / GRAPH, folder / INT8_GRAPH, (exported.inputs(*_opened(b)) for b in spread))
            checks["int8"] = compare(expected, by_export(standalone.Model(folder, INT8_GRAPH), batches))
    example = Path(standalone.__file__).read_text(encoding="utf-8")
    (folder / "example.py").write_text(example, encoding="utf-8")
    write_readme(folder, "onnx.md.jinja", name=network.name, size=twin.image.size, example=example, checks=checks)
    return checks


def _write_inputs(network: Any, folder: Path, prompt: str | None) -> None:
    image, tokenizer = network.image, network.text.tokenizer
    settings = {
        "size": image.size,
        "crop": image.spec.crop,
        "resampling": image.resampling.name,
        "mean": [*map(float, image.mean)],
        "std": [*map(float, image.std)],
        "prompt": prompt or PLAIN,
        "empty_question": list(tokenizer.encode_question("").ids),
    }
    (folder / "tokenizer.json").write_text(portable(tokenizer).to_str(), encoding="utf-8")
    (folder / "preprocessing.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")
    (folder / "answers.json").write_text(json.dumps(list(network.head.answers)), encoding="utf-8")


def _opened(batch: Sequence[Example]) -> tuple[list[Any], list[tuple[int, str]]]:
    photos, questions = indexed(batch)
    return [photo.image() for photo in photos], questions


def _rows(label: str, ask: Callable[[Sequence[Example]], np.ndarray], batches: Batches) -> list[np.ndarray]:
    rows: list[np.ndarray] = []
    with progress_bar(label, sum(map(len, batches))) as advance:
        for batch in batches:
            rows.extend(ask(batch))
            advance(len(batch))
    return rows

"""The ONNX folder: the graph, its tokenizer, preprocessing and answers, and the check that they match the model."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from zoo.data.examples import Example
from zoo.errors import ZooWarning
from zoo.exporting.checking import (
    Check,
    Checker,
    RefusalError,
    context_of,
    indexed,
    require_close,
    running,
)
from zoo.exporting.graph import float32_copy, write_graph
from zoo.exporting.shipping import ship, write_readme
from zoo.exporting.tokenizer_file import portable
from zoo.network.network import Network
from zoo.parts.grid import GridEncoder
from zoo.parts.head import ScoringHead
from zoo.parts.towers import towers_of
from zoo.storage.local_paths import shared_name

GRAPH, INT8_GRAPH = "model.onnx", "model.int8.onnx"
TOLERANCE = 0.01
_BATCH_SIZE, _RANGE_BATCHES = 16, 8


def require_exportable(network: Network) -> None:
    image, head = network.blueprint.image.entry.name, network.blueprint.head.entry.name
    if network.blueprint.fusion.traits.connects:
        raise RefusalError(
            f"its connector, {network.blueprint.fusion.entry.name}, puts the photo's tokens into each row's prompt, "
            "which torch cannot trace for any batch. A connector under a head that writes goes --to transformers"
        )
    if not isinstance(network.head, ScoringHead):
        raise RefusalError(
            f"its head, {head}, writes an answer token by token, and the graph scores a fixed list in one pass. "
            "Train a classifier; a fine-tuned VLM or BLIP goes --to transformers"
        )
    towers = towers_of(network.image)
    if not all(isinstance(tower, GridEncoder) for tower in towers):
        raise RefusalError(f"its image encoder, {image}, does not read a square of pixels as a fixed grid")
    if any(type(tower).preprocess is not GridEncoder.preprocess for tower in towers):
        raise RefusalError(f"its image encoder, {image}, has a preprocessing of its own, beyond one resize")
    if len({tower.resizing for tower in towers}) > 1:
        raise RefusalError(
            f"its towers, {image}, each resize the photo in their own way, and the graph takes one square"
        )
    if not len(network.head.answers):
        raise RefusalError("it is untrained, and has no answers to pick from")
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise RefusalError("it needs the `onnx` extra, or: pip install onnx onnxruntime onnxscript")


def write(network: Network, folder: Path, checker: Checker, *, int8: bool) -> dict[str, Check]:
    """Write the export, check the program that it ships, and return the figures."""
    twin: Any = float32_copy(network)
    _write_inputs(twin, folder, checker)
    write_graph(twin, folder / GRAPH)
    opened = ship(folder, "zoo.exporting.standalone")
    program = opened(folder)

    # Other numbers of photos, questions and tokens than it was traced with, down to one and up to any limit.
    samples, pairs = checker.questions["made_up"], []
    long = (f"{samples[3].question} " * 50)[: (twin.text.tokenizer.question_limit or 10_000) // 2]
    for batch in (samples, samples[1:2], [replace(samples[1], question=long), samples[1]]):
        with torch.no_grad():
            expected = twin.head.scores(context_of(twin, batch, checker.prompt)).exp().numpy()
        with running(batch[0]):
            pairs.append((expected, program.probabilities(*_files(batch))))
    gap = require_close(pairs, TOLERANCE)
    advice = ". The graph computes in float32, and the model in half precision" if checker.half else ""
    checks = checker.require_same(program, zip(*pairs[0], strict=True), batch_size=_BATCH_SIZE, advice=advice)
    checks["made_up"]["largest_difference"] = gap
    if int8:
        _quantise(folder, program, checker.questions["data"])
        checks["int8"], changes = checker.compare(opened(folder, INT8_GRAPH), "data", batch_size=_BATCH_SIZE)
        if changes:
            message = f"{INT8_GRAPH} changes {len(changes):,} of {checks['int8']['questions']:,} answers."
            warnings.warn(f"{message} example.py runs {GRAPH}.", ZooWarning, stacklevel=4)
    write_readme(
        folder, "onnx.md.jinja", name=shared_name(network.blueprint), size=towers_of(twin.image)[0].size, checks=checks
    )
    return checks


def _quantise(folder: Path, program: Any, data: Sequence[Example]) -> None:
    from zoo.exporting.quantising import quantise

    ordered = sorted(data, key=lambda example: example.photo_key)
    batches = [ordered[start : start + _BATCH_SIZE] for start in range(0, len(ordered), _BATCH_SIZE)]
    spread = batches[:: -(-len(batches) // _RANGE_BATCHES)]
    quantise(folder / GRAPH, folder / INT8_GRAPH, (program.inputs(*_files(batch)) for batch in spread))


def _write_inputs(network: Any, folder: Path, checker: Checker) -> None:
    image, tokenizer = towers_of(network.image)[0], network.text.tokenizer
    settings = {
        "size": image.size,
        "crop": image.spec.crop,
        "resampling": image.resampling.name,
        "mean": [*map(float, image.mean)],
        "std": [*map(float, image.std)],
        **checker.settings,
        "empty_question": list(tokenizer.encode_question("").ids),
        "question_limit": tokenizer.question_limit,
    }
    (folder / "tokenizer.json").write_text(portable(tokenizer).to_str(), encoding="utf-8")
    (folder / "preprocessing.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")
    (folder / "answers.json").write_text(json.dumps(list(network.head.answers)), encoding="utf-8")


def _files(batch: Sequence[Example]) -> tuple[list[Any], list[tuple[int, str]]]:
    photos, questions = indexed(batch)
    return [photo.source for photo in photos], questions

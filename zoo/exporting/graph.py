"""Tracing any network with a grid encoder and a scoring head into one ONNX graph."""

import copy
import io
import logging
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from zoo.errors import first_line
from zoo.exporting.checking import RefusalError
from zoo.inputs.fingerprint import is_fixed
from zoo.network.network import Network
from zoo.parts.records import Wants
from zoo.parts.regions import Regions
from zoo.parts.tokens import Tokens
from zoo.parts.towers import Towers, towers_of

OPSET = 20
_AXES = {
    "pixel_values": {0: "photos"},
    "windows": {0: "photos"},
    "input_ids": {0: "questions", 1: "tokens"},
    "attention_mask": {0: "questions", 1: "tokens"},
    "photo_index": {0: "questions"},
}


def float32_copy(network: Network) -> Network:
    """On the CPU and in evaluation mode, which leaves the user's model as it is."""
    twin = Network(network.blueprint, copy.deepcopy(list(network.parts.values())))
    twin.region_standardiser = copy.deepcopy(network.region_standardiser)
    twin.pooled_standardiser = copy.deepcopy(network.pooled_standardiser)
    for tower in towers_of(twin.image):
        tower.spec = tower.spec.model_copy(update={"precision": "fp32"})
    if is_fixed(twin.image) and not twin.image.lossless:
        last = "join" if isinstance(twin.image, Towers) else "as_regions"
        setattr(twin.image, last, partial(_as_cached, getattr(twin.image, last)))
    return twin.to("cpu", torch.float32).eval()


def _as_cached(as_regions: Callable[..., Regions], *arguments: Any) -> Regions:
    """Round the features to half precision, as the cache does with those that the model learns and answers from."""
    regions = as_regions(*arguments)
    rounded = regions.features.half().float()
    overflows = rounded.flatten(1).abs().amax(1) > torch.finfo(torch.float16).max
    return replace(regions, features=torch.where(overflows[:, None, None], regions.features, rounded))


class _Graph(nn.Module):
    """`Network.context` and the head's scores, on tensors alone."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network: Any = network

    def forward(
        self, pixel_values: Tensor, windows: Tensor, input_ids: Tensor, attention_mask: Tensor, photo_index: Tensor
    ) -> Tensor:
        network, question = self.network, Tokens(ids=input_ids, mask=attention_mask.bool())
        towers = towers_of(network.image)
        seen = [each.as_regions(*each.encode(_renormalised(pixel_values, towers[0], each)), windows) for each in towers]
        regions = network.image.join(seen) if seen[1:] else seen[0]
        if network.region_standardiser is not None:
            regions = network.region_standardiser(regions)
        text = network.text(question, regions.select_rows(photo_index), Wants(layers=network.head.wiring.layers))
        scores: Tensor = network.head.scores(network.context_of(question, text, network.fusion))
        return scores.exp()


def _renormalised(pixels: Tensor, first: Any, tower: Any) -> Tensor:
    """Turn pixels that are normalised for the first tower into those for another."""
    if tower is first:
        return pixels
    mean, std, own_mean, own_std = torch.tensor([first.mean, first.std, tower.mean, tower.std])[..., None, None]
    return (pixels * std + mean - own_mean) / own_std


def write_graph(network: Any, path: Path) -> None:
    # Sizes that differ and exceed one, or the tracer would take them for equal or for constant.
    ids, size = torch.zeros(3, 7, dtype=torch.int64), towers_of(network.image)[0].size
    arguments = torch.zeros(2, 3, size, size), torch.zeros(2, 4), ids, torch.ones_like(ids), torch.tensor([0, 1, 1])
    try:
        with quietly(), torch.enable_grad():  # without gradients, torch's layers take fused paths that ONNX lacks
            program = torch.onnx.export(
                _Graph(network).eval(),
                arguments,
                dynamic_shapes=tuple(_AXES.values()),
                output_names=["probabilities"],
                opset_version=OPSET,
                custom_translation_table={torch.ops.prims.signbit.default: _signbit},
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise RefusalError(_reason(error)) from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this computer's paths
    program.save(path)


def _signbit(values: Any) -> Any:
    """For `copysign`, which the exporter lacks."""
    from onnxscript import opset20

    return opset20.Less(values, opset20.CastLike(0, values))  # type: ignore[type-var]


def _reason(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename != __file__ and not {"torch", "onnxscript", "onnx_ir"} & set(Path(frame.filename).parts)
    ]
    where = f" at `{frames[-1].line}` in {Path(frames[-1].filename).name}" if frames else ""
    return f"torch cannot make one graph of it for any batch and length{where}: {first_line(error).rstrip('.:')}"


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter remarks on its own internals, and prints the whole partial graph when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)

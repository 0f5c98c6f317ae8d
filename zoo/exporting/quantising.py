"""An int8 copy of a graph."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process

from zoo.exporting.graph import quietly


class _Reader(CalibrationDataReader):
    def __init__(self, batches: Iterator[dict[str, Any]]) -> None:
        self.batches = batches

    def get_next(self) -> dict[str, Any] | None:
        return next(self.batches, None)


def quantise(source: Path, target: Path, batches: Iterator[dict[str, Any]]) -> None:
    """As onnxruntime advises: convolutions with ranges fixed on `batches`, and matrix products with each call's own."""
    # Weights get seven bits: with eight, the sums saturate on x86 processors that lack VNNI.
    with tempfile.TemporaryDirectory() as scratch, quietly():
        graph = Path(scratch, "graph.onnx")
        quant_pre_process(source, graph, skip_symbolic_shape=True)
        if any(node.op_type == "Conv" for node in onnx.load(graph).graph.node):
            quantize_static(
                graph,
                graph,
                _Reader(batches),
                op_types_to_quantize=["Conv"],
                per_channel=True,
                reduce_range=True,
                activation_type=QuantType.QUInt8,
            )
        quantize_dynamic(graph, target, op_types_to_quantize=["MatMul", "LSTM"], per_channel=True, reduce_range=True)

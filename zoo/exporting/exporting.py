"""`Model.export`: the options, and a folder that is written only if the export passes its check."""

import os
from pathlib import Path
from typing import Any, Literal

from zoo.data.checks import usable
from zoo.data.reading import read
from zoo.errors import ZooError
from zoo.exporting import to_onnx, to_transformers
from zoo.exporting.checking import RefusalError
from zoo.files import updating, visible, write_record
from zoo.inference.calibration import Calibration
from zoo.network.network import Network

Target = Literal["onnx", "transformers"]
RECORD, FORMAT = "export.json", 1


def export(
    network: Network,
    folder: Path,
    *,
    to: Target,
    data: Any,
    limit: int,
    int8: bool,
    adapter: bool,
    prompt: str | None,
    calibration: Calibration | None,
) -> Path:
    if to not in ("onnx", "transformers"):
        raise ZooError(f"A model is exported to onnx or to transformers, not to {to!r}.")
    if (int8 and to != "onnx") or (adapter and to != "transformers"):
        raise ZooError("--int8 goes with --to onnx, and --adapter with --to transformers.")
    if int8 and data is None:
        raise ZooError("--int8 needs --data: questions like yours, to set its ranges and to measure its agreement.")
    if not isinstance(limit, int) or limit < 1:
        raise ZooError(f"limit must be a whole number of at least 1, not {limit!r}.")
    if os.path.isdir(folder) and visible(folder) and not (folder / RECORD).is_file():  # noqa: PTH112 - for any name
        raise ZooError(f"{folder} holds other files than an export's. Choose a new or empty folder.")
    try:
        if to == "onnx":
            to_onnx.require_exportable(network)
        else:
            to_transformers.require_exportable(network, folder, adapter=adapter)
        rows = [] if data is None else usable(read(data)[:limit], check_photo=network.image.check, need_answers=False)
        with updating(folder, editable=["README.md"]) as draft:
            if to == "onnx":
                checks = to_onnx.write(network, draft, rows, prompt=prompt, int8=int8)
            else:
                checks = to_transformers.write(network, draft, rows, prompt=prompt, adapter=adapter)
            about = {"name": network.name, "to": to, "calibration": calibration and calibration.model_dump()}
            write_record(draft / RECORD, FORMAT, {**about, "checks": checks})
    except RefusalError as reason:
        raise ZooError(f"Cannot export {network.name} to {to}: {reason}.") from reason
    return folder

"""`Model.export`: the options, and a folder that is written only if the export passes its check."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from zoo.data.checks import usable
from zoo.data.reading import read
from zoo.data.repertoire import Repertoire
from zoo.errors import ZooError
from zoo.exporting import to_onnx, to_transformers
from zoo.exporting.checking import Checker, RefusalError, computes_in_half, made_up, on_disk
from zoo.exporting.shipping import add_questions, mark_tiny
from zoo.files import write_record
from zoo.inference.answer import Answer
from zoo.inference.calibration import Calibration
from zoo.inputs.prompts import PLAIN
from zoo.network.network import Network
from zoo.parts.quantised import bits_of
from zoo.storage.job import Job
from zoo.storage.local_paths import shared_name
from zoo.storage.sharing import announce_training_text

Target = Literal["onnx", "transformers"]


def export(
    network: Network,
    folder: Path,
    *,
    to: Target,
    data: Any,
    limit: int,
    int8: bool,
    adapter: bool,
    allow_changes: int,
    ask: Callable[..., list[Answer]],
    prompt: str | None,
    max_tokens: int,
    calibration: Calibration | None,
    repertoire: Repertoire,
) -> Path:
    """Write the export, and keep it if its program answers as `ask` does under `prompt` and `max_tokens`."""
    if to not in ("onnx", "transformers"):
        raise ZooError(f"A model is exported to onnx or to transformers, not to {to!r}.")
    if (int8 and to != "onnx") or (adapter and to != "transformers"):
        raise ZooError("--int8 goes with --to onnx, and --adapter with --to transformers.")
    if int8 and data is None:
        raise ZooError("--int8 needs --data: questions like yours, to set its ranges and to measure its agreement.")
    if not isinstance(limit, int) or limit < 1:
        raise ZooError(f"limit must be a whole number of at least 1, not {limit!r}.")
    if not isinstance(allow_changes, int) or allow_changes < 0:
        raise ZooError(f"allow_changes must be a whole number of at least 0, not {allow_changes!r}.")
    (job := Job("export", folder)).check()
    try:
        if bits := bits_of(network):
            raise RefusalError(
                f"its weights are in {bits} bits, so an export, or an adapter on the original, would differ. "
                "Build it without `bits`, with start_from for every slot, and export that"
            )
        if to == "onnx":
            to_onnx.require_exportable(network)
        else:
            to_transformers.require_exportable(network, folder, adapter=adapter)
        rows = [] if data is None else usable(read(data)[:limit], check_photo=network.image.check, need_answers=False)
        if any(len(row.photos) != 1 or row.history for row in rows):
            raise RefusalError("its example.py asks single questions about one photo, and --data has other rows")
        with job.claim(None), job.publishing() as draft, tempfile.TemporaryDirectory() as scratch:
            checker = Checker(
                ask=ask,
                prompt=prompt or PLAIN,
                max_tokens=max_tokens,
                calibration=calibration,
                questions={"made_up": made_up(Path(scratch))}
                | ({"data": on_disk(rows, Path(scratch))} if rows else {}),
                half=computes_in_half(network),
                allow_changes=allow_changes,
            )
            if to == "onnx":
                checks = to_onnx.write(network, draft, checker, int8=int8)
            else:
                checks = to_transformers.write(network, draft, checker, adapter=adapter)
            name = shared_name(network.blueprint)
            about = {"name": name, "to": to, "calibration": calibration and calibration.model_dump()}
            if network.head.wiring.tiny:
                mark_tiny(draft)
            if repertoire.questions:
                about |= repertoire.model_dump(mode="json")
                add_questions(draft, repertoire.questions, by_name=to == "onnx")
            write_record(draft / job.path.name, {"kind": job.kind, **about, "checks": checks})
    except RefusalError as reason:
        raise ZooError(f"Cannot export {network.name} to {to}: {reason}.") from reason
    announce_training_text(network, "export", repertoire)
    return folder

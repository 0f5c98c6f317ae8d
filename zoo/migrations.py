"""Lifting what earlier releases stored to today's format, as it is read. No other module knows an older format.

Format 1 was written by two releases. The later one added an `edition` to runs and sweeps, and more fields.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from zoo.files import FORMAT, read_record

Record = dict[str, Any]
UNKNOWN = "(not recorded)"
"""In a job's identity, a value that is taken to equal any other."""

_DEFAULTS = {"metric": "accuracy", "rows_per_photo": 1}
"""Those of format 1's training settings that have since changed."""
_RETIRED = (
    "it began under training rules that are gone. Its models still open. To go on from one, run: "
    "zoo train {model} --train FILE --out NEW_FOLDER"
)
_METRIC_OF = {name: name for name in ("accuracy", "vqa-official", "exact", "anls", "relaxed")}
_METRIC_OF |= {f"pope-{figure}": "pope" for figure in ("f1", "precision", "recall", "accuracy", "yes")}


def read(kind: str, path: Path) -> Record | None:
    """Return the record of this kind at `path` in today's format, or None if there is none."""
    record = read_record(path) if os.path.lexists(path) else None
    if record and record["format"] == FORMAT:
        return record
    lift = _WITHOUT_A_RECORD.get(kind) or (record and _LIFTS[kind])
    lifted = lift(record or {}, path) if lift else None
    return lifted and {**lifted, "format": FORMAT, "kind": kind}


def _model(record: Record, path: Path) -> Record:
    for slot, part in record["parts"].items():
        word, spec = part["plugin"] == "builtin" and (slot, part["word"]), part["spec"]
        if word in (("text", "lm"), ("text", "smolvlm"), ("text", "vlm")):
            spec["verbatim"] = True
        elif word == ("image", "vlm"):
            spec["shrink"] = "photo"
        elif word in (("image", "vit"), ("image", "dinov2")) and not record["tiny"]:
            spec["size"] = spec.get("size") or 224
    _own_projection_as_connector(record)
    if calibration := record.pop("calibration", None):
        record["calibrations"] = [calibration | {"prompt": record.get("prompt") or "{question}"}]
        record["lettered"] = calibration["choices"]
    return record


def _own_projection_as_connector(record: Record) -> None:
    """Move the projection of an `lm` that reads the regions into the fusion's slot, if that is empty."""
    text, fusion = record["parts"]["text"], record["parts"]["fusion"]
    words = [(part["plugin"], part["word"]) for part in (text, fusion)]
    if words != [("builtin", "lm"), ("builtin", "none")]:
        return
    if text["spec"].pop("regions") or "<regions>" in (text["spec"]["template"] or ""):
        text["options"].pop("regions", None)
        text["options"]["markers"] = text["spec"]["markers"] = False
        fusion |= {"word": "linear", "options": {"whole": True}, "pretrained": False}
        fusion["spec"] = {"whole": True, "frozen": text["spec"]["frozen"]}
        record["renamed"] = {f"text.bridge.{name}": f"fusion.projector.{name}" for name in ("weight", "bias")}


def _run(record: Record, path: Path) -> Record:
    identity = {"the model in memory": UNKNOWN, "inputs": {}, **record["identity"]}
    identity["settings"] = settings = {"refit": False, "prompt": None, "rows_per_photo": 1, **identity["settings"]}
    if settings.pop("edition", 1) == 1 and record["result"] is None:
        record["retired"] = _RETIRED.format(model=path.parent)
    return record | {"identity": identity, "defaults": _DEFAULTS}


def _sweep(record: Record, path: Path) -> Record:
    if record["identity"].pop("edition", 1) == 1:
        record["retired"] = _RETIRED.format(model=path.parent / "runs" / "ID")
    ranked = {"test data": record["identity"].pop("test data"), "labels": None}
    return {"metric": "accuracy", **record, **ranked, "defaults": _DEFAULTS}


def _fit(record: Record, path: Path) -> Record | None:
    """Its state lay beside its trials, and fit.json held only the summary of one that had finished."""
    if not (file := path.parent / "selection" / "race.json").is_file():
        return None
    race = read_record(file)
    for each in filter(None, [record.get("winner"), record.get("blind_twin"), *record.get("runners_up", ())]):
        each["score"] = each["accuracy"]
    # It kept one model, and scored a trained recipe as a trial, which is now asked afresh.
    entrants = {name: each for name, each in race["entrants"].items() if not name.endswith(" as it is")}
    race |= {"entrants": entrants, "most_members": 1}
    sweep = read("sweep", file.with_name("sweep.json")) or {}
    identity = sweep["identity"] | {key: race[key] for key in ("minutes", "seed")}
    if "winner" in record:
        twin = record["blind_twin"]
        points = record["winner"]["score"] - twin["score"] if twin else 0
        record |= {"prior": None, "members": {}, "unused": None, "judged_on": record["held_out"]["photos"]}
        record["lead"] = twin and {"over": "the blind twin", "points": points, "interval": None}
        record["untrained"] = None if record["refitted"] else "The held-out questions were not trained on."
    return {**record, "metric": "accuracy", "identity": identity, "race": race}


def _evaluation(record: Record, path: Path) -> Record:
    figures = {name: metric for name, metric in _METRIC_OF.items() if record["complete"] and name in record["metrics"]}
    identity = {"what was asked": "not recorded, by an earlier release"}
    return {
        "headline": "accuracy",
        "prompt": None,
        **record,
        "metric_of": figures,
        "identity": identity,
        "lifted": True,
    }


def _answers(record: Record, path: Path) -> Record | None:
    """The settings were the journal's first line, and a line of text was the digest of a table that it had written."""
    lines = []
    with suppress(OSError), path.with_suffix("").with_suffix(".journal.jsonl").open("rb") as journal:
        for line in journal:
            with suppress(ValueError):
                lines.append(json.loads(line))
    if not (lines and isinstance(header := lines[0], dict) and header.pop("format", None) == 1):
        return None
    fit = header.pop("calibration", None)
    header |= dict.fromkeys(["the photos' folder", "max_tokens", "precision"], UNKNOWN)
    identity = header | {"calibration": [[fit["a"], fit["b"], fit["offset"]]] if fit else [], "inputs": {}}
    return {"identity": identity, "written": [line for line in lines if isinstance(line, str)]}


def predictions(rows: list[Record], record: Record, folder: Path) -> list[Record]:
    """Give an older evaluation's rows what scoring needs. Its sweep may have kept the questions whole."""
    if not record.get("lifted"):
        return rows
    kept: dict[Any, Record] = {}
    with suppress(OSError, ValueError, LookupError):
        lines = (folder.absolute().parents[2] / "questions.jsonl").read_bytes().splitlines()[1:]
        kept = {(each["id"], each["question"]): each for each in map(json.loads, lines)}
    for row in rows:
        whole = kept.get((row["id"], row["question"]), {})
        row |= {key: whole[key] for key in ("answer_type", "question_type", "fields") if key in whole}
        row |= {"answers": whole["answers"]} if whole.get("right_choice") else {}
        row["official"] = len(row["references"]) >= 10
    return rows


def vocabulary(stored: Any) -> Any:
    """Lift a words.json. A vocabulary is bound to the rule that split its questions into words."""
    stored = {"edition": 1, "words": stored} if isinstance(stored, list) else stored
    if "edition" in stored:
        return {"split": "alphanumeric" if stored["edition"] == 1 else "words", "words": stored["words"]}
    return stored


def ledger_kind(kind: str) -> str:
    return "export" if kind == "report" else kind


def displaced(folder: Path) -> Path:
    """Return where the first release left a model, if it was killed while a new one took its name."""
    parent, name = os.path.split(os.path.realpath(folder))
    return Path(parent, f".previous-{name}")


_Lift = Callable[[Record, Path], Record | None]
_LIFTS: dict[str, _Lift] = {"saved model": _model, "run": _run, "sweep": _sweep, "evaluation": _evaluation}
_LIFTS["export"] = lambda record, path: {"identity": {}, **record}
_WITHOUT_A_RECORD: dict[str, _Lift] = {"fit": _fit, "set of answers": _answers}

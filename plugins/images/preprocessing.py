"""The settings of a checkpoint's image processor."""

import json
from pathlib import Path
from typing import Any

import zoo
from zoo_plugins.checkpoints import Checkpoint

_ALONE, _NESTED = "preprocessor_config.json", "processor_config.json"


def read_preprocessing(checkpoint: Checkpoint) -> dict[str, Any]:
    """Older releases keep them in a file of their own, and newer ones inside the processor's."""
    settings: dict[str, Any] = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    if checkpoint.wiring.tiny:
        return settings
    try:
        settings = json.loads(checkpoint.file(_ALONE).read_bytes())
    except zoo.ZooError as missing:
        try:
            settings = json.loads(checkpoint.file(_NESTED).read_bytes())["image_processor"]
        except (zoo.ZooError, KeyError):
            raise missing from None
    return settings


def save_preprocessing(settings: dict[str, Any], folder: Path) -> None:
    (folder / _ALONE).write_text(json.dumps(settings), encoding="utf-8")

"""What a run's result depends on."""

from collections.abc import Mapping
from typing import Any

from zoo.data.examples import Dataset
from zoo.model.model import Model
from zoo.training.run import describe_data
from zoo.training.settings import INCIDENTAL, Settings


def run_identity(
    model: Model, data: Dataset, val: Dataset, digests: Mapping[str, str], settings: Settings
) -> dict[str, Any]:
    """What must be the same for a run to be resumed."""
    return {
        "model": "+".join(choice.qualified for choice in model.blueprint),
        "tiny": model.head.wiring.tiny,
        "pretrained": sorted(model.inherited),
        "starting weights": model.origin,
        "training data": describe_data(data, digests),
        "validation data": describe_data(val, digests),
        "settings": settings.model_dump(mode="json", exclude={*INCIDENTAL, "start_from"}),
    }

"""What a run's result depends on."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo.data.examples import Dataset
from zoo.data.identity import describe_data
from zoo.evaluation.ranking import own_metric
from zoo.model.model import Model
from zoo.network.tensors import digest_of
from zoo.storage.inputs import model_inputs
from zoo.storage.provenance import samples
from zoo.storage.references import Sources
from zoo.training.settings import INCIDENTAL, Settings


def run_identity(
    model: Model, data: Dataset, val: Dataset, digests: Mapping[str, str], settings: Settings, sources: Sources
) -> dict[str, Any]:
    """What must be the same for a run to be resumed."""
    # No checkpoint holds these, so a run would go on with whatever the hub has by then.
    fixed = {f"the pretrained {slot} model": digest[:16] for slot, digest in sources.digests().items()}
    return {
        "model": "+".join(choice.qualified for choice in model.blueprint),
        "tiny": model.head.wiring.tiny,
        "pretrained": sorted(model.inherited),
        "starting weights": model.origin,
        "the model in memory": model.provenance.start or "as built",
        "inputs": model_inputs(model.blueprint) | fixed,
        "training data": describe_data(data, digests),
        "validation data": describe_data(val, digests),
        **({} if settings.metric else {"the data's metric": own_metric(val or data)}),
        "settings": settings.model_dump(mode="json", exclude={*INCIDENTAL, "start_from"}),
    }


@contextmanager
def starting(model: Model, out: Path) -> Iterator[None]:
    """Note the weights that a run in `out` starts from. A model that this run has moved on is still that start."""
    record, out = model.provenance, out.absolute()
    start, left = record.runs.get(out, (None, None))
    if left != _sampled(model):
        changed = record.changed(model, grown=model.trained and not model.blueprint.comes_trained)
        start = f"one with its own weights ({digest_of(changed)[:16]})" if changed else None
    record.start = start
    try:
        yield
    finally:
        record.runs[out] = start, _sampled(model)


def _sampled(model: Model) -> str:
    return digest_of({name: sample for name, (_, sample) in samples(model).items()})

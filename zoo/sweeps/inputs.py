"""What a trial depends on beyond its name and settings, so that one table never mixes two versions of it."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from zoo.errors import ZooError
from zoo.files import as_path
from zoo.network.blueprint import Blueprint
from zoo.storage.inputs import model_inputs
from zoo.storage.manifest import Manifest, model_folder
from zoo.sweeps.trial import Trial


def with_inputs(trials: Iterable[Trial]) -> list[Trial]:
    """Each trial that can run, with its inputs as they are now."""
    of_name = cache(lambda name: model_inputs(Blueprint.of(name)))
    of_runs = cache(_starting_weights)

    def inputs(trial: Trial) -> dict[str, str]:
        return of_name(trial.qualified) | of_runs(*trial.settings.get("start_from", {}).values())

    return [each.model_copy(update={"inputs": inputs(each)}) if each.status == "waiting" else each for each in trials]


def _starting_weights(*runs: str) -> dict[str, str]:
    found = {}
    for run in runs:
        with suppress(ZooError):  # a trial that still needs it says so itself
            found[f"the model in {run}"] = Manifest.read(model_folder(as_path(run))).digest[:16]
    return found

"""What a trial depends on beyond its name and settings, so that one table never mixes two versions of it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from zoo.errors import ZooError
from zoo.files import as_path
from zoo.network.blueprint import Blueprint
from zoo.storage.manifest import Manifest, model_folder
from zoo.sweeps.trial import Trial
from zoo.training.identity import differences, model_inputs


def with_inputs(trials: Iterable[Trial]) -> list[Trial]:
    """Each trial that can run, with its inputs as they are now."""
    of_name = cache(lambda name: model_inputs(Blueprint.of(name)))
    of_runs = cache(_starting_weights)

    def inputs(trial: Trial) -> dict[str, str]:
        return of_name(trial.qualified) | of_runs(*trial.settings.get("start_from", {}).values())

    return [each.model_copy(update={"inputs": inputs(each)}) if each.status == "waiting" else each for each in trials]


def changed_inputs(before: Iterable[Trial], now: Sequence[Trial]) -> list[str]:
    """A sentence for each input that both name, and that is no longer what it was."""
    current = {key: value for trial in now for key, value in trial.inputs.items()}
    found = (
        differences({"inputs": trial.inputs}, {"inputs": {key: current[key] for key in trial.inputs if key in current}})
        for trial in before
    )
    return list(dict.fromkeys(change for changes in found for change in changes))


def _starting_weights(*runs: str) -> dict[str, str]:
    found = {}
    for run in runs:
        with suppress(ZooError):  # a trial that still needs it says so itself
            found[f"the model in {run}"] = Manifest.read(model_folder(as_path(run))).digest[:16]
    return found

"""One model, with one set of settings and one seed; and what became of it."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from zoo.storage.job import differences

Status = Literal["done", "failed", "skipped", "waiting"]


class Trial(BaseModel):
    """A trial under way counts as waiting: only its lock tells the two apart."""

    model_config = ConfigDict(frozen=True)

    id: str
    parts: dict[str, str]
    """For each slot, the canonical spelling."""
    defaults: dict[str, dict[str, dict[str, Any]]] = {}
    """By slot and part, the values of the options that its spelling leaves out. A report cannot import the parts."""
    named: dict[str, str] = Field(default={}, exclude=True)
    """From `name_defaults`: `parts`, with the defaults of the options that vary in its sweep."""
    qualified: str
    """The name with its plugins, which is what gets built."""
    recipe: str | None = None
    """Where the settings came from, if from a recipe."""
    blind: bool = False
    zero_shot: bool = False
    """A trained recipe that was scored as it comes, in a fit of format 1."""
    seed: int
    settings: dict[str, Any]
    """Those that shape the result and differ from the sweep's recorded defaults, apart from the seed."""
    chosen: dict[str, Any] = {}
    """The settings that the user gave, defaults or not."""
    inputs: dict[str, str] = {}
    """What it depends on beyond its name: the content of files, and the versions of plugins."""
    order: int = 0
    status: Status = "waiting"
    reason: str | None = None
    """Why it failed or was skipped."""
    metrics: dict[str, float] = {}
    interval: tuple[float, float] | None = None
    """Of the figure that ranks it."""
    by_type: dict[str, dict[str, float]] = {}
    parameters: int | None = None
    trainable: int | None = None
    seconds: float | None = None
    """Spent on training steps."""
    best_epoch: int | None = None
    ranked_on: str | None = None
    """The split that `metrics` were measured on, by its content."""
    labels: str | None = None
    """A digest of that split's answer types, groups and other columns."""

    @property
    def name(self) -> str:
        return "+".join(self.parts.values())

    @property
    def levels(self) -> dict[str, str]:
        """Return each slot's part as a report names it."""
        return self.parts | self.named

    def becomes(self, status: Status, reason: str | None = None, **findings: Any) -> "Trial":
        """This trial with a new outcome, and nothing left of an old one."""
        plan = self.model_dump(include={"id", "parts", "qualified", "recipe", "blind", "seed", "settings", "chosen"})
        plan |= {"zero_shot": self.zero_shot, "inputs": self.inputs, "order": self.order}
        plan |= {"defaults": self.defaults, "named": self.named}
        return Trial(**plan, status=status, reason=reason, **findings)


def changed_inputs(before: Iterable[Trial], now: Iterable[Trial]) -> list[str]:
    """Return a sentence for each input that both name, and that is no longer what it was."""
    current = {"inputs": {key: value for trial in now for key, value in trial.inputs.items()}}
    return list(dict.fromkeys(change for trial in before for change in differences({"inputs": trial.inputs}, current)))


def trial_id(qualified: str, settings: dict[str, Any], seed: int) -> str:
    """Return a folder's name that people can read."""
    digest = hashlib.sha256(json.dumps([qualified, settings], sort_keys=True).encode()).hexdigest()
    words = re.findall(r"(?:^|\+)[\w.-]+:([\w.-]+)", qualified, re.ASCII)
    return f"{'-'.join(words)[:60]}-{digest[:10]}-seed{seed}"

"""One model, with one set of settings and one seed; and what became of it."""

import hashlib
import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["done", "failed", "skipped", "waiting"]


class Trial(BaseModel):
    """A trial under way counts as waiting: only its lock tells the two apart."""

    model_config = ConfigDict(frozen=True)

    id: str
    parts: dict[str, str]
    """For each slot, the canonical spelling."""
    qualified: str
    """The name with its plugins, which is what gets built."""
    recipe: str | None = None
    """Where the settings came from, if from a recipe."""
    blind: bool = False
    zero_shot: bool = False
    """A trained recipe that is scored as it comes."""
    seed: int
    settings: dict[str, Any]
    """Those that shape the result and differ from the defaults, apart from the seed."""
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
    """Of the accuracy."""
    by_type: dict[str, dict[str, float]] = {}
    parameters: int | None = None
    trainable: int | None = None
    seconds: float | None = None
    """Spent on training steps."""
    best_epoch: int | None = None
    ranked_on: str | None = None
    """The split that `metrics` were measured on, by its content."""
    scoring: str | None = None
    """The rule and the answer types that they were measured by."""

    @property
    def name(self) -> str:
        return "+".join(self.parts.values())

    def becomes(self, status: Status, reason: str | None = None, **findings: Any) -> "Trial":
        """This trial with a new outcome, and nothing left of an old one."""
        plan = self.model_dump(include={"id", "parts", "qualified", "recipe", "blind", "seed", "settings", "chosen"})
        plan |= {"zero_shot": self.zero_shot, "inputs": self.inputs, "order": self.order}
        return Trial(**plan, status=status, reason=reason, **findings)


def trial_id(qualified: str, settings: dict[str, Any], seed: int) -> str:
    """A folder's name that people can read. Defaults are left out of it, so a setting added later changes no id."""
    digest = hashlib.sha256(json.dumps([qualified, settings], sort_keys=True).encode()).hexdigest()
    words = re.findall(r"(?:^|\+)[\w.-]+:([\w.-]+)", qualified, re.ASCII)
    return f"{'-'.join(words)[:60]}-{digest[:10]}-seed{seed}"

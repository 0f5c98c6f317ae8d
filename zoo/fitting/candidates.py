"""What `zoo.fit` may try: the recipes that plugins offer to it."""

from dataclasses import dataclass

from zoo.catalog import lookup
from zoo.sweeps.grid import plan
from zoo.sweeps.trial import Trial


@dataclass(frozen=True)
class Candidate:
    recipe: str
    zero_shot: bool = False
    """A trained recipe, as it comes."""

    def __str__(self) -> str:
        return f"{self.recipe} as it is" if self.zero_shot else self.recipe

    def trial(self, seed: int, epochs: int | None = None, *, blind: bool = False) -> Trial:
        settings = {} if epochs is None else {"epochs": epochs}
        trial = plan([self.recipe], settings=settings, grid={}, seeds=[seed], exclude=[], blind=blind)[-1]
        return trial.model_copy(update={"id": f"{trial.id}-zero-shot", "zero_shot": True}) if self.zero_shot else trial


def candidates() -> list[Candidate]:
    """List the candidates, most promising first. A trained recipe competes twice: fine-tuned, and as it is."""
    entries = sorted(
        (each for each in lookup.entries("recipe") if each.fit is not None), key=lambda each: each.fit or 0
    )
    return [Candidate(lookup.label(each), mode) for each in entries for mode in (False, True)[: 1 + each.trained]]

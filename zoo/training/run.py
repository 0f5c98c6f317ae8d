"""What a run has found, and the names of its files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo.docstrings import documented
from zoo.evaluation.spelling import number
from zoo.model.model import Model
from zoo.sheets import Sheet, notebook_html

LOG, PLOT, CHECKPOINT, CHECKPOINT_WEIGHTS = "metrics.jsonl", "loss.png", "checkpoint.pt", "checkpoint-*.safetensors"


@documented
@dataclass(frozen=True, kw_only=True)
class Run:
    """What `zoo.train` and `zoo.fit` return."""

    model: Model = field(repr=False)
    """With the weights of the best epoch."""
    folder: Path | None
    metrics: dict[str, float]
    """The best epoch's validation scores. After a refit, they are those of the run that chose it. Where loss was known
    beforehand to choose, no answers are written, and it holds only `loss`."""
    best_epoch: int
    """It is 0 where a model that started out trained was kept as it came."""
    best_step: int | None = None
    chosen_by: str | None = None
    """The metric that chose the best epoch, or "loss"."""
    history: list[dict[str, Any]]
    """For each validation: its `epoch`, `step`, mean training `loss`, `seconds`, `validation_loss` and `metrics`. The
    validation loss is the training objective without dropout, over the rows whose answers the model has room for. Epoch
    0 has no training loss, and a refit no validation loss."""
    selection: dict[str, Any] = field(default_factory=dict)
    """What `zoo.fit` found: the winner, its members, its blind twin, the prior, and what else was tried."""

    def to_pandas(self) -> Any:
        """Return a data frame with a row for each epoch."""
        return self._sheet().to_pandas()

    def _repr_html_(self) -> str:
        sheet = self._sheet()
        shown = Sheet(sheet.header, [[number(cell, 3) for cell in row] for row in sheet.rows])
        return notebook_html(f"{self.model.name}, as it was after epoch {self.best_epoch}.", shown)

    def _sheet(self) -> Sheet:
        own = ["epoch", "step", "loss", "validation_loss", "seconds"]
        scores = [name for name in (self.history[-1]["metrics"] if self.history else ()) if name not in own]
        return Sheet([*own, *scores], [[*map(e.get, own), *map(e["metrics"].get, scores)] for e in self.history])

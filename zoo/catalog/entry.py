"""One line of the catalogue: a description now, an import later."""

from pkgutil import resolve_name
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from zoo.errors import ZooError

Kind = Literal["image", "text", "fusion", "head", "recipe", "format", "metric", "predictor"]
KINDS: tuple[str, ...] = get_args(Kind)
SLOTS = KINDS[:4]
WORD = r"[a-z0-9][a-z0-9_.-]*"


class Entry(BaseModel):
    """What a plugin says about a part, format, metric, predictor or recipe."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Kind
    name: str = Field(pattern=f"^{WORD}$")
    summary: str
    plugin: str
    source: str = Field(default="", description="The paper or repository that it comes from.")
    target: str | type | None = Field(default=None, description="The class, or its path as module:Class.")
    options: dict[str, Any] = Field(
        default={}, description="Preset values of the class's spec, or of a recipe's $names."
    )
    model: str | None = Field(default=None, description="A recipe's four parts.")
    training: dict[str, Any] = Field(default={}, description="A recipe's training settings.")
    score: str = Field(default="", description="The paper's score, with its metric and split.")
    departures: str = Field(default="", description="Where a recipe differs from its paper.")
    trained: bool = Field(default=False, description="The recipe's pretrained weights already answer questions.")
    opens: tuple[str, ...] = Field(
        default=(),
        description="transformers' model types that `zoo.load` opens as this recipe's $model; * for the rest.",
    )
    fit: int | None = Field(default=None, description="Offers a recipe to `zoo fit`, which tries lower numbers first.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = "model" if self.kind == "recipe" else "target"
        if getattr(self, needed) is None:
            raise ValueError(f"A {self.kind} entry needs {needed!r}")
        return self

    def load(self) -> Any:
        """Import the class."""
        if not isinstance(self.target, str):
            return self.target
        try:
            return resolve_name(self.target)
        except Exception as error:
            raise ZooError(
                f"The plugin {self.plugin!r} cannot import its {self.kind} {self.name!r} from {self.target}: "
                f"{type(error).__name__}: {error}"
            ) from error

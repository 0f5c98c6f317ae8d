"""One line of the catalogue: a description now, an import later."""

from pkgutil import resolve_name
from typing import Any, Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from zoo.errors import ZooError

Kind = Literal["image", "text", "fusion", "head", "recipe", "format", "metric", "predictor", "benchmark", "suite"]
KINDS: tuple[str, ...] = get_args(Kind)
SLOTS = KINDS[:4]
WORD = r"[a-z0-9][a-z0-9_.-]*"
_NEEDED = {"recipe": "model", "benchmark": "data", "suite": "benchmarks"}
Data = TypeVar("Data")


class Rules(BaseModel):
    """Says where a benchmark is, and how it is read, asked and scored."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    data: str | list[str] | None = Field(
        default=None, description="A benchmark's hub id, as owner/name:config/split; or its path or shards."
    )
    images: str | None = Field(
        default=None, description="A benchmark's folder or table of photos. A local copy does not use it."
    )
    format: str | None = Field(default=None, description="A benchmark's format, as in `zoo.read`.")
    columns: str | dict[str, str | int] | None = Field(
        default=None, description="A benchmark's columns, as in `zoo.read`."
    )
    prompt: str | None = Field(
        default=None, description="A benchmark's template for open questions, with {question} once."
    )
    max_tokens: int | None = Field(default=None, ge=1, description="Where a benchmark cuts a written answer off.")
    metric: str | None = Field(default=None, description="A benchmark's headline metric; by default, its format's.")

    @model_validator(mode="after")
    def _has_the_question(self) -> Self:
        if self.prompt is not None and self.prompt.count("{question}") != 1:
            raise ValueError("A prompt has {question} once")
        return self

    def applied_to(self, data: Data) -> Data:
        """Give a `Dataset` whichever of the prompt, the answers' length and the metric are set here."""
        for name, value in self.model_dump(include={"prompt", "max_tokens", "metric"}, exclude_none=True).items():
            setattr(data, name, value)
        return data


class Entry(Rules):
    """What a plugin says about a part, format, metric, recipe, benchmark or suite."""

    kind: Kind = Field(description=f"One of {', '.join(KINDS)}.")
    name: str = Field(pattern=f"^{WORD}$", description="Letters, digits, _, . and -; unique within its kind.")
    summary: str = Field(description="One line, for `zoo list`.")
    plugin: str
    source: str = Field(default="", description="The paper or repository that it comes from.")
    target: str | type | None = Field(default=None, description="The class, or its path as module:Class.")
    options: dict[str, Any] = Field(
        default={}, description="Preset values of the class's spec, or of a recipe's $names."
    )
    model: str | None = Field(
        default=None,
        description="A recipe's four parts. A value $key is an option of the recipe: it is required if `options` lacks "
        "it, and null there leaves the part's own default.",
    )
    training: dict[str, Any] = Field(default={}, description="A recipe's training settings, which the user's override.")
    score: str = Field(default="", description="The paper's score, with its metric and split.")
    departures: str = Field(default="", description="Where a recipe or a benchmark differs from its source.")
    trained: bool = Field(
        default=False, description="The recipe's pretrained weights already answer questions, so `zoo.load` opens it."
    )
    opens: tuple[str, ...] = Field(
        default=(),
        description="transformers' model types that `zoo.load` opens as this recipe's $model; * for the rest.",
    )
    fit: int | None = Field(default=None, description="Offers a recipe to `zoo fit`, which tries lower numbers first.")
    benchmarks: tuple[str, ...] = Field(default=(), description="The names of a suite's benchmarks.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not getattr(self, needed := _NEEDED.get(self.kind, "target")):
            raise ValueError(f"A {self.kind} entry needs {needed!r}")
        if self.kind != "benchmark" and (stray := self.model_fields_set & Rules.model_fields.keys()):
            raise ValueError(f"Only a benchmark has {min(stray)!r}")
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

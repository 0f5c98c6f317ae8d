"""Every choice that training takes."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from zoo.errors import ZooError, explain
from zoo.inputs.prompts import check_prompt

Slot = Literal["image", "text", "fusion", "head"]
LOSS = "loss"
"""As a `metric`, the validation loss."""

# These change how a run is carried out or watched, and not what it learns, so a resumed run may alter them.
INCIDENTAL = {"checkpoint_minutes", "trackers", "compile", "gradient_checkpointing"}


class Settings(BaseModel):
    """The keyword arguments of `zoo.train`, and the keys of `--set` and `--config`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int | None = Field(
        default=None,
        ge=1,
        description="Passes over the data. By default 10, or 3 when a pretrained text model is fine-tuned; and more, "
        "up to 30, where that would be under 3,000 steps, or 800 when fine-tuning.",
    )
    max_steps: int | None = Field(
        default=None,
        ge=1,
        description="End after this many steps, over which the schedule then runs. Unless epochs is given too, it "
        "makes as many passes as that takes.",
    )
    validate_every: int | None = Field(
        default=None, ge=1, description="Validate every so many steps and after the last, instead of after each epoch."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Seeds new weights, the order of rows and dropout.")
    batch_size: int = Field(default=64, ge=1, description="Rows in one pass, over all processes together.")
    accumulate: int = Field(default=1, ge=1, description="Batches in one step of the optimiser.")
    rows_per_photo: int = Field(
        default=4,
        ge=1,
        description="Where a language model reads the photo: how many of its questions share a step, in which its "
        "tokens are read once. At most half of a step.",
    )
    optimizer: Literal["adamw", "adam", "adamax", "rmsprop", "sgd"] = Field(
        default="adamw", description="sgd has momentum 0.9."
    )
    lr: float = Field(default=1e-3, gt=0, description="The peak learning rate of new weights.")
    pretrained_lr: float = Field(default=5e-5, ge=0, description="The peak learning rate of pretrained weights.")
    weight_decay: float = Field(default=0.01, ge=0, description="On matrices, and not on biases or gains.")
    warmup: float = Field(default=0.05, ge=0, description="Learning-rate warm-up steps; below 1, a share of all steps.")
    schedule: Literal["linear", "cosine", "constant", "exponential"] = Field(
        default="linear", description="How the learning rate decays after the warm-up."
    )
    half_life: float = Field(default=50_000, gt=0, description="Steps in which the exponential schedule halves.")
    clip: float | None = Field(default=1.0, gt=0, description="Gradient clipping: the largest global norm.")
    freeze: tuple[Slot, ...] = Field(default=(), description="Slots to keep fixed in this run.")
    start_from: dict[Slot, str] = Field(default={}, description="For some slots, a run to take the weights from.")
    target: Literal["all", "commonest", "random", "longest"] = Field(
        default="all",
        description="Which of a question's answers to learn. With all, a classifier weighs them by votes and a "
        "generative head takes the commonest. random draws one each epoch.",
    )
    longest: int = Field(default=4, ge=1, description="With target=longest: how many answers, each as a row.")
    holdout: float = Field(
        default=0.1, gt=0, lt=1, description="Without validation data: the share of photos held out."
    )
    metric: str | None = Field(
        default=None,
        description="Chooses the best epoch: a metric, or loss. By default the data's own metric does, or loss where "
        "answers are long or that metric is 0 in every epoch.",
    )
    prompt: str | None = Field(
        default=None, description='Words around each question, as "{question} Answer briefly.". Saved with the model.'
    )
    patience: int | None = Field(
        default=5, ge=1, description="Stop after this many validations in a row that are clearly worse than the best."
    )
    refit: bool = Field(
        default=False, description="Then train afresh on all rows, for the epochs that validation chose."
    )
    precision: Literal["auto", "fp32", "bf16", "fp16"] = Field(
        default="auto", description="auto is mixed precision on CUDA, and fp32 elsewhere."
    )
    skip_bad: bool = Field(default=False, description="Leave out rows with problems, instead of stopping.")
    compile: bool = Field(default=False, description="Pad batches to a few shapes, and compile the step for each.")
    gradient_checkpointing: bool = Field(
        default=False, description="Recompute a transformer's activations for the gradient: less memory, more time."
    )
    checkpoint_minutes: float = Field(default=10, ge=0, description="How often to checkpoint within an epoch.")
    trackers: tuple[str, ...] = Field(default=(), description="accelerate's trackers, such as tensorboard or wandb.")

    @field_validator("freeze", "trackers", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("prompt")
    @classmethod
    def _has_a_slot(cls, prompt: str | None) -> str | None:
        return None if prompt is None else check_prompt(prompt)

    @field_validator("freeze")
    @classmethod
    def _in_order(cls, slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
        return tuple(sorted(set(slots)))

    @field_validator("clip", "patience", "epochs", "max_steps", "validate_every", "metric", mode="before")
    @classmethod
    def _none(cls, value: Any) -> Any:
        return None if isinstance(value, str) and value.lower() in ("none", "null") else value

    @field_validator("start_from", mode="before")
    @classmethod
    def _paths(cls, value: Any) -> Any:
        if cls._none(value) is None:
            return {}
        if isinstance(value, str):
            raise ValueError(f"Name the slot that starts there, as in start_from.fusion={value}")
        return {slot: str(path) for slot, path in value.items()} if isinstance(value, Mapping) else value

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> "Settings":
        """Later layers win."""
        try:
            return cls.model_validate({key: value for layer in layers for key, value in layer.items()})
        except ValidationError as error:
            raise ZooError(f"In the training settings: {explain(error, cls)}") from error

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Return every default, as a job records them."""
        return cls().model_dump(mode="json")

    @property
    def rows_per_step(self) -> int:
        return self.batch_size * self.accumulate

    def epoch_count(self, rows: int, *, pretrained_text: bool, frozen_text: bool) -> int:
        fewest, steps = (3, 800) if pretrained_text and not frozen_text else (10, 3000)
        per_epoch = math.ceil(rows / self.rows_per_step)
        if self.max_steps:
            needed = math.ceil(self.max_steps / per_epoch)
            return needed if self.epochs is None else min(needed, self.epochs)
        return min(30, max(fewest, math.ceil(steps / per_epoch))) if self.epochs is None else self.epochs

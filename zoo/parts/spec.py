"""The user's choices for one part."""

from types import NoneType
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field as Field, ValidationInfo, field_validator


class Spec(BaseModel):
    """Base of every part's nested `Spec`: frozen, with unknown keys refused. Describe each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())

    frozen: bool = Field(default=False, description="Keep this part's weights as they are in training.")
    pretrained: bool | None = Field(
        default=None, description="Start from pretrained weights, if it has any. By default, as the model does."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _unset(cls, value: Any, info: ValidationInfo) -> Any:
        """`size=none` in a name unsets an option, unless that option takes text."""
        kinds = get_args(cls.model_fields[info.field_name or ""].annotation)
        return None if value == "none" and NoneType in kinds and str not in kinds else value

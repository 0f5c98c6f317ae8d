"""The user's choices for one part."""

from pydantic import BaseModel, ConfigDict, Field


class Spec(BaseModel):
    """Base of every part's nested `Spec`: frozen, with unknown keys refused. Describe each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())

    frozen: bool = Field(default=False, description="Keep this part's weights as they are in training.")
    pretrained: bool | None = Field(
        default=None, description="Start from released weights, if it has any. By default, as the model does."
    )

"""The precision that a large model's weights are held in."""

from typing import Annotated, Literal

from pydantic import Field

Dtype = Annotated[
    Literal["float32", "bfloat16", "float16"],
    Field(description="The precision of the weights that do not train. bfloat16 halves their memory."),
]
"""A spec's field, declared as `dtype: Dtype = "float32"`."""

"""The precision that a large model's weights are held in."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

Dtype = Annotated[
    Literal["float32", "bfloat16", "float16"],
    Field(description="The precision of the weights that do not train. bfloat16 halves their memory."),
]
"""A spec's field, declared as `dtype: Dtype = "float32"`."""

Bits = Annotated[
    Literal[4, 8] | None,
    BeforeValidator(lambda value: int(value) if value in ("4", "8") else value),  # a name's options come as text
    Field(description="Hold the language model's linear layers in 4 or 8 bits. Only `lora` can then train it."),
]
"""A spec's field, declared as `bits: Bits = None`."""

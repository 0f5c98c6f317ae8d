"""Reading a vision transformer at one of its layers, as LLaVA reads the second-last."""

from typing import Annotated, Any

from pydantic import Field

import zoo

Layer = Annotated[
    int | None,
    Field(le=-1, description="Take the patches from this layer, before any final norm: -2 is the second-last."),
]
"""A spec's field, declared as `layer: Layer = None`."""


def require_layer(spec: Any, depth: int) -> None:
    """Refuse a layer that a tower of this depth lacks. The embeddings count as one."""
    if spec.layer is not None and -spec.layer > depth + 1:
        raise zoo.ZooError(f"{spec.model} has {depth} layers, so layer={spec.layer} is none of them.")

"""Telling a model's labels from people's, since a score against them measures only agreement with that model."""

from collections.abc import Collection

from zoo.data.examples import Example

MODEL_LABELLED = "model-labelled"


def model_labelled_note(examples: Collection[Example]) -> str | None:
    """Return a caution if the column `origin` says that a model wrote any of the references."""
    count = sum(str(each.fields.get("origin")).startswith(MODEL_LABELLED) for each in examples if each.fields)
    if not count:
        return None
    return (
        f"{count:,} of these {len(examples):,} references are model-labelled, so scores measure agreement with that "
        "model, mistakes included."
    )

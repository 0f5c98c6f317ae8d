"""The model card that goes into every saved model."""

import re

from zoo.network.network import Network
from zoo.parts.quantised import count_parameters
from zoo.storage.local_paths import file_names, shared_name

TINY = "It is a **tiny form**, made for rehearsal: its parts are small and began with random weights."
_CARD = """\
---
library_name: vqa-zoo
pipeline_tag: visual-question-answering
---

# A model for visual question answering

    {name}

{state}

| Slot | Part | What it is | Source | Parameters |
|---|---|---|---|--:|
{rows}

## Use

With vqa-zoo installed, and the plugins that `zoo.json` lists:

```python
import zoo

model = zoo.load("this folder, or its id on the hub")
print(model.ask("photo.jpg"{question}))
```

## Limits

It answers from the habits of its training data, and often confidently when wrong. Parts that started from
pretrained weights remain under those weights' licences.
"""


def model_card(network: Network, trained: bool, fixed: bool) -> str:
    rows = []
    for choice, (kind, part) in zip(network.blueprint, network.parts.items(), strict=True):
        cells = kind, choice.entry.name, choice.entry.summary, choice.entry.source, f"{count_parameters(part):,}"
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    state = "It is trained." if trained else "It is **untrained**: its answers mean nothing yet."
    if network.head.wiring.tiny:
        state += f" {TINY}"
    elif checkpoints := _checkpoints(network):
        state += f" It is built on {', '.join(checkpoints)}."
    state += " Given a photo alone, it answers the fixed questions that `zoo.json` lists." * fixed
    name, question = (
        " ".join(shared_name(network.blueprint).splitlines()),
        "" if fixed else ', "What is in the picture?"',
    )
    return _CARD.format(name=name, state=state, rows="\n".join(rows), question=question)


def code_span(text: str) -> str:
    """Quote text for Markdown, between more backticks than it holds in a row."""
    text = " ".join(text.splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _checkpoints(network: Network) -> list[str]:
    """List what each part's `model` names, which the model's own name leaves out where it is the default."""
    names = file_names(network.blueprint)
    named = (getattr(choice.spec, "model", None) for choice in network.blueprint.members)
    return list(dict.fromkeys(code_span(names.get(each, each)) for each in named if isinstance(each, str)))

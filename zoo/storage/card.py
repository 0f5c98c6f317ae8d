"""The model card that goes into every saved model."""

from zoo.network.network import Network
from zoo.storage.local_paths import shared_name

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
        size = sum(weight.numel() for weight in part.parameters())
        cells = kind, choice.entry.name, choice.entry.summary, choice.entry.source, f"{size:,}"
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    state = "It is trained." if trained else "It is **untrained**: its answers mean nothing yet."
    state += " Given a photo alone, it answers the fixed questions that `zoo.json` lists." * fixed
    name, question = (
        " ".join(shared_name(network.blueprint).splitlines()),
        "" if fixed else ', "What is in the picture?"',
    )
    return _CARD.format(name=name, state=state, rows="\n".join(rows), question=question)

"""BLIP's question encoder (Li et al. 2022): BERT, with attention over the photo in every layer."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import BlipTextModel

import zoo
from zoo_plugins.bases.adaptable import AdaptableText
from zoo_plugins.layers.blip import Keys, run_layer
from zoo_plugins.layers.lora import add_adapters, base_parameters, revisions
from zoo_plugins.layers.widths import adapter
from zoo_plugins.loading.blip import DEFAULT_MODEL, BlipCheckpoint, Source


class BlipText(AdaptableText):
    """Reads `[CLS] question [SEP]`; the pooled vector is the first token's state.

    Projecting a photo into keys and values costs several times more than reading a question, so it is done
    once for each photo of a batch, and that photo's questions attend over the one copy together.

    Its attention is the cross-attention of all layers and heads, weighted by the size of the values. BLIP's decoder
    never reads the photo, so an answer's words have no maps.
    """

    traits = zoo.Traits(reads_regions=True, one_photo=True, one_turn=True)
    path_options = ("model",)

    class Spec(AdaptableText.Spec):
        model: Source = DEFAULT_MODEL

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = BlipCheckpoint(spec.model, wiring)
        self.config = checkpoint.whole_config()
        config = self.config.text_config
        self.tokenizer = checkpoint.subwords(self.config, spec.limit)
        self.network = checkpoint.piece(BlipTextModel, config, "text_encoder", add_pooling_layer=False)
        add_adapters(self.network, spec.lora)
        self.bridge = adapter(wiring.region_width, config.encoder_hidden_size)
        self.width, self.depth = config.hidden_size, config.num_hidden_layers
        self.revision, self.base_revision = revisions(checkpoint, spec.lora, whole=isinstance(self.bridge, nn.Identity))

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        photos = _Photos(regions, self.bridge, watched=wants.attention)
        states, memories = self.network.embeddings(input_ids=question.ids), []
        for layer in self.network.encoder.layer:
            photos.turn_to(layer.crossattention)
            states = run_layer(layer, states, Keys.of(layer.attention, states, question.mask), photos.mix)
            memories.append(zoo.Memory(states=states, mask=question.mask))
        return zoo.Text(
            states=states,
            mask=question.mask,
            pooled=states[:, 0],
            regions=regions,
            layers=tuple(memories[-wants.layers :]) if wants.layers else (),
            attention=F.normalize(torch.stack(photos.looks).sum(0), p=1, dim=-1) if wants.attention else None,
        )

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        return base_parameters(self.network)

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        return {"text_encoder": self.network}

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.config.save_pretrained(folder)


class _Photos:
    """A batch's P photos, each held once. The queries go to their photo, which spares copying its keys."""

    def __init__(self, regions: zoo.Regions, project: nn.Module, *, watched: bool) -> None:
        rows_of = defaultdict(list)
        for row, photo in enumerate(regions.photo_of_row.tolist()):
            rows_of[photo].append(row)
        most = max(map(len, rows_of.values()))
        # A photo with fewer questions repeats its last, and the repeats are never read back.
        slots = [rows[min(slot, len(rows) - 1)] for rows in rows_of.values() for slot in range(most)]
        slot_of_row = {row: slot for slot, row in enumerate(slots)}
        device = regions.mask.device
        self.slots = torch.tensor(slots, device=device)
        self.rows = torch.tensor([slot_of_row[row] for row in range(len(slot_of_row))], device=device)
        self.mask = regions.mask[self.slots[::most]]
        self.features = project(regions.features[self.slots[::most]].masked_fill(~self.mask[..., None], 0))
        self.watched = watched
        self.looks: list[Tensor] = []

    def turn_to(self, block: Any) -> None:
        self.keys = Keys.of(block, self.features, self.mask)

    def mix(self, queries: Tensor, dropout: float) -> Tensor:
        length, width = queries.shape[1:]
        by_photo = queries.index_select(0, self.slots).view(len(self.mask), -1, width)  # [P,most*T,H]

        def by_row(values: Tensor) -> Tensor:
            return values.reshape(len(self.slots), length, -1).index_select(0, self.rows)

        if self.watched:
            self.looks.append(by_row(self.keys.weights(by_photo)))
        return by_row(self.keys.mix(by_photo, dropout))

"""ViLT's transformer (Kim et al. 2021), on transformers' model."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import ViltModel

import zoo
from zoo_plugins.bases.encoder import EncoderText
from zoo_plugins.layers.rescaling import unit_scale
from zoo_plugins.loading.vilt import DEFAULT_MODEL, PATCHES, Source, ViltCheckpoint


class Vilt(EncoderText):
    """One pre-norm transformer over `[CLS] question [SEP]` and the regions; pooled = tanh(Lin(state at [CLS])).

    Another encoder's regions enter through a new bridge, Lin(feature) + Lin(box). The attention is that of the
    words over the regions, as a mean over the layers and heads.
    """

    traits = zoo.Traits(reads_regions=True, one_photo=True, one_turn=True)
    path_options = ("model",)

    class Spec(EncoderText.Spec):
        model: Source = DEFAULT_MODEL

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = ViltCheckpoint(spec.model, wiring)
        config = checkpoint.whole_config()
        network = checkpoint.network(ViltModel, config)
        embeddings = network.embeddings
        del embeddings.patch_embeddings, embeddings.cls_token, embeddings.position_embeddings  # the image part's
        self.build(checkpoint, config, network, config.max_position_embeddings)
        self.region_width = self.width
        self.bridge: _Bridge | None = None
        if (wiring.region_source, wiring.region_width) != (PATCHES, self.width):
            self.bridge, self.revision = _Bridge(wiring.region_width, self.width), None

    def read(self, question: zoo.Tokens, **options: Any) -> tuple[Any, Tensor]:
        output = self.network(input_ids=question.ids, attention_mask=question.mask, **options)
        return output, output.pooler_output

    def to_transformers(self, config: Any, processor: Any) -> dict[str, Any]:
        return {"vilt": self.network}

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        features = regions.features if self.bridge is None else self.bridge(regions)
        output, pooled = self.read(
            question,
            image_embeds=features.masked_fill(~regions.mask[..., None], 0),
            pixel_mask=regions.mask,
            output_hidden_states=wants.layers > 0,
            output_attentions=wants.attention,
        )
        length, mask = question.mask.shape[1], torch.cat([question.mask, regions.mask], dim=1)
        layers = output.hidden_states[-wants.layers :] if wants.layers else ()
        attention = None
        if wants.attention:
            by_layer = [weights[:, :, :length, length:].float().mean(1) for weights in output.attentions]
            attention = F.normalize(torch.stack(by_layer).mean(0), p=1, dim=-1, eps=1e-30)
        return zoo.Text(
            states=output.last_hidden_state[:, :length],
            mask=question.mask,
            pooled=pooled,
            regions=replace(regions, features=output.last_hidden_state[:, length:]),
            # A pre-norm layer's output has no set scale until it is normalised.
            layers=tuple(zoo.Memory(states=self.network.layernorm(states), mask=mask) for states in layers),
            attention=attention,
        )


class _Bridge(nn.Module):
    def __init__(self, given: int, wanted: int) -> None:
        super().__init__()
        self.feature, self.box = nn.Linear(given, wanted), nn.Linear(4, wanted, bias=False)

    def forward(self, regions: zoo.Regions) -> Tensor:
        places: Tensor = self.box(regions.boxes.to(self.box.weight.dtype))
        return regions.project(self._embed) + places

    def _embed(self, features: Tensor) -> Tensor:
        embedded: Tensor = self.feature(unit_scale(features))
        return embedded

"""VL-BERT (Su et al. 2020)."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

import zoo
from zoo_plugins.bases.prefix import ANSWER, QUESTION, Cursor, Elements, PrefixText
from zoo_plugins.layers.lora import base_parameters
from zoo_plugins.loading.bottom_up import warn_of_other_regions
from zoo_plugins.loading.weight_files import fill, read_weights, under

REGION = 2
"""The token type that VL-BERT adds."""
_FREQUENCIES = 256
_GEOMETRY = 4 * 2 * _FREQUENCIES
# Each module, and the prefix of its weights in the authors' checkpoint.
_PREFIXES = {
    "network.embeddings.word_embeddings": "vlbert.word_embeddings.",
    "network.embeddings.position_embeddings": "vlbert.position_embeddings.",
    "network.embeddings.token_type_embeddings": "vlbert.token_type_embeddings.",
    "network.embeddings.LayerNorm": "vlbert.embedding_LayerNorm.",
    "network.encoder": "vlbert.encoder.",
    "visual.word_norm": "vlbert.visual_ln_text.",
    "visual.region_norm": "vlbert.visual_ln_object.",
    "visual.region": "object_linguistic_embeddings.",
    "visual.end": "vlbert.end_embedding.",
}
_PROJECTION_PREFIX = "image_feature_extractor.obj_downsample.1."
_HEAD_PREFIX = "vlbert.mlm_head.predictions."


class VlBert(PrefixText):
    """One BERT reads `[CLS] question [SEP] [MASK] [SEP]` (n tokens), the whole photo, its regions and an end token.

        o_k = ReLU(Lin([sinusoids(box_k); feature_k]))      o_0 is the whole photo, with the regions' mean feature

                  content               type                          position
        token     word + LN_word(o_0)   0, or 1 from [MASK] on        0 … n−1
        region k  one vector + LN(o_k)  2                             n
        end       its own vector        2                             n+1

    The pooled vector is the state of `[MASK]`, and a written answer starts at its position, so n never counts the
    answer. The layers hold the whole sequence. The attention is the last layer's, as a mean over the heads.

    Started from BERT, the photo enters with a gain of zero, as in the paper, and is ignored until that learns. Of the
    authors' files, the fine-tuned classifier, the ResNet of the e2e checkpoints and the JSON features are not read.
    """

    traits = zoo.Traits(reads_regions=True, continues=True)

    class Spec(PrefixText.Spec):
        weights: str | None = Field(
            default=None,
            description="A checkpoint file, such as vl-bert-base-prec.model. `model` then gives sizes and tokens.",
        )

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        from_bert = wiring.pretrained and spec.weights is None
        self.build(zoo.Checkpoint(spec.model, replace(wiring, pretrained=from_bert)), blank=True)
        config, types = self.network.config, self.network.embeddings.token_type_embeddings
        known = len(types.weight)
        zoo.grow(types, REGION + 1)
        nn.init.normal_(types.weight[known:], std=config.initializer_range)
        # With zero gain BERT starts as itself. Otherwise visual embeddings start at the scale of word embeddings.
        gain = 0.0 if from_bert else config.initializer_range
        self.visual = _VisualEmbeddings(wiring.region_width, config, gain)
        self.region_width = self.width
        if wiring.pretrained and spec.weights is not None:
            self._load(spec.weights)
        self.adapt()

    def prefix(self, question: zoo.Tokens, regions: zoo.Regions) -> tuple[Elements, Cursor]:
        whole, contents = self.visual(regions)
        ids, n = question.ids, question.mask.sum(1, keepdim=True)
        positions = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
        words = Elements(
            contents=self.network.get_input_embeddings()(ids) + whole,
            types=torch.where(positions < n - 2, QUESTION, ANSWER),
            positions=positions,
            mask=question.mask,
        )
        places = torch.cat([n.expand(-1, contents.shape[1] - 1), n + 1], dim=1)  # [B,1+R+1]
        photo = Elements(
            contents=contents,
            types=torch.full_like(places, REGION),
            positions=places,
            mask=F.pad(regions.mask, (1, 1), value=True),
        )
        return words + photo, Cursor(position=_blank(question), visual=whole)

    def text(self, layers: list[zoo.Memory], question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        states, count = layers[-1].states, question.ids.shape[1]
        own = slice(count + 1, -1)
        attention = None
        if wants.attention:
            attention = zoo.masked_softmax(self._last_attention(layers[-2])[:, :count, own], regions.mask)
        return zoo.Text(
            states=states[:, :count],
            mask=question.mask,
            pooled=states.gather(1, _blank(question)[..., None].expand(-1, -1, states.shape[2]))[:, 0],
            regions=replace(regions, features=states[:, own]),
            attention=attention,
        )

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        fresh: nn.Module = self.visual
        if self.spec.weights is not None:
            fits = self.wiring.region_width == getattr(self.network.config, "released_region_width", None)
            fresh = nn.Identity() if fits else self.visual.project
        left_out = set(fresh.parameters())
        return [weight for weight in base_parameters(self) if weight not in left_out]

    def _last_attention(self, below: zoo.Memory) -> Tensor:
        """[B,S,S]: the log of the heads' summed weights, made again since the fused kernel returns none."""
        layer, heads = self.network.encoder.layer[-1].attention.self, self.network.config.num_attention_heads
        queries, keys = (each(below.states).unflatten(-1, (heads, -1)) for each in (layer.query, layer.key))
        scores = torch.einsum("bqhd,bkhd->bhqk", queries, keys).float() / keys.shape[-1] ** 0.5
        scores = scores.masked_fill(~below.mask[:, None, None], torch.finfo(scores.dtype).min)
        return scores.log_softmax(-1).logsumexp(1)

    def _load(self, file: str) -> None:
        tensors = read_weights(file)
        for module, prefix in _PREFIXES.items():
            fill(self.get_submodule(module), under(prefix, tensors), file, f"VL-BERT, under {prefix}*")
        if self.wiring.continued:
            head, what = under(_HEAD_PREFIX, tensors), "VL-BERT's masked-LM head, which writing answers needs"
            fill(self.transform, under("transform.", head), file, what)
            bias = {name: tensor for name, tensor in head.items() if name == "bias"}
            fill(self.decoder, {**bias, "weight": self.decoder.weight}, file, what)  # tied to the words, loaded above
        projection = under(_PROJECTION_PREFIX, tensors)
        width = projection["weight"].shape[-1] - _GEOMETRY if "weight" in projection else self.wiring.region_width
        if width == self.wiring.region_width:
            fill(self.visual.project, projection, file, f"VL-BERT, under {_PROJECTION_PREFIX}*")
        self.network.config.released_region_width = width  # saved with the model, for `pretrained_parameters`
        warn_of_other_regions("VL-BERT", width, self.wiring)


class _VisualEmbeddings(nn.Module):
    """All that VL-BERT adds to BERT, but for a third token type."""

    def __init__(self, region_width: int, config: Any, gain: float) -> None:
        super().__init__()
        width = config.hidden_size
        self.drop = nn.Dropout(config.hidden_dropout_prob)
        self.project = nn.Linear(_GEOMETRY + region_width, width)
        self.word_norm, self.region_norm = nn.LayerNorm(width, eps=1e-12), nn.LayerNorm(width, eps=1e-12)
        self.region, self.end = nn.Embedding(1, width), nn.Embedding(1, width)
        for weight in (self.project.weight, self.region.weight, self.end.weight):
            nn.init.normal_(weight, std=config.initializer_range)
        nn.init.zeros_(self.project.bias)
        for norm in (self.word_norm, self.region_norm):
            nn.init.constant_(norm.weight, gain)

    def forward(self, regions: zoo.Regions) -> tuple[Tensor, Tensor]:
        """The term [B,1,H] for every word, and the contents [B,1+R+1,H] of the whole photo, the regions and the end."""
        features = torch.cat([zoo.masked_mean(regions.features, regions.mask)[:, None], regions.features], dim=1)
        boxes = F.pad(regions.boxes.float(), (0, 0, 1, 0))
        boxes[:, 0, 2:] = 1
        both = torch.cat([_sinusoids(boxes).to(features.dtype), features], dim=-1)
        objects = self.project(self.drop(both)).relu()
        end = self.end.weight.expand(objects.shape[0], 1, -1)
        return self.word_norm(objects[:, :1]), torch.cat([self.region.weight + self.region_norm(objects), end], dim=1)


def _sinusoids(boxes: Tensor) -> Tensor:
    """For each of centre x, centre y, width and height, in percent: 256 sines and then 256 cosines."""
    low, high = boxes.chunk(2, dim=-1)
    percents = 100 * torch.cat([(low + high) / 2, high - low], dim=-1)
    angles = percents[..., None] / 1000 ** (torch.arange(_FREQUENCIES, device=boxes.device) / _FREQUENCIES)
    return torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(-2)


def _blank(question: zoo.Tokens) -> Tensor:
    """[B,1]: the position of `[MASK]`, the last token but one."""
    return (question.mask.sum(1, keepdim=True) - 2).clamp(min=0)

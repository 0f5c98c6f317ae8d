"""LXMERT (Tan and Bansal 2019), on transformers' model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from torch import nn
from transformers import BertModel, LxmertConfig, LxmertModel

import zoo
from zoo_plugins.bases.adaptable import AdaptableText
from zoo_plugins.layers.lora import add_adapters, base_parameters, revisions
from zoo_plugins.loading.bottom_up import warn_of_other_regions
from zoo_plugins.loading.weight_files import fill, read_weights, under
from zoo_plugins.tokenization.wordpieces import BERT, TINY_SIZES, bert_tokenizer

_CHECKPOINT = "unc-nlp/lxmert-base-uncased"
_SHARED_WITH_BERT = (*TINY_SIZES, "hidden_act", "max_position_embeddings", "type_vocab_size")
_LANGUAGE_LAYERS = 9


class Lxmert(AdaptableText):
    """Words l and regions r each pass through their own BERT layers, and then through layers that cross them.

        r = (LN(Lin(feature)) + LN(Lin(box))) / 2
        cross:  l′ = Att(l, r),  r′ = Att(r, l)  with one set of weights;  then a BERT layer on each
        pooled = tanh(Lin(l at [CLS]))

    Its layers are the words' states, and its attention is the last Att(l, r), as a mean over the heads.

    It has no language head, so it takes any head but genhead. The authors cut a question to 20 tokens with its two
    marks, which is limit=18. On regions of another width than 2,048, the first layer for regions starts afresh.
    """

    traits = zoo.Traits(reads_regions=True, one_photo=True, one_turn=True)

    class Spec(AdaptableText.Spec):
        start: Literal["lxmert", "bert"] = Field(
            default="lxmert",
            description="Whose weights to start from. BERT's fill the embeddings and the nine language layers.",
        )
        model: str | None = Field(
            default=None,
            description=f"A hub id or a local folder; by default {_CHECKPOINT}, or {BERT} with start=bert.",
        )
        weights: str | None = Field(default=None, description="A file in the authors' layout, such as model_LXRT.pth.")

        @model_validator(mode="after")
        def _one_start(self) -> Self:
            if self.start == "bert" and self.weights is not None:
                raise ValueError("give either start=bert or weights, not both")
            return self

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        downloads = wiring.pretrained and spec.start == "lxmert" and spec.weights is None
        # The checkpoint has BERT's sizes and tokenizer, so nothing but its weights calls for fetching it.
        checkpoint = zoo.Checkpoint(spec.model or (_CHECKPOINT if downloads else BERT), wiring)
        given = self._config(checkpoint, downloads)
        config = given if given.model_type == "lxmert" else _sized_as(given)
        self.tokenizer = bert_tokenizer(checkpoint, config, spec.limit)
        self.network = checkpoint.network(LxmertModel, config) if downloads else LxmertModel(config).float()
        if wiring.pretrained and spec.start == "bert":
            self._take_from_bert(checkpoint.network(BertModel, given, add_pooling_layer=False))
        elif wiring.pretrained:
            if spec.weights is not None:
                tensors = read_weights(spec.weights)
                fine_tuned = under("lxrt_encoder.model.bert.", tensors)
                fill(self.network, fine_tuned or under("bert.", tensors), spec.weights, "LXMERT")
            warn_of_other_regions("LXMERT", config.visual_feat_dim, wiring)
        # Every token has type 0, which LXMERT treats as padding, so this table never learns.
        self.network.embeddings.token_type_embeddings.requires_grad_(False)
        if spec.lora is not None:
            self.network.embeddings.requires_grad_(False)
            add_adapters(self.network.encoder.layer if spec.start == "bert" else self.network, spec.lora)
        # The configuration keeps the checkpoint's width, so that a saved model still knows this layer for a new one.
        self.fits = wiring.region_width == config.visual_feat_dim
        if not self.fits:
            self.network.encoder.visn_fc.visn_fc = layer = nn.Linear(wiring.region_width, config.hidden_size)
            nn.init.normal_(layer.weight, std=config.initializer_range)
            nn.init.zeros_(layer.bias)
        self.width = self.region_width = config.hidden_size
        self.depth = config.l_layers + config.x_layers
        if downloads:
            self.revision, self.base_revision = revisions(checkpoint, spec.lora, whole=self.fits)

    def forward(self, question: zoo.Tokens, regions: zoo.Regions, wants: zoo.Wants) -> zoo.Text:
        output = self.network(
            input_ids=question.ids,
            attention_mask=question.mask,
            visual_feats=regions.features,
            visual_pos=regions.boxes.to(self.network.dtype),
            visual_attention_mask=regions.mask,
            output_hidden_states=True,
            output_attentions=wants.attention,
            return_dict=True,
        )
        layers = output.language_hidden_states[-wants.layers :] if wants.layers else ()
        return zoo.Text(
            states=output.language_output,
            mask=question.mask,
            pooled=output.pooled_output,
            regions=replace(regions, features=output.vision_output),
            layers=tuple(zoo.Memory(states=states, mask=question.mask) for states in layers),
            attention=output.cross_encoder_attentions[-1].mean(1) if wants.attention else None,
        )

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        encoder = self.network.encoder
        if self.spec.start == "bert":
            return [*self.network.embeddings.parameters(), *base_parameters(encoder.layer)]
        fresh = set() if self.fits else set(encoder.visn_fc.visn_fc.parameters())
        return [weight for weight in base_parameters(self.network) if weight not in fresh]

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.network.config.save_pretrained(folder)

    def _config(self, checkpoint: zoo.Checkpoint, downloads: bool) -> Any:
        try:
            config = checkpoint.config(LxmertConfig(l_layers=2, r_layers=1, x_layers=1, **TINY_SIZES))
        except zoo.ZooError as error:
            if not downloads:
                raise
            raise zoo.ZooError(
                f"{error} LXMERT can also start from BERT, with (start=bert), or from (weights=model_LXRT.pth)."
            ) from error
        kind = config.model_type
        if kind not in ("lxmert", "bert"):
            raise zoo.ZooError(f"{checkpoint.source} is a {kind} model, neither an LXMERT nor a BERT.")
        if self.wiring.pretrained and self.spec.weights is None and kind != self.spec.start:
            raise zoo.ZooError(f"{checkpoint.source} is a {kind} model. To start from it, give start={kind}.")
        return config

    def _take_from_bert(self, bert: Any) -> None:
        self.network.embeddings.load_state_dict(bert.embeddings.state_dict())
        for layer, source in zip(self.network.encoder.layer, bert.encoder.layer, strict=False):
            layer.load_state_dict(source.state_dict())


def _sized_as(bert: Any) -> Any:
    sizes = {name: getattr(bert, name) for name in _SHARED_WITH_BERT}
    return LxmertConfig(l_layers=min(_LANGUAGE_LAYERS, bert.num_hidden_layers), **sizes)

"""Any BERT-like encoder from transformers, such as RoBERTa (Liu et al. 2019) or a sentence encoder."""

import inspect
from typing import Any, Literal

from pydantic import Field
from torch import Tensor
from transformers import MODEL_FOR_MASKED_LM_MAPPING, MODEL_MAPPING, AutoModel, BertConfig

import zoo
from zoo_plugins.bases.encoder import EncoderText
from zoo_plugins.tokenization.wordpieces import TINY_SIZES


class Encoder(EncoderText):
    """The pooled vector is the mean of the last layer's states, as in Sentence-BERT, or the first token's state."""

    traits = zoo.Traits(static=True)

    class Spec(EncoderText.Spec):
        model: str = Field(default="sentence-transformers/all-MiniLM-L6-v2", description="A hub id or a local folder.")
        pool: Literal["mean", "first"] = Field(default="mean", description="Which states give the pooled vector.")

    def __init__(self, spec: Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        checkpoint = zoo.Checkpoint(spec.model, wiring)
        config = checkpoint.config(BertConfig(num_hidden_layers=2, **TINY_SIZES))
        if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or config.is_encoder_decoder:
            raise zoo.ZooError(
                f"{spec.model} is a {config.model_type} model, not a BERT-like encoder. Try lm(model=...)."
            )
        has_pooler = "add_pooling_layer" in inspect.signature(MODEL_MAPPING[type(config)]).parameters
        options: dict[str, Any] = {"add_pooling_layer": False} if has_pooler else {}
        network = checkpoint.network(AutoModel, config, **options)
        # RoBERTa's positions start at 2.
        self.build(checkpoint, config, network, positions=config.max_position_embeddings - 2)

    def read(self, question: zoo.Tokens, **options: Any) -> tuple[Any, Tensor]:
        output = self.network(input_ids=question.ids, attention_mask=question.mask, **options)
        states = output.last_hidden_state
        return output, zoo.masked_mean(states, question.mask) if self.spec.pool == "mean" else states[:, 0]

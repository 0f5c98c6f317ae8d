"""A causal language model as the text model of transformers' Llava or Idefics3."""

import copy
from typing import Any

import torch
from torch import Tensor

import zoo
from zoo_plugins.layers.logits import LogitRule
from zoo_plugins.tokenization.stock_chat import AROUND, GLOBAL, IMAGE, stock_tokenizer


def add_language_model(stock: zoo.StockModel, part: Any, table: Tensor, template: str, marks: list[int]) -> None:
    """Write a text part's weights, configuration, tokenizer and chat template.

    `table` holds its input embeddings, and `marks` are the tokens that it reads before the photo's.
    """
    network, output, layout = part.network, part.output_layer(), stock.config.model_type
    rule, usual = part.logit_rule or LogitRule.of(network), {"model": type(part.spec).model_fields["model"].default}
    if rule.cap is not None or (output.bias is not None and output.bias.any()):
        what = "adds a bias to" if rule.cap is None else "caps"
        raise zoo.MisfitError(f"{part.spec.model} {what} its logits, which a {layout} model does not", "text", usual)
    tokenizer = stock_tokenizer(part.tokenizer, template, marks, rows=len(table), marked=layout == "idefics3")
    if tokenizer is None:
        options = {"template": None} if getattr(part.spec, "template", None) else usual
        raise zoo.MisfitError(f"the processor of a {layout} model cannot write its prompt's tokens", "text", options)

    # An added token's logit is the mean of the others', so it is never the largest.
    inputs, outputs = _grown(table, len(tokenizer)), _grown(rule(output.weight), len(tokenizer))
    for marker, mark in zip((AROUND, GLOBAL), marks, strict=False):
        inputs[tokenizer.convert_tokens_to_ids(marker)] = table[mark]
    body, embedding = network.base_model, network.get_input_embeddings()
    prefix = "model.text_model" if layout == "idefics3" else "model.language_model"
    name = next(name for name, module in body.named_modules(prefix=prefix) if module is embedding)
    stock.weights |= {prefix: body, f"{name}.weight": inputs, "lm_head.weight": outputs}

    config = stock.config.text_config = copy.deepcopy(network.config)
    config.vocab_size, config.tie_word_embeddings, config.name_or_path = len(inputs), False, ""
    config.architectures = [type(network).__name__]  # by which llama.cpp's converter knows it
    stock.config.image_token_id = tokenizer.convert_tokens_to_ids(IMAGE)
    stock.config.pad_token_id = tokenizer.pad_token_id
    stock.processor.update(tokenizer=tokenizer, chat_template=tokenizer.chat_template)


def _grown(matrix: Tensor, rows: int) -> Tensor:
    return torch.cat([matrix, matrix.mean(0).expand(max(0, rows - len(matrix)), -1)])

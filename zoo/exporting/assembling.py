"""A tower, a connector and a language model, put together as one of transformers' own classes."""

from typing import Any

import torch

from zoo.exporting.checkpoint_weights import Weights
from zoo.exporting.layouts import layout_of, refusal, with_options
from zoo.network.network import Network
from zoo.parts.stock import MisfitError, StockModel


def assembled(network: Network) -> tuple[Any, Any]:
    """Return the stock model, with any LoRA merged, and its processor."""
    import transformers

    stock = _described(network)
    weights = Weights.named(stock.weights.items())
    with torch.device("meta"):  # every weight is about to be written
        target = transformers.AutoModelForImageTextToText.from_config(stock.config, dtype=weights.dtype)
    weights.merge_into(target.to_empty(device="cpu"), set(target.state_dict()))
    return target, transformers.PROCESSOR_MAPPING[type(stock.config)](**stock.processor)


def _described(network: Network) -> StockModel:
    import transformers

    blueprint, width, device = network.blueprint, network.image.width, network.device
    stock = StockModel(
        config=transformers.AutoConfig.for_model(layout_of(blueprint)),
        matrix=torch.eye(width, device=device),
        offset=torch.zeros(width, device=device),
    )
    try:
        network.image.add_to(stock)
        if network.region_standardiser is not None:
            cells = network.region_standardiser.cells
            stock.matrix, stock.offset = stock.matrix / cells.std[:, None], cells(stock.offset)
        for part in (network.text, network.fusion, network.head):
            part.add_to(stock)
    except MisfitError as error:
        nearest = blueprint.having(with_options(getattr(blueprint, error.slot), error.options))
        raise refusal(str(error), nearest) from error
    return stock

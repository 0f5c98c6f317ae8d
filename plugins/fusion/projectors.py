"""The connectors of LLaVA (Liu et al. 2023) and LLaVA-1.5 (Liu et al. 2024), which make one token of each region."""

from dataclasses import replace
from typing import Any

from torch import nn

import zoo
from zoo_plugins.bases.patches import PatchConnector


class LinearConnector(PatchConnector):
    """token = W x + b"""

    def __init__(self, spec: PatchConnector.Spec, wiring: zoo.Wiring) -> None:
        super().__init__(spec, wiring)
        self.projector = self.make_projector(wiring.region_width, wiring.token_width)

    def make_projector(self, inputs: int, outputs: int) -> nn.Module:
        return nn.Linear(inputs, outputs)

    def connect(self, regions: zoo.Regions) -> zoo.Regions:
        patches = self.patches(regions)
        return replace(patches, features=self.projector(patches.features))


class MlpConnector(LinearConnector):
    """token = W₂ GELU(W₁ x + b₁) + b₂, with a hidden layer as wide as a token."""

    def make_projector(self, inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Linear(inputs, outputs), nn.GELU(), nn.Linear(outputs, outputs))

    @classmethod
    def layouts_of(cls, spec: Any) -> zoo.Layouts:
        return {"llava": {"whole": False}}

    def add_to(self, stock: zoo.StockModel) -> None:
        first, _, second = self.projector.children()
        stock.weights |= {
            "model.multi_modal_projector.linear_1.weight": first.get_parameter("weight") @ stock.matrix,
            "model.multi_modal_projector.linear_1.bias": first(stock.offset),
            "model.multi_modal_projector.linear_2": second,
        }

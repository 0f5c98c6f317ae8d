from dataclasses import replace

import pytest
import torch
from fusion.plain import Weights, assert_same, random_text, shaken

import zoo


@pytest.fixture
def build():
    """A tiny fusion in float64, between a text model and regions of which no two widths agree."""
    torch.manual_seed(0)
    return lambda word: shaken(zoo.build(f"features+lstm(dim=10,pool=all)+{word}+classifier", tiny=True).fusion)


@pytest.fixture
def agrees(build):
    """Compare a fusion, on a padded batch, with `statement(weights, query, words, regions) -> (state, maps)`."""

    def compare(word, statement, tolerance=1e-9):
        fusion = build(word)
        text, weights = random_text(fusion.wiring), Weights(fusion)
        queries = torch.randn(3, 2, fusion.wiring.query_width, dtype=torch.float64, requires_grad=True)
        fused, regions, states = fusion(queries, replace(text, encoded=fusion.encode(text))), text.regions, []
        for row, real in enumerate(regions.mask):
            for place, query in enumerate(queries[row]):
                state, maps = statement(weights, query, text.states[row, text.mask[row]], regions.features[row, real])
                states.append(state)
                if maps is None:
                    assert fused.attention is None
                else:
                    torch.testing.assert_close(fused.attention[row, place][:, real], maps)
        inputs = [queries, text.states, regions.features, *fusion.parameters()]
        assert_same(fused.states.flatten(0, 1), torch.stack(states), inputs, tolerance)

    return compare

"""The short fusions against their equations, for a query q and regions v."""

import pytest
import torch
from fusion.plain import unit


@pytest.mark.parametrize("word", ["coattn(dim=7,rescale=false)", "coattn(dim=7,heads=3)"])
def test_coattn(agrees, word):
    def statement(w, q, words, v):
        v = v if "rescale" in word else v / v.square().mean(1, keepdim=True).sqrt()
        maps = w.lin("score", (w.lin("region", v) + w.lin("query", q)).relu()).softmax(0).T
        return w.lin("gate", torch.cat([each @ v for each in maps])) * q, maps

    agrees(word, statement)


@pytest.mark.parametrize("word", ["stacked(dim=7,rescale=false)", "stacked(dim=7,glimpses=3)"])
def test_stacked_glimpses(agrees, word):
    def statement(w, q, words, v):
        v = unit(v) if "rescale" in word else v / v.square().mean(1, keepdim=True).sqrt()
        joint = v @ w["design.region.weight"].T + w.lin("design.query", q)
        maps = w.lin("design.score", joint.relu()).softmax(0).T
        return torch.cat([*(each @ v for each in maps), q]), maps

    agrees(word, statement)


def test_stacked_hops(agrees):
    def statement(w, u, words, features):
        v, maps = w.lin("design.embed.0", features).tanh(), []
        for hop in range(2):
            joint = w.lin(f"design.regions.{hop}", v).tanh() + w.lin(f"design.queries.{hop}", u).tanh()
            maps.append(w.lin(f"design.scores.{hop}", joint).tanh()[:, 0].softmax(0))
            u = u + maps[-1] @ v
        return u, torch.stack(maps)

    agrees("stacked(dim=7,hops=2)", statement)


def test_product(agrees):
    agrees("product", lambda w, q, words, v: (w.lin("query", q).tanh() * w.lin("photo", unit(v.mean(0))).tanh(), None))


def test_topdown(agrees):
    def statement(w, q, words, v):
        def normalised(name, x):
            direction = w[f"{name}.weight"] / w[f"{name}.weight"].square().sum().sqrt()
            return x @ (w[f"{name}.gain"] * direction).T + w[f"{name}.bias"]

        def rectified(name, x):
            return normalised(f"{name}.0", x).relu()

        looked = normalised("score", rectified("region", v) * rectified("query", q))[:, 0].softmax(0)
        return rectified("asked", q) * rectified("found", looked @ v), looked[None]

    agrees("topdown", statement)

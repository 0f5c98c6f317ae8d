from dataclasses import replace

import pytest
import torch
from fusion.plain import assert_same, random_text
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.flop_counter import FlopCounterMode

import zoo
from zoo_plugins.fusion import mcb

DIM = 13  # so few that every bucket is filled: the root of an empty one would be the root of rounding noise
WORD = f"mcb(dim={DIM},hidden=7)"


def sketched_outer_product(w, first, second, x, y):
    buckets = (w[f"{first}.buckets"][:, None] + w[f"{second}.buckets"]) % DIM
    signs = w[f"{first}.signs"][:, None] * w[f"{second}.signs"]
    return x.new_zeros(DIM).index_add(0, buckets.flatten(), (signs * torch.outer(x, y)).flatten())


def normalised(z):
    y = (z.sign() * z.abs().sqrt()).detach()
    y = y + (z - z.detach()) * 0.5 / (y.abs() + 0.03)  # the same value, with the softened gradient
    return y / (y.square().sum() + 1e-7).sqrt()


def statement(w, q, words, features):
    v = features / features.norm()
    pooled = normalised(torch.stack([sketched_outer_product(w, "query", "region", q, each) for each in v]))
    maps = w.lin("score", w.lin("hidden", pooled).relu()).softmax(0).T
    return normalised(sketched_outer_product(w, "found", "asked", (maps @ v).flatten(), q)), maps


@pytest.fixture
def chunked(monkeypatch):
    """Two queries or photos at a time."""
    monkeypatch.setattr(mcb, "MAX_VALUES", 2 * 5 * DIM)


def inputs(fusion, dtype=torch.float64):
    text = random_text(fusion.wiring)
    features = text.regions.features.detach().to(dtype).requires_grad_()
    queries = torch.randn(3, 2, fusion.wiring.query_width).to(dtype).requires_grad_()
    return queries, replace(text, regions=replace(text.regions, features=features))


def test_it_is_the_sketch_of_the_outer_product(agrees):
    agrees(WORD, statement)


@pytest.mark.usefixtures("chunked")
def test_chunks_give_the_same(agrees):
    agrees(WORD, statement)


@pytest.mark.usefixtures("chunked")
def test_a_chunk_that_runs_again_drops_the_same_values(build, monkeypatch):
    fusion, results = build(f"mcb(dim={DIM},dropout=0.5)").train(), []
    queries, text = inputs(fusion)
    for _ in range(2):
        torch.manual_seed(1)
        results.append(fusion(queries, replace(text, regions=replace(text.regions))).states)
        monkeypatch.setattr(mcb, "checkpoint", lambda function, *arguments, **_: function(*arguments))
    assert_same(*results, [queries, text.regions.features, *fusion.parameters()])


def test_chunks_keep_no_pooled_values_and_repeat_no_product(build, monkeypatch):
    fusion = build("mcb(dim=512,hidden=7)")
    queries, text = inputs(fusion)
    text.regions.features.requires_grad_(False)

    def cost():
        """The work of the matrix products, and how many values are kept for the gradient."""
        kept = []
        with saved_tensors_hooks(lambda each: kept.append(each.numel()) or each, lambda each: each):
            fusion(queries, text)
        with FlopCounterMode(display=False) as counter:
            fusion(queries, text).states.sum().backward()
        return counter.get_total_flops(), sum(kept)

    whole_work, whole_kept = cost()
    monkeypatch.setattr(mcb, "MAX_VALUES", 2 * 5 * 512)
    work, kept = cost()
    assert work == whole_work
    assert kept <= whole_kept - 2 * 6 * 5 * 512


@pytest.mark.usefixtures("chunked")
def test_each_photo_is_sketched_once(build):
    fusion, photos = build(WORD), []
    queries, text = inputs(fusion)
    fusion.region.register_forward_hook(lambda module, given, spectra: photos.append(len(spectra)))
    rows = torch.tensor([0, 0, 1, 2, 2])
    for _ in range(2):
        fusion(queries[rows], zoo.select_rows(text, rows))
    assert sum(photos) == 3


@pytest.mark.parametrize("autocast", [True, False])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision(build, dtype, autocast):
    fusion = build("mcb(dim=100)")  # not a power of two, for which no device has a half-precision FFT
    queries, text = inputs(fusion, dtype)
    precise = replace(text.regions, features=text.regions.features.double())
    expected = fusion(queries.double(), replace(text, regions=precise)).states
    with torch.autocast("cpu", dtype, enabled=autocast):
        states = fusion.to(torch.float32 if autocast else dtype)(queries, text).states
    gradients = torch.autograd.grad(states[..., 0].sum(), [queries, text.regions.features, *fusion.parameters()])
    assert all(each.isfinite().all() for each in gradients)
    assert torch.cosine_similarity(states.double(), expected, dim=-1).min() > 0.99


def test_the_signed_root_has_a_finite_gradient_at_zero(build):
    fusion = build(WORD)
    queries, text = inputs(fusion)
    silent = torch.zeros_like(queries, requires_grad=True)
    states = fusion(silent, text).states
    states.sum().backward()
    assert not states.any()
    assert silent.grad.isfinite().all() and silent.grad.any()

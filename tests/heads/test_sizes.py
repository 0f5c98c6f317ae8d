"""Parameter counts at the papers' sizes, against the sums of their layers. Nothing is allocated."""

import warnings

import pytest
import torch

import zoo
from zoo.model.building import outline
from zoo_plugins.fusion.coattn import CoAttention
from zoo_plugins.fusion.stacked import Stacked
from zoo_plugins.heads.gru import GruDecoder
from zoo_plugins.heads.meshed import MeshedDecoder

MARKS = 4
V = 1000


def corpus(words, answers, times=1):
    return zoo.Corpus(
        questions=[f"w{number}" for number in range(words - MARKS)],
        answers=[[f"a{number}"] * times for number in range(answers)],
    )


def size(*parts):
    return sum(weight.numel() for part in parts for weight in part.parameters() if weight.requires_grad)


@pytest.mark.parametrize(
    ("recipe", "words", "answers", "paper", "difference"),
    [
        ("captioner", V, 3520 - MARKS, 6_595_265, 512),  # the way in for a question
        ("saaa", 15_193, 3000, 19_882_502, 0),
        ("lstm-qi", V, 1000, 10_882_224 + 200 * V, -200),  # the embedding's bias
        ("hiecoattn", V, 1000, 12_846_065 + 512 * V, 0),
        ("hiecoattn(mode=parallel)", V, 1000, 11_268_590 + 512 * V, 0),
        ("mcb(glove={glove})", V, 3000, 71_245_542 + 300 * V, 2 * 4096 - 300),  # two LSTM biases, no embedding bias
    ],
)
def test_recipe(recipe, words, answers, paper, difference, tmp_path):
    (glove := tmp_path / "glove.txt").write_text("w0" + " 0.5" * 300)
    model = outline(recipe.format(glove=glove))
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        for part in model.parts.values():
            part.prepare(corpus(words, answers, times=31))
    assert size(model) == paper + difference


@pytest.mark.parametrize(
    ("kind", "options", "widths", "paper"),
    [
        (CoAttention, {}, {"region_width": 512, "query_width": 768}, 1_050_881),
        (Stacked, {"hops": 2}, {"region_width": 512, "query_width": 1280}, 3_281_154),
        (GruDecoder, {}, {"fused_width": 768}, 2_317_500 + 601 * V),
        (MeshedDecoder, {}, {"text_width": 768, "layers": 3}, 38_979_072 + 1536 * V),
        (MeshedDecoder, {"layers": 12, "memories": 12}, {"text_width": 768, "layers": 12}, 283_401_216 + 1536 * V),
    ],
)
def test_part(kind, options, widths, paper):
    with torch.device("meta"):
        part = kind(kind.Spec(**options), zoo.Wiring(fuses=False, **widths))
        part.prepare(corpus(MARKS, V - MARKS))
    assert size(part) == paper

"""mcan, ban and dotattn against their equations, for a query q, words x and regions v."""

import pytest
import torch
import torch.nn.functional as F
from stored.surface import colours

import zoo


def norm(w, name, x):
    return F.layer_norm(x, x.shape[-1:], w[f"{name}.weight"], w[f"{name}.bias"])


def test_mcan(agrees):
    def attend(w, name, x, y):
        matrices, biases = w[f"{name}.in_proj_weight"].chunk(3), w[f"{name}.in_proj_bias"].chunk(3)
        q, k, v = ((each @ m.T + b).chunk(2, dim=1) for each, m, b in zip((x, y, y), matrices, biases, strict=True))
        heads = [(q[h] @ k[h].T / 4**0.5).softmax(1) @ v[h] for h in range(2)]
        return x + w.lin(f"{name}.out_proj", torch.cat(heads, dim=1))

    def feed_forward(w, name, x):
        return x + w.lin(f"{name}.linear2", w.lin(f"{name}.linear1", x).relu())

    def reduce(w, name, x):
        maps = w.lin(f"{name}.score.3", w.lin(f"{name}.score.0", x).relu()).softmax(0).T
        return w.lin(f"{name}.merge", torch.cat([each @ x for each in maps])), maps

    def statement(w, q, words, v):
        y, x = w.lin("word", words), w.lin("region", v)
        for layer in ("encoder.0", "encoder.1"):
            y = norm(w, f"{layer}.norm1", attend(w, f"{layer}.self_attn", y, y))
            y = norm(w, f"{layer}.norm2", feed_forward(w, layer, y))
        for layer in ("decoder.0", "decoder.1"):
            x = norm(w, f"{layer}.norm1", attend(w, f"{layer}.self_attn", x, x))
            x = norm(w, f"{layer}.norm2", attend(w, f"{layer}.multihead_attn", x, y))
            x = norm(w, f"{layer}.norm3", feed_forward(w, layer, x))
        seen, maps = reduce(w, "pool_regions", x)
        return norm(w, "norm", seen + reduce(w, "pool_words", y)[0] + w.lin("query", q)), maps

    agrees("mcan(dim=8,heads=2,layers=2,glimpses=3)", statement)


def test_ban(agrees):
    def statement(w, q, words, v):
        def lin(name, x):
            return x @ (w[f"{name}.gain"] * w[f"{name}.weight"] / w[f"{name}.weight"].norm()).T + w[f"{name}.bias"]

        x = w.lin("word", words)
        pairs = lin("word_key.1", x).relu()[:, None] * lin("region_key.1", v).relu()  # [T,R,3·dim]
        maps = lin("score", pairs).flatten(0, 1).softmax(0).T.view(-1, len(x), len(v))
        for j, pair_map in enumerate(maps):
            values = lin(f"word_values.{j}.1", x).relu(), lin(f"region_values.{j}.1", v).relu()
            x = x + lin(f"outputs.{j}", torch.einsum("tk,td,kd->d", pair_map, *values))
        return x.sum(0) + w.lin("query", q), maps.sum(1)

    agrees("ban(dim=7,glimpses=3)", statement)


@pytest.mark.parametrize(("option", "act"), [("", F.gelu), (",activation=none", torch.clone)])
def test_dotattn(option, act, agrees):
    def statement(w, q, words, v):
        maps = (w.lin("query", q).view(2, 5) @ (v @ w["key.weight"]).T / 5**0.5).softmax(1)
        seen, asked = act(w.lin("seen", (maps @ v + v.mean(0)).flatten())), act(w.lin("asked", q))
        return norm(w, "norm", torch.cat([asked * seen, asked])), maps

    agrees(f"dotattn(dim=7,key=5,glimpses=2{option})", statement)


@pytest.mark.filterwarnings("ignore:.*is untrained")
@pytest.mark.parametrize("word", ["mcan", "ban"])
def test_a_questions_work_is_done_once_for_all_answer_tokens_and_beams(word):
    rows, seen = colours(2), []
    model = zoo.build(f"resnet18+gpt2+{word}+genhead", tiny=True)
    model.fusion.word.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
    model(model.collate(rows))
    model.ask_many([(row.photo, row.question) for row in rows], beams=3, max_tokens=4)
    assert seen == [4, 4]

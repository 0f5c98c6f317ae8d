"""Ensembles that a name spells out: `&` among fusions and heads, with `copies` and `tower`."""

import pytest
import torch
from stored.surface import colours

import zoo

DATA = colours(8)
TOWERS = "siglip(grid=2)&dinov2(grid=2)"
NAME = f"{TOWERS}+gru+dotattn(copies=2,tower=1)&stacked(tower=2)&product(tower=0)+classifier"


def scores(model):
    with torch.no_grad():
        return model.head.scores(model.context(model.collate(DATA))).exp()


def test_it_gives_the_mean_of_its_members_as_they_would_answer_alone():
    model, alone = zoo.build(NAME, tiny=True), []
    model.prepare(DATA)
    singles = [("siglip(grid=2)", "dotattn")] * 2 + [("dinov2(grid=2)", "stacked"), ("none", "product")]
    for place, (image, fusion) in enumerate(singles):
        single = zoo.build(f"{image}+gru+{fusion}+classifier", tiny=True)
        single.text, single.fusion, single.head = model.text, model.fusion.members[place], model.head.members[place]
        if image != "none":
            single.image = model.image.towers[place // 2]
        alone.append(scores(single))
    assert not torch.allclose(alone[0], alone[1], atol=1e-3)
    torch.testing.assert_close(scores(model), torch.stack(alone).mean(0), atol=1e-4, rtol=0)


def test_it_trains_saves_draws_and_keeps_its_name(tmp_path):
    run = zoo.train(NAME, colours(), out=tmp_path, tiny=True, epochs=2)
    again = zoo.load(tmp_path)
    assert again.name == NAME and scores(again).equal(scores(run.model))
    assert again.ask(DATA[0].photo, DATA[0].question).attention.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("siglip+gru+dotattn(tower=2)+classifier", "no tower 2"),
        ("siglip+gru+dotattn+classifier&classifier", "one head for each"),
        ("siglip+gpt2+dotattn(copies=2)+genhead", "score a list of answers"),
        ("siglip+lm+mlp(copies=2)+classifier", "must not depend on the photo"),
        ("siglip+gru+dotattn(copies=0)+classifier", "copies"),
    ],
)
def test_what_cannot_be_averaged_is_refused(name, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.build(name, tiny=True)

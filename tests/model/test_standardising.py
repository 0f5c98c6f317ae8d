"""Features are standardised by the training data's statistics, which stay with the model."""

import numpy as np
import pytest
import torch
from small_releases import context_of

import zoo

NAME = "siglip(grid=2,standardise=true)+minilm(frozen=true,standardise=true)+dotattn+classifier"


def rows(seed):
    chance = np.random.default_rng(seed)
    return [
        zoo.Example(
            id=number,
            photo=zoo.Photo(chance.integers(256, size=(4, 4, 3), dtype=np.uint8)),
            question="".join(chance.choice(list("abcdef"), 5)),
            answers=("yes",),
        )
        for number in range(40)
    ]


def test_each_dimension_has_mean_zero_and_variance_one_on_the_training_data():
    model = zoo.build(NAME, tiny=True)
    model.prepare(rows(0))
    text = context_of(model, rows(0)).text
    for values in (text.pooled, text.regions.features[:, 0], text.regions.features[:, 1:].flatten(0, 1)):
        assert values.mean(0).abs().max() < 1e-3
        assert values.std(0, correction=0).tolist() == pytest.approx([1] * values.shape[1], abs=1e-3)


def test_the_statistics_are_saved_and_outlast_fine_tuning(tmp_path):
    first = zoo.train(NAME, rows(0), tiny=True, epochs=1, out=tmp_path / "run").model
    tuned = zoo.train(tmp_path / "run", rows(1), epochs=1).model
    before, after = (context_of(model, rows(2)).text for model in (first, tuned))
    assert before.pooled.std(0).mean() == pytest.approx(1, abs=0.3)
    assert torch.equal(before.pooled, after.pooled) and torch.equal(before.regions.features, after.regions.features)


def test_a_text_model_that_writes_the_answer_cannot_be_standardised():
    with pytest.raises(zoo.ZooError, match="would standardise"):
        zoo.build("none+gpt2(standardise=true)+none+genhead", tiny=True)


def test_label_smoothing_is_torchs():
    data = [zoo.Example(id=n, photo=zoo.Photo(id="a"), question=f"{n}?", answers=(a,)) for n, a in enumerate("abca")]
    model = zoo.build("none+gru+none+classifier(smoothing=0.2)", tiny=True)
    model.prepare(data)
    scores = model.head.scores(context_of(model, data))
    expected = -(0.8 * scores[range(4), [0, 1, 2, 0]] + 0.2 * scores.mean(1))
    torch.testing.assert_close(model(model.collate(data)).totals, expected)

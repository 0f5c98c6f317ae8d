"""A photo's tokens are read once for all its questions in a batch, and that changes no loss, gradient or answer."""

import random
from dataclasses import replace

import pytest
import torch
from stored.surface import colours

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
NAMES = ["vlm", "vit+lm+mlp+genhead(tied=true)", "vit+gpt2+linear+genhead(tied=true)", "vit+lm+mlp+classifier"]
PHOTOS = colours(2).photos()
ROWS = [
    zoo.Example(id=n, photo=PHOTOS[n % 2], question="Why" + " so" * n + "?", answers=("red" + " ish" * (n % 3),))
    for n in range(5)
]


def counting_tokens(model):
    counts = []
    layer = next(each for name, each in model.text.named_modules() if name.endswith(".0.mlp"))
    layer.register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0][..., 0].numel()))
    return counts


def gradient(model, batches):
    model.zero_grad()
    totals = torch.cat([model(model.collate(rows)).totals for rows in batches])
    totals.sum().backward()
    return totals.detach(), {
        name: each.grad.clone() for name, each in model.named_parameters() if each.grad is not None
    }


@pytest.mark.parametrize("name", NAMES)
def test_rows_that_share_a_photo_learn_and_answer_as_they_do_alone(name):
    model = zoo.build(name, tiny=True)
    model.prepare(ROWS)
    counts = counting_tokens(model.eval())
    torch.testing.assert_close(gradient(model, [ROWS]), gradient(model, [[row] for row in ROWS]), atol=1e-4, rtol=1e-3)
    apart = [replace(row, photo=zoo.Photo(row.photo.source, id=str(row.id))) for row in ROWS]
    read = []
    for rows in (ROWS, apart):
        counts.clear()
        model(model.collate(rows))
        read.append(sum(counts))
    assert read[0] <= read[1] - 3 * 4  # three more readings of a photo, of four tokens or more
    for options in ({}, {"beams": 2}, {"choices": ["red", "red ish"]}) if model.answers is None else ({},):
        shared, alone = (model.ask_many(ROWS, max_tokens=4, batch_size=size, **options) for size in (5, 1))
        assert [each.text for each in shared] == [each.text for each in alone]
        assert [each.confidence for each in shared] == pytest.approx([each.confidence for each in alone], rel=1e-3)


@pytest.mark.parametrize("name", NAMES[:3])
@pytest.mark.parametrize("seed", range(3))
def test_one_pass_reads_all_of_a_photos_rows_and_none_sees_another(name, seed):
    chance, model = random.Random(seed), zoo.build(name, tiny=True)
    rows = [replace(chance.choice(ROWS[2:]), id=n, photo=photo) for n, photo in enumerate(chance.sample(PHOTOS * 3, 6))]
    model.prepare(rows)
    alone, passes = gradient(model.eval(), [[row] for row in rows]), counting_tokens(model)
    torch.testing.assert_close(gradient(model, [rows]), alone, atol=1e-4, rtol=1e-3)
    assert len(passes) == 1
    model.ask_many(rows, max_tokens=1)
    assert len(passes) == 2
    together, apart = (model.ask_many(rows, max_tokens=4, top=2, batch_size=size) for size in (6, 1))
    assert [each.text for each in together] == [each.text for each in apart]
    assert [each.confidence for each in together] == pytest.approx([each.confidence for each in apart], rel=1e-3)


def test_a_step_holds_several_questions_about_a_photo_and_an_epoch_holds_every_row(monkeypatch):
    photos, steps = colours(8).photos(), []
    rows = [replace(ROWS[n % 5], id=n, photo=photos[n // 4]) for n in range(32)]
    monkeypatch.setattr(
        zoo.Model, "forward", lambda *given, real=zoo.Model.forward: steps.append(given) or real(*given)
    )
    for most, expected in ((4, lambda count: count == 2), (1, lambda count: count > 2)):
        steps.clear()
        zoo.train(NAMES[1], rows, val=rows[:1], tiny=True, epochs=1, batch_size=8, rows_per_photo=most)
        full = [batch.photo_of_row for _, batch in steps if len(batch.photo_of_row) == 8]
        assert len(full) == 4 and all(expected(len(each.unique())) for each in full)


def test_a_batch_that_does_not_fit_is_halved_with_the_same_answers(monkeypatch):
    model, sizes = zoo.build(NAMES[1], tiny=True), []
    expected, real = [each.text for each in model.ask_many(ROWS, max_tokens=3)], model.context

    def context(batch, **options):
        sizes.append(len(batch.photo_of_row))
        if sizes[-1] > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(batch, **options)

    monkeypatch.setattr(model, "context", context)
    assert [each.text for each in model.ask_many(ROWS, max_tokens=3)] == expected and sizes == [5, 2, 2, 1]

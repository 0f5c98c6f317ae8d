"""The one decoder, against searches written out plainly with no cache and no batch."""

import math

import numpy as np
import pytest
import torch

import zoo

LIMIT = 4
QUESTIONS = ["Is it red?", "What is the long thing that lies on the left of the table, beside the cat?", "Why?"]
PHOTOS = [np.random.default_rng(seed).integers(0, 255, (32, 32, 3), dtype=np.uint8) for seed in range(3)]
PAIRS = [(PHOTOS[place % 3], question) for place, question in enumerate(QUESTIONS * 2 + QUESTIONS[:1], 0)]


@pytest.fixture(scope="module", params=["gpt2", "lstm"])
def model(request):
    """Trained a little, so that its answers differ in length and none is certain."""
    answers = ["a", "b", "a b", "b a a", "c", "c b", "a c"]
    rows = [{"image": p, "question": q, "answer": a} for (p, q), a in zip(PAIRS, answers, strict=True)]
    torch.manual_seed(0)
    model = zoo.build(f"resnet18+{request.param}+coattn+genhead", tiny=True, device="cpu")
    model.prepare(rows)
    batch, optimiser = model.collate(zoo.read(rows)), torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(25):
        optimiser.zero_grad()
        model.train()(batch).loss.backward()
        optimiser.step()
    return model.eval()


@torch.no_grad()
def next_token(model, photo, question, ids):
    """Log-probabilities after `ids`, by the training path."""
    context = model.context(model.collate([zoo.Example(id=0, photo=zoo.Photo(photo), question=question)]))
    taught = zoo.Tokens.pad([[*ids, 0]])
    states = model.text.teach(context.question, taught, context.text.regions, zoo.Wants())[1][:, -1]
    return model.head.output(torch.cat([states, context.fuse(states[:, None]).states[:, 0]], 1))[0].log_softmax(-1)


def plain_search(model, photo, question, beams):
    live, done = [((), 0.0)], []
    for _ in range(LIMIT):
        grown = [
            ((*ids, token), score + gain)
            for ids, score in live
            for token, gain in enumerate(next_token(model, photo, question, ids).tolist())
        ]
        best = sorted(grown, key=lambda each: -each[1])[:beams]
        done += [(ids[:-1], score) for ids, score in best if ids[-1] in model.head.tokenizer.stops]
        live = [each for each in best if each[0][-1] not in model.head.tokenizer.stops]
    ids, score = max(done + live, key=lambda each: each[1])
    return model.head.tokenizer.decode(ids), math.exp(score)


@pytest.mark.parametrize("beams", [1, 3])
def test_each_row_of_a_batch_gets_what_a_plain_search_finds_for_it_alone(model, beams):
    answers = model.ask_many(PAIRS, beams=beams, max_tokens=LIMIT)
    expected = [plain_search(model, *pair, beams) for pair in PAIRS]
    assert [answer.text for answer in answers] == [text for text, _ in expected]
    assert [answer.confidence for answer in answers] == pytest.approx([chance for _, chance in expected], rel=1e-3)
    assert len({len(answer.text) for answer in answers}) > 1


def test_an_untrained_model_says_so():
    with pytest.warns(zoo.ZooWarning, match="is untrained"):
        zoo.build("none+gpt2+none+genhead", tiny=True).ask(PHOTOS[0], "Why?")
    with pytest.raises(zoo.ZooError, match="is untrained"):
        zoo.build("none+gru+none+classifier", tiny=True).ask(PHOTOS[0], "Why?")

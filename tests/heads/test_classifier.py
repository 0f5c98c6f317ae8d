import pytest
import torch
import torch.nn.functional as F
from fusion.plain import Weights, random_text, shaken

import zoo


def prepared(options):
    torch.manual_seed(0)
    model = zoo.build(f"none+lstm+none+classifier({options})", tiny=True)
    model.head.prepare(zoo.Corpus(questions=[], answers=["abcde"]))
    text = random_text(model.head.wiring)
    return shaken(model.head), zoo.Context(question=None, text=text, fusion=model.fusion)


@pytest.mark.parametrize("loss", ["softmax", "sigmoid"])
def test_equations(loss):
    head, context = prepared(f"loss={loss}")
    w, votes = Weights(head), torch.tensor([[0.0, 1, 2, 3, 4], [10, 0, 0, 0, 0], [0, 1, 0, 0, 0]])
    logits = w.lin("output", w.lin("hidden.1", context.text.pooled).relu())
    if loss == "softmax":
        expected = -(votes / votes.sum(1, keepdim=True) * logits.log_softmax(1)).sum(1)
    else:
        soft = torch.tensor([[0, 0.3, 0.6, 0.9, 1], [1, 0, 0, 0, 0], [0, 1, 0, 0, 0]])
        expected = -(soft * F.logsigmoid(logits) + (1 - soft) * F.logsigmoid(-logits)).sum(1)
    totals = head.loss(context, zoo.Targets(votes=votes, references=torch.tensor([10, 10, 1]))).totals
    torch.testing.assert_close(totals, expected.float())


def test_weight_norm_ignores_the_scale_of_its_weights_and_grows_without_moving_old_scores():
    head, context = prepared("weight_norm=true,loss=sigmoid")
    before = head.scores(context)
    with torch.no_grad():
        head.output.weight *= 3
    head.prepare(zoo.Corpus(questions=[], answers=["fghijk"]))
    after = head.scores(context)
    assert after.shape == (3, 11)
    torch.testing.assert_close(after[:, :5], before)

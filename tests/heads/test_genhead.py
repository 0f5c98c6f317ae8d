"""Both forms of genhead against their equations, with the text model run afresh for every token."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from fusion.plain import Weights, shaken

import zoo

ROWS = [("What?", "red"), ("Is it big?", "no, tiny")]
EXAMPLES = [zoo.Example(id=q, photo=zoo.Photo(id=q), question=q, answers=(a,)) for q, a in ROWS]


def plain_logits(model, example):
    """The logits after each token of question and answer, and the token that follows each."""
    tokenizer, w = model.text.tokenizer, Weights(model.head)
    question = list(tokenizer.encode_question(example.question).ids)
    ids = torch.tensor([*question, *tokenizer.encode_answer(example.answer), tokenizer.stops[0]])
    states = model.text.network.base_model(input_ids=ids[None, :-1]).last_hidden_state[0]
    found = model.fusion(states[None], model.context(model.collate([example])).text).states[0]
    if "project.weight" in w.tensors:
        found = found @ w["project.weight"].T
    if model.head.spec.tied:
        return (states + found) @ model.text.network.get_output_embeddings().weight.T, ids[1:], len(question) - 1
    return w.lin("output", torch.cat([states, found], 1)), ids[1:], len(question) - 1


@pytest.mark.parametrize("question_loss", [False, True])
@pytest.mark.parametrize(("fusion", "tied"), [("coattn", False), ("coattn", True), ("stacked", False)])
def test_equations(fusion, tied, question_loss):
    torch.manual_seed(0)
    model = shaken(zoo.build(f"features+gpt2+{fusion}+genhead(tied={tied},question_loss={question_loss})", tiny=True))
    model.image.register_forward_hook(lambda module, given, made: replace(made, features=made.features.double()))
    loss = model(model.collate(EXAMPLES))
    for row, example in enumerate(EXAMPLES):
        logits, following, asked = plain_logits(model, example)
        first = 0 if question_loss else asked
        expected = F.cross_entropy(logits[first:], following[first:], reduction="sum")
        assert loss.totals[row].item() == pytest.approx(expected.item(), rel=1e-6)
        assert loss.counts[row] == len(following) - first
        with torch.no_grad():
            step = model.head.start(model.context(model.collate([example])))
            for place in range(asked, len(following)):
                torch.testing.assert_close(step.logits[0], logits[place], atol=1e-9, rtol=1e-9)
                step = model.head.step(step.state, following[place, None])


@pytest.mark.parametrize("tied", [False, True])
@torch.no_grad()
def test_it_starts_as_the_text_model_alone(tied):
    model = zoo.build(f"features+gpt2+coattn+genhead(tied={tied})", tiny=True)
    batch = model.collate(EXAMPLES[:1])
    own = model.text.network(input_ids=batch.question.ids).logits[:, -1]
    bias = 0 if tied else model.head.output.bias
    torch.testing.assert_close(model.head.start(model.context(batch)).logits, own + bias)

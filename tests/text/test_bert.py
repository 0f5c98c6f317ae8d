"""`bert`, against transformers' own classes."""

from dataclasses import replace

import pytest
import torch
import transformers
from small_releases import (
    VOCABULARY,
    assert_close,
    context_of,
    examples,
    parameter_counts,
    save_bert,
    save_config,
    token_ids,
)

import zoo

ANSWER = [VOCABULARY.index(word) for word in ("a", "big", "cat", "[SEP]")]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    return folder, save_bert(folder)


@pytest.fixture(scope="module")
def model(release):
    return zoo.build(f"none+bert(model={release[0]})+none+genhead")


@torch.no_grad()
def taught(model, answer):
    """The question's `Text`, and the logits [B,N,V] of each answer token, as training sees them."""
    context = context_of(model, examples())
    tokens = zoo.Tokens.pad([answer] * len(examples()))
    text, states = model.text.teach(context.question, tokens, context.text.regions, zoo.Wants(layers=2))
    return text, model.head.output(states)


@pytest.mark.parametrize("head", ["classifier", "genhead"])
def test_states_agree_with_transformers(release, head):
    folder, network = release
    text = context_of(zoo.build(f"none+bert(model={folder})+none+{head}"), examples()).text
    for row, example in enumerate(examples()):
        expected = network.bert(token_ids(folder, example.question)).last_hidden_state[0]
        assert_close(text.states[row, text.mask[row]], expected)
        assert_close(text.pooled[row], expected[0])


@torch.no_grad()
def test_each_answer_token_is_berts_guess_for_a_mask_that_follows_those_before_it(release, model):
    folder, network = release
    _, logits = taught(model, ANSWER)
    for row, example in enumerate(examples()):
        question = token_ids(folder, example.question)[0].tolist()
        for known in range(len(ANSWER)):
            ids = torch.tensor([[*question, *ANSWER[:known], VOCABULARY.index("[MASK]")]])
            places = torch.arange(ids.shape[1])
            sees = (places < len(question)) | (places <= places[:, None])
            hidden = torch.where(sees, 0, -torch.inf)[None, None]
            types = (places >= len(question)).long()[None]
            assert_close(logits[row, known], network(ids, attention_mask=hidden, token_type_ids=types).logits[0, -1])


def test_the_prefix_mask_leaks_nothing(model):
    text, logits = taught(model, ANSWER)
    other_text, other = taught(model, [ANSWER[0], VOCABULARY.index("red"), *ANSWER])
    assert_close(other[:, :2], logits[:, :2])
    assert (other[:, 2] - logits[:, 2]).abs().amax(-1).min() > 1e-3
    assert_close(other_text.pooled, text.pooled)
    for layer, other_layer in zip(text.layers, other_text.layers, strict=True):
        assert_close(other_layer.states, layer.states)


@torch.no_grad()
def test_writing_with_the_cache_equals_training(model):
    steps = [model.head.start(context_of(model, examples()))]
    for token in ANSWER[:-1]:
        steps.append(model.head.step(steps[-1].state, torch.full([len(examples())], token)))
    assert_close(torch.stack([step.logits for step in steps], dim=1), taught(model, ANSWER)[1])


@pytest.mark.parametrize("answer", ["a big cat", "t-shirt", "1.50", "1, 2", "dogs"])
def test_answers_decode_as_they_were_typed(model, answer):
    tokenizer = model.text.tokenizer
    assert tokenizer.decode(tokenizer.encode_answer(answer)) == answer


@pytest.mark.filterwarnings("ignore:.*is untrained")
def test_a_saved_model_needs_no_release(tmp_path):
    save_bert(tmp_path / "bert")
    model = zoo.build(f"none+bert(model={tmp_path / 'bert'})+none+genhead(tied=true)")
    model.save(tmp_path / "saved")
    (tmp_path / "bert").rename(tmp_path / "gone")
    rows = [replace(example, answers=("a t-shirt",)) for example in examples()]
    loaded = zoo.load(tmp_path / "saved")
    assert loaded(loaded.collate(rows)).totals.equal(model(model.collate(rows)).totals)


def test_a_folder_must_hold_a_bert_and_its_vocabulary(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(zoo.ZooError, match="is a gpt2 model, not a BERT"):
        zoo.build(f"none+bert(model={tmp_path})+none+genhead")
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(zoo.ZooError, match=r"no tokenizer.*vocab\.txt"):
        zoo.build(f"none+bert(model={tmp_path})+none+genhead")


def test_parameter_count_is_that_of_the_masked_language_model(tmp_path, cli):
    folder = save_config(tmp_path, transformers.BertConfig())
    assert parameter_counts(cli, f"none+bert(model={folder})+none+genhead(tied=true)")["all"] == 109_514_298

"""Multiple choice, prompts, calibration and abstaining, from the model's side."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from faults import write_task

import zoo
from zoo.inference.calibration import Calibration
from zoo.inference.decoding import MAX_ROWS

HEADS = ["resnet18+gru+stacked+classifier", "resnet18+gpt2+coattn+genhead"]


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return zoo.read(write_task(tmp_path_factory.mktemp("task")))


@pytest.fixture(scope="module", params=HEADS)
def model(request, task):
    return zoo.train(request.param, task, val=task, tiny=True, epochs=2).model


def test_each_question_is_answered_from_its_own_choices_as_it_is_alone(model, task):
    answers = sorted({row.answer for row in task})
    rows = [replace(row, choices=tuple(answers[n % 2 :][: 2 + n % 3])) if n else row for n, row in enumerate(task[:5])]
    together = model.ask_many(rows)
    alone = [model.ask(row.photo, row.question, choices=row.choices or None, top=1) for row in rows]
    assert [each.text for each in together] == [each.text for each in alone]
    assert [each.confidence for each in together] == pytest.approx([each.confidence for each in alone], abs=1e-4)


def test_a_thousand_choices_are_read_in_chunks(task):
    model, rows = zoo.build(HEADS[1], tiny=True), []
    model.head.output.register_forward_hook(lambda _, inputs, logits: rows.append(len(logits)))
    with pytest.warns(zoo.ZooWarning, match="untrained"):
        answers = model.ask_many([(row.photo, row.question) for row in task[:2]], choices=list(map(str, range(1000))))
    assert max(rows) == MAX_ROWS and len(answers[1].alternatives) == 999


def test_a_classifier_learns_to_tell_the_right_choice_from_the_others(task):
    model = zoo.build(HEADS[0], tiny=True)
    model.prepare(task)
    row = task[0]
    wrong = next(answer for answer in model.answers if answer != row.answer)
    loss = model(model.collate([replace(row, choices=(wrong, row.answer, "never seen")), row]))
    scores = model.head.scores(model.context(model.collate([row])))[0]
    among = scores[[model.answers.index(row.answer), model.answers.index(wrong)]].log_softmax(0)[0]
    torch.testing.assert_close(loss.terms["choices"], torch.stack([-among, among * 0]))


def test_a_calibration_is_saved_and_a_doubtful_answer_abstains(model, task, tmp_path, monkeypatch):
    assert not model.calibrations  # it was validated on the photos that it trained on
    monkeypatch.setattr(model, "calibrations", (calibration := Calibration(a=0.5, b=0.3, offset=-1.0),))
    loaded, row = zoo.load(model.save(tmp_path / "model")), task[0]
    answer = loaded.ask(row.photo, row.question)
    assert answer.calibrated == pytest.approx(calibration(answer.confidence))
    kept, doubted = (
        loaded.ask(row.photo, row.question, min_confidence=answer.calibrated * each) for each in (0.99, 1.01)
    )
    assert (kept.text, kept.abstained) == (answer.text, False)
    assert (doubted.text, doubted.abstained, doubted.alternatives[0].text) == ("", True, answer.text)
    assert loaded.ask(row.photo, row.question, choices=[row.answer]).calibrated is None


def test_calibration_recovers_the_true_chance_of_being_right():
    chance = np.random.default_rng(0)
    confidences = chance.uniform(size=5000)
    calibration = Calibration.fit(confidences, chance.uniform(size=5000) < confidences**2)
    assert [calibration(each) for each in (0.2, 0.5, 0.9)] == pytest.approx([0.04, 0.25, 0.81], abs=0.03)


def test_a_prompt_is_the_same_as_typing_it(model, task):
    row = task[0]
    typed, prompted = (
        model.ask(row.photo, f"{{Say}} {row.question}"),
        model.ask(row.photo, row.question, prompt="{Say} {question}"),
    )
    assert replace(typed, question=row.question, foreign=False) == prompted
    with pytest.raises(zoo.ZooError, match=r"A prompt has \{question\} once"):
        model.ask(row.photo, row.question, prompt="Answer briefly.")


def test_any_metric_chooses_the_epoch(task):
    run = zoo.train(HEADS[0], task, val=task, tiny=True, epochs=1, metric="anls")
    assert run.metrics["anls"] == pytest.approx(zoo.evaluate(run.model, task, metrics="anls").metrics["anls"])
    own = zoo.Dataset(task, metric="bleu")  # which is no mean over questions
    run = zoo.train(HEADS[0], own, val=own, tiny=True, epochs=1)
    assert run.metrics["bleu"] == pytest.approx(zoo.evaluate(run.model, own).metrics["bleu-1"])


def test_a_long_reference_that_is_not_the_commonest_is_written_whole(task):
    rows = [replace(row, answers=("no", "no", " ".join(["word"] * 31))) for row in task[:2]]
    assert (
        zoo.train("none+gru+none+genhead", rows, val=rows, tiny=True, epochs=1, target="random").model.max_tokens == 32
    )


def test_answers_that_the_tokenizer_cannot_spell_are_counted(task, tmp_path):
    from transformers import BertConfig, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "marron", "no"]
    BertTokenizer(vocab={word: place for place, word in enumerate(words)}).save_pretrained(tmp_path)
    BertConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, vocab_size=7).save_pretrained(tmp_path)
    model = zoo.build(f'none+bert(model="{tmp_path}")+none+genhead', pretrained=False)
    with pytest.warns(zoo.ZooWarning, match="cannot spell 2 of the 3 training answers: 'marrón' comes out as 'marron'"):
        model.prepare([replace(row, answers=(text,)) for row, text in zip(task, ["marrón", "肺", "No"], strict=False)])

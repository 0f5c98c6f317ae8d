import math
import random

import pytest
from anls import anls_score

import zoo


def test_anls_equals_the_anls_package(scored):
    chance = random.Random(0)

    def text():
        return chance.choice("ab") + "".join(chance.choices("abAB é", k=chance.randrange(8)))

    predictions, references = [text() for _ in range(300)], [[text(), text()] for _ in range(300)]
    # The package gives 0 at the threshold itself, where the challenge's script gives half marks.
    expected = [100 * anls_score(*pair, threshold=0.5 + 1e-9) for pair in zip(predictions, references, strict=True)]
    assert scored(predictions, references, "anls").scores["anls"] == pytest.approx(expected)
    assert scored(["12"], [["13"]], "anls").metrics["anls"] == 50
    assert len(set(expected)) > 5


@pytest.mark.parametrize(
    ("prediction", "answer", "credit"),
    [
        ("104.9", "100", 100),
        ("105.1", "100", 0),
        ("-4.4", "-4.5", 100),
        ("4.5", "-4.5", 0),
        ("25%", "0.25", 100),
        ("25%", "25", 0),
        ("0.0", "0", 0),
        ("YES", "Yes", 100),
        ("Yes.", "Yes", 0),
    ],
)
def test_relaxed_accuracy(scored, prediction, answer, credit):
    assert scored([prediction], [[answer]], "relaxed").metrics["relaxed"] == credit


def test_token_overlap_counts_words_with_their_repeats(scored):
    report = scored(["The left lung, left lobe", ""], [["heart", "left upper lobe"], ["lung"]], "token-f1")
    assert report.scores["token-precision"] == [50, 0]
    assert report.scores["token-recall"] == pytest.approx([200 / 3, 0])
    assert report.scores["token-f1"] == pytest.approx([400 / 7, 0])


def test_token_f1_equals_torchmetrics_squad_f1(scored):
    from torchmetrics.functional.text import squad

    chance, words = random.Random(0), ["the", "Left", "left", "lung,", "lobe."]
    texts = [
        " ".join(["of", *chance.choices(words, k=chance.randrange(5))][n % 2 :]) + " x" * (n % 3) + " y"
        for n in range(150)
    ]
    predictions, references = texts[:50], list(zip(texts[50:100], texts[100:], strict=True))
    expected = [
        squad({"id": "0", "prediction_text": text}, {"id": "0", "answers": {"text": answers}})["f1"].item()
        for text, answers in zip(predictions, references, strict=True)
    ]
    assert scored(predictions, references, "token-f1").scores["token-f1"] == pytest.approx(expected, abs=1e-4)
    assert len(set(expected)) > 5


def test_strict_forgives_nothing_but_the_form_of_an_accent(scored):
    report = scored(["Red", "red.", "red", "cafe\u0301"], [["red"]] * 3 + [["caf\u00e9"]], "strict")
    assert report.scores["strict"] == [0, 0, 100, 100]


def test_pope_reads_a_reply_as_its_script_does():
    replies = {
        "yes": ["Yes, there is.", "There is one. No doubt.", "I see one", "No, none.", "I do not see it"],
        "no": ["no", "There is no dog.", "Yes"],
    }
    pairs = [(label, reply) for label in replies for reply in replies[label]]
    data = [{"question_id": n, "image": "a", "text": "q", "label": label} for n, (label, _) in enumerate(pairs)]
    report = zoo.score([reply for _, reply in pairs], data)
    assert report.headline == "pope-f1"
    assert {name: value for name, value in report.metrics.items() if "pope" in name} == pytest.approx(
        {"pope-f1": 200 / 3, "pope-precision": 75, "pope-recall": 60, "pope-accuracy": 62.5, "pope-yes": 50}
    )


def test_aokvqas_two_accuracies():
    votes = ["cab"] * 4 + ["taxi"] * 2 + ["car", "van", "van", "van"]
    row = {"image_id": 1, "question": "q", "choices": ["bus", "auto"], "correct_choice_idx": 1, "direct_answers": votes}
    rows = [{**row, "question_id": n, "difficult_direct_answer": n == 4} for n in range(5)]
    direct = zoo.score(["van", "taxi", "car", "Cab", "cab"], zoo.read(rows, columns="choices="))
    assert direct.scores["direct-answer"] == pytest.approx([100, 200 / 3, 100 / 3, 0, math.nan], nan_ok=True)
    assert direct.metrics["direct-answer"] == pytest.approx(50)
    chosen = zoo.score(["auto", "B", "bus", "cab", "auto"], rows)
    assert chosen.scores["multiple-choice"] == chosen.scores["accuracy"] == [100, 100, 0, 0, 100]

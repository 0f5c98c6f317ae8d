"""One's own answers are compared by a rule that never makes two different ones equal."""

import random

import pytest

import zoo


@pytest.mark.parametrize(
    ("prediction", "answer"),
    [
        ("x-1", "x+1"),
        ("-x", "x"),
        ("[0,1)", "(0,1]"),
        ("a/b", "a*b"),
        ("n!", "n"),
        ("f'(x)", "f(x)"),
        ("2(x+1)", "2x+1"),
        ("x²", "x2"),
        ("1,2", "1.2"),
        ("a + b", "+ b"),
    ],
)
def test_different_formulas_earn_nothing(scored, prediction, answer):
    metrics = scored([prediction], [[answer]]).metrics
    assert metrics["accuracy"] == metrics["exact"] == 0


@pytest.mark.parametrize("seed", range(5))
def test_different_short_formulas_never_normalise_to_one_text(seed):
    chance, formulas = random.Random(seed), {}

    def formula(depth):
        if not depth:
            return chance.choice(["a", "b", "x", "1", "2", "10", "0.5"])
        left, right = formula(chance.randrange(depth)), formula(chance.randrange(depth))
        shapes = [f"{left}{mark}{right}" for mark in "+-*/^=<>:"]
        shapes += [f"{a}{left},{right}{b}" for a in "([" for b in ")]"]
        return chance.choice([*shapes, f"-{left}", f"({left})", f"|{left}|", f"{left}!", f"{left}%"])

    for text in (formula(2) for _ in range(2000)):
        assert formulas.setdefault(zoo.normalise_answer(text, official=False), text) == text


@pytest.mark.parametrize(
    ("prediction", "answer"),
    [("men's", "men’s"), ("猫。", "猫"), ("2", "2.0"), ("**Yes**", "yes"), ("0.5", "0.50"), ("1,000", "1000")],
)
def test_typography_costs_nothing(scored, prediction, answer):
    assert scored([prediction], [[answer]]).metrics["accuracy"] == 100


def test_references_that_all_differ_are_spellings_and_any_that_repeat_are_votes(scored):
    spellings, votes = ["NYC", "New York", "New York City", "New York, NY"], ["yes", "yes", "no"]
    report = scored(["New York", "no", "yes"], [spellings, votes, votes])
    assert report.scores["accuracy"] == [100, 0, 100]
    assert all(any(words in note for note in report.notes) for words in ("accepted spellings", "taken for votes"))


def test_relaxed_accuracy_says_when_a_full_stop_cost_marks(scored):
    report = scored(["Yes."], [["Yes"]], "relaxed")
    assert report.metrics["relaxed"] == 0 and any("full stop" in note for note in report.notes)


def test_pope_reads_capitals_and_gives_the_scripts_figure_apart(scored):
    metrics = scored(["YES", "NO"], [["yes"], ["no"]], "pope").metrics
    assert (metrics["pope-f1"], metrics["pope-script-misread"]) == (100, 1)
    assert metrics["pope-script-f1"] == pytest.approx(200 / 3)
    assert scored(["true", "false", "1", "0"], [["yes"], ["no"]] * 2, "pope").metrics["pope-f1"] == 100
    assert scored(["", ""], [["yes"], ["no"]], "pope").metrics["pope-f1"] == 0

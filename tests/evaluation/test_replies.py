"""Reading the final answer out of a free reply. The replies here are model-written, except MMMU's."""

import json
import random
import time

import pytest

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")

BOATS = ["canoe", "ferry", "car ferry", "yacht"]
NUMBERS = ["2", "7", "-7", "12"]


def asked(choices=(), answer=None, **more):
    row = {"image": "a.jpg", "question": "What is it?", "answer": answer or choices[1], **more}
    return row | ({"choices": list(choices)} if choices else {})


def read_as(reply, choices):
    report = zoo.score([reply], [asked(choices)])
    [prediction] = report.predictions
    assert prediction.text == reply.strip()
    assert (report.unanswered, report.metrics["accuracy"]) == (
        not prediction.answer,
        100 * (prediction.answer == choices[1]),
    )
    return prediction.answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>Answer: 3. No.</think>\n\n4", "4"),
        ("It could be 3.</think>four", "four"),
        ("<think>Perhaps the answer is 3, or", ""),
        ("I count them.\nAnswer:", ""),
        ("I count them.\n\n**Answer:** 4", "4"),
        ("I count them.\n\n**Final Answer: 4 boats**", "4 boats"),
        ("I count them.\n\n**Answer**: *four*.", "four"),
        ("I count them.\r\n### Final answer\r\n\r\n4\r\n\r\nAsk me more!", "4"),
        ("Answer: $4.50", "$4.50"),
        ("Answer: $x^2$.", "x^2"),
        ("Answer: 2*3*4", "2*3*4"),
        ("Answer: 2**3", "2**3"),
        ("Answer: St. Louis. The arch shows it.", "St. Louis"),
        ("Answer: the U.S.", "the U.S."),
        ("Final Answer: The final answer is B. I hope it is correct.", "B"),
        ("The answer is **red**, going by the lid.", "red"),
        ("The answer is red because the lid is.", "red"),
        ('The answer to "what is it?" is "a kite".', "a kite"),
        ("So the answer is:\n\\[\n\\frac{1}{2}\n\\]\nThat is all.", "1/2"),
        ("The final answer is $\\boxed{\\frac{1}{\\sqrt{2}}}$. I hope it is correct.", "\\frac{1}{\\sqrt{2}}"),
        ("\\boxed{\\text{Answer: } 4}", "4"),
        ("\\[ \\text{Answer: 4} \\]", "4"),
        ("$\\boxed{1}$ or $\\boxed{2}$", "1 or 2"),
        ("Answer: cat\nThe answer is clear from its whiskers.", "cat"),
        ("Answer: 5\nWait, the answer is 6.", "6"),
        ("Answer:\nLet me count. Two and two.\nSo the answer is 4.", "4"),
        ("<answer>\nx < 3\n</answer>", "x < 3"),
        ("<answer>It is \\boxed{3}.</answer>", "3"),
        ("It is <|begin_of_box|>3<|end_of_box|>.", "3"),
        ("red<|im_end|>", "red"),
        ('```json\n{"answer": "caf\\u00e9", "why": "the answer is on the sign"}\n```', "café"),
        ("{'final_answer': 4.5, 'sure': True}", "4.5"),
        ('{"answer": null}', ""),
        ("数一数。答案是：四。", "四"),
        ("\\(\\boxed{25\\%}\\)", "25%"),
        ("\\boxed{\\$5}", "$5"),
        ("Answer: $\\$1{,}000.50$", "$1,000.50"),
        ("\\boxed{1{,}000}", "1,000"),
        ("\\boxed{\\frac{1}{2}}", "1/2"),
        ("\\boxed{-\\dfrac34\\,\\text{cup}}", "-3/4 cup"),
        ("\\boxed{45^\\circ}", "45°"),
        ("\\boxed{20^{\\circ}\\text{C}}", "20°C"),
        ("\\boxed{2\\frac{1}{2}}", "2\\frac{1}{2}"),
        ("\\boxed{\\frac{1}{2}x}", "\\frac{1}{2}x"),
        ("<|channel|>analysis<|message|>The answer is 3.<|end|><|channel|>final<|message|>4<|return|>", "4"),
        ("<|channel|>analysis<|message|>The answer is 3.", ""),
        ("The answer is as follows:\n\n1. Count the rows: 3\n2. Multiply by 4\n\n**12**", "12"),
        ("The answer is the following: Paris.", "Paris"),
        ("The answer is below zero.", "below zero"),
        ("The answer is 5. Wait, I missed two. So there are 7.", "7"),
        ("Answer: 5\nWait, I miscounted. The answer is 6.", "6"),
        ("The answer is 5. Wait, let me check. Yes, 2 + 3 = 5.", "5"),
        ("The answer is 5. Wait, I missed two.", ""),
        ("The answer is 5. Wait, there are 2 more.", ""),
        ("The answer is 5. Actually, maybe it is 6.", ""),
        ("Answer: red\nActually, it is hard to tell.", ""),
        ("Answer: stop\nWait for the green light.", "stop"),
        ('{"answer": "red", "why": "It is dim. Actually, very dim."}', "red"),
        ("The answer is 4. So if toys were counted, the answer would be 5.", "4"),
        ("The answer is 4. If you count toys, the answer is 5.", ""),
        ("If we add 2 and 3, the answer would be 5.", "5"),
        ("The answer is 4. The usual wrong answer is 5.", "4"),
        ("The answer is 4, not 5.", "4"),
        ("Answer: 2019 (the tallest bar)", "2019"),
        ("Answer: 5 (or maybe 6)", "5 (or maybe 6)"),
        ("Answer: 5 (in millions)", "5 (in millions)"),
        ("Answer: 3 (x + 1)", "3 (x + 1)"),
        ("**Answer**: 42 ✅", "42"),
        ("Answer: **42**. ✔️", "42"),
        ("Answer: 42 ❌", "42 ❌"),
        ("Answer: 🐶🐶", "🐶🐶"),
    ],
)
def test_the_final_answer_is_found(reply, answer):
    assert zoo.final_answer(reply) == answer


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "Yes.",
            " two ",
            "**red**",
            "$5",
            "",
            "answer",
            "answering machine",
            "unanswerable",
            "boxed lunch",
            "no answer",
        ),
        *(
            "I cannot answer, as the photo is dark.",
            "No, and the answer is based on the photo.",
            "The answer is not 3.",
        ),
    ],
)
def test_a_plain_answer_stays_exactly_as_it_is(reply):
    assert zoo.final_answer(reply) == reply


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "B",
            "(b)",
            "[B]",
            "B) ferry",
            "B - Ferry",
            "B.ferry",
            "Option B",
            "**B.** It carries people.",
            "B<|im_end|>",
        ),
        *("I think B", "I'd go with B here.", "It must be B, since it has decks.", "B is correct.", "B, not C"),
        *("Answer: \\( \\textbf{B} \\).", "ANSWER: $B", "\\boxed{\\text{(B) ferry}}", '{"answer": "B"}', "答案：B"),
        "Answer: B. Option A is too small.",
        "Answer: B, since it carries vitamin C",
        *("The best option is B.", "Respuesta: B", "Answer - B", "Answer: ✅ B", "Going by its decks, B."),
        "Answer: A\nOn a second look, the answer is B.",
        "Answer: B\n\nWhy I gave this answer: a yacht has sails.",
        "<think>Answer: A</think>It is a ferry.",
        "It is not a canoe but a ferry.",
        "Is it a yacht? It is a ferry.",
        "A. canoe: too small.\nB. ferry: it fits.\nD. yacht: no sails.\n\nSo it is B.",
        "A is wrong. Option D has sails. Option B is correct.",
        "Let me look.\nIt has decks, as a yacht may.\n\nB",
        "The boat is (B) a ferry. A canoe has paddles, and a yacht has sails.",
        "B. ferry\n\nThe others:\nA. canoe: too small.\nD. yacht: no sails.",
    ],
)
def test_a_reply_names_its_choice(reply):
    assert read_as(reply, BOATS) == "ferry"


@pytest.mark.parametrize(
    "reply",
    [
        *("", "E", "Answer: F", "B or D", "A and B", "Answer: A, B", "B/C", "B (or possibly C)", "I think B or C."),
        *("B. yacht", "(A) canoe (B) ferry", "A. canoe\nB. ferry", "\\boxed{A} or \\boxed{B}", "A ferry or a yacht."),
        *("The answer is not B.", "B is wrong.", "It isn't a ferry.", "I cannot tell whether it is a ferry."),
        *(
            "A boat at pier B.",
            "It sails between A and B. Then it stops.",
            "I see a boat.",
            "Is it a ferry?",
            "<think>Answer: B",
            "Answer: none of the above",
        ),
        "Answer: B\nNo, that is a mistake.\nFinal answer: a raft",
        "B\n\nActually, it is (D).",
        "Let me go through them.\n(A) is small.\n(B) has decks.\n(C) carries",
        "We can rule out the ferry.",
    ],
)
def test_a_reply_that_settles_on_no_choice_is_unanswered(reply):
    assert read_as(reply, BOATS) == ""


@pytest.mark.parametrize(
    ("choices", "reply", "answer"),
    [
        (BOATS, "It looks like a car ferry.", "car ferry"),
        (NUMBERS, "There are seven boats.", "7"),
        (NUMBERS, "We have 12 - 5.\nThus x = -7.", "-7"),
        (NUMBERS, "The answer is 7/2.", ""),
        (NUMBERS, "Let me count.\nStep 2: the left has 7 boats.\nOn the right", ""),
        (["yes", "no"], "No, it is moored.", "no"),
        (["yes", "no"], "There is no way to tell.", ""),
        (["B. cereus", "E. coli"], "The answer is E. coli.", "E. coli"),
        (["vitamin B", "vitamin A"], "It lacks vitamin A.", "vitamin A"),
        (["$\\frac{1}{3}$", "$\\frac{1}{2}$"], "\\boxed{\\frac{1}{2}}", "$\\frac{1}{2}$"),
        (["x", "The answer is A"], "The answer is A", "The answer is A"),
    ],
)
def test_a_choices_text_counts_only_where_it_stands_whole(choices, reply, answer):
    assert read_as(reply, choices) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: B\n\nIf it had a bushy tail, the answer would be D.", "dog"),
        ("The answer is B. If it had a bushy tail, the answer would be D.", "dog"),
        ("B\n\nWere it red, the answer would be D.", "dog"),
        ("Answer: B\nThe answer would be D if it were red.", "dog"),
        ("It has no bushy tail. If it had, the answer would be D.", ""),
        ("Answer: B\nIf you mean the left one, the answer is D.", ""),
        ("If I look closely, the answer is B.", "dog"),
        ("Answer: A\n\nWait, looking again, it's actually B.", "dog"),
        ("\\boxed{A}\nOn second thought, it is a dog.", "dog"),
        ("Answer: B\nWait, is it a fox? No. It is still a dog.", "dog"),
        ("Answer: A\nWait, that is wrong.", ""),
        ("Answer: A\nWait, it's B or D.", ""),
        ("Answer: A\nWait, it is not a cat.", ""),
        ("Answer: B\nActually, its closest relative is the fox.", ""),
        ("None of the options is right; it is a wolf, a relative of the dog.", ""),
        ("It is a wolf, which is not among the choices, though it looks like a dog.", ""),
        ("None of the options fits, but the closest is B.", "dog"),
        ("It is a dog. None of the other options barks.", "dog"),
        (
            "<|channel|>analysis<|message|>The answer is A. No.<|end|><|start|>assistant<|channel|>final<|message|>B",
            "dog",
        ),
        ("<|channel|>analysis<|message|>The answer is A.", ""),
        ("The answer is not A. It's B.", "dog"),
        ("The answer is not A. It's not B.", ""),
        ("The answer is B. (A common wrong answer is D.)", "dog"),
        ("Answer: B\nWrong answer: D", "dog"),
        ("The answer is B. (Or maybe D.)", ""),
    ],
)
def test_what_a_reply_supposes_rejects_or_takes_back_is_not_its_choice(reply, answer):
    assert read_as(reply, ["cat", "dog", "hen", "fox"]) == answer


def test_latex_and_remarks_match_a_reference_or_a_choice_in_either_spelling():
    for reply, reference in [
        ("\\boxed{\\frac{1}{2}}", "\\frac{1}{2}"),
        ("Answer: 2019 (first half)", "2019 (first half)"),
    ]:
        assert zoo.score([reply], [asked((), reference)]).metrics["accuracy"] == 100
    assert read_as("\\boxed{1{,}000}", ["1", "1,000"]) == "1,000"


def test_any_answer_survives_any_wrapping_and_the_order_of_the_choices():
    chance = random.Random(0)
    words = ["red", "two dogs", "3.5", "-4", "x+1", "St. Paul", "50%", "$7", "猫", "10:30", "f(x)", "Left", "1,200"]
    forms = ["Answer: @", "**Answer:** @.", "**Final answer: @**", "Thus the answer is @.", "$\\boxed{@}$"]
    forms += ["<answer>@</answer>", '{"answer": "@"}', "## Answer\n@", "\\[ \\boxed{\\text{@}} \\]"]
    replies, rows = [], []
    for number in range(400):
        choices = chance.sample(words, chance.randint(2, 10))
        right, decoy = chance.sample(range(len(choices)), 2)
        letter, other = "ABCDEFGHIJ"[right], "ABCDEFGHIJ"[decoy]
        said = chance.choice([choices[right], *[letter, f"({letter})", f"{letter}. {choices[right]}"] * (number % 2)])
        musings = [f"Option {other} tempts me.", f"It may be {choices[decoy]}.", f"Answer: {other}", "A hard one."]
        before = chance.choice(["@\n\n", "<think>@</think>", "@</think>\n"]).replace("@", chance.choice(musings))
        replies.append(before + chance.choice(forms).replace("@", said))
        rows.append(asked(choices if number % 2 else (), choices[right], id=number))
        assert zoo.final_answer(answer := zoo.final_answer(replies[-1])) == answer
    report = zoo.score(replies, zoo.read(rows, columns="answer_text=answer"))
    assert [each.text for each in report.predictions if each.answer != each.example.answer] == []


def test_noise_and_endless_repetition_are_read_quickly():
    chance = random.Random(0)
    pieces = [
        "Answer: ",
        "\\boxed{",
        "}",
        "\\text{",
        "<answer>",
        "</think>",
        '"answer": "',
        "(A) ",
        "B",
        " ",
        "\n",
        "*",
    ]
    pieces += ["the answer is ", "7 ", "_", "$", ". ", "\\[", "is B or ", "Wait, it is ", "If so, the answer is B. "]
    replies = ["".join(chance.choices(pieces, k=12)) for _ in range(300)] + [each * 3000 for each in pieces]
    start = time.process_time()
    for choices in (NUMBERS, ()):
        report = zoo.score(replies, [asked(choices, "7", id=number) for number in range(len(replies))])
        assert not choices or {each.answer for each in report.predictions} <= {*choices, ""}
    assert time.process_time() - start < 10


class Reasoner:
    name = "reasoner"
    replies = ("It has decks.\n\n**Answer: B**", "<think>Hmm</think>The answer is red.", "Either A or B.", "<think>Hm")

    def ask_many(self, examples):
        return [self.replies[each.id] for each in examples]


def test_eval_score_and_compare_read_alike_and_keep_the_whole_reply(tmp_path, cli):
    from PIL import Image

    rows = []
    for number in range(4):
        Image.new("RGB", (8, 8), (60 * number, 0, 0)).save(photo := tmp_path / f"{number}.png")
        row = asked((), "red") if number % 2 else asked(BOATS)
        rows.append(row | {"id": number, "image": str(photo), "question": f"q{number}"})
    (data := tmp_path / "val.json").write_text(json.dumps(rows))
    first, second = tmp_path / "a", tmp_path / "b"
    evaluated = zoo.evaluate(Reasoner(), data, out=first, metrics=(), shuffled=True)
    assert evaluated.baselines["shuffled"]["accuracy"] == 50
    for report in (
        evaluated,
        zoo.score(first, data, out=second, metrics=()),
        zoo.score(first / "predictions.csv", data),
    ):
        assert (report.scores["accuracy"], report.unanswered) == ([100, 100, 0, 0], 2)
        assert tuple(each.text for each in report.predictions) == Reasoner.replies
    assert [each["score"] for each in zoo.compare([first, second])["evaluations"]] == [50, 50]
    assert json.loads((first / "report.json").read_bytes())["unanswered"] == 2
    assert [each["answer"] for each in json.loads((first / "results.json").read_bytes())] == ["ferry", "red", "", ""]
    assert "Unanswered<b>2</b>" in (first / "report.html").read_text(encoding="utf-8")
    assert "4 questions, 2 unanswered" in " ".join(cli("score", first, "--data", data)[1].split())


@pytest.mark.parametrize("reference", ["The answer is blowing in the wind", "Two and two.\nAnswer: 4"])
def test_a_reference_that_states_an_answer_is_matched_whole(reference):
    report = zoo.score([f"<think>Hmm</think>{reference}"], [asked((), reference)])
    assert report.metrics["accuracy"] == 100


def test_rotations_are_read_too():
    turns = [("x", "y", "B"), ("y", "x", "A")]
    rows = [
        {"index": index + turn * 10**6, "image": "a.jpg", "question": f"q{index}", "A": a, "B": b, "answer": right}
        for index in (1, 2)
        for turn, (a, b, right) in enumerate(turns)
    ]
    replies = {row["index"]: f"Hmm.\nAnswer: {letter}" for row, letter in zip(rows, "BABB", strict=True)}
    assert zoo.score(replies, rows).scores["circular"] == [100, 0]


@pytest.mark.parametrize(
    "options",
    [
        "\nOptions: A: canoe, B: ferry, C: yacht",
        " Choices: (A) canoe (B) ferry (C) yacht",
        "\nA. canoe\nB. ferry\nC. yacht\nAnswer with the letter.",
        "\nA) canoe; B) ferry; C) yacht",
    ],
)
def test_options_written_into_the_question_are_choices(options):
    replies = ["B", "B: ferry", "(B) ferry", "Ferry.", "It has decks, so the answer is B.", "C", "A boat"]
    rows = [asked((), "B", id=number, question=f"Which boat is it?{options}") for number in range(len(replies))]
    report = zoo.score(replies, rows)
    assert (report.scores["accuracy"], report.unanswered) == ([100] * 5 + [0, 0], 1)


def test_any_reference_joined_by_or_is_right_and_and_is_warned_of():
    replies = ["0.75", "Three of four are lit, so the answer is 3/4.", "\\boxed{75%}", "0.75<OR>3/4", "4"]
    rows = [asked((), "0.75<OR>3/4 <OR> 75%", id=number) for number in range(len(replies))]
    assert zoo.score(replies, rows).scores["accuracy"] == [100, 100, 100, 0, 0]
    with pytest.warns(zoo.ZooWarning, match="need a judge"):
        assert zoo.score(["oar"], [asked((), "oar<AND>sail<OR>mast")]).metrics["accuracy"] == 0


def test_one_file_may_hold_the_questions_and_the_replies():
    rows = [asked((), "red", id=n, model_output=f"Answer: {said}") for n, said in enumerate(["red", "tan"])]
    assert zoo.score(rows, rows).scores["accuracy"] == [100, 0]


@pytest.mark.parametrize(
    ("name", "options", "count", "published"),
    [
        ("gpt-4o_standard_cot.jsonl", "--columns image=id,id=id,answer=answer --skip-bad", 1729, 55.0),
        ("qwen_vl_val.json", "--columns image=id,id=id,question=id,choices=index2ans,answer=answer", 847, 35.8),
    ],
)
def test_real_replies_to_mmmu_score_as_their_authors_found(name, options, count, published, shared, cli):
    file = shared / "scoring/mmmu" / name
    by = ["--by", "question_type"] * ("qwen" in name)  # its figure leaves out the open questions
    status, out, err = cli("score", file, "--data", file, *options.split(), *by, "--json")
    assert status == 0, err
    found = json.loads(out)
    found = found["by_column"]["question_type"]["multiple-choice"] if by else found | found["metrics"]
    assert (found["count"], found["accuracy"]) == (count, pytest.approx(published, abs=1.5))

import json
from pathlib import Path

import pytest

import zoo

CASE = Path(__file__).parents[1] / "cases" / "word-tokenizer-scripts"


def tokens(question, tokenizer=None):
    offsets = (tokenizer or zoo.WordTokenizer()).encode_question(question).offsets
    return [question[start:end] for start, end in offsets]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ('What\'s on the "red" t-shirt, then?', "What's on the red t shirt then"),
        ("Is x>-5.5 or 20%?", "Is x > - 5.5 or 20 %"),
        ("Is it B- or C++ at 3:30?", "Is it B - or C + + at 3:30"),
        ("¿Qué es ❤️?", "Qué es ❤️"),
        ("这个T恤是red吗？", "这 个 T 恤 是 red 吗"),
        ("นี่สีอะไร", "นี่ สี อ ะ ไ ร"),
        ("ما هذا؟", "ما هذا"),
    ],
)
def test_a_question_splits_into_words_and_symbols(question, expected):
    assert tokens(question) == expected.split()


def test_questions_that_differ_get_different_ids_and_two_forms_of_an_accent_the_same():
    questions = [*(example.question for example in zoo.read(CASE / "train.csv")), "Is x > 5?", "Is x < 5?", "caf\u00e9"]
    tokenizer = zoo.WordTokenizer()
    tokenizer.grow(questions)
    assert tokens(questions[0]) == json.loads((CASE / "expected.json").read_bytes())["first"]["words"]
    assert len({tuple(tokenizer.encode_question(question).ids) for question in questions}) == len(questions)
    assert tokenizer.UNKNOWN not in tokenizer.encode_question("什么颜色的水壶? Cafe\u0301").ids


def test_a_stored_vocabulary_keeps_its_rule_through_growing_and_saving(tmp_path):
    zoo.WordTokenizer().save(tmp_path)
    assert tokens("x > 5", zoo.WordTokenizer(tmp_path)) == ["x", ">", "5"]
    (tmp_path / "words.json").write_text('["x"]')
    tokenizer = zoo.WordTokenizer(tmp_path)
    tokenizer.grow(["x > 5"])
    tokenizer.save(tmp_path)
    assert zoo.WordTokenizer(tmp_path).encode_question("x > 5").ids == [4, 5]

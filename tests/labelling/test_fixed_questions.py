"""Models that keep to a question's type, and that know the questions they were trained on."""

import json
from dataclasses import replace

import pytest
import small_vlms
from PIL import Image

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
CLASSIFIER = "vit+embed+product+classifier"
TYPED = [
    zoo.Question("colour", "What colour?", choices=["red", "blue"]),
    zoo.Question("lit", "Is it lit?", "yes/no"),
    zoo.Question("count", "How many?", "integer"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One's own wide table, and a run that was trained on it with no option."""
    folder, lines = tmp_path_factory.mktemp("fixed"), ["photo,colour,lit,count"]
    (folder / "photos").mkdir()
    for n in range(8):
        Image.effect_noise((16, 16), 60).save(folder / "photos" / f"{n}.png")
        lines.append(f"photos/{n}.png,{('red', 'blue')[n % 2]},{('yes', 'no')[n % 2]},{(3, 40)[n % 2]}")
    (folder / "own.csv").write_text("\n".join(lines))
    zoo.train(CLASSIFIER, folder / "own.csv", out=folder / "run", tiny=True, epochs=1)
    return folder


def prepared(name, *sets):
    model = zoo.build(name, tiny=True, device="cpu")
    for rows in sets:
        model.prepare(zoo.Dataset(rows))
    return model


def test_a_photo_alone_is_answered_by_name_and_another_question_is_refused(folder, cli):
    model, photo = zoo.load(folder / "run"), folder / "photos" / "0.png"
    own = {"colour": ("free", {"red", "blue"}), "lit": ("yes/no", {"yes", "no"}), "count": ("integer", {"3", "40"})}
    assert {name: (each.type, set(each.choices)) for name, each in model.questions.items()} == own
    answers = model.ask(photo)
    for name, answer in answers.items():
        assert {answer.text, *(other.text for other in answer.alternatives)} == own[name][1]
        assert model.ask(photo, name.upper()).text == answer.text
    shown = json.loads(cli("ask", folder / "run", photo, "--json")[1])
    assert {each["name"]: each["text"] for each in shown} == {name: each.text for name, each in answers.items()}
    for place in ([photo], [folder / "photos", "--out", folder / "refused.csv"]):
        status, _, error = cli("ask", folder / "run", *place, "Why?")
        assert status == 2 and "not trained for the question 'Why?'" in error
    status, out, _ = cli("ask", folder / "run", folder / "photos", "--out", folder / "all.csv", "--wide")
    assert status == 0 and "yes (" in out and len(zoo.read(folder / "all.csv")) == 24
    rows = [{"image": photo, "question": question, "answer": "red"} for question in ("colour", "Why?")]
    assert zoo.evaluate(model, rows, metrics=()).predictions[0].text == answers["colour"].text


def test_only_a_model_that_has_learnt_nothing_but_named_questions_refuses(folder):
    named = list(zoo.read(folder / "own.csv"))
    unnamed = [replace(each, definition=None, choices=()) for each in named]
    many = [replace(each, question=f"What is {each.id}?") for each in unnamed]
    for name, sets, count, foreign in [
        (CLASSIFIER, [unnamed], 3, True),
        (CLASSIFIER, [many], 0, False),
        (CLASSIFIER, [many, named], 3, False),
        (CLASSIFIER, [named + many], 3, False),
        ("blip-vqa", [named], 3, False),
    ]:
        model = prepared(name, *sets)
        assert (len(model.questions), model.ask(named[0].photo, "Why?", max_tokens=2).foreign) == (count, foreign)


@pytest.mark.usefixtures("short_answers")
@pytest.mark.parametrize("kind", ["chat", "blip-vqa", "classifier"])
def test_every_kind_of_model_keeps_to_the_type(kind, folder, tmp_path):
    if kind == "chat":
        small_vlms.write("LLaVA", tmp_path)
        model = zoo.load(tmp_path)
    else:
        rows = [replace(each, question=f"{each.id}?", definition=None) for each in zoo.read(folder / "own.csv")]
        model = prepared(CLASSIFIER if kind == "classifier" else kind, rows)
    colour, lit, count = model.ask(folder / "photos" / "0.png", TYPED)
    assert colour.text in ("red", "blue") and lit.text in ("yes", "no") and count.text.isdecimal()
    assert lit.confidence + sum(other.confidence for other in lit.alternatives) == pytest.approx(1)
    assert model.ask(folder / "photos" / "0.png", TYPED[1], min_confidence=1).abstained
    unlisted = model.ask(folder / "photos" / "0.png", zoo.Question("size", "How big?", choices=["small", "large"]))
    assert unlisted.text in (("",) if kind == "classifier" else ("small", "large"))


def test_a_written_count_may_lie_beyond_the_ranked_ones(folder):
    rows = [replace(each, question="How many?", answers=("135",), choices=()) for each in zoo.read(folder / "own.csv")]
    rows = [replace(each, definition=None) for each in rows]
    model = zoo.train("none+embed+none+gru", rows, tiny=True, epochs=12, lr=0.1).model
    assert model.ask(rows[0].photo, TYPED[2]).text == "135"

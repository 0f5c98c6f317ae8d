"""The ways to answer, for a head that picks and a head that writes."""

import json

import numpy as np
import pytest
from PIL import Image

import zoo

COLOURS = {"red": "red", "blue": "navy, dark", "green": "green"}
QUESTION = "hue 1?"
NAMES = ["vit+gru+coattn+classifier", "vit+gru+coattn+gru"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for colour in COLOURS:
        Image.new("RGB", (48, 32), colour).save(folder / f"{colour}.png")
    return {colour: folder / f"{colour}.png" for colour in COLOURS}


@pytest.fixture(scope="module", params=NAMES)
def run(request, photos, tmp_path_factory):
    rows = [
        {"image": str(photos[colour]), "question": f"hue {number}?", "answer": answer}
        for number in range(60)
        for colour, answer in COLOURS.items()
    ]
    out = tmp_path_factory.mktemp("runs") / "run"
    with pytest.warns(zoo.ZooWarning, match="in the training data too"):
        return zoo.train(request.param, rows, val=rows[:3], out=out, tiny=True, epochs=1, batch_size=4, lr=1e-2)


def ranking(answer):
    return [(answer.text, answer.confidence), *answer.alternatives]


def test_the_top_answers_differ_and_come_likeliest_first(run, photos):
    answer = run.model.ask(photos["blue"], QUESTION, top=3)
    texts, confidences = zip(*ranking(answer), strict=True)
    assert texts[0] == str(answer) == "navy, dark"
    assert len(set(texts)) == 3
    assert list(confidences) == sorted(confidences, reverse=True)
    assert 0.5 < sum(confidences) <= 1 + 1e-5


def test_asking_for_alternatives_leaves_the_answer_as_it_is(run, photos):
    alone, among = (run.model.ask(photos["red"], QUESTION, top=top) for top in (1, 3))
    assert ranking(alone) == [("red", pytest.approx(among.confidence, rel=1e-4))]


def test_choices_share_the_probabilities_that_the_search_gives_them(run, photos):
    found = dict(ranking(run.model.ask(photos["blue"], QUESTION, beams=3)))
    choices = list(found)[1::-1]
    ranked = ranking(run.model.ask(photos["blue"], QUESTION, choices=choices))
    total = sum(found[choice] for choice in choices)
    assert dict(ranked) == pytest.approx({choice: found[choice] / total for choice in choices}, rel=1e-3)
    assert ranked[0][1] >= ranked[1][1]


def test_several_questions_encode_the_photo_once_and_get_their_own_answers(run, monkeypatch):
    photo = np.random.default_rng(0).integers(256, size=(32, 48, 3), dtype=np.uint8)
    questions, encoded = ["hue 1 2 3 4?", "hue?", "5 hue 6?"], []
    monkeypatch.setenv("ZOO_CACHE", str(run.folder.parent / "cold"))
    run.model.ask(photo[:8], "hue?")  # a new cache begins with the encoder's probe picture
    hook = run.model.image.register_forward_hook(lambda _, inputs, regions: encoded.append(len(regions.mask)))
    together = run.model.ask(photo, questions)
    hook.remove()
    assert encoded == [1]
    for question, answer in zip(questions, together, strict=True):
        alone = run.model.ask(photo, question)
        assert (answer.question, answer.text) == (question, alone.text)
        assert answer.confidence == pytest.approx(alone.confidence, rel=1e-4)


def test_a_choice_outside_a_classifiers_list_is_named(photos):
    model = zoo.build(NAMES[0], tiny=True)
    model.prepare([{"image": str(photos["red"]), "question": QUESTION, "answer": "red"}])
    with pytest.warns(zoo.ZooWarning, match="untrained"), pytest.raises(zoo.ZooError, match="lacks 'pink'"):
        model.ask(photos["red"], QUESTION, choices=["pink", "Red"], min_confidence=0.9)
    with pytest.warns(zoo.ZooWarning, match="untrained"), pytest.raises(zoo.ZooError, match="Did you mean 'red'"):
        model.ask(photos["red"], QUESTION, choices=["redd"])


@pytest.mark.parametrize("options", [{"top": 0}, {"choices": "red"}, {"choices": []}, {"choices": ["red", " "]}])
def test_senseless_options_are_refused(options, photos):
    with pytest.raises(zoo.ZooError, match=f"{next(iter(options))} must be"):
        zoo.build(NAMES[1], tiny=True).ask(photos["red"], QUESTION, **options)


def test_the_command_prints_each_question_with_its_answer(run, photos, cli):
    status, out, _ = cli("ask", run.folder, photos["green"], QUESTION, "[b]hue[/b] 2?")
    lines = out.splitlines()
    assert (status, lines[0], lines[2]) == (0, QUESTION, "[b]hue[/b] 2?")
    assert lines[1].startswith("  green (") and " or " in lines[1]


def test_the_command_ranks_choices_and_writes_only_json(run, photos, cli):
    status, out, _ = cli("ask", run.folder, photos["blue"], QUESTION, "--choices", 'red, "navy, dark"', "--json")
    [record] = json.loads(out)
    assert (status, record["question"], record["text"]) == (0, QUESTION, "navy, dark")
    assert record["alternatives"] == [{"text": "red", "confidence": pytest.approx(1 - record["confidence"])}]


def test_the_command_draws_every_question_in_one_picture(run, photos, cli, tmp_path):
    for count in (1, 3):
        status, _, _ = cli(
            "ask", run.folder, photos["red"], *[QUESTION] * count, "--attention", tmp_path / f"{count}.png"
        )
        assert status == 0
    with Image.open(tmp_path / "1.png") as one, Image.open(tmp_path / "3.png") as three:
        assert three.height == pytest.approx(3 * one.height, rel=0.05)


def test_the_command_takes_several_photos_or_none(run, photos, cli):
    for names in (["red", "blue"], []):
        shown, questions = [photos[name] for name in names], [QUESTION, "is it in red.png"]
        records = json.loads(cli("ask", run.folder, *shown, *questions, "--json")[1])
        expected = [pytest.approx(answer.confidence, abs=1e-4) for answer in run.model.ask(shown, questions)]
        assert [record["confidence"] for record in records] == expected
    assert cli("ask", run.folder, "hue")[1].startswith("hue\n  ")


@pytest.mark.parametrize("run", NAMES[1:], indirect=True)
def test_the_command_samples_by_its_seed_and_prints_before_the_answer_is_whole(run, photos, cli, monkeypatch):
    options = {"temperature": 50, "top_p": 0.99, "max_tokens": 8}
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    answers = {seed: run.model.ask(photos["red"], QUESTION, seed=seed, **options).text for seed in range(20)}
    seed = max(answers, key=lambda seed: len(answers[seed].split()))
    pieces = []
    monkeypatch.setattr("zoo.cli.ask.show_piece", pieces.append)
    cli("ask", run.folder, photos["red"], QUESTION, *flags, "--seed", seed)
    assert len(pieces) > 2 and "".join(pieces[:-1]) == f"{QUESTION}\n  {answers[seed]}"


def test_the_commands_mistakes_are_one_message(run, photos, cli):
    for arguments, message in [
        (["gone.jpg", QUESTION], "Cannot open the photo gone.jpg"),
        ([photos["red"], "gone b.jpg", QUESTION], "Cannot open the photo gone b.jpg"),
        ([photos["red"], " "], "The question is empty"),
        ([photos["red"], QUESTION, " "], "The question is empty"),
        ([photos["red"]], "There is no question"),
        ([photos["red"], photos["blue"]], "There is no question"),
        ([QUESTION, photos["red"]], "Put the photos first"),
        ([photos["red"], QUESTION, "--top-p", 0.5], "Add --temperature"),
        ([QUESTION, "--attention", "out.png"], "none is given"),
        ([photos["red"], QUESTION, "--choices", ""], "choices must be"),
        ([photos["red"], QUESTION, "--attention", "out.txt"], ".png or .jpg"),
        ([photos["red"], QUESTION, "--attention", photos["red"]], "would overwrite the photo"),
    ]:
        status, out, error = cli("ask", run.folder, *arguments)
        assert (status, out, len(error.splitlines())) == (2, "", 1)
        assert message in error


def test_the_list_marks_what_is_trained(cli):
    trained = {entry["name"] for entry in json.loads(cli("list", "--json")[1]) if entry["trained"]}
    assert {"blip-vqa", "smolvlm"} <= trained and "vggpt2" not in trained
    assert {line.split()[1] for line in cli("list")[1].splitlines() if "[trained]" in line} == trained

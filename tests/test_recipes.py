"""The recipes in tiny form, and the training features that their papers use."""

import base64
import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import zoo

RECIPES = yaml.safe_load((Path(__file__).parents[1] / "registry.yaml").read_bytes())["recipe"]
ROWS = [("What color is it?", "red"), ("Is it a big dog?", "no"), ("What is it?", "a small cat")]
VOTES = ("cat", "a big cat", "cat", "one very big cat", "cat", "big cat")


def split(name, rows=ROWS):
    """Each question about a photo of its own."""
    examples = []
    for number, (question, answers) in enumerate(rows):
        pixels = np.random.default_rng([number, *name.encode()]).integers(256, size=(40, 48, 3), dtype=np.uint8)
        photo, answers = zoo.Photo(pixels, id=f"{name}{number}"), (answers,) if isinstance(answers, str) else answers
        examples.append(zoo.Example(id=photo.id, photo=photo, question=question, answers=answers))
    return zoo.Dataset(examples)


TRAIN, VAL = split("train"), split("val", ROWS[:1])


def train(name, data=TRAIN, **settings):
    return zoo.train(name, data, val=VAL, **{"tiny": True, "epochs": 1, **settings})


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_trains_with_its_settings_and_answers(recipe, tmp_path, needed_files):
    model = zoo.build(recipe + needed_files.get(recipe, ""), tiny=True)
    model.prepare(TRAIN)
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    run = train(model, out=tmp_path / "run")
    assert any(not torch.equal(weight, before[name]) for name, weight in model.named_parameters())
    assert math.isfinite(run.history[0]["loss"])
    used = json.loads((tmp_path / "run" / "run.json").read_bytes())["identity"]["settings"]
    assert used == used | RECIPES[recipe].get("training", {}) | {"epochs": 1}
    assert 0 < run.model.ask(VAL[0].photo, "What is it?", max_tokens=2).confidence <= 1


@pytest.fixture
def needed_files(tmp_path):
    """The files that a recipe cannot do without."""
    regions, answers = tmp_path / "regions.tsv", tmp_path / "answers.json"
    answers.write_text(json.dumps(["red", "no"]))
    boxes, features = np.float32([[0, 0, 20, 20], [10, 10, 48, 40]]), np.float32(np.arange(16) / 16)
    blobs = "\t".join(base64.b64encode(each.tobytes()).decode() for each in (boxes, features))
    regions.write_text("".join(f"{each.photo.id}\t48\t40\t2\t{blobs}\n" for each in (*TRAIN, *VAL)))
    return {"lxmert-vqa": f"(features={regions},answers={answers})"}


def test_the_curriculum_puts_a_blind_models_decoder_under_lxmert(tmp_path):
    blind = train("seq2seq", out=tmp_path / "blind", epochs=2).model.head
    second = split("second", [("What is it?", "a red ball")])
    head = train("lxg", second, start_from={"head": tmp_path / "blind"}, lr=1e-6).model.head
    known = len(blind.tokenizer)
    assert head.tokenizer.words == [*blind.tokenizer.words, "ball"]
    close = {"atol": 1e-5, "rtol": 0}
    torch.testing.assert_close(head.network.state_dict(), blind.network.state_dict(), **close)
    torch.testing.assert_close(head.embedding.weight[:known], blind.embedding.weight, **close)
    torch.testing.assert_close(head.output.weight[:known], blind.output.weight, **close)
    with pytest.raises(zoo.ZooError, match="gru, which cannot start this meshed"):
        train("vlm-3", start_from={"head": tmp_path / "blind"})


def taught(head, **settings):
    """How often each answer was a target, for one question with the references `VOTES`."""
    model, counts = zoo.build(f"none+gru+none+{head}", tiny=True), Counter()

    def record(module, arguments):
        targets = arguments[0].targets
        if targets.tokens is None:
            counts.update(dict(zip(model.answers, targets.votes.sum(0).int().tolist(), strict=True)))
        else:
            rows = zip(targets.tokens.ids.tolist(), targets.tokens.lengths, strict=True)
            counts.update(model.head.tokenizer.decode(ids[:length]) for ids, length in rows)

    model.register_forward_pre_hook(lambda module, arguments: record(module, arguments) if module.training else None)
    train(model, split("votes", [("What is it?", VOTES)] * settings.pop("copies", 1)), **settings)
    return counts


@pytest.mark.parametrize("head", ["classifier", "gru"])
def test_the_choice_of_target(head):
    assert taught(head) == Counter(VOTES if head == "classifier" else ["cat"])
    assert taught(head, target="commonest") == Counter(["cat"])
    assert taught(head, target="longest", longest=2) == Counter(["one very big cat", "a big cat"])


@pytest.mark.parametrize("head", ["classifier", "gru"])
def test_a_random_target_is_drawn_by_votes_each_epoch(head):
    once = taught(head, target="random", copies=60)
    twice = taught(head, target="random", copies=60, epochs=2)
    assert (once.total(), twice.total(), set(twice)) == (60, 120, set(VOTES))
    assert twice["cat"] == pytest.approx(60, abs=18)
    assert twice != once + once


def test_vggpt2_writes_its_own_question_and_answer():
    data = split("own", [("Is it red?", "yes"), ("Is it red?", "yes")])
    model = zoo.build("vggpt2", tiny=True)
    model.prepare(data)
    optimiser, batch = (
        torch.optim.Adam([each for each in model.parameters() if each.requires_grad], 1e-2),
        model.collate(data),
    )
    for _ in range(40):
        optimiser.zero_grad()
        model.train()(batch).loss.backward()
        optimiser.step()
    assert model.ask(data[0].photo, "").text == "Is it red? yes"
    assert model.ask(data[0].photo, "Is it red?").text == "yes"
    with pytest.raises(zoo.ZooError, match="question is empty"):
        zoo.build("none+gpt2+none+genhead", tiny=True).ask(data[0].photo, "")


GLOVE = "the 9 9 9\nwhat 0.1 0.2 0.3\nis a 7 7 7\ndog -1 0.5 2e-1\nball 4 5 6\n"


def with_glove(file, options="embedding=3"):
    return f"none+lstm(glove={file},dim=8,{options})+none+classifier(hidden=8)"


def vector(model, word, table="embedding"):
    return getattr(model.text, table).weight[model.text.tokenizer.words.index(word)].tolist()


@pytest.fixture
def glove(tmp_path):
    (file := tmp_path / "glove.txt").write_text(GLOVE)
    return file


@pytest.mark.parametrize("header", ["", "5 3\n"])
def test_glove_starts_the_words_that_it_has(glove, header):
    glove.write_text(header + GLOVE)
    model = zoo.build(with_glove(glove))
    model.prepare(TRAIN)
    assert vector(model, "what") + vector(model, "dog") == pytest.approx([0.1, 0.2, 0.3, -1, 0.5, 0.2])
    assert vector(model, "is") != [7, 7, 7]  # that line is of the word "is a"
    torch.nn.init.ones_(model.text.embedding.weight)
    model.prepare(split("more", [("What ball?", "red")]))
    assert (vector(model, "what"), vector(model, "ball")) == ([1, 1, 1], [4, 5, 6])


@pytest.mark.parametrize("mode", ["start", "fixed", "beside"])
def test_glove_modes_and_a_saved_model_needs_no_file(glove, tmp_path, mode):
    table = "beside" if mode == "beside" else "embedding"
    trained = train(with_glove(glove, f"embedding=3,glove_mode={mode}"), tiny=False, out=tmp_path / "run").model
    glove.unlink()
    model = zoo.load(tmp_path / "run")
    assert vector(model, "dog", table) == pytest.approx([-1, 0.5, 0.2], abs=0.01)
    assert (vector(model, "dog", table) == pytest.approx([-1, 0.5, 0.2])) == (mode != "start")
    assert model.ask(VAL[0].photo, "A dog?") == trained.ask(VAL[0].photo, "A dog?")


@pytest.mark.parametrize("tiny", [False, True])
def test_a_real_glove_file(shared, tiny):
    file = shared / "formats" / "glove.500.50d.txt"
    model = zoo.build(with_glove(file, "limit=20" if tiny else "embedding=50"), tiny=tiny)
    model.prepare(TRAIN)
    (line,) = [line for line in file.read_text(encoding="utf-8").splitlines() if line.startswith("what ")]
    assert vector(model, "what") == pytest.approx([float(each) for each in line.split()[1 : 25 if tiny else 51]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "There is no GloVe file"),
        (b"", "at line 1"),
        (b"PK\x03\x04\xff\xfe\x00", "UTF-8 text"),
        (b"question,answer\nWhat is it?,cat\n", "a word and the same count of numbers"),
        (b"the 1 2\nwhat 3 4\n", "2 wide.*Give it embedding=2"),
    ],
)
def test_a_wrong_glove_file_is_refused_before_a_run_starts(tmp_path, content, message):
    if content is not None:
        (tmp_path / "glove.txt").write_bytes(content)
    with pytest.raises(zoo.ZooError, match=message):
        train(with_glove(tmp_path / "glove.txt"), tiny=False, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("line", "message"), [("it 1 2", "at line 6"), ("it 1 x 3", "at line 6"), ("it 1 nan 3", "'it' is not finite")]
)
def test_a_damaged_glove_line_is_named(glove, line, message):
    glove.write_text(GLOVE + line)
    with pytest.raises(zoo.ZooError, match=message):
        zoo.build(with_glove(glove)).prepare(TRAIN)


def test_a_glove_file_with_none_of_the_words_is_refused(glove):
    with pytest.raises(zoo.ZooError, match="none of the training data's words"):
        zoo.build(with_glove(glove)).prepare(split("other", [("Quelle couleur?", "rouge")]))

"""Typed questions about a folder, and the user's corrections of the table."""

import csv
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

import zoo

pytestmark = pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
QUESTIONS = """name;question;type;choices
colour;What colour is it?;;red|green|<b>blue</b>
lit;Is it lit?;Yes/No;
count;How many?;integer;
"""
LAYOUTS = pytest.mark.parametrize("wide", [False, True])


class Chat:
    """Replies in sentences, as a server does, and gives no count for the first photo."""

    chat = True

    def __init__(self, name="chat", meanwhile=None):
        self.name, self.asked, self.meanwhile = name, [], meanwhile

    def ask_many(self, examples):
        self.asked += [each.photo.id for each in examples]
        if self.meanwhile:
            self.meanwhile.pop()()
        return [self.reply(each, each.photo.image().getpixel((0, 0))[0]) for each in examples]

    def reply(self, example, number):
        text = "There are many people." if number == 0 else f"There are {number} people."
        text = "It is red." if example.choices else "Yes, it is." if "yes or no" in example.question else text
        return zoo.Answer(text=text, confidence=1 - number / 100)


def add(*numbers):
    for number in numbers:
        Image.new("RGB", (8, 8), (number, 0, 0)).save(f"photos/{number}.png")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    (tmp_path / "work" / "photos").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    Path("questions.csv").write_text(QUESTIONS)
    add(0, 1, 2, 3)


def ask(model=None, **options):
    return zoo.ask_folder(model or Chat(), "photos", "questions.csv", out="answers.csv", **options)


def rows(name="answers.csv"):
    lines = Path(name).read_text("utf-8-sig").splitlines()
    return list(csv.DictReader(lines, delimiter=";" if ";" in lines[0] else ","))


def save(records, encoding="utf-8-sig"):
    """As a spreadsheet in Europe does."""
    with Path("answers.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for each in records for name in each)), delimiter=";")
        writer.writeheader()
        writer.writerows(records)


def correct(photo, name, answer, **more):
    for row in (records := rows()):
        if row["image"] == f"photos/{photo}.png" and row.get("question_name", name) == name:
            row |= {"answer" if "answer" in row else name: answer, **more}
    save(records)


def users():
    return {(e.photo.id, e.definition.name): e.answer for e in zoo.read("answers.csv") if e.fields["origin"] == "user"}


@LAYOUTS
def test_answers_have_their_type_and_reach_the_reader_with_it(wide):
    outcome = ask(wide=wide)
    assert {name: (each.answers, each.empty) for name, each in outcome.tally.items()} == {
        "colour": ({"red": 4, "green": 0, "<b>blue</b>": 0}, 0),
        "lit": ({"yes": 4, "no": 0}, 0),
        "count": ({"1": 1, "2": 1, "3": 1}, 1),
    }
    assert [each["answer"] for each in rows("answers.skipped.csv")] == ["There are many people."]
    assert len(rows()) == (4 if wide else 12) and len(data := zoo.read("answers.csv")) == 11
    assert {each.definition for each in data} == {
        zoo.Question("colour", "What colour is it?", choices=["red", "green", "<b>blue</b>"]),
        zoo.Question("lit", "Is it lit?", "yes/no"),
        zoo.Question("count", "How many?", "integer"),
    }
    page = Path("answers.review.html").read_text()
    assert "<b>blue" not in page and page.count("data:image/jpeg") == 12
    first = int(page.partition("<b>Row ")[2].partition("<")[0])
    assert rows()[first - 2]["image"] == "photos/3.png"


@pytest.mark.parametrize(
    ("kind", "replies"),
    [
        (
            "yes/no",
            {"Yes.": "yes", "**No**, it is not.": "no", "No idea.": "", "Yes and no.": "", "There is no way.": ""},
        ),
        ("integer", {"Two.": "2", "There are 135 cars.": "135", "none": "0", "There is no one.": "0", "twelve": "12"}),
        ("integer", dict.fromkeys(["3 or 4", "More than 10", "2.5", "One of them.", "No idea", "two dozen"], "")),
    ],
)
def test_a_reply_is_read_and_never_guessed(kind, replies):
    class Echo(zoo.Predictor):
        name = "echo"

        def ask_many(self, examples):
            return [each.question for each in examples]

    answers = Echo().ask("photos/0.png", [zoo.Question("q", reply, kind) for reply in replies])
    assert {each.question: each.text for each in answers} == replies


@LAYOUTS
def test_a_spreadsheets_edits_are_kept_and_only_new_photos_are_asked(wide):
    ask(wide=wide)
    correct(0, "count", "3.0", note="-5")
    correct(1, "lit", "No")
    correct(2, "lit", "Yes")  # only its spelling
    correct(2, "count", "2,0")
    save([dict(reversed(row.items())) for row in reversed(rows()) if row["image"] != "photos/3.png"], "utf-16")
    add(4)
    for model, asked in ((Chat(), ["4"] * 3), (Chat(), [])):
        outcome = ask(model)
        assert (model.asked, outcome.corrected, outcome.deleted) == (asked, 2, 3)
        assert users() == {("0", "count"): "3", ("1", "lit"): "no"}
        assert list(dict.fromkeys(row["image"][7] for row in rows())) == list("2104")
        assert [row["note"] for row in rows() if row["note"]] == ["-5"]
    ask(wide=not wide)
    assert (ask().deleted, len(users())) == (3, 2) and any(row["note"] == "-5" for row in rows())
    save([*rows(), {"image": "photos/3.png"} | ({"question_name": "lit"} if wide else {})])
    assert ask().deleted == (2 if wide else 0)
    Path("answers.csv").unlink()
    assert (ask().deleted, len(users())) == (0, 2)


@LAYOUTS
def test_an_edit_outlives_its_photos_name_its_question_and_the_model(wide):
    ask(wide=wide)
    correct(1, "colour", "green")
    shutil.copy("photos/1.png", "photos/twin.png")
    Path("photos/1.png").rename("photos/renamed.png")
    ask()
    assert users() == {("renamed", "colour"): "green"}
    Path("photos/renamed.png").rename("away.png")
    assert ask().set_aside == 1 and not users() and rows("answers.skipped.csv")[-1]["answer"] == "green"
    Path("away.png").rename("photos/back.png")
    for changed in (QUESTIONS.replace("green|", ""), QUESTIONS.replace("colour", "size")):
        Path("questions.csv").write_text(changed)
        assert ask().set_aside == 1 and not users()
    Path("questions.csv").write_text(QUESTIONS.replace("What", "Which"))
    assert "reworded" in ask().notes[0]
    Path("questions.csv").write_text(QUESTIONS.replace("What", "Which").replace("colour;", "hue;"))
    correct(2, "lit", "no")
    with pytest.raises(zoo.ZooError, match="--relabel"):
        ask(Chat("other"))
    ask(other := Chat("other"), relabel=True)
    assert users() == {("back", "hue"): "green", ("2", "lit"): "no"} and other.asked.count("2") == 2
    Image.new("RGB", (9, 9), (2, 0, 0)).save("photos/2.png")
    assert "has changed" in ask(other).notes[0] and len(users()) == 2


@LAYOUTS
def test_a_wrong_correction_names_its_row_and_changes_nothing(wide):
    ask(wide=wide)
    correct(1, "count", "lots")
    before, message = Path("answers.csv").read_bytes(), "'count' takes a whole number, not 'lots'"
    with pytest.raises(zoo.ZooError, match=f"Row {3 if wide else 7} .*{message}"):
        ask()
    assert Path("answers.csv").read_bytes() == before
    assert [each.row for each in zoo.read("answers.csv") if message in str(each.problem)] == [3 if wide else 7]


def test_an_edit_saved_while_the_model_works_is_kept():
    ask()
    add(4)
    ask(Chat(meanwhile=[lambda: correct(1, "lit", "no")]))
    assert users() == {("1", "lit"): "no"}


def test_a_kill_at_any_write_loses_no_edit_and_invents_none(tmp_path, monkeypatch):
    ask()
    correct(1, "lit", "no")
    correct(2, "lit", "no")
    Path("photos/2.png").rename(tmp_path / "2.png")
    add(4)
    copies, replace = [], os.replace

    def snapshot(source, target):
        copies.append(shutil.copytree(".", tmp_path / f"killed-{len(copies)}"))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", snapshot)
        ask()
    assert len(copies) > 5
    for killed in copies:
        monkeypatch.chdir(killed)
        correct(3, "count", "9")
        shutil.copy(tmp_path / "2.png", "photos")
        assert ask().deleted == 0
        assert users() == {("1", "lit"): "no", ("2", "lit"): "no", ("3", "count"): "9"}, killed.name


def test_a_table_of_an_earlier_release_takes_corrections(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "stored" / "release-2", tmp_path / "left"))
    correct("red", "", '["=red"]')
    assert zoo.ask_folder("run/best", "photos", "What colour?", out="answers.csv").corrected == 1
    found = [(each.answer, each.fields["origin"][:5]) for each in zoo.read("answers.csv")]
    assert found == [("a green square", "model"), ("=red", "user")]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("Is it lit?", "no table of questions"),
        ("name,question,type\na,A?,colour", "Row 2 .* no type 'colour'"),
        ("name,question,choices\na,A?,red,blue", "Row 2 .* bars between"),
        ("name,question,choices\na,A?,red|Red", "different choices"),
        ("name,question\na,A?\nA,B?", "own name"),
    ],
)
def test_a_faulty_table_of_questions_is_refused(table, message):
    Path("questions.csv").write_text(table)
    with pytest.raises(zoo.ZooError, match=message):
        ask()


def test_ones_own_wide_table_is_read_only_where_it_has_one_reading():
    records = [{"photo": f"{n}.png", "colour": "red", "damaged": "no" * (n > 0), "patient": n % 3} for n in range(30)]
    data = zoo.read(records, columns="group=patient")
    assert (len(data), {each.question for each in data}, data[-1].group) == (59, {"colour", "damaged"}, "2")
    serials = [each | {"serial": f"s{n}"} for n, each in enumerate(records)]
    with pytest.raises(zoo.AmbiguityError, match="'serial'"):
        zoo.read(serials)
    assert len(zoo.read(serials, columns="questions=colour")) == 30
    with pytest.raises(zoo.ZooError, match="no column 'question'"):
        zoo.read([{"photo": f"{n}.png", "q": "Why?", "a": "no"} for n in range(3)])

"""`zoo ask MODEL FOLDER QUESTION... --out FILE`."""

import base64
import csv
import json
import shutil
import zlib

import numpy as np
import pytest
import small_vlms
import torch
from PIL import Image

import zoo

COLOURS = {"red": "=1+1", "lime": "-5", "blue": "['navy', 'dark']", "yellow": 'a "b", ü'}
QUESTIONS = ["What hue?", "=cmd|hue"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model whose answers are awkward to write down."""
    torch.manual_seed(0)
    rows = [
        zoo.Example(id=colour, photo=zoo.Photo(Image.new("RGB", (8, 8), colour)), question="hue", answers=(answer,))
        for colour, answer in COLOURS.items()
    ]
    model = zoo.build("vit+embed+product+classifier", tiny=True, device="cpu")
    model.prepare(zoo.Dataset(rows))
    with torch.no_grad():
        model.text.embedding.weight.zero_()
    optimiser, batch = torch.optim.Adam(model.train().head.parameters(), 0.03), model.collate(rows)
    for _ in range(60):
        optimiser.zero_grad()
        model(batch).loss.backward()
        optimiser.step()
    return model.save(tmp_path_factory.mktemp("models") / "model")


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "@photos" / "more").mkdir(parents=True)
    for name in ("red.png", "lime.PNG", "more/blue.png", "more/yellow.bmp"):
        Image.new("RGB", (8, 8), name.split("/")[-1].split(".")[0]).save(tmp_path / "@photos" / name)
    return tmp_path / "@photos"


@pytest.fixture
def ask(cli, saved, photos):
    def run(*options, questions=QUESTIONS):
        status, out, error = cli("ask", saved, photos, *questions, "--out", "answers.csv", "--json", *options)
        return json.loads(out) if status == 0 else error

    return run


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_reads_back_as_the_answers_and_holds_no_formula(ask, cli, tmp_path):
    assert ask()["answers"] == 8
    data = zoo.read("answers.csv")
    assert {(row.photo.id, row.question, row.answers) for row in data} == {
        (colour, question, (answer,)) for colour, answer in COLOURS.items() for question in QUESTIONS
    }
    assert all(row.fields["origin"].startswith("model-labelled by vit+") for row in data)
    written = {cell for row in cells(tmp_path / "answers.csv") for cell in row.values()}
    assert {cell for cell in written if cell.startswith(tuple("=+-@"))} == {"-5"}
    assert json.loads(cli("data", "answers.csv", "--json")[1])["problems"] == []


def test_unreadable_files_are_listed_and_spoil_nothing(ask, photos, tmp_path):
    whole = (photos / "red.png").read_bytes()
    start, end = whole.index(b"IDAT"), whole.index(b"IEND") - 8
    noise = b"IDAT".ljust(end - start, b"\xff")  # under a true checksum, so that only decoding finds it out
    (photos / "noise.png").write_bytes(whole[:start] + noise + zlib.crc32(noise).to_bytes(4) + whole[end + 4 :])
    for name in ("empty.jpg", "notes.txt", "._red.png"):
        (photos / name).touch()
    outcome = ask()
    bad = {str(photos / "noise.png"), str(photos / "empty.jpg"), str(photos / "notes.txt")}
    assert (outcome["answers"], set(outcome["unreadable"])) == (8, bad)
    assert {row["image"] for row in cells(tmp_path / "answers.skipped.csv")} == bad
    for name in ("noise.png", "empty.jpg", "notes.txt"):
        (photos / name).unlink()
    assert ask()["reused"] == 8 and not (tmp_path / "answers.skipped.csv").exists()


def test_a_linked_subfolder_is_said_to_be_left_out(ask, photos, tmp_path):
    (photos / "linked").symlink_to(shutil.copytree(photos / "more", tmp_path / "elsewhere"))
    assert ask()["answers"] == 8
    (row,) = cells(tmp_path / "answers.skipped.csv")
    assert row["image"] == str(photos / "linked") and "link to another folder" in row["reason"]


def test_answers_from_a_features_file_that_has_changed_are_not_reused(photos, tmp_path):
    def ask_with(value):
        blobs = "\t".join(base64.b64encode(np.float32(each)).decode() for each in ([0, 0, 8, 8], [value] * 4))
        (tmp_path / "f.tsv").write_text("".join(f"{name}\t8\t8\t1\t{blobs}\n" for name in COLOURS))
        torch.manual_seed(0)
        model = zoo.build(f"features(path={tmp_path / 'f.tsv'})+embed+product+classifier", tiny=True)
        model.prepare([zoo.Example(id=0, photo=zoo.Photo(photos / "red.png"), question="Hue?", answers=("red",))])
        model.trained = True
        return zoo.ask_folder(model, photos, ["Hue?"], out=tmp_path / "answers.csv")

    assert ask_with(0).answers == ask_with(0).reused == 4
    with pytest.raises(zoo.ZooError, match=r"the content of .*f\.tsv was"):
        ask_with(1)


def test_a_killed_run_goes_on_from_its_last_whole_answer(ask, tmp_path):
    ask()
    table, journal = tmp_path / "answers.csv", tmp_path / "answers.journal.jsonl"
    whole, lines = table.read_bytes(), journal.read_text().splitlines()
    table.unlink()
    journal.write_text("\n".join([*lines[:4], lines[4][:30]]))
    assert ask()["reused"] == 3 and table.read_bytes() == whole
    assert ask()["reused"] == 8


def test_only_new_photos_and_questions_are_asked(ask, photos):
    ask(questions=QUESTIONS[:1])
    shutil.move(photos / "red.png", photos / "moved.png")
    Image.new("RGB", (9, 9), "blue").save(photos / "lime.PNG")
    assert ask()["reused"] == 3
    answers = {row.photo.id: row.answer for row in zoo.read("answers.csv")}
    assert (answers["moved"], answers["lime"]) == (COLOURS["red"], COLOURS["blue"])


def test_other_settings_and_a_table_that_is_no_longer_one_are_refused(ask, tmp_path):
    ask()
    assert "beams was 1 and is now 2" in ask("--beams", "2")
    (tmp_path / "answers.csv").write_text("mended by hand")
    assert "edited since" in ask()
    assert (tmp_path / "answers.csv").read_text() == "mended by hand"


def test_abstentions_stay_out_of_the_training_data(ask, saved, photos, tmp_path):
    answers = zoo.load(saved).ask_many([(photo, QUESTIONS[0]) for photo in photos.rglob("*.*")])
    _, doubtful, sure, _ = sorted(answer.confidence for answer in answers)
    outcome = ask("--min-confidence", (doubtful + sure) / 2, questions=QUESTIONS[:1])
    assert (outcome["answers"], outcome["unanswered"]) == (2, 2)
    assert {row.answer for row in zoo.read("answers.csv")} == {each.text for each in answers if each.confidence >= sure}
    assert [row["reason"] for row in cells(tmp_path / "answers.skipped.csv")] == ["The model abstained."] * 2


def test_one_photo_takes_a_prompt_and_may_get_no_answer(cli, saved, photos):
    status, out, _ = cli("ask", saved, photos / "red.png", "Hue?", "--min-confidence", 1)
    assert status == 0 and "No answer" in out and "Likeliest: =1+1" in out
    _, out, _ = cli("ask", saved, photos / "red.png", "Hue?", "--prompt", "{question}" + " more" * 200, "--json")
    assert [(each["question"], each["question_cut"]) for each in json.loads(out)] == [("Hue?", False)]


def test_mistakes_are_one_message_and_write_nothing(cli, saved, photos, tmp_path):
    (tmp_path / "bare").mkdir()
    for arguments, message in [
        ([photos, "Why?"], "--out answers.csv"),
        ([photos, "Why?", "--out", "answers.xlsx"], "--out answers.csv"),
        ([photos, " ", "--out", "a.csv"], "A question is empty"),
        ([photos, "Why?", "--out", "a.csv", "--choices", "pink"], "lacks 'pink'"),
        ([photos, "Why?", "--out", "a.csv", "--attention", "a.png"], "draws one photo"),
        (["bare", "Why?", "--out", "a.csv"], "no photos in bare"),
        (["gone", "Why?", "--out", "a.csv"], "Cannot list"),
        ([photos / "red.png", "Why?", "--choices", "red\nblue"], "line break"),
    ]:
        status, out, error = cli("ask", saved, *arguments)
        assert (status, out, len(error.splitlines())) == (2, "", 1) and message in error
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"@photos", "bare"}


def test_an_image_is_found_whatever_it_is_called(ask, photos):
    for name in ("IM0001", "1.2.840.113619.2.55"):
        Image.new("RGB", (8, 8), (len(name), 0, 0)).save(photos / name, "PNG")
    assert ask()["photos"] == 6


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
@pytest.mark.usefixtures("short_answers")
def test_a_chat_model_answers_a_folder_as_an_evaluation_asks_it(cli, photos, tmp_path):
    small_vlms.write("LLaVA", model := tmp_path / "model")
    assert cli("ask", model, photos, "Is there a person?", "--out", "answers.csv")[0] == 0
    rows = cells(tmp_path / "answers.csv")
    questions = [{"image": str(tmp_path / row["image"]), "question": row["question"]} for row in rows]
    scored, bare = (zoo.evaluate(model, questions, prompt=prompt).predictions for prompt in (None, "{question}"))
    assert [each.answer for each in zoo.read("answers.csv")] == [each.text.strip() for each in scored]
    assert [each.text for each in scored] != [each.text for each in bare]

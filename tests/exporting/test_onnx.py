"""`--to onnx`. benchmarks/exported.py tries every fusion and text model; a trace takes seconds."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from markdown_it import MarkdownIt
from markers import FOLDER, ROW, holders
from PIL import Image

import zoo
from zoo.exporting import standalone
from zoo.exporting.shipping import write_readme
from zoo.exporting.tokenizer_file import portable
from zoo.inference.calibration import Calibration

QUESTIONS = [
    f"Why {ROW}?",
    "Is x > 5, or is it the man's T-shirt?",
    "???",
    "ΟΔΟΣ यह क्या है 这是什么 cafe\u0301 [SEP] 1.5",
]
NAME = "vit(crop=0.9,standardise=true)+lstm(bidirectional=true,pool=all,limit=9,glove={})+product+classifier"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp(FOLDER), np.random.default_rng(0)
    turned = Image.Exif()
    turned[0x0112] = 6
    for name, channels in (("turned.png", 3), ("clear.png", 4)):
        image = Image.fromarray(chance.integers(256, size=(4, 6, channels), dtype=np.uint8)).resize((60, 40))
        image.save(folder / name, exif=turned if channels == 3 else Image.Exif())
    Image.fromarray(chance.integers(4096, size=(4, 6), dtype=np.uint16)).save(folder / "deep.png")
    return [folder / "turned.png", folder / "clear.png"]


@pytest.fixture(scope="module")
def rows(photos):
    return [
        {"image": str(p), "question": text, "answer": text[:2] + p.stem + ROW} for p in photos for text in QUESTIONS
    ]


@pytest.fixture(scope="module")
def model(rows, photos):
    (glove := photos[0].with_name("vectors.txt")).write_text("why" + " 0.5" * 300 + "\n")
    torch.manual_seed(0)
    model = zoo.build(NAME.format(glove), tiny=True, device="cpu")
    model.prepare(rows)
    with torch.no_grad():
        for weight in model.head.parameters():
            weight *= 8  # so that the answers differ clearly
    model.trained, model.prompt = True, "Why {question}"
    model.calibrations = (Calibration(a=0.5, b=0.3, offset=-1.0, prompt=model.prompt),)
    return model


@pytest.fixture(scope="module")
def exported(model, rows, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp(FOLDER)))
        return model.export(tmp_path_factory.mktemp(FOLDER), to="onnx", data=rows, int8=True)


def test_the_graph_gives_the_models_probabilities_for_any_batch(model, exported, photos):
    asked = [(1, QUESTIONS[0]), *((0, question) for question in QUESTIONS)]
    answers = model.ask_many([(photos[place], question) for place, question in asked], top=len(model.answers))
    shares = [dict([(answer.text, answer.confidence), *answer.alternatives]) for answer in answers]
    graph, images = standalone.Model(exported), [Image.open(photo) for photo in photos]
    expected = np.array([[share[answer] for answer in graph.answers] for share in shares])
    np.testing.assert_allclose(graph.probabilities(images, asked), expected, atol=5e-4)
    np.testing.assert_allclose(graph.probabilities(images[1:], [(0, QUESTIONS[0])]), expected[:1], atol=5e-4)
    assert np.ptp(expected, axis=0).max() > 0.05


def test_the_example_gives_calibrated_answers_without_torch_or_the_zoo(model, exported, photos):
    barred = "import runpy, sys; sys.modules.update(torch=None, zoo=None, transformers=None); del sys.argv[0]"
    command = [sys.executable, "-c", f"{barred}; runpy.run_path(sys.argv[0], run_name='__main__')"]
    output = subprocess.check_output([*command, exported / "example.py", photos[0], QUESTIONS[0]], encoding="utf-8")
    answer = model.ask(photos[0], QUESTIONS[0])
    assert output == f"{answer.text} ({answer.calibrated:.0%})\n" and abs(answer.calibrated - answer.confidence) > 0.05


@pytest.mark.parametrize("name", ["turned.png", "clear.png", "deep.png"])
def test_the_readmes_program_reads_a_photo_as_the_model_does(name, model, exported, photos, monkeypatch):
    photo, names = photos[0].with_name(name), {}
    monkeypatch.setattr("sys.argv", ["", str(exported), str(photo), QUESTIONS[0]])
    exec(re.search(r"```python\n(.*?)```", (exported / "README.md").read_text(), re.DOTALL)[1], names)
    answer = model.ask(photo, QUESTIONS[0])
    assert (names["answer"], names["confidence"]) == (answer.text, pytest.approx(answer.calibrated, abs=5e-4))


def test_no_path_or_training_row_is_exported_beyond_the_answers_and_the_words(exported):
    assert holders(exported, ROW) == {"answers.json", "tokenizer.json"}
    assert holders(exported, FOLDER) == holders(exported, str(Path(torch.__file__).parent)) == set()
    assert "glove=vectors.txt" in json.loads((exported / "export.json").read_text())["name"]


def test_int8_is_reported_as_it_answers(exported, photos):
    full, small = (
        np.concatenate([graph.probabilities([photo], [(0, question)]) for photo in photos for question in QUESTIONS])
        for graph in (standalone.Model(exported), standalone.Model(exported, "model.int8.onnx"))
    )
    check = json.loads((exported / "export.json").read_text())["checks"]["int8"]
    assert (check["questions"], check["same_answers"]) == (8, (full.argmax(1) == small.argmax(1)).sum())
    assert 0 < np.abs(full - small).max() < 0.2


@pytest.mark.parametrize("split", ["alphanumeric", "words"])
def test_the_tokenizer_file_splits_words_by_the_vocabularys_rule(split):
    tokenizer = zoo.WordTokenizer(limit=10)
    tokenizer.split = split
    tokenizer.grow(QUESTIONS)
    file = portable(tokenizer)
    for question in [*QUESTIONS, "unheard of"]:
        assert (file.encode(question).ids or [tokenizer.UNKNOWN]) == tokenizer.encode_question(question).ids


@pytest.mark.parametrize("text", ["gpt2", "bert"])
def test_the_tokenizer_file_keeps_the_special_tokens_and_the_limit(text):
    tokenizer = zoo.build(f"none+{text}(limit=20)+none+classifier", tiny=True).text.tokenizer
    for question in QUESTIONS:
        assert portable(tokenizer).encode(question).ids == tokenizer.encode_question(question).ids


def test_the_tokenizer_file_cuts_nothing_that_the_model_would_read():
    tokenizer = zoo.WordTokenizer(limit=10**6)
    assert len(portable(tokenizer).encode("a " * 5000).ids) == 5000


def test_what_cannot_be_exported_is_refused_with_the_reason(cli, model, tmp_path):
    saved = model.save(tmp_path / "saved")
    for options, reason in [
        (["--to", "tflite"], "not to 'tflite'"),
        (["--to", "onnx", "--int8"], "needs --data"),
        (["--to", "onnx", "--adapter"], "--adapter with --to transformers"),
        (["--to", "transformers"], "has no place for the image part vit"),
        (["--to", "onnx", "--out", saved], "holds a saved model"),
    ]:
        status, out, error = cli(
            "export", saved, *options, *(() if "--out" in options else ("--out", tmp_path / "out"))
        )
        assert (status, out, len(error.splitlines())) == (2, "", 1) and reason in error
    for name, reason in [
        ("vit+embed+coattn+gru", "token by token"),
        ("none+embed+none+classifier", "fixed grid"),
        ("vit+embed+coattn+classifier", "untrained"),
    ]:
        with pytest.raises(zoo.ZooError, match=reason):
            zoo.build(name, tiny=True).export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["plain", "a`b", "``a\nb`"])
def test_a_name_stays_inside_its_code_span(name, tmp_path):
    write_readme(tmp_path, "onnx.md.jinja", name=name, size=1, checks={})
    spans = [
        each for token in MarkdownIt().parse((tmp_path / "README.md").read_text()) for each in token.children or ()
    ]
    assert next(each.content for each in spans if each.type == "code_inline") == name.replace("\n", " ")

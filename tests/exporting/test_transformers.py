"""`--to transformers`, opened by transformers' own classes."""

import json
import re
import runpy
import shutil
import string
import sys
import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import small_vlms
import torch
import transformers as hf
from markers import FOLDER, ROW, holders
from PIL import Image

import zoo
from zoo.exporting import shipping
from zoo.exporting.checking import Checker, RefusalError
from zoo.inference.calibration import Calibration

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8))
QUESTIONS = ["a b ?", "d e f g h ?"]
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[DEC]", "?", *string.ascii_lowercase]

pytestmark = pytest.mark.usefixtures("short_answers")


def words():
    return hf.BertTokenizer(vocab={word: place for place, word in enumerate(WORDS)}, bos_token="[DEC]")


def tuned(name):
    """With every trainable weight moved, as if by training."""
    torch.manual_seed(0)
    model = zoo.load(name, device="cpu")
    model.prepare([{"image": PHOTO, "question": f"{ROW} ?", "answer": "z"}])
    with torch.no_grad():
        for weight in filter(lambda weight: weight.requires_grad, model.parameters()):
            weight += 0.2 * torch.randn_like(weight)
    return model


def program(folder, **options):
    return runpy.run_path(str(folder / "example.py"))["Model"](folder, **options)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, turned = tmp_path_factory.mktemp(FOLDER), Image.Exif()
    turned[0x0112] = 8
    PHOTO.save(folder / "turned.jpg", exif=turned)
    Image.merge("RGBA", [*PHOTO.split(), PHOTO.getchannel(0)]).save(folder / "clear.png")
    return sorted(folder.iterdir())


@pytest.fixture
def agrees(photos, monkeypatch):
    """Runs the README's program on a transparent photo and a rotated one."""

    def check(model, folder):
        code = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
        answers = model.ask_many(zip(photos, QUESTIONS, strict=True))
        for photo, answer in zip(photos, answers, strict=True):
            monkeypatch.setattr("sys.argv", ["", str(folder), str(photo), answer.question])
            exec(code, names := {})
            confidence = pytest.approx(answer.calibrated or answer.confidence, rel=0.02, abs=0)
            assert answer.text and (names["answer"], names["confidence"]) == (answer.text, confidence)
        return [answer.text for answer in answers]

    return check


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A checkpoint that samples, has penalties, stops at a letter, and recalls a folder."""
    network, _ = small_vlms.write("LLaVA", folder := tmp_path_factory.mktemp(FOLDER) / "llava")
    habits = {"do_sample": True, "temperature": 5.0, "top_p": 0.9, "repetition_penalty": 3.0, "no_repeat_ngram_size": 1}
    hf.GenerationConfig(**habits, eos_token_id=list(range(100)), min_new_tokens=9).save_pretrained(folder)
    network.config.text_config.name_or_path = f"/home/{FOLDER}/llama"
    network.config.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def lora(source):
    model = tuned(f"vlm(model={source},lora=2)")
    model.prompt, model.max_tokens = "{question} Be 'brief'.", 6
    model.calibrations = (Calibration(a=0.1, b=1, offset=1, prompt=model.prompt),)
    return model


@pytest.fixture(scope="module", params=["merged", "adapter"])
def exported(request, lora, source):
    rows = [{"image": PHOTO, "question": f"{ROW} ?", "answer": ROW}]
    return lora.export(
        source.with_name(request.param), to="transformers", adapter=request.param == "adapter", data=rows
    )


def test_a_lora_model_gives_the_same_answers_and_calibrated_confidences(exported, lora, source, agrees, photos):
    adapter = exported.name == "adapter"
    assert [(exported / name).exists() for name in ("adapter_config.json", "config.json")] == [adapter, not adapter]
    untuned = zoo.load(source).ask_many(zip(photos, QUESTIONS, strict=True), prompt=lora.prompt, max_tokens=6)
    assert agrees(lora, exported) != [answer.text for answer in untuned]


def test_the_example_runs_as_a_command_without_the_zoo(exported, lora, source, photos, tmp_path, monkeypatch, capsys):
    moved, answer = shutil.copytree(exported, tmp_path / "moved"), lora.ask(photos[1], QUESTIONS[0])
    if exported.name == "adapter":
        with pytest.raises(FileNotFoundError, match="--base"):
            program(moved)
    monkeypatch.setattr("sys.argv", ["", str(photos[1]), QUESTIONS[0], "--base", str(source)])
    for name in [name for name in sys.modules if name.partition(".")[0] == "zoo"]:
        monkeypatch.setitem(sys.modules, name, None)
    runpy.run_path(str(moved / "example.py"), run_name="__main__")
    assert capsys.readouterr().out == f"{answer.text} ({answer.calibrated:.0%})\n"


def test_no_path_or_training_row_is_exported(exported, source):
    assert holders(source, FOLDER) == {"config.json"}
    assert holders(exported, FOLDER) == holders(exported, ROW) == set()
    assert "vlm(model=llava)" in (exported / "README.md").read_text()


def test_the_generation_settings_are_those_that_were_checked(exported, lora, photos):
    settings = hf.GenerationConfig.from_pretrained(exported)
    assert (settings.do_sample, settings.temperature, settings.top_p, settings.repetition_penalty) == (
        False,
        0,
        None,
        1,
    )
    if exported.name == "merged":
        processor = hf.AutoProcessor.from_pretrained(exported)
        inputs = small_vlms.inputs(processor, PHOTO, lora.prompt.format(question=QUESTIONS[0]))
        ids = hf.AutoModelForImageTextToText.from_pretrained(exported).generate(**inputs)[
            0, inputs.input_ids.shape[1] :
        ]
        assert processor.decode(ids, skip_special_tokens=True).strip() == lora.ask(PHOTO, QUESTIONS[0]).text


def test_the_example_turns_thinking_off_and_refuses_a_special_token(exported, lora, photos):
    model = program(exported)
    model.processor.chat_template += "{% if enable_thinking is not false %}<think>{% endif %}"
    assert model.ask(photos[0], QUESTIONS[0])[0] == lora.ask(photos[0], QUESTIONS[0]).text
    with pytest.raises(ValueError, match="holds <eos>"):
        model.ask(photos[0], "a <eos> b ?")


def test_the_check_runs_the_shipped_program_on_awkward_photos(lora, tmp_path, monkeypatch):
    source = shipping._source
    for careless in ("Image.open(file)", "__import__('PIL.ImageOps').ImageOps.exif_transpose(Image.open(file))"):
        edit = "self.decode(file)", f"{careless}.convert('RGB')"
        monkeypatch.setattr(shipping, "_source", lambda module, edit=edit: source(module).replace(*edit))
        with pytest.raises(zoo.ZooError, match="log-probabilities differ"):
            lora.export(tmp_path, to="transformers")


def test_a_changed_answer_on_the_data_is_refused_unless_allowed(lora, cli, tmp_path, photos, monkeypatch):
    ask_many = zoo.Model.ask_many

    def otherwise(model, examples, **options):
        answers = ask_many(model, examples, **options)
        return [replace(each, text="other") if each.question == "b ?" else each for each in answers]

    monkeypatch.setattr(zoo.Model, "ask_many", otherwise)
    (tmp_path / "data.csv").write_text(f"image,question\n{photos[0]},a ?\n{photos[1]},b ?\n")
    options = ["--to", "transformers", "--out", tmp_path / "out", "--data", tmp_path / "data.csv"]
    status, _, error = cli("export", saved := lora.save(tmp_path / "saved"), *options)
    assert status == 2 and re.search(r"changes 1 of 7 answers, such as 'other'.*--allow-changes 1", error)
    assert not list((tmp_path / "out").glob("[!.]*"))
    status, out, _ = cli("export", saved, *options, "--allow-changes", 1)
    assert status == 0 and "1 of 2 of your questions" in out


def swapping(photo, shares, *kinds):
    """Checks, in half precision, a program that swaps the model's two probabilities at each step."""
    checker = Checker(
        ask=lambda *_, **__: [zoo.Answer(question="a ?", text="yes", confidence=0.5)],
        questions={kind: [zoo.Example(id=0, photo=zoo.Photo(photo), question="a ?")] for kind in kinds},
        **{"prompt": "{question}", "max_tokens": 2, "calibration": None, "half": True, "allow_changes": 0},
    )
    ours = np.array([[share, 1 - share] for share in shares])
    return checker.require_same(SimpleNamespace(ask=lambda *_: ("no", 0.5)), [(ours, 1 - ours)], batch_size=1)


def test_in_half_precision_a_changed_answer_fails_unless_it_is_a_tie_on_noise(photos):
    assert swapping(photos[0], [0.501], "made_up")["made_up"].items() >= {"same_answers": 0, "ties": 1}.items()
    for shares, kinds in [([0.56], ["made_up"]), ([0.56, 0.5], ["made_up"]), ([0.501], ["made_up", "data"])]:
        with pytest.raises(RefusalError, match=r"changes 1 of .* 'yes' \(50%\) to 'no'"):
            swapping(photos[0], shares, *kinds)


def test_the_example_keeps_to_the_models_limits_on_tokens(tmp_path, photos, agrees):
    small_vlms.write("Qwen2-VL", tmp_path / "qwen")
    model = tuned(f"vlm(model={tmp_path / 'qwen'},lora=2,tokens=6,limit=2)")
    model.max_tokens = 4
    with warnings.catch_warnings(action="ignore", category=zoo.ZooWarning):
        agrees(model, model.export(tmp_path / "out", to="transformers"))


def test_blip_exports_merged_and_refuses_to_lose_its_trained_decoder(agrees, tmp_path):
    special = {"vocab_size": len(WORDS), "bos_token_id": 5, "sep_token_id": 3, "initializer_range": 0.2}
    vision = {**SIZES, "image_size": 32, "patch_size": 8, "initializer_range": 0.2}
    torch.manual_seed(0)
    config = hf.BlipConfig(text_config={**SIZES, **special}, vision_config=vision)
    hf.BlipForQuestionAnswering(config).save_pretrained(tmp_path / "blip")
    hf.BlipProcessor(hf.BlipImageProcessor(size={"height": 32, "width": 32}), words()).save_pretrained(
        tmp_path / "blip"
    )
    source = f"model={tmp_path / 'blip'}"
    model = tuned(f"blip-vqa({source},lora=2)")
    agrees(model, model.export(tmp_path / "out", to="transformers"))
    with pytest.raises(zoo.ZooError, match=r"text_decoder\S+ was trained too"):
        model.export(tmp_path / "out", to="transformers", adapter=True)
    assert (tmp_path / "out" / "model.safetensors").exists()

    for name, reason in [
        (f"blip({source},crop=0.5)+blip({source})+none+blip({source})", "log-probabilities differ"),
        (f"blip({source})+blip({source})+coattn(dim=8)+blip({source})", "no place for .* such as fusion"),
    ]:
        with pytest.raises(zoo.ZooError, match=reason):
            zoo.build(name).export(tmp_path / "refused", to="transformers")
        assert not list((tmp_path / "refused").glob("[!.]*"))


def test_vilt_exports_and_names_the_answers_that_it_has_gained(agrees, tmp_path, capsys):
    config = hf.ViltConfig(**SIZES, vocab_size=len(WORDS), image_size=32, patch_size=8, id2label={0: "yes", 1: "no"})
    hf.ViltForQuestionAnswering(config).save_pretrained(tmp_path / "vilt")
    pixels = hf.ViltImageProcessor(size={"shortest_edge": 32}, size_divisor=8)
    hf.ViltProcessor(pixels, words()).save_pretrained(tmp_path / "vilt")
    model = tuned(f"vilt-vqa(model={tmp_path / 'vilt'})")
    agrees(model, folder := model.export(tmp_path / "out", to="transformers"))
    assert json.loads((folder / "config.json").read_text())["id2label"] == {"0": "yes", "1": "no", "2": "z"}
    assert "the answer list ('yes', 'no', 'z')" in capsys.readouterr().err

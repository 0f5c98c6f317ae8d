"""What an upload holds: no local path, and no training text but the answer list and the vocabulary."""

import json
import shutil
from pathlib import Path

import pytest
import small_releases
import small_vlms
import timm
import torch
from catalog.scratch_site import site
from markers import FOLDER, ROW, holders
from PIL import Image
from pydantic import Field
from stand_in_hub import COMMIT, Hub
from testing.sound_parts import Fusion
from text.test_encoders import save_towers

import zoo

__all__ = ["site"]
pytestmark = [pytest.mark.filterwarnings("ignore:.*is untrained"), pytest.mark.usefixtures("short_answers")]
ANSWERS = [f"{ROW}a", f"{ROW}a", "no", "no", f"{ROW}rare"]


@pytest.fixture
def private(tmp_path):
    (folder := tmp_path / FOLDER / "project").mkdir(parents=True)
    Image.new("RGB", (40, 30), "red").save(folder / "a.png")
    rows = [f"a.png,{ROW} {number} is what?,{answer}" for number, answer in enumerate(ANSWERS)]
    (folder / "train.csv").write_text("\n".join(["image,question,answer", *rows]))
    (folder / "vectors.txt").write_text("what" + " 0.5" * 300 + "\n")
    return folder


@pytest.fixture
def push(private, tmp_path, monkeypatch):
    """Uploads a model, and checks that the upload answers alike once the private folder is gone."""
    hub = Hub(tmp_path / "hub", monkeypatch)

    def push(model):
        before = model.ask(photo := shutil.copy(private / "a.png", tmp_path), "What?", max_tokens=3)
        model.push_to_hub("ada/model")
        assert holders(model.save(tmp_path / "saved"), FOLDER).isdisjoint({"README.md"})
        shutil.rmtree(private.parent)
        after = zoo.load("ada/model").ask(photo, "What?", max_tokens=3)
        assert (after.text, after.confidence) == (before.text, pytest.approx(before.confidence))
        uploaded = hub.folder / "ada/model" / COMMIT
        assert holders(uploaded, FOLDER) == set()
        return uploaded

    return push


def prepared(name, private, **options):
    model = zoo.build(name, **options)
    model.prepare(private / "train.csv")
    return model


def name_in(folder):
    return json.loads((folder / "zoo.json").read_text())["name"]


def test_only_the_answer_list_and_the_vocabulary_hold_training_text_and_both_are_named(private, push, capsys, tmp_path):
    model = prepared(f"vit+gru(glove={private}/vectors.txt)+coattn+classifier(answers=2)", private, tiny=True)
    uploaded = push(model)
    assert holders(uploaded, ROW) == {"head/answers.json", "text/words.json"} and not holders(uploaded, f"{ROW}rare")
    assert {each.name for each in uploaded.iterdir() if each.is_file()} == {
        "README.md",
        "model.safetensors",
        "zoo.json",
    }
    notice = capsys.readouterr().err
    assert f"the answer list ('{ROW}a', 'no')" in notice and f"the text part's vocabulary ('{ROW}', 'is'" in notice
    assert name_in(uploaded) == "vit+gru(glove=vectors.txt)+coattn+classifier(answers=2)"
    assert zoo.load(tmp_path / "saved").name == model.name and holders(tmp_path / "saved", f"{ROW}rare") == {
        "seen.json"
    }


def test_a_question_that_is_asked_of_every_photo_travels_only_if_it_was_named(private, push, tmp_path):
    Image.new("RGB", (40, 30), "blue").save(private / "b.png")
    rows = [f"{photo}.png,Is {ROW} there?,{answer}" for photo, answer in zip("ab", ("yes", "no"), strict=True)]
    (private / "train.csv").write_text("\n".join(["image,question,answer", *rows]))
    uploaded = push(prepared("vit+minilm+coattn+classifier", private, tiny=True))
    assert not holders(uploaded, ROW) and list(zoo.load(tmp_path / "saved").questions) == [f"Is {ROW} there?"]


def test_a_head_that_writes_with_its_own_words_names_them(private, push, capsys):
    uploaded = push(prepared("vit+gru+coattn+gru", private, tiny=True))
    assert holders(uploaded, ROW) == {"head/words.json", "text/words.json"}
    assert f"the head part's vocabulary ('{ROW}a', 'no', '{ROW}rare')" in capsys.readouterr().err


def test_a_vlm_from_a_folder_keeps_its_prompt_and_not_the_folders_that_its_config_recalls(private, push, tmp_path):
    network, _ = small_vlms.write("LLaVA", private / "llava")
    network.config.text_config.name_or_path = f"/home/{FOLDER}/llama"
    network.config.save_pretrained(private / "llava")
    uploaded = push(prepared(f"vlm(model={private}/llava,lora=2)", private))
    assert not holders(uploaded, ROW) and zoo.load(uploaded).prompt == zoo.load(tmp_path / "saved").prompt


def test_folders_of_weights_become_names_that_stay_apart(private, push):
    for each in "ab":
        (private / each / "base").mkdir(parents=True)
    save_towers("siglip", private / "a/base")
    small_releases.save_bert(private / "b/base")
    name = f"siglip(model={private}/a/base)+bert(model={private}/b/base/)+product+classifier(match={private}/a/base)"
    assert name_in(push(prepared(name, private))) == (
        "siglip(model=base)+bert(model=base-2)+product+classifier(match=base)"
    )


def test_a_file_of_weights_becomes_its_name(private, push):
    torch.save(timm.create_model("test_resnet").state_dict(), private / "start.pth")
    model = prepared(f"timm(model=test_resnet,weights={private}/start.pth)+embed+product+classifier", private)
    assert "weights=start.pth" in name_in(push(model))


def test_precomputed_features_are_then_read_from_the_working_folder(private, push, tmp_path, monkeypatch):
    small_releases.save_features(private / "regions.tsv")
    shutil.copy(private / "regions.tsv", tmp_path)
    monkeypatch.chdir(tmp_path)
    model = prepared(f"features(path={FOLDER}/project/regions.tsv)+embed+product+classifier", private, tiny=True)
    assert "features(path=regions.tsv)" in name_in(push(model))


@pytest.fixture
def noting(site):
    """Registers a fusion with options of many kinds, which saves them in a file of its own."""

    @zoo.register
    class Noting(Fusion):
        class Spec(Fusion.Spec):
            prior: str = "none"
            table: Path | None = None
            start: str = Field(default="none", description="A folder to start from.")
            base: str = Field(default="none", description="A hub id or a folder.")
            file: str = "options.json"

        def save(self, folder):
            (folder / self.spec.file).write_text(self.spec.model_dump_json())

    return "none+embed+noting({})+classifier".format


@pytest.mark.parametrize(
    ("option", "shared"),
    [
        (f"prior=/mnt/{FOLDER}/prior", "prior=prior"),
        (f"prior=~/{FOLDER}/prior", "prior=prior"),
        (f"prior=../{FOLDER}/prior", "prior=prior"),
        (f"prior={FOLDER}/prior.npy", "prior=prior.npy"),
        (rf"prior=C:\{FOLDER}\prior", "prior=prior"),
        (f"prior={FOLDER}/project", "prior=project"),
        (f"table={FOLDER}/gone", "table=gone"),
        (f"start={FOLDER}/gone", "start=gone"),
        (f"base={FOLDER}/project", "base=project"),
        (f"base={FOLDER}/runs/gone", "base=gone"),
        *((same, same) for same in ["base=timm/resnet18.a1_in1k", "prior=q/k/v", 'prior="/no_think <question> y/n"']),
    ],
)
def test_a_plugins_paths_become_names_and_its_other_text_stays(option, shared, noting, private, push, monkeypatch):
    monkeypatch.chdir(private.parents[1])
    uploaded = push(prepared(noting(option), private, tiny=True))
    assert name_in(uploaded) == noting(shared) and noting(shared) in (uploaded / "README.md").read_text()


def test_a_path_that_cannot_be_taken_out_of_a_parts_file_stops_the_upload(noting, private, push, tmp_path):
    with pytest.raises(zoo.ZooError, match=r"writes the path .* into options\.bin"):
        push(prepared(noting(f"prior={private}/vectors.txt,file=options.bin"), private, tiny=True))
    assert not (tmp_path / "hub").exists()

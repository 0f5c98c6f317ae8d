"""Uploading and loading by hub id, against a stand-in for the client that keeps its repositories in a folder."""

import huggingface_hub
import pytest
from PIL import Image
from stand_in_hub import COMMIT, Hub

import zoo

PHOTO = Image.new("RGB", (20, 20), "red")

pytestmark = [pytest.mark.filterwarnings("ignore:.*is untrained"), pytest.mark.usefixtures("short_answers")]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    return Hub(tmp_path / "hub", monkeypatch)


@pytest.fixture
def model():
    model = zoo.build("vit+gru+coattn+classifier", tiny=True)
    model.prepare([zoo.Example(id=0, photo=zoo.Photo(PHOTO), question="Hue?", answers=("red", "pink"))])
    return model


def test_a_pushed_model_loads_by_its_id(hub, model):
    assert model.push_to_hub("hues") == "https://huggingface.co/ada/hues"
    before, after = model.ask(PHOTO, "Hue?"), zoo.load("ada/hues").ask(PHOTO, "Hue?")
    assert (after.text, after.confidence) == (before.text, pytest.approx(before.confidence))


def test_an_id_may_name_a_revision(hub, model):
    model.push_to_hub("hues")
    older = zoo.build("none+gru+none+genhead", tiny=True)
    older.save(hub.folder / "ada/hues" / "v1")
    assert zoo.load("ada/hues@v1").name == older.name


def test_the_card_goes_with_it(hub, model):
    model.push_to_hub("ada/hues")
    card = huggingface_hub.ModelCard.load(hub.folder / "ada/hues" / COMMIT / "README.md")
    assert card.data.pipeline_tag == "visual-question-answering"
    assert model.name in card.text and "untrained" in card.text


def test_a_repository_is_private_unless_asked_and_can_be_pushed_to_again(hub, model):
    for _ in range(2):
        model.push_to_hub("ada/mine")
    model.push_to_hub("ada/ours", private=False)
    assert hub.private == {"ada/mine": True, "ada/ours": False}


def test_a_private_upload_to_a_public_repository_is_refused(hub, model):
    hub.private["ada/ours"] = False
    with pytest.raises(zoo.ZooError, match=r"ada/ours exists and is public.*private=False"):
        model.push_to_hub("ours")
    assert not hub.folder.exists()
    model.push_to_hub("ours", private=False)
    assert zoo.load("ada/ours").name == model.name


def test_pushing_again_deletes_the_summary_that_an_earlier_release_uploaded(hub, model):
    assert (model.save(there := hub.folder / "ada/hues" / COMMIT) / "seen.json").exists()
    model.push_to_hub("hues")
    assert not (there / "seen.json").exists()


def test_a_refused_upload_says_how_to_sign_in(hub, model):
    hub.signed_in = False
    with pytest.raises(zoo.ZooError, match=r"hf auth login.*401"):
        model.push_to_hub("ada/hues")


def test_another_kind_of_repository_is_refused_before_its_weights_are_fetched(hub):
    (hub.folder / "ada/other" / COMMIT).mkdir(parents=True)
    with pytest.raises(zoo.ZooError, match="no vqa-zoo model of that name"):
        zoo.load("ada/other")
    assert not hub.downloads

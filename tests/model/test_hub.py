"""Uploading and loading by hub id, against a stand-in for the client that keeps its repositories in a folder."""

import shutil

import huggingface_hub
import pytest
from huggingface_hub.errors import EntryNotFoundError
from PIL import Image

import zoo

PHOTO = Image.new("RGB", (20, 20), "red")
COMMIT = "0" * 40

pytestmark = pytest.mark.filterwarnings("ignore:.*is untrained")


class Hub:
    def __init__(self, folder):
        self.folder, self.private, self.downloads, self.signed_in = folder, {}, [], True

    def create_repo(self, repo_id, *, private, exist_ok):
        if not self.signed_in:
            raise OSError("401 Unauthorized")
        whole = repo_id if "/" in repo_id else f"ada/{repo_id}"
        assert exist_ok or whole not in self.private
        self.private.setdefault(whole, private)
        return huggingface_hub.RepoUrl(f"https://huggingface.co/{whole}", endpoint="https://huggingface.co")

    def upload_folder(self, *, repo_id, folder_path, commit_message, ignore_patterns):
        assert repo_id in self.private
        ignore = shutil.ignore_patterns(ignore_patterns.removesuffix("/*"))
        shutil.copytree(folder_path, self.folder / repo_id / COMMIT, dirs_exist_ok=True, ignore=ignore)

    def hf_hub_download(self, repo_id, filename, *, revision=None):
        if not (path := self.folder / repo_id / (revision or COMMIT) / filename).exists():
            raise EntryNotFoundError(filename)
        return str(path)

    def snapshot_download(self, repo_id, *, revision):
        self.downloads.append(repo_id)
        return str(self.folder / repo_id / revision)


@pytest.fixture
def hub(tmp_path, monkeypatch, model):  # the model first: transformers must import the real client
    hub = Hub(tmp_path / "hub")
    monkeypatch.setattr(huggingface_hub, "HfApi", lambda: hub)
    for name in ("hf_hub_download", "snapshot_download"):
        monkeypatch.setattr(huggingface_hub, name, getattr(hub, name))
    monkeypatch.setattr("zoo.model.loading.hf_hub_download", hub.hf_hub_download)
    return hub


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


def test_a_refused_upload_says_how_to_sign_in(hub, model):
    hub.signed_in = False
    with pytest.raises(zoo.ZooError, match=r"hf auth login.*401"):
        model.push_to_hub("ada/hues")


def test_another_kind_of_repository_is_refused_before_its_weights_are_fetched(hub):
    (hub.folder / "ada/other" / COMMIT).mkdir(parents=True)
    with pytest.raises(zoo.ZooError, match="no vqa-zoo model of that name"):
        zoo.load("ada/other")
    assert not hub.downloads

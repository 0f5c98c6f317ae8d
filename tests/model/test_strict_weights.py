"""A tensor that should be pretrained and goes unfilled is an error, whichever route loads it."""

import random

import pytest
import small_releases
import timm
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

import zoo


def tiny_release(name, slot, network_class):
    """The tiny form's configuration and files, with a whole network's weights."""

    def write(folder):
        model = zoo.build(name, tiny=True)
        for part in (model.image, model.text, model.parts[slot]):
            part.save(folder)
        getattr(hf, network_class)(hf.AutoConfig.from_pretrained(folder)).save_pretrained(folder)

    return write


def lxmert(folder):
    weights = small_releases.save_lxmert(folder, hf.LxmertModel).state_dict()
    (folder / "pytorch_model.bin").unlink()
    save_file(weights, folder / "model.safetensors")


def resnet(folder):
    weights = timm.create_model("test_resnet").state_dict()
    save_file({key: each for key, each in weights.items() if each.is_floating_point()}, folder / "model.safetensors")


ROUTES = {
    "timm(model=test_resnet,weights={}/model.safetensors)+gru+product+classifier": (resnet, "fc."),
    "none+bert(model={})+none+genhead": (small_releases.save_bert, "no such name"),
    "none+vlbert(model={})+none+genhead": (small_releases.save_bert, "no such name"),
    "none+lxmert(model={},start=bert)+none+classifier": (small_releases.save_bert, "cls."),
    "none+lxmert(model={})+none+classifier": (lxmert, "no such name"),
    "blip-vqa(model={})": (tiny_release("blip-vqa", "head", "BlipForQuestionAnswering"), "no such name"),
    "vilt-vqa(model={})": (tiny_release("vilt-vqa", "text", "ViltForQuestionAnswering"), "no such name"),
    "detr(model={})+gru+product+classifier": (
        tiny_release("detr+none+product+classifier", "image", "DetrForObjectDetection"),
        "no such name",
    ),
}


@pytest.mark.filterwarnings("ignore:.*bottom-up features")
@pytest.mark.parametrize("name", ROUTES)
def test_a_file_that_lacks_a_tensor_or_has_it_in_another_shape_is_refused(name, tmp_path):
    write, unread = ROUTES[name]
    write(tmp_path)
    weights = load_file(file := tmp_path / "model.safetensors")
    zoo.build(name.format(tmp_path))
    keys = sorted(key for key in weights if not key.startswith(unread))
    lacking, misshapen = random.Random(0).sample(keys, 2)
    for damaged in ({key: weights[key] for key in weights.keys() - {lacking}}, weights | {misshapen: torch.ones(1, 7)}):
        save_file(damaged, file)
        with pytest.raises(zoo.ZooError, match=r"lacks \d+ of the weights|Cannot load"):
            zoo.build(name.format(tmp_path))

import json

import numpy as np
import pytest
import timm
import torch
import transformers
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image
from safetensors.torch import save_file

import zoo

PHOTO = zoo.Photo(Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 20))
ROW = zoo.Example(id=0, photo=PHOTO, question="What is on the left?", answers=("a cat",))


@pytest.mark.parametrize(
    ("image", "grid", "width"),
    [
        ("vgg11(size=64)", (2, 2), 512),
        ("timm(model=swin_tiny_patch4_window7_224)", (7, 7), 768),
        ("timm(model=deit_tiny_distilled_patch16_224)", (14, 14), 192),
    ],
)
def test_each_layout_of_backbone_works_behind_one_fusion(image, grid, width):
    model = zoo.build(f"{image}+gru(dim=8)+coattn(dim=8)+genhead", pretrained=False, device="cpu")
    model.prepare([ROW])
    regions = model.image([model.image.preprocess(PHOTO)])
    assert regions.grid == grid and regions.features.shape == (1, grid[0] * grid[1], width)
    assert regions.boxes[0, 1].tolist() == pytest.approx([1 / grid[1], 0, 2 / grid[1], 1 / grid[0]])
    assert model(model.collate([ROW])).loss.isfinite()


def test_nothing_is_cropped_flipped_or_recoloured():
    pixels = np.zeros((40, 200, 3), np.uint8)
    pixels[:, :10] = 255, 0, 0
    encoder = zoo.build("resnet18+gru+coattn+genhead", tiny=True).train().image
    for _ in range(5):
        seen = encoder.preprocess(zoo.Photo(pixels))[0].permute(1, 2, 0).numpy() * encoder.std + encoder.mean
        np.testing.assert_allclose(seen[:, [0, -1]], [[[1, 0, 0], [0, 0, 0]]] * len(seen), atol=1e-5)


def test_vgg_that_cannot_be_fetched_names_the_ways_out(monkeypatch):
    def refuse(*_, **__):
        raise LocalEntryNotFoundError("no connection")

    monkeypatch.setattr("zoo_plugins.images.timm_models.hf_hub_download", refuse)
    with pytest.raises(zoo.ZooError, match=r"(?s)timm/vgg11\.tv_in1k.*weights=FILE.*another encoder.*pretrained=False"):
        zoo.build("vgg11+gpt2+coattn+genhead")


def test_vgg_loads_a_local_file(tmp_path):
    released = timm.create_model("vgg11").eval()
    save_file(released.state_dict(), tmp_path / "vgg11.safetensors")
    encoder = zoo.build(f'vgg11(size=64,weights="{tmp_path}/vgg11.safetensors")+gru+coattn+genhead', device="cpu").image
    inputs = encoder.preprocess(PHOTO)
    torch.testing.assert_close(encoder([inputs]).features, released.features(inputs[0][None]).flatten(2).mT)


def test_dinov2_gives_transformers_patch_tokens(online):
    encoder = zoo.build("dinov2(size=56)+gru+coattn+genhead", device="cpu").image
    inputs = encoder.preprocess(PHOTO)
    released = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    torch.testing.assert_close(encoder([inputs]).features, released(inputs[0][None]).last_hidden_state[:, 1:])


def test_vggpt2_has_the_thesiss_size(online, cli):
    assert json.loads(cli("info", "vggpt2", "--json")[1])["trainable"] == 202_744_918


@torch.no_grad()
def test_vggpt2_starts_as_gpt2_whatever_the_photo(online):
    name = zoo.build("vggpt2", tiny=True).name.replace("vgg11(", "vgg11(pretrained=false,size=64,")
    model, released = (
        zoo.build(name, device="cpu"),
        transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2"),
    )
    for photo in (PHOTO, zoo.Photo(Image.new("RGB", (50, 50), "red"))):
        batch = model.collate([zoo.Example(id=0, photo=photo, question=ROW.question)])
        logits = model.head.start(model.context(batch)).logits - model.head.output.bias
        # The marks around the question are new tokens, so GPT-2 is handed their embeddings.
        expected = released(inputs_embeds=model.text.network.get_input_embeddings()(batch.question.ids)).logits
        torch.testing.assert_close(logits[:, :50257], expected[:, -1], atol=2e-3, rtol=1e-4)


def test_vit_runs_at_its_weights_own_size_and_a_stored_model_at_the_one_it_had(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    released = transformers.ViTModel(transformers.ViTConfig(image_size=384, patch_size=32, **sizes)).eval()
    released.save_pretrained(tmp_path / "vit")
    transformers.ViTImageProcessor(size={"height": 384, "width": 384}).save_pretrained(tmp_path / "vit")
    model = zoo.build(f'vit(model="{tmp_path}/vit")+gru(dim=8)+coattn(dim=8)+genhead', device="cpu")
    inputs = model.image.preprocess(PHOTO)
    torch.testing.assert_close(model.image([inputs]).features, released(inputs[0][None]).last_hidden_state[:, 1:])
    assert zoo.load(model.save(tmp_path / "m")).image.size == 384
    record = json.loads((tmp_path / "m" / "zoo.json").read_text())
    record["format"], record["parts"]["image"]["spec"]["size"] = 1, None  # as the first release stored it
    (tmp_path / "m" / "zoo.json").write_text(json.dumps(record))
    assert zoo.load(tmp_path / "m").image.size == 224


def test_vit_sends_a_model_of_two_towers_to_its_own_part(tmp_path):
    transformers.SiglipConfig().save_pretrained(tmp_path)
    with pytest.raises(zoo.ZooError, match=r"Use siglip\(model="):
        zoo.build(f'vit(model="{tmp_path}")+gru+coattn+genhead')


@pytest.mark.parametrize(("name", "one_map"), [("crossvit_9_240", 0), ("efficientvim_m1", 0), ("selecsls42b", 1)])
def test_an_unusual_backbone_works_or_says_what_does(name, one_map):
    if not timm.is_model(name):
        pytest.skip("this timm is older than the model")

    def regions(options=""):
        image = zoo.build(f"timm(model={name}{options})+gru+coattn+genhead", pretrained=False, device="cpu").image
        return image.encode(torch.zeros(1, 3, image.size, image.size))[0].shape[2] == image.width

    if not one_map:
        with pytest.raises(zoo.ZooError, match=r"several branches.*pooled=true"):
            regions()
    assert regions("" if one_map else ",pooled=true")


@pytest.mark.parametrize("image", ["features(path=~absent.tsv)", "timm(model=test_resnet,weights=~a)", "vit(model=~a)"])
def test_a_name_that_starts_with_a_tilde_is_one_message(image):
    with pytest.raises(zoo.ZooError, match="~a"):
        zoo.build(f"{image}+gru+coattn+genhead")

"""4-bit and 8-bit weights, against transformers with bitsandbytes' own layers."""

import json
import sys

import pytest
import small_vlms
import torch
import transformers as hf
from faults import write_task
from safetensors.torch import load_file, save_file
from small_hub import publish

import zoo
from zoo.model.building import outline

pytestmark = pytest.mark.usefixtures("short_answers")
SLOTS = ("image", "text", "fusion", "head")


@pytest.fixture
def base(tmp_path, monkeypatch):
    small_vlms.write("Qwen3-VL", folder := publish("example/vlm", tmp_path, monkeypatch))
    return folder


@pytest.fixture
def rows(tmp_path):
    return zoo.read(write_task(tmp_path, photos=4))


def losses(model, rows):
    return model(model.collate(rows)).totals.detach()


def sizes(module):
    return {name: (each.dtype, each.shape) for name, each in module.state_dict().items()}


@pytest.mark.parametrize("bits", [4, 8])
def test_logits_and_gradients_are_those_of_bitsandbytes_own_layers(bits, tmp_path):
    tiny = zoo.build("none+lm+none+genhead(tied=true)", tiny=True).text
    tiny.network.save_pretrained(tmp_path), tiny.save(tmp_path)
    name = f'none+lm(model="{tmp_path}",bits={bits})+none+genhead(tied=true)'
    ours = zoo.build(name)
    config = hf.BitsAndBytesConfig(load_in_4bit=bits == 4, load_in_8bit=bits == 8, bnb_4bit_quant_type="nf4")
    # Only in training mode does bitsandbytes leave the inputs unrounded on a CPU.
    theirs = hf.AutoModelForCausalLM.from_pretrained(tmp_path, quantization_config=config, device_map="cpu").train()
    inputs, found = torch.randn(2, 5, 48, requires_grad=True), []
    for network in (ours.text.network, theirs, tiny.network):
        logits = network(inputs_embeds=inputs).logits
        found.append((logits, *torch.autograd.grad(logits.square().mean(), inputs)))
    torch.testing.assert_close(found[0], found[1], atol=1e-4, rtol=1e-4)
    assert 0 < (found[0][0] - found[2][0]).norm() / found[2][0].norm() < {4: 0.3, 8: 0.03}[bits]
    layer = ours.text.network.model.layers[0].mlp.up_proj
    assert layer.weight.nbytes == 48 * 96 * bits // 8 and sizes(outline(name)) == sizes(ours)


def test_packing_changes_no_count_of_parameters(base, cli, tmp_path):
    names = [f"vlm(model=example/vlm,bits={bits})" for bits in ("none", 8, 4)]
    [count] = {json.loads(cli("info", name, "--json")[1])["parts"][1]["parameters"] for name in names}
    card = (zoo.build(names[2]).save(tmp_path / "saved") / "README.md").read_text()
    assert f"| {count:,} |" in card and "It is built on `example/vlm`." in card


@pytest.mark.parametrize("options", ["bits=4", "bits=8,dtype=bfloat16"])
def test_a_quantised_model_trains_adapters_and_opens_again_with_its_answers(options, base, rows, tmp_path):
    model = zoo.build(f"vlm(model=example/vlm,lora=2,{options})")
    before = losses(model, rows)
    run = zoo.train(model, rows[:6], val=rows[6:], out=tmp_path / "run", epochs=1, lr=0.01, gradient_checkpointing=True)
    assert (after := losses(model, rows)).sum() < before.sum() and model.text.bridge is None
    assert all("lora_" in name for name in load_file(run.folder / "best" / "model.safetensors"))
    wanted = [(each.text, each.confidence) for each in model.ask_many(rows[:2], max_tokens=3)]
    for folder in (run.folder, model.save(tmp_path / "saved")):
        assert torch.equal(losses(opened := zoo.load(folder), rows), after)
        assert [(each.text, each.confidence) for each in opened.ask_many(rows[:2], max_tokens=3)] == wanted


def test_start_from_changes_the_bits_and_keeps_what_the_model_computes(base, rows, tmp_path):
    name = "vlm(model=example/vlm{})".format
    model = zoo.build(name(",bits=4,lora=2"))
    for key, weight in model.named_parameters():
        weight.data += 0.05 if "lora_B" in key else 0
    starts = dict.fromkeys(SLOTS, model.save(tmp_path / "four"))
    torch.testing.assert_close(losses(full := zoo.build(name(""), start_from=starts), rows), losses(model, rows))
    with pytest.raises(zoo.ZooError, match="cannot be merged into quantised"):
        zoo.build(name(",bits=4"), start_from=starts)
    eight = zoo.build(name(",bits=8"), start_from=dict.fromkeys(SLOTS, full.save(tmp_path / "full")))
    torch.testing.assert_close(losses(eight, rows), losses(model, rows), rtol=0.02, atol=0)


def test_what_cannot_be_right_is_refused(base, rows, tmp_path, monkeypatch):
    model = zoo.build("vlm(model=example/vlm,bits=4)")
    with pytest.raises(zoo.ZooError, match=r"4 bits cannot be fine-tuned.*lora=8"):
        zoo.train(model, rows[:6], val=rows[6:])
    for options in ({"to": "onnx"}, {"to": "transformers"}, {"to": "transformers", "adapter": True}):
        with pytest.raises(zoo.ZooError, match="its weights are in 4 bits"):
            model.export(tmp_path / "export", **options)
    with pytest.raises(zoo.ZooError, match="bits"):
        zoo.build("vlm(bits=3)", tiny=True)
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    with pytest.raises(zoo.ZooError, match="the `bits` extra"):
        zoo.build("vlm(model=example/vlm,bits=4)")


@pytest.mark.parametrize("bits", [4, 8])
def test_a_weight_that_is_missing_or_has_another_shape_is_refused(bits, base):
    tensors = load_file(file := base / "model.safetensors")
    tensors = {name: each.clone() for name, each in tensors.items()}
    name = next(name for name in tensors if name.endswith("mlp.up_proj.weight"))
    for damaged in (tensors | {name: tensors[name].T.contiguous()}, {k: v for k, v in tensors.items() if k != name}):
        save_file(damaged, file)
        with pytest.raises(zoo.ZooError, match=r"up_proj\.weight"):
            zoo.build(f"vlm(model=example/vlm,bits={bits})")

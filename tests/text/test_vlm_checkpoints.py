"""Where a VLM's weights come from: towers, adapters, paths and dtypes."""

import json
import shutil

import numpy as np
import peft
import pytest
import small_vlms
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load_file, save_file
from small_hub import COMMIT, publish

import zoo
from zoo.model.building import outline
from zoo.network.devices import pick_dtype

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8))
ROWS = [zoo.Example(id=n, photo=zoo.Photo(PHOTO), question=f"What {n}?", answers=(f"{n}",)) for n in range(2)]
QUICKLY = {"val": ROWS, "epochs": 1, "lr": 0.02}

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(is untrained|flatter the scores)"),
    pytest.mark.usefixtures("short_answers"),
]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    small_vlms.write("LLaVA", folder := tmp_path_factory.mktemp("models") / "base")
    return folder


def pair(image, text):
    return f"vlm(model={image})+vlm(model={text})+none+genhead(tied=true)"


@torch.no_grad()
def logits(model):
    return model.head.start(model.context(model.collate(ROWS[:1]))).logits[0]


@torch.no_grad()
def assert_gives_the_logits_of(model, network, processor):
    expected = network.eval()(**small_vlms.inputs(processor, PHOTO, ROWS[0].question)).logits[0, -1]
    torch.testing.assert_close(logits(model), expected, atol=1e-4, rtol=0)


def assert_alike(model, other):
    torch.testing.assert_close(logits(model), logits(other), atol=1e-4, rtol=0)


def changed_copy(source, folder, part):
    file = shutil.copytree(source, folder) / "model.safetensors"
    save_file({key: each + torch.randn_like(each) * (part in key) for key, each in load_file(file).items()}, file)
    return folder


def edit_manifest(folder, change):
    manifest = json.loads((folder / "zoo.json").read_text())
    for slot in ("image", "text"):
        change(manifest["parts"][slot])
    (folder / "zoo.json").write_text(json.dumps(manifest))


def test_a_tower_is_known_by_its_weights(base, tmp_path, monkeypatch):
    snapshot = shutil.copytree(base, publish("example/vlm", tmp_path, monkeypatch), dirs_exist_ok=True)
    tuned = changed_copy(base, tmp_path / "tuned", "language_model")
    expected = logits(zoo.load(base))
    for image, text in [(f"{base}/", base), ("example/vlm", snapshot), (base, f"example/vlm@{COMMIT}"), (tuned, base)]:
        model = zoo.build(pair(image, text))
        assert model.trained and torch.equal(logits(model), expected)
    assert zoo.build(pair(f"{base},dtype=float16", base)).text.bridge is None
    assert outline(pair(snapshot, base)).text.bridge is None
    other = zoo.build(pair(changed_copy(base, tmp_path / "other", "projector"), base))
    assert other.text.bridge is not None and not other.trained


def test_a_tower_that_starts_from_a_run_is_still_known(base, tmp_path):
    run = zoo.train(pair(f"{base},frozen=false", base), ROWS, out=tmp_path / "run", pretrained_lr=0.05, **QUICKLY)
    assert zoo.build(pair(base, base), start_from={"image": run.folder}).text.bridge is None
    other = changed_copy(base, tmp_path / "other", "projector")
    assert zoo.build(pair(other, base), start_from={"text": run.folder}).text.bridge is not None


def test_smolvlm_projects_another_towers_regions_of_its_own_width():
    own, other = (zoo.build(f"{image}+smolvlm+none+genhead", tiny=True) for image in ("smolvlm", "blip"))
    assert own.image.width == other.image.width
    assert isinstance(own.text.bridge, torch.nn.Identity) and isinstance(other.text.bridge, torch.nn.Linear)


@pytest.mark.parametrize("projected", [False, True])
def test_a_saved_model_has_the_layers_that_it_was_saved_with_whatever_its_options_say(projected, base, tmp_path):
    model = zoo.build(pair(changed_copy(base, tmp_path / "other", "projector") if projected else base, base))
    folder = model.save(tmp_path / "saved")
    names = iter(["same", "same" if projected else "different"])
    edit_manifest(folder, lambda part: part.update(options=(name := {"model": next(names)}), spec=part["spec"] | name))
    for file in folder.glob("*/config.json"):  # as the first release wrote them
        file.write_text(json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "tower_digest"}))
    assert torch.equal(logits(zoo.load(folder)), logits(model))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Qwen2.5-VL", {"target_modules": ["q_proj", "v_proj"]}),
        ("LLaVA", {"target_modules": "all-linear", "use_dora": True}),
        ("Idefics3", {"target_modules": ["q_proj"], "modules_to_save": ["lm_head", "connector"]}),
        ("InternVL", {"target_modules": ["lm_head", "embed_tokens"], "lora_alpha": 3}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_opens_on_its_base_with_the_logits_of_peft(family, options, tmp_path):
    network, processor = small_vlms.write(family, tmp_path / "base")
    if family == "InternVL":  # with its output tied, which merging must undo
        network.config.tie_word_embeddings = True
        hf.AutoModelForImageTextToText.from_config(network.config).save_pretrained(tmp_path / "base")
        network = hf.AutoModelForImageTextToText.from_pretrained(tmp_path / "base")
        assert network.lm_head.weight is network.get_input_embeddings().weight
    adapted = peft.get_peft_model(network, peft.LoraConfig(r=2, **options))
    for weight in filter(lambda weight: weight.requires_grad, adapted.parameters()):
        weight.data += 0.1 * torch.randn_like(weight)
    adapted.save_pretrained(tmp_path / "adapter")
    if family == "Qwen2.5-VL":  # as transformers 4 named its layers, and most published adapters do
        weights = load_file(file := tmp_path / "adapter" / "adapter_model.safetensors")
        save_file({key.replace("language_model.", ""): each for key, each in weights.items()}, file)
    assert_gives_the_logits_of(model := zoo.load(tmp_path / "adapter"), adapted, processor)
    assert_gives_the_logits_of(zoo.load(model.save(tmp_path / "saved")), adapted, processor)


def test_an_exported_adapter_opens_from_a_folder_or_the_hub_and_trains_on(base, tmp_path, monkeypatch):
    first = zoo.train(f"vlm(model={base},lora=2)", ROWS, **QUICKLY).model
    adapter = first.export(tmp_path / "adapter", to="transformers", adapter=True)
    shutil.copytree(adapter, publish("example/adapter", tmp_path, monkeypatch), dirs_exist_ok=True)
    beside = shutil.copytree(adapter, shutil.copytree(base, tmp_path / "beside"), dirs_exist_ok=True)
    for source in (adapter, "example/adapter", beside):
        assert_alike(zoo.load(source), first)
    run = zoo.train("vlm(model=example/adapter,lora=2)", ROWS, out=tmp_path / "run", **QUICKLY)
    merged = run.model.export(tmp_path / "merged", to="transformers")
    shutil.rmtree(tmp_path / "hub")
    for source in (run.folder, merged):
        assert_alike(zoo.load(source), run.model)
    assert not logits(run.model).allclose(logits(first), atol=1e-2)


def test_an_adapter_finds_a_base_beside_it_and_is_refused_without_its_base_or_a_weight(base, tmp_path, monkeypatch):
    publish("example/none", tmp_path, monkeypatch)
    network = hf.AutoModelForImageTextToText.from_pretrained(base)
    adapted = peft.get_peft_model(network, peft.LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False))
    adapted.active_peft_config.base_model_name_or_path = "moved"
    adapted.save_pretrained(folder := tmp_path / "adapter", save_embedding_layers=False)
    with pytest.raises(zoo.ZooError, match=r"trained on moved.*base_model_name_or_path"):
        zoo.load(folder)
    shutil.copytree(base, tmp_path / "moved")
    assert_gives_the_logits_of(zoo.load(folder), adapted, hf.AutoProcessor.from_pretrained(base))
    weights = load_file(file := folder / "adapter_model.safetensors")
    for damaged in (dict(list(weights.items())[1:]), weights | {"base_model.model.other.lora_A.weight": torch.ones(1)}):
        save_file(damaged, file)
        with pytest.raises(zoo.ZooError, match="Cannot apply the adapter"):
            zoo.load(folder)


def test_a_run_of_a_relative_path_works_from_another_folder_and_after_its_project_has_moved(
    base, tmp_path, monkeypatch
):
    publish("example/none", tmp_path, monkeypatch)
    shutil.copytree(base, tmp_path / "project" / "base")
    monkeypatch.chdir(tmp_path / "project")
    first = zoo.train("vlm(model=base,lora=2)", ROWS, out="run", **QUICKLY).model
    monkeypatch.chdir(tmp_path)
    assert zoo.load("project/run").name == first.name and "model=base" in first.name
    further = zoo.train("project/run", ROWS, out="further", **QUICKLY)
    adapter = zoo.load("further").export("adapter", to="transformers", adapter=True)
    assert_alike(zoo.load(adapter), further.model)

    moved = (tmp_path / "project").rename(tmp_path / "moved")
    with pytest.raises(zoo.ZooError, match=r"There is no folder .*project.base"):
        zoo.load("further").export("lost", to="transformers")
    monkeypatch.chdir(moved)
    assert_alike(zoo.load(zoo.load("run").export("merged", to="transformers")), first)
    changed_copy(moved / "base", moved / "new", "language_model")
    shutil.copy(moved / "new" / "model.safetensors", moved / "base")
    with pytest.raises(zoo.ZooError, match=r"the content of base.model\.safetensors was"):
        zoo.train("vlm(model=base,lora=2)", ROWS, out="run", **QUICKLY)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_what_trains_is_kept_and_saved_in_float32(dtype, base, tmp_path):
    model = zoo.build(name := f"vlm(model={base},dtype={dtype})")
    assert {weight.dtype for weight in model.parameters()} == {getattr(torch, dtype)}
    before = model.text.output_layer().weight.float()
    run = zoo.train(model, ROWS, val=ROWS, epochs=2, out=tmp_path)
    kinds = {(weight.requires_grad, weight.dtype) for weight in run.model.parameters()}
    assert kinds == {(True, torch.float32), (False, getattr(torch, dtype))}
    assert (run.model.text.output_layer().weight != before)[:259].float().mean() > 0.99
    for again in (zoo.load(tmp_path), zoo.build(name, start_from={"text": tmp_path})):
        assert torch.equal(logits(again), logits(run.model))


def test_adapters_learn_over_float16_weights_as_over_float32(base):
    runs = (
        zoo.train(f"vlm(model={base},lora=2,dtype={each})", ROWS, **QUICKLY | {"epochs": 3})
        for each in ("float16", "float32")
    )
    half, full = ([epoch["loss"] for epoch in run.history[1:]] for run in runs)
    assert half == pytest.approx(full, rel=0.02) and half[-1] < half[0]


@pytest.mark.parametrize(("published", "chosen"), [(torch.bfloat16, torch.float32), (torch.float16, torch.float16)])
def test_auto_precision_avoids_fp16_for_a_model_published_in_bf16(published, chosen, base, tmp_path, monkeypatch):
    folder = shutil.copytree(base, tmp_path / "release")
    hf.AutoModelForImageTextToText.from_pretrained(base, dtype=published).save_pretrained(folder)
    model = zoo.build(f"none+vlm(model={folder})+none+genhead(tied=true)")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    for each in (model, zoo.load(model.save(tmp_path / "saved"))):
        assert pick_dtype(torch.device("cuda"), "auto", each) == chosen
    assert pick_dtype(torch.device("cuda"), "fp16", model) == torch.float16

import json
import os
import shutil
import subprocess
import sys

import pytest
from faults import write_task
from safetensors.torch import load_file, save_file

import zoo

ASK = """
import json, socket, sys, zoo
socket.socket.connect = None
answers = [zoo.load(folder).ask(sys.argv[1], "What colour?") for folder in sys.argv[2:]]
print(json.dumps([[answer.text, answer.confidence] for answer in answers]))
"""


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("task"))


@pytest.fixture(scope="module")
def model(task):
    return zoo.train("vit+gpt2+coattn+genhead(tied=true)", task, tiny=True, epochs=2).model


def test_a_saved_model_answers_the_same_in_a_new_process_offline(online, model, task, tmp_path):
    photo = shutil.copy(task.with_name("task-1.png"), tmp_path)
    released = zoo.build("resnet18+distilgpt2+coattn+genhead(tied=true)")
    released.trained = True
    models = [model, zoo.train("resnet18+lstm+stacked+classifier", task, tiny=True, epochs=1).model, released]
    folders = [each.save(tmp_path / str(place)) for place, each in enumerate(models)]
    bare = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "ZOO_CACHE": str(tmp_path / "cache")}
    output = subprocess.check_output([sys.executable, "-c", ASK, photo, *folders], env=os.environ | bare)
    answers = [each.ask(photo, "What colour?") for each in models]
    assert json.loads(output) == [[answer.text, pytest.approx(answer.confidence, rel=1e-3)] for answer in answers]


def test_tied_weights_are_stored_once_and_tied_again(model, tmp_path):
    loaded = zoo.load(model.save(tmp_path / "m"))
    assert (
        loaded.name == model.name and loaded.text.network.lm_head.weight is loaded.text.network.transformer.wte.weight
    )
    assert not any("lm_head" in name for name in load_file(tmp_path / "m" / "model.safetensors"))


def test_a_missing_tensor_is_an_error(model, tmp_path):
    path = model.save(tmp_path / "m") / "model.safetensors"
    save_file({k: v.clone() for k, v in load_file(path).items() if k != "fusion.gate.bias"}, tmp_path / "fewer")
    (tmp_path / "fewer").replace(path)
    with pytest.raises(zoo.ZooError, match=r"fusion\.gate\.bias is missing"):
        zoo.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["zoo.json", "model.safetensors", "text/tokenizer.json", "text/config.json"])
def test_a_file_cut_short_is_a_clear_error(model, tmp_path, name):
    path = model.save(tmp_path / "m") / name
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(zoo.ZooError, match=str(tmp_path)):
        zoo.load(tmp_path / "m")


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path):
    path = model.save(tmp_path / "m") / "zoo.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(zoo.ZooError, match="Upgrade"):
        zoo.load(tmp_path / "m")

"""A saved model's folder may be damaged, or a stranger's."""

import json
import random
import shutil
from pathlib import Path

import pytest
from PIL import Image

import zoo

RELEASED = Path(__file__).parents[1] / "stored" / "release-1" / "run" / "best"
PHOTO = Image.new("RGB", (16, 16), "red")
NONSENSE = [None, True, -1, 0, 1.5, 10**12, "", "text", [], [[1]], {}, {"a": None}]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = zoo.build("vit+gpt2+coattn+classifier", tiny=True, device="cpu")
    model.prepare([zoo.Example(id=0, photo=zoo.Photo(PHOTO), question="Hue?", answers=("red", "pink"))])
    model.trained = True
    return model.save(tmp_path_factory.mktemp("saved"))


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "m")


def edit(path, keys, value):
    holder = record = {"": json.loads(path.read_bytes())}
    *way, last = "", *keys
    for key in way:
        holder = holder[key]
    holder[last] = value
    path.write_text(json.dumps(record[""]))


def places(record, keys=()):
    yield keys
    inner = record.items() if isinstance(record, dict) else enumerate(record[:1]) if isinstance(record, list) else ()
    for key, value in list(inner)[:40]:
        yield from places(value, (*keys, key))


@pytest.mark.parametrize("released", [False, True])
def test_weights_with_a_zeroed_stretch_are_refused(saved, tmp_path, released):
    path = shutil.copytree(RELEASED if released else saved, tmp_path / "m") / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-2048] + bytes(2048))
    with pytest.raises(zoo.ZooError, match="not those that were saved"):
        zoo.load(path.parent)


def test_damaged_weights_start_no_other_model(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-2048] + bytes(2048))
    with pytest.raises(zoo.ZooError, match="not those that were saved"):
        zoo.build("none+gpt2+none+genhead", tiny=True, start_from={"text": folder})


def test_a_model_saved_in_half_precision_is_not_taken_for_damaged(saved, tmp_path):
    assert zoo.load(zoo.load(saved).half().save(tmp_path)).ask(PHOTO, "Hue?").text in ("red", "pink")


@pytest.mark.parametrize(
    ("file", "keys", "value", "message"),
    [
        ("zoo.json", ("parts", "head", "spec", "hidden"), 10**8, "far larger model"),
        ("text/config.json", ("vocab_size",), 10**8, "far larger model"),
        ("text/config.json", ("n_layer",), 10**9, "n_layer=1000000000"),
        ("image/config.json", ("num_labels",), 10**9, "num_labels=1000000000"),
        ("zoo.json", ("max_tokens",), 10**12, "max_tokens"),
        ("text/tokenizer_config.json", ("model_max_length",), "text", "incomplete or damaged"),
        ("text/tokenizer_config.json", ("vocab",), __file__, "outside the model"),
        ("text/tokenizer_config.json", ("fast_tokenizer_files",), [__file__], "outside the model"),
    ],
)
def test_a_small_folder_takes_no_gigabytes_and_names_no_other_file(folder, file, keys, value, message):
    edit(folder / file, keys, value)
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(folder)


def test_a_reference_to_the_hub_cannot_point_at_a_folder_here(folder, tmp_path):
    edit(folder / "zoo.json", ("parts", "text", "borrowed"), {"revision": "main", "digest": ""})
    edit(folder / "zoo.json", ("parts", "text", "spec", "model"), str(tmp_path))
    with pytest.raises(zoo.ZooError, match="is to come from the hub"):
        zoo.load(folder)


@pytest.mark.filterwarnings("ignore")
def test_nonsense_anywhere_in_its_json_loads_or_is_a_zoo_error(folder):
    chance, refused = random.Random(0), 0
    files = sorted(folder.glob("[!.]*/*.json")) + sorted(folder.glob("*.json")) * 2
    for path in chance.choices(files, k=40):
        whole = path.read_bytes()
        edit(path, chance.choice(list(places(json.loads(whole)))), chance.choice(NONSENSE))
        try:
            zoo.load(folder, device="cpu").ask(PHOTO, "Hue?")
        except zoo.ZooError:
            refused += 1
        path.write_bytes(whole)
    assert 10 < refused < 40


def test_a_folder_of_links_loads_as_in_the_hubs_cache(saved, tmp_path):
    links = shutil.copytree(saved, tmp_path / "m", copy_function=lambda source, target: Path(target).symlink_to(source))
    assert zoo.load(links).answers == ["red", "pink"]

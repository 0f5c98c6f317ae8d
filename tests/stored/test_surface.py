"""What a release's manual shows, and what its saved models hold. Never regenerate a release's folder: add another."""

import json
from pathlib import Path

import pytest
from stored import surface

HERE = Path(__file__).parent
RELEASE = HERE / "release-2"


def recorded(name):
    return json.loads(((HERE / "release-1" if name == "models" else RELEASE) / f"{name}.json").read_bytes())


def assert_callable_as_before(before, now):
    assert not before.keys() - now.keys()
    for name, old in before.items():
        positions = [[each[0] for each in side if each[1] == "position"] for side in (old, now[name])]
        assert positions[1][: len(positions[0])] == positions[0], name
        assert {each[0] for each in old} <= {each[0] for each in now[name]}, name
        assert {each[0] for each in now[name] if each[2]} <= {each[0] for each in old if each[2]}, name


@pytest.mark.parametrize(("name", "before"), recorded("models").items(), ids=list(recorded("models")))
def test_a_part_keeps_its_spec_and_tensors(name, before, tmp_path):
    for slot, now in surface.model_surface(name, tmp_path).items():
        assert sorted(now["tensors"].split()) == sorted(before[slot]["tensors"].split())
        # A saved model records its limit, whose default is now to read questions whole.
        unlimited = {"limit": None} if "limit" in now["spec"] and "limit=" not in now["name"] else {}
        assert (before[slot]["spec"] | unlimited).items() <= now["spec"].items()


def test_python_names_keep_their_parameters():
    assert_callable_as_before(recorded("python"), surface.python_surface())


def test_commands_keep_their_arguments_and_flags():
    assert_callable_as_before(recorded("commands"), surface.command_surface())


def test_no_interface_gains_a_method_that_plugins_must_define():
    now = surface.abstract_methods()
    assert all(set(now[name]) <= set(methods) for name, methods in recorded("abstract").items())

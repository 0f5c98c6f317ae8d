"""A generated package of each kind is installed by pip, listed, checked, trained and loaded."""

import ast
import json
import re
import shutil
import subprocess
import sys

import pytest

import zoo

KINDS = ("image", "text", "fusion", "connector", "head")
SLOTS = {kind: kind for kind in KINDS} | {"connector": "fusion"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The packages' sources, and the folder that pip installed them in."""
    root = tmp_path_factory.mktemp("plugins")
    for kind in KINDS:
        arguments = ["new-plugin", root / kind, "--kind", kind, "--name", f"my-{kind}"]
        subprocess.run([sys.executable, "-c", "from zoo.cli.main import main; main()", *arguments], check=True)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    install = ["pip", "install", "--quiet", *offline, "--target", root / "site", *(root / kind for kind in KINDS)]
    subprocess.run([sys.executable, "-m", *install], check=True)
    return root


@pytest.fixture
def installed(site, built):
    shutil.copytree(built / "site", site.folder, dirs_exist_ok=True)
    site.restart()
    return site


def test_each_is_listed_with_no_torch_imported(installed):
    entries = json.loads(installed.zoo_without_torch("list", "--json"))
    found = {(entry["kind"], entry["name"], entry["plugin"]) for entry in entries if entry["summary"]}
    assert {(SLOTS[kind], f"my-{kind}", f"my-{kind}") for kind in KINDS} <= found


@pytest.mark.parametrize("kind", KINDS)
def test_it_passes_the_kit_and_its_readmes_model_trains_and_loads(installed, built, cli, colours, tmp_path, kind):
    status, out, _ = cli("check", f"my-{kind}", "--json")
    assert status == 0 and {check["status"] for check in json.loads(out)["checks"]} == {"passed"}

    name = re.search(r'zoo train "(.+?)"', (built / kind / "README.md").read_text())[1]
    run = zoo.train(name, colours, out=tmp_path / "run", tiny=True, epochs=2)
    assert type(run.model.parts[SLOTS[kind]]).__module__ == f"vqa_zoo_my_{kind}.{kind}"

    installed.restart()
    loaded = zoo.load(tmp_path / "run")
    before, after = (model.ask(colours.with_name("red.png"), "What colour?") for model in (run.model, loaded))
    assert loaded.name == name
    assert (after.text, after.confidence) == (before.text, pytest.approx(before.confidence))


def test_a_generated_test_runs_the_kit(installed, built):
    out = installed.python("-m", "pytest", "-v", "-k", "shapes or padding", cwd=built / "fusion")
    assert "test_conformance[fusion-my-fusion-word-padding] PASSED" in out and " 3 passed" in out


def test_a_fusion_is_under_40_lines_of_zoo_and_torch_beside_a_short_hook(built):
    def imports(source):
        nodes = list(ast.walk(ast.parse(source)))
        plain = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
        return plain | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}

    sources = {file.name: file.read_text() for file in (built / "site" / "vqa_zoo_my_fusion").glob("*.py")}
    assert set(sources) == {"__init__.py", "fusion.py"}
    assert len(sources["fusion.py"].splitlines()) < 40 and imports(sources["fusion.py"]) == {"zoo", "torch"}
    assert len(sources["__init__.py"].splitlines()) < 10 and imports(sources["__init__.py"]) == {"zoo"}

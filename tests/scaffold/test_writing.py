"""What `zoo new-plugin` writes, and what it refuses without touching anything."""

import json
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("site")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["Gate", "class", "a_b-2", "none2", "fusion", "x" * 60])
def test_any_allowed_name_gives_valid_files(cli, tmp_path, name):
    status, out, _ = cli("new-plugin", tmp_path / "new" / "my plugin", "--kind", "Fusion", "--name", name, "--json")
    files = [Path(file) for file in json.loads(out)["files"]]
    assert status == 0 and set(files) == {path for path in (tmp_path / "new").rglob("*") if path.is_file()}
    for file in (file for file in files if file.suffix == ".py"):
        compile(file.read_text(encoding="utf-8"), file, "exec")
    folder = tmp_path / "new" / "my plugin"
    module = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"]["zoo"][name.lower()]
    assert module.isidentifier() and (folder / "src" / module / "__init__.py").is_file()


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        *(("fusion", name, "cannot name a part") for name in ["", "2x", "a b", "a+b", "../up", "a--b", "é", "a\n"]),
        ("fusion", "x" * 61, "up to 60"),
        ("fusion", "coattn", "taken, by the plugin 'builtin'"),
        ("fusion", "builtin", "taken"),
        ("fusion", "local", "reserved"),
        ("fuson", "gate", "Did you mean 'fusion'"),
        ("metric", "gate", "no kind of part 'metric'"),
    ],
)
def test_a_bad_name_or_kind_writes_nothing(cli, tmp_path, kind, name, message):
    before = contents(tmp_path)
    status, out, err = cli("new-plugin", tmp_path / "new", "--kind", kind, "--name", name)
    assert (status, out) == (2, "") and message in err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("place", ["mine", "mine/README.md", "mine/README.md/below", "x" * 300])
def test_what_exists_is_never_overwritten(cli, tmp_path, place):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "README.md").write_text("A year's work")
    before = contents(tmp_path)
    status, _, err = cli("new-plugin", tmp_path / place, "--kind", "head", "--name", "gate")
    assert status == 2 and "Choose an empty or new folder" in err
    assert contents(tmp_path) == before


def test_a_fresh_repository_counts_as_empty(cli, tmp_path):
    (tmp_path / "new" / ".git").mkdir(parents=True)
    (tmp_path / "new" / ".gitignore").write_text("mine")
    status, out, _ = cli("new-plugin", tmp_path / "new", "--kind", "text", "--name", "gate")
    assert status == 0 and "zoo check gate --kind text" in out
    assert (tmp_path / "new" / ".gitignore").read_text() == "mine"


def test_an_installed_plugin_can_be_generated_again(site, cli, tmp_path):
    site.plugin("my_gate", 'registry.add("fusion", "my_gate", "a:B")', package="vqa_zoo_my_gate")
    assert cli("new-plugin", tmp_path / "again", "--kind", "fusion", "--name", "my_gate")[0] == 0

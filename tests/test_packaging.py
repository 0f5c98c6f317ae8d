"""A clone made as Git makes it on Windows, where a symbolic link becomes a text file, installs whole."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is no clone")


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_no_symbolic_link_is_tracked():
    assert not [line for line in output("git", "ls-files", "--stage", cwd=ROOT).splitlines() if line[:6] == "120000"]


def test_a_clone_without_symbolic_links_installs_with_its_parts_and_samples(tmp_path):
    clone, site = tmp_path / "clone", tmp_path / "site"
    output("git", "clone", "--quiet", "--config", "core.symlinks=false", ROOT, clone)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    output(sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", site, clone)

    installed = {"cwd": site, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert output(sys.executable, "-c", "import zoo_plugins as p; print(p.__file__)", **installed).startswith(str(site))
    entries = json.loads(output(sys.executable, "-m", "zoo", "list", "--json", **installed))
    assert {"vgg11", "gpt2", "coattn", "genhead", "blip-vqa"} <= {entry["name"] for entry in entries}
    assert (site / "zoo/web/samples/cat.jpg").read_bytes().startswith(b"\xff\xd8")

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RUN = """
import sys, zoo, zoo_plugins
assert all(each.__file__.startswith(sys.argv[1]) for each in (zoo, zoo_plugins)), zoo.__file__
sys.argv[1:] = ["demo", "--tiny", "--json"]
from zoo.cli.main import main
main()
"""


@pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("git"), reason="this is no git checkout")
def test_the_demo_runs_from_an_install_outside_the_checkout(tmp_path):
    """pip builds a wheel from the git URL, so this covers both routes."""
    site = tmp_path / "site"
    install = "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site
    subprocess.run([sys.executable, *install, f"git+{ROOT.as_uri()}"], check=True, capture_output=True)
    tracked = subprocess.check_output(["git", "ls-tree", "-r", "--name-only", "HEAD", "zoo"], cwd=ROOT, text=True)
    assert [name for name in tracked.split() if not (site / name).exists()] == []
    result = json.loads(subprocess.check_output([sys.executable, "-c", RUN, site], cwd=site))
    assert len(result["answers"]) == 4 and result["accuracy"] > result["shuffled"]

"""The manual runs, its links lead somewhere, and it stays short."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from manual.pages import MANUAL, OTHERS, ROOT, blocks, broken_links


@pytest.mark.skipif(not shutil.which("curl"), reason="the manual uses curl")
def test_its_commands_and_programs_run_in_order(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub"), "PYTHONPATH": str(ROOT / "tests")}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run([sys.executable, "-m", "manual.follow"], cwd=tmp_path, env=os.environ | offline, **streams)
    assert done.returncode == 0, done.stdout[done.stdout.rfind("\n== ") :]
    ran = re.findall(r"^== (\S+) took", done.stdout, re.MULTILINE)
    assert ran == [block.place for page in MANUAL for block in blocks(page) if not block.excuse]


def test_few_blocks_are_excused():
    code = [block for page in MANUAL for block in blocks(page) if block.language in ("sh", "python")]
    assert sum(bool(block.excuse) for block in code) <= len(code) / 5


@pytest.mark.parametrize("page", [*MANUAL, *OTHERS], ids=lambda page: page.name)
def test_its_links_and_benchmarks_exist(page):
    assert list(broken_links(page)) == []
    named = re.findall(r"\b(?:benchmarks|tests)/[\w/]+\.py", page.read_text("utf-8"))
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n\n[x](#a-b-c) [x](#d) ![x](e.png)\n\n| a |\n|---|\n| [x](page.md#f) |\n")
    assert list(broken_links(page)) == ["#d", "e.png", "page.md#f"]


def test_it_builds_as_a_site_with_search(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path], cwd=ROOT, check=True)
    assert "Blind twin" in (tmp_path / "search" / "search_index.json").read_text("utf-8")


def test_it_has_every_page_in_under_twenty_thousand_words():
    assert set(MANUAL[1:]) == set((ROOT / "docs").glob("*.md"))
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL) < 20_000


def test_the_changelog_opens_with_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert re.search(r"^## (.+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1] == version

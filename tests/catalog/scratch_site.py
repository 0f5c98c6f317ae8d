"""A scratch site-packages, for tests that install plugins."""

import importlib
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from zoo.catalog import lookup

_WITHOUT_TORCH = """
import sys
from zoo.cli.main import main
try:
    main()
finally:
    assert "torch" not in sys.modules, "torch was imported"
"""


class Site:
    def __init__(self, folder):
        self.folder = folder

    def plugin(self, name, *lines, source=None, package=None, version="1.2"):
        """Lay out what pip would, for a plugin whose hook runs `lines`, or whose whole module is `source`."""
        package = package or f"zoo-{name}"
        module = package.replace("-", "_")
        hook = "import zoo\n@zoo.hookimpl\ndef zoo_register(registry):\n" + "".join(f"    {line}\n" for line in lines)
        (self.folder / f"{module}.py").write_text(source or hook)
        about = self.folder / f"{module}-{version}.dist-info"
        about.mkdir()
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n")
        (about / "entry_points.txt").write_text(f"[zoo]\n{name} = {module}\n")
        self.restart()

    def uninstall(self, package):
        for about in self.folder.glob(f"{package.replace('-', '_')}-*.dist-info"):
            shutil.rmtree(about)
        self.restart()

    def restart(self):
        """Look for installed plugins again, as a new process would."""
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(self.folder)):
                del sys.modules[name]
        importlib.invalidate_caches()
        lookup.installed.cache_clear()

    def forget_registered(self):
        lookup.LOCAL.entries.clear()

    def python(self, *arguments, **options):
        """The output of a real process that sees these plugins."""
        paths = filter(None, [str(self.folder), os.environ.get("PYTHONPATH")])
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
        done = subprocess.run(
            [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def zoo_without_torch(self, *arguments):
        return self.python("-c", _WITHOUT_TORCH, *arguments)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Whatever a test installs or registers is gone after it."""
    site = Site(tmp_path / "site")
    site.folder.mkdir()
    monkeypatch.syspath_prepend(site.folder)
    monkeypatch.delenv("ZOO_PLUGINS", raising=False)
    monkeypatch.setattr(lookup.LOCAL, "entries", {})
    site.restart()
    yield site
    site.restart()


@pytest.fixture
def colours(tmp_path):
    """A table of eight questions whose answers need both the photo and the question."""
    rows = ["image,question,answer"]
    for colour in ("red", "green", "blue", "yellow"):
        Image.new("RGB", (40, 32), colour).save(tmp_path / f"{colour}.png")
        rows += [f"{colour}.png,What colour?,{colour}", f"{colour}.png,Is it red?,{'yes' if colour == 'red' else 'no'}"]
    (tmp_path / "colours.csv").write_text("\n".join(rows))
    return tmp_path / "colours.csv"

"""What a model reads beyond its name and its weights: files that its options name, and its plugins' code."""

import re
from functools import cache
from pathlib import Path

from zoo.catalog import lookup
from zoo.catalog.plugins import DISTRIBUTION
from zoo.errors import ZooError
from zoo.files import file_digest
from zoo.network.blueprint import Blueprint
from zoo.storage.limits import named_paths

# In a folder that an option names, which may hold logs and photos too: features, weights and their configurations.
_INPUT = re.compile(r"[^.].*\.(tsv(\.\d+)?|safetensors|bin|pth?|np[yz]|h5|hdf5|mdb|json|txt|model|jinja)")


def model_inputs(blueprint: Blueprint) -> dict[str, str]:
    """Return digests of the files that a name's options name, and the versions of its plugins.

    The zoo's own version is not among them: a run resumes after an upgrade, under the settings that it recorded.
    """
    found = {}
    for choice in blueprint.members:
        plugin = lookup.plugin_of(choice.entry)
        if plugin.package not in ("", DISTRIBUTION):
            found[f"the plugin {plugin.name}"] = plugin.version
        for path in named_paths(choice):
            try:
                files = [each for each in path.iterdir() if _INPUT.fullmatch(each.name)] if path.is_dir() else [path]
                found |= {f"the content of {file}": _content(file) for file in sorted(filter(Path.is_file, files))}
            except OSError as error:
                raise ZooError(f"Cannot read {error.filename}, which {choice} names: {error.strerror}.") from error
    return found


def _content(path: Path) -> str:
    file = path.stat()
    return _hashed(path.absolute(), file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns)


@cache
def _hashed(path: Path, *version: int) -> str:
    """Hash a file once in a process for each `version` of it, since features take tens of gigabytes."""
    return file_digest(path)[:16]

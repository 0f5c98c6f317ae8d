"""The built-in parts, formats, metrics and recipes. They arrive through the same hook as anyone's."""

from pathlib import Path

import zoo


@zoo.hookimpl
def zoo_register(registry: zoo.Registry) -> None:
    # A wheel has the file inside this package (see setup.py), and a checkout has it one level up.
    packaged = Path(__file__).with_name("registry.yaml")
    registry.add_file(packaged if packaged.exists() else packaged.parents[1] / packaged.name)

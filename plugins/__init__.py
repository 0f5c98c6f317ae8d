"""The built-in parts, formats, metrics and recipes. They arrive through the same hook as anyone's."""

from pathlib import Path

import zoo


@zoo.hookimpl
def zoo_register(registry: zoo.Registry) -> None:
    registry.add_file(Path(__file__).with_name("registry.yaml"))

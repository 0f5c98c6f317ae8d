"""Training settings from a file, from `--set` and from flags of their own."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import zoo
from zoo.errors import ZooError
from zoo.files import as_path

Val = Annotated[Path | None, Option(metavar="FILE", help="Chooses the best epoch; by default, a tenth of the photos.")]
Train = Annotated[list[Path], Option(metavar="FILE", help="The training questions. Repeat it to mix several sets.")]
Weights = Annotated[
    str | None, Option(metavar="N,N", help="For each --train, how often its rows come up in an epoch, as 1,0.5.")
]
Epochs = Annotated[int | None, Option(help="Passes over the data.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A training setting; may be repeated.")
]


def mixed(sets: Sequence[Any], weights: str | float | Sequence[float] | None) -> Any:
    """Return the training sets as one. A single set without a weight stays as it is."""
    if weights is None:
        return zoo.mix(*sets) if sets[1:] else sets[0]
    try:
        numbers = [float(each) for each in (weights if isinstance(weights, list) else str(weights).split(","))]
    except ValueError as error:
        raise ZooError(f"--weights takes a number for each --train, as 1,0.5, and not {weights!r}.") from error
    return zoo.mix(*sets, weights=numbers)


def read_config(path: Path | None) -> dict[str, Any]:
    import yaml

    if path is None:
        return {}
    try:
        config = yaml.safe_load(as_path(path).read_bytes()) or {}
    except OSError as error:
        raise ZooError(f"Cannot read {path}: {error.strerror}.") from error
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError) as error:  # as for 2024-13-45
        raise ZooError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(config, dict):
        raise ZooError(f"{path} must hold lines such as `epochs: 3`.")
    return {setting_name(str(key)): value for key, value in config.items()}


def gather_settings(config: Mapping[str, Any], assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Flags win over `--set`, and that over the file. Values stay text: the settings' own types convert them."""
    settings, assigned = dict(config), set()
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise ZooError(f"--set takes KEY=VALUE, not {assignment!r}.")
        key, dot, inner = setting_name(key).partition(".")
        if (key, inner) in assigned:
            raise ZooError(f"--set gives {assignment.partition('=')[0]} twice. Keep one.")
        assigned.add((key, inner))
        outer = settings.get(key)
        settings[key] = {**(outer if isinstance(outer, dict) else {}), inner: value.strip()} if dot else value.strip()
    return settings | {key: value for key, value in flags.items() if value is not None}


def setting_name(key: str) -> str:
    return key.strip().lower().replace("-", "_")

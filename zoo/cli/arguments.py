"""The command line as it was typed: refusing an option that is given twice, and printing it again with a change."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from zoo.cli.settings import setting_name
from zoo.errors import Reading, ZooError
from zoo.files import as_path

_FLAGS = ("--tiny", "--json", "--skip-bad")
"""The options of `zoo train` that take no value."""


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one, where the last would win in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: Counter[Any] = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for option, times in given.items():
            if times > 1 and not (option.multiple or option.is_flag):
                raise ZooError(f"{option.opts[0]} is given {times} times, and takes one value. Keep one.")
        return super().parse_args(ctx, args)


def command_for(reading: Reading, arguments: Sequence[str]) -> str:
    """Return the whole command, changed so that it selects this reading."""
    words, option, value = _words(arguments), reading.option, reading.value
    if not option.startswith("--"):
        places = [place for place, word in enumerate(words) if str(as_path(word)) == option]
        if not places:  # it is named in a --config file
            return f"{value}, in place of {option}"
        words[places[0]] = value
    elif option not in words:
        words += [option, value]
    else:
        place = words.index(option) + 1
        roles = dict(pair.partition("=")[::2] for pair in f"{words[place]},{value}".split(",") if pair)
        words[place] = ",".join(map("=".join, roles.items())) if option == "--columns" else value
    return re.sub(r"://[^/\s]*@", "://", shlex.join(["zoo", *words]))  # without a URL's password


def continuing_command(
    arguments: Sequence[str], name: str, model: Path, out: Path, settings: Mapping[str, object]
) -> str:
    """Return the `zoo train` command with `model` in place of `name`, another folder, and these settings replaced."""
    words: list[str] = []
    for word in _words(arguments)[1:]:
        option = words[-1] if words else ""
        if option in ("--out", "--epochs") or (
            option == "--set" and setting_name(re.split("[.=]", word)[0]) in settings
        ):
            words.pop()
        elif word != name or (option.startswith("--") and option not in _FLAGS):
            words.append(word)
    for key, value in settings.items():
        words += ["--epochs", str(value)] if key == "epochs" else ["--set", f"{key}={value}"]
    return shlex.join(["zoo", "train", str(model), *words, "--out", str(out)])


def _words(arguments: Sequence[str]) -> list[str]:
    return [word for each in arguments for word in (each.split("=", 1) if each.startswith("--") else [each])]

"""The `zoo` command's entry point, and how it reports a user's mistake."""

import io
import sys
import warnings

import typer

from zoo.cli import ask, authoring, benchmark, catalog, data, demo, evaluate, export, fit, serve, sweep, train
from zoo.cli.arguments import StrictCommand, command_for
from zoo.errors import AmbiguityError, ZooError
from zoo.progress import say, show_warning

app = typer.Typer(
    help="Build, train and compare models for visual question answering.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in (demo, catalog, data, fit, train, evaluate, benchmark, sweep, ask, serve, export, authoring):
    for _command in _commands.app.registered_commands:
        _command.cls = StrictCommand
    app.add_typer(_commands.app)


def main() -> None:
    warnings.showwarning = show_warning
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack a character of the user's text
    try:
        app()
    except AmbiguityError as error:
        say(f"error: {error.offering([command_for(reading, sys.argv[1:]) for reading in error.readings])}")
        sys.exit(2)
    except ZooError as error:
        say(f"error: {error}")
        sys.exit(2)

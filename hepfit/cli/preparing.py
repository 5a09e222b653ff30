"""What the commands that write a workspace share."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click
from msgspec.structs import replace

import hepfit
from hepfit.cli.options import DATACARD, Command, check_outputs, together
from hepfit.results.tables import printable

READING = together(
    click.option("--measurement", metavar="NAME", help="Keep only this measurement."),
    click.option(
        "-p", "--patch", "patches", metavar="FILE", multiple=True, help="Apply a JSON patch."
    ),
    DATACARD,
    click.option("--blind", is_flag=True, help="Never read the observations, and write none."),
    click.option("--native", is_flag=True, help="Write hepfit's extension of pyhf JSON."),
)
READING_KEYS = ("measurement", "patches", "mass", "per_signal", "blind")


def read(path: str, **options: Any) -> hepfit.Workspace:
    """Read a workspace with the options of READING."""
    workspace = hepfit.read(path, **options)
    if options["measurement"] is None:
        return workspace
    return replace(workspace, measurements=[workspace.measurement(options["measurement"])])


def report(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)


def preparing(count: int = 1) -> Callable[[Callable[..., hepfit.Workspace]], Command]:
    """Turn a function from `count` workspaces (−1 for any number) to another into a command."""

    def decorator(function: Callable[..., hepfit.Workspace]) -> Command:
        @functools.wraps(function)
        def command(workspace: Any, output: str, native: bool, **options: Any) -> None:
            reading = {key: options.pop(key) for key in READING_KEYS}
            paths = [workspace] if count == 1 else workspace
            check_outputs(None if output == "-" else output, None, paths)
            result = function(*(read(path, **reading) for path in paths), **options)
            report([*result.reading.notes, *hepfit.write(result, output, native=native)])

        return together(
            click.argument("workspace", nargs=count, required=True),
            READING,
            click.option(
                "-o", "--output", metavar="FILE", default="-", help="Where to write the workspace."
            ),
        )(command)

    return decorator

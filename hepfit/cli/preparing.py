"""What the commands that write a workspace share."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click
from msgspec.structs import replace

import hepfit
from hepfit.cli.models import DATACARD, PATCH, ROLES, model_option
from hepfit.cli.options import Command, together
from hepfit.cli.output import check_output, output_option, print_notes
from hepfit.model.options import Options

READING = together(
    model_option("--measurement", metavar="NAME", help="Keep only this measurement."),
    PATCH,
    ROLES,
    model_option(
        "--blind",
        is_flag=True,
        help="Neither read nor write the counts of the signal regions, or any if none is named.",
    ),
    DATACARD,
    output_option("--native", is_flag=True, help="Write hepfit's extension of pyhf JSON."),
    output_option(
        "-o", "--output", metavar="FILE", default="-", help="The new file; - is standard output."
    ),
)
READING_KEYS = (
    *("measurement", "patches", "mass", "per_signal", "map"),
    *("blind", "validation", "signal_region", "layout"),
)


def read(path: str, **options: Any) -> hepfit.Workspace:
    """Read a workspace with the options of READING."""
    roles = {key: options.pop(key) for key in ("validation", "signal_region", "layout")}
    named = Options().adding(**roles)
    workspace = hepfit.read(
        path, validation=named.validation, signal_region=named.signal_region, **options
    )
    if options["measurement"] is None:
        return workspace
    return replace(workspace, measurements=[workspace.measurement(options["measurement"])])


def check_destination(output: str, workspaces: Iterable[hepfit.Workspace]) -> None:
    """Refuse an output that cannot be written, or that one of the workspaces came from."""
    check_output(output, ["-", *(path for item in workspaces for path in item.reading.files)])


def preparing(count: int = 1) -> Callable[[Callable[..., hepfit.Workspace]], Command]:
    """Turn a function from `count` workspaces (−1 for any number) to another into a command."""

    def decorator(function: Callable[..., hepfit.Workspace]) -> Command:
        @functools.wraps(function)
        def command(workspace: Any, output: str, native: bool, **options: Any) -> None:
            reading = {key: options.pop(key) for key in READING_KEYS}
            paths = [workspace] if count == 1 else workspace
            sources = [read(path, **reading) for path in paths]
            check_destination(output, sources)
            result = function(*sources, **options)
            print_notes([*result.reading.notes, *hepfit.write(result, output, native=native)])

        return together(click.argument("workspace", nargs=count, required=True), READING)(command)

    return decorator

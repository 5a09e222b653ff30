"""`hepfit convert`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.output import print_notes
from hepfit.cli.preparing import READING, check_destination, read


@subcommand
@click.argument("workspace")
@click.argument("target", metavar="[OUTPUT]", required=False)
@click.option("--accept-changes", is_flag=True, help="Write even if the likelihood changes.")
@READING
def convert(
    workspace: str,
    target: str | None,
    output: str,
    accept_changes: bool,
    native: bool,
    **reading: Any,
) -> None:
    """Write a model of any format as pyhf JSON.

    OUTPUT is the new file, which -o may name instead.
    """
    if target is not None and output != "-":
        raise click.UsageError("name the new file once: as OUTPUT, or with -o")
    output = output if target is None else target
    source = read(workspace, **reading)
    check_destination(output, [source])
    print_notes(source.reading.notes)
    print_notes(hepfit.convert(source, output, accept_changes=accept_changes, native=native))

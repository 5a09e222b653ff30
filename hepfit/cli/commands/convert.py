"""`hepfit convert`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import check_outputs
from hepfit.cli.preparing import READING, read, report


@click.command()
@click.argument("workspace")
@click.argument("output")
@click.option("--accept-changes", is_flag=True, help="Write even if the likelihood changes.")
@READING
def convert(
    workspace: str, output: str, accept_changes: bool, native: bool, **reading: Any
) -> None:
    """Write a model of any format as pyhf JSON."""
    check_outputs(None if output == "-" else output, None, [workspace])
    source = read(workspace, **reading)
    report(source.reading.notes)
    report(hepfit.convert(source, output, accept_changes=accept_changes, native=native))

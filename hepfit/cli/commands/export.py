"""`hepfit export`."""

from collections.abc import Sequence

import click

import hepfit
from hepfit.cli.group import subcommand


@subcommand
@click.argument("results", nargs=-1, required=True)
@click.option(
    "-o", "--output", metavar="FILE", required=True, help="A .csv table, or a .tar.gz for HEPData."
)
@click.option("--table", metavar="NAME", help="The table for a CSV file [default: the first].")
def export(results: Sequence[str], output: str, table: str | None) -> None:
    """Write saved results as CSV, or as a HEPData submission.

    RESULTS are files of limits, grids, p-values or yields that a command saved with -o.
    """
    hepfit.export(results, output, table=table)
    click.echo(f"Wrote {output}", err=True)

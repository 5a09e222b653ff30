"""`hepfit export`."""

from collections.abc import Sequence

import click

import hepfit


@click.command()
@click.argument("results", nargs=-1, required=True)
@click.option(
    "-o", "--output", metavar="FILE", required=True, help="A .csv table, or a .tar.gz for HEPData."
)
@click.option("--table", metavar="NAME", help="The table for a CSV file [default: the first].")
def export(results: Sequence[str], output: str, table: str | None) -> None:
    """Write saved limits, contours and yields as CSV, or as a HEPData submission."""
    hepfit.export(results, output, table=table)
    click.echo(f"Wrote {output}", err=True)

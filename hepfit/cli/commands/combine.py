"""`hepfit combine`."""

from collections.abc import Sequence

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.preparing import preparing


@subcommand
@click.option("--poi", metavar="NAME", help="The name of the common POI [default: the first's].")
@click.option(
    "--share",
    metavar="NAME[=OTHER,...]",
    multiple=True,
    help="Share free factors (* and ?), or make parameters with other names one.",
)
@click.option(
    "--separate", metavar="PATTERN", multiple=True, help="Keep these parameters independent."
)
@preparing(-1)
def combine(
    *workspaces: hepfit.Workspace, poi: str | None, share: Sequence[str], separate: Sequence[str]
) -> hepfit.Workspace:
    """Join workspaces of any formats."""
    together: dict[str, list[str]] = {}
    for name, _, others in (item.partition("=") for item in share):
        together.setdefault(name, []).extend(filter(None, others.split(",")))
    return hepfit.combine(*workspaces, poi=poi, share=together, separate=separate)

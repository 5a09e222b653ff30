"""`hepfit combine`."""

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.preparing import preparing


@subcommand
@click.option("--poi", metavar="NAME", help="The name of the common POI [default: the first's].")
@preparing(-1)
def combine(*workspaces: hepfit.Workspace, poi: str | None) -> hepfit.Workspace:
    """Join workspaces of any formats."""
    return hepfit.combine(*workspaces, poi=poi)

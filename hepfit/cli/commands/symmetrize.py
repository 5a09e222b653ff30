"""`hepfit symmetrize`."""

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.preparing import preparing


@subcommand
@click.option("--only", metavar="PATTERN", multiple=True, help="Change only these parameters.")
@preparing()
def symmetrize(workspace: hepfit.Workspace, only: tuple[str, ...]) -> hepfit.Workspace:
    """Mirror the larger side of each one-sided variation."""
    return hepfit.symmetrize(workspace, only or "*")

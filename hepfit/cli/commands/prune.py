"""`hepfit prune`."""

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.preparing import preparing


@subcommand
@click.option("--threshold", default=0.005, help="The least effect to keep, as a share of a yield.")
@preparing()
def prune(workspace: hepfit.Workspace, threshold: float) -> hepfit.Workspace:
    """Remove small variations, and say how far the result moves."""
    result = hepfit.prune(workspace, threshold)
    return result.workspace.noting(repr(result))

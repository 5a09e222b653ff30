"""`hepfit rescale`."""

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.preparing import preparing


@subcommand
@click.option("--factor", type=float, required=True, help="The new luminosity over the old.")
@click.option("--scale-mc", is_flag=True, help="Let the simulated samples grow alike.")
@preparing()
def rescale(workspace: hepfit.Workspace, factor: float, scale_mc: bool) -> hepfit.Workspace:
    """Project a model to another luminosity."""
    return hepfit.rescale(workspace, factor, scale_mc=scale_mc)

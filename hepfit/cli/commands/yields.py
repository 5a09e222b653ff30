"""`hepfit yields`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, together
from hepfit.cli.output import CHANNEL, pictures
from hepfit.results.base import Result


@subcommand
@click.option("--by-bin", is_flag=True, help="Show each bin, not the sum of each channel.")
@click.option("--postfit/--no-postfit", default=True, help="Whether to fit.")
@click.option(
    "--background-only",
    is_flag=True,
    help="Fit the control regions without signal; --plot then draws every region's significance.",
)
@together(MINIMIZER, pictures("postfit", "prefit", "curve"), CHANNEL)
@on_model
def yields(model: hepfit.Model, **options: Any) -> Result:
    """Give the pre-fit and post-fit yields, with uncertainties."""
    return hepfit.yields(model, **options)

"""`hepfit yields`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, on_model, together
from hepfit.cli.studies import LAYOUT
from hepfit.results.base import Result


@click.command()
@click.option("--by-bin", is_flag=True, help="Show each bin, not the sum of each channel.")
@click.option("--postfit/--no-postfit", default=True, help="Whether to fit.")
@together(LAYOUT, MINIMIZER, PLOT)
@on_model
def yields(model: hepfit.Model, **options: Any) -> Result:
    """Give the pre-fit and post-fit yields, with their uncertainties."""
    return hepfit.yields(model, **options)

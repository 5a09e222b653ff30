"""`hepfit gof`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, SEED, WORKERS, on_model, together
from hepfit.results.base import Result


@click.command()
@click.option("--toys", default=1000, help="How many toys; 0 for the p-values from χ² alone.")
@together(SEED, WORKERS, MINIMIZER, PLOT)
@on_model
def gof(model: hepfit.Model, **options: Any) -> Result:
    """Test the goodness of fit, in total and by channel."""
    return hepfit.gof(model, **options)

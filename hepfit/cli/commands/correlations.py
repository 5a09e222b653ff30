"""`hepfit correlations`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, on_model, together
from hepfit.results.base import Result


@click.command()
@click.option("--threshold", default=0.2, help="Keep parameters with a correlation this strong.")
@click.option("--size", default=25, help="Keep at most this many parameters.")
@together(MINIMIZER, PLOT)
@on_model
def correlations(model: hepfit.Model, **options: Any) -> Result:
    """Give the correlation matrix, thinned to what matters."""
    return hepfit.correlations(model, **options)

"""`hepfit interval`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import (
    MINIMIZER,
    on_model,
)
from hepfit.results.base import Result


@click.command()
@click.option("--cl", type=float, help="The confidence level [default: 0.6827].")
@MINIMIZER
@on_model
def interval(model: hepfit.Model, **options: Any) -> Result:
    """Give a two-sided interval on the POI."""
    return hepfit.interval(model, **options)

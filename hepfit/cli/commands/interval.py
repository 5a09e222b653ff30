"""`hepfit interval`."""

from typing import Any

import click

import hepfit
from hepfit.cli.methods import INTERVAL
from hepfit.cli.options import PLOT, on_model, together
from hepfit.results.base import Result


@click.command()
@together(INTERVAL, PLOT)
@on_model
def interval(model: hepfit.Model, **options: Any) -> Result:
    """Give a two-sided interval on the POI."""
    return hepfit.interval(model, **options)

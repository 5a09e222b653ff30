"""`hepfit channels`."""

from typing import Any

import click

import hepfit
from hepfit.cli.grids import SPLIT
from hepfit.cli.methods import LIMIT
from hepfit.cli.options import PLOT, on_model, together
from hepfit.results.base import Result


@click.command()
@together(SPLIT, LIMIT, PLOT)
@on_model
def channels(model: hepfit.Model, **options: Any) -> Result:
    """Set the limits of each channel, beside the combination."""
    return hepfit.channels(model, **options)

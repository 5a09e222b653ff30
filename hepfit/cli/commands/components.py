"""`hepfit components`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, on_model, together
from hepfit.results.base import Result


@click.command()
@click.option("--count", default=3, help="How many from each end.")
@together(MINIMIZER, PLOT)
@on_model
def components(model: hepfit.Model, **options: Any) -> Result:
    """Name the combinations of parameters that are constrained most and least."""
    return hepfit.components(model, **options)

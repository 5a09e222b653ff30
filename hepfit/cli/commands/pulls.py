"""`hepfit pulls`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, on_model, together
from hepfit.results.base import Result


@click.command()
@together(MINIMIZER, PLOT)
@on_model
def pulls(model: hepfit.Model, **options: Any) -> Result:
    """Give the pull and the constraint of each parameter."""
    return hepfit.pulls(model, **options)

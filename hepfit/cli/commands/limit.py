"""`hepfit limit`."""

from typing import Any

import click

import hepfit
from hepfit.cli.methods import LIMIT
from hepfit.cli.options import PLOT, on_model, together
from hepfit.results.base import Result


@click.command()
@together(LIMIT, PLOT)
@on_model
def limit(model: hepfit.Model, **options: Any) -> Result:
    """Set the observed and expected upper limits."""
    return hepfit.limit(model, **options)

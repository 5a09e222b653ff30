"""`hepfit correlations`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@click.option("--threshold", default=0.2, help="Keep parameters with a correlation this strong.")
@click.option("--size", metavar="N", default=25, help="Keep at most this many parameters.")
@together(MINIMIZER, pictures("matrix"))
@on_model
def correlations(model: hepfit.Model, **options: Any) -> Result:
    """Give the correlation matrix, thinned to what matters."""
    return hepfit.correlations(model, **options)

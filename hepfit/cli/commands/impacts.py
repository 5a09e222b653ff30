"""`hepfit impacts`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, WORKERS, on_model, together
from hepfit.cli.studies import group_option
from hepfit.results.base import Result


@click.command()
@click.option("--refit", metavar="N", default=1000, help="Refit for at most this many parameters.")
@together(group_option("parameters"), WORKERS, MINIMIZER, PLOT)
@on_model
def impacts(model: hepfit.Model, **options: Any) -> Result:
    """Rank the nuisance parameters, and break the uncertainty down."""
    return hepfit.impacts(model, **options)

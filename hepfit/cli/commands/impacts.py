"""`hepfit impacts`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, WORKERS, together
from hepfit.cli.output import TOP, pictures
from hepfit.cli.studies import group_option
from hepfit.results.base import Result


@subcommand
@click.option("--refit", metavar="N", default=1000, help="Refit for at most this many parameters.")
@together(
    group_option("parameters"), WORKERS, MINIMIZER, pictures("ranking", "global", "breakdown"), TOP
)
@on_model
def impacts(model: hepfit.Model, **options: Any) -> Result:
    """Rank the nuisance parameters, and split the uncertainty."""
    return hepfit.impacts(model, **options)

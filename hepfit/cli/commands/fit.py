"""`hepfit fit`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER
from hepfit.results.base import Result


@subcommand
@click.option("--minos", is_flag=True, help="Add MINOS errors for the POI and the free factors.")
@click.option("--minos-for", metavar="PATTERN", multiple=True, help="Add them for these instead.")
@MINIMIZER
@on_model
def fit(
    model: hepfit.Model, minos: bool, minos_for: tuple[str, ...] = (), **options: Any
) -> Result:
    """Give the best fit, with uncertainties and correlations."""
    return hepfit.fit(model, minos=minos_for or minos, **options)

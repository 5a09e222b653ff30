"""`hepfit power`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.methods import asimov
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, SEED, STORE, TEST_POI, WORKERS, number_pair, together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@TEST_POI
@click.option("--size", default=0.05, help="The allowed probability of a false discovery.")
@click.option(
    "--losses",
    metavar="FALSE,MISSED",
    type=number_pair,
    help="The losses of a false discovery and of a missed signal, for the minimax cut.",
)
@click.option(
    "--signal-probability",
    metavar="P",
    type=float,
    help="The prior probability of the signal, for the cut of least expected loss.",
)
@asimov("prefit")
@click.option("--toys", metavar="N", type=int, help="Throw N toys for each hypothesis.")
@together(SEED, WORKERS, STORE, MINIMIZER, pictures("roc"))
@on_model
def power(model: hepfit.Model, **options: Any) -> Result:
    """Give the size, power and reach of a test for a signal."""
    return hepfit.power(model, **options)

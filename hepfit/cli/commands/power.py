"""`hepfit power`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, SEED, STORE, WORKERS, number_pair, together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@click.option("--test-poi", "mu", metavar="MU", default=1.0, help="The signal strength to find.")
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
@click.option(
    "--asimov",
    type=click.Choice(["prefit", "postfit"]),
    help="The true nuisance parameters: nominal, or from the background's fit to the data.",
)
@click.option("--toys", metavar="N", type=int, help="Throw N for each hypothesis.")
@together(SEED, WORKERS, STORE, MINIMIZER, pictures("roc"))
@on_model
def power(model: hepfit.Model, **options: Any) -> Result:
    """Give the size, power and reach of a test for a signal."""
    return hepfit.power(model, **options)

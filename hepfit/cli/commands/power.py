"""`hepfit power`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MINIMIZER, PLOT, SEED, WORKERS, number_pair, on_model, together
from hepfit.results.base import Result


@click.command()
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
    default="prefit",
    help="The true nuisance parameters: nominal, or from the background's fit to the data.",
)
@click.option("--toys", metavar="N", type=int, help="Throw N for each hypothesis.")
@together(SEED, WORKERS, MINIMIZER, PLOT)
@on_model
def power(model: hepfit.Model, **options: Any) -> Result:
    """Give the size, power and reach of the test of background against a signal."""
    return hepfit.power(model, **options)

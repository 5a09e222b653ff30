"""`hepfit limit`."""

from typing import Any

import click

import hepfit
from hepfit.cli.methods import asimov
from hepfit.cli.options import (
    MINIMIZER,
    PLOT,
    on_model,
    together,
)
from hepfit.results.base import Result


@click.command()
@click.option("--cl", default=0.95, help="The confidence level.")
@click.option(
    "--method",
    type=click.Choice(["asymptotic", "wilks"]),
    default="asymptotic",
    help="Asymptotic CLs, or a fixed threshold on the likelihood ratio.",
)
@together(asimov(0.0), MINIMIZER, PLOT)
@on_model
def limit(model: hepfit.Model, **options: Any) -> Result:
    """Set the observed and expected upper limits."""
    return hepfit.limit(model, **options)

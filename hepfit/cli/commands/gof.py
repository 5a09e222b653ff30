"""`hepfit gof`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, SEED, STORE, WORKERS, together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@click.option(
    "--toys", metavar="N", default=1000, help="How many toys; 0 for the p-values from χ² alone."
)
@click.option(
    "--ftest",
    "orders",
    metavar="PATTERN",
    multiple=True,
    help="Run an F-test instead, over these alternatives (* and ?) of an envelope.",
)
@together(SEED, WORKERS, STORE, MINIMIZER, pictures("distribution", "channels"))
@on_model
def gof(model: hepfit.Model, orders: Sequence[str] = (), **options: Any) -> Result:
    """Test the goodness of fit, in total and by channel."""
    if not orders:
        return hepfit.gof(model, **options)
    if click.get_current_context().params["picture"] == "channels":
        raise click.UsageError("an F-test has no picture of the channels")
    return hepfit.ftest(model, orders, **options)

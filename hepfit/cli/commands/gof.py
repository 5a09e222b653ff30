"""`hepfit gof`."""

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
@together(SEED, WORKERS, STORE, MINIMIZER, pictures("distribution", "channels"))
@on_model
def gof(model: hepfit.Model, **options: Any) -> Result:
    """Test the goodness of fit, in total and by channel."""
    return hepfit.gof(model, **options)

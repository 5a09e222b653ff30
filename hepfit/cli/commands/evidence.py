"""`hepfit evidence`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.priors import BAYES
from hepfit.results.base import Result


@subcommand
@BAYES
@click.option("--odds", default=1.0, help="The prior odds of signal against background.")
@click.option(
    "--nested/--no-nested",
    default=None,
    help="Find each evidence by nested sampling [default: up to six parameters].",
)
@on_model
def evidence(model: hepfit.Model, **options: Any) -> Result:
    """Give the Bayes factor of signal against background.

    The prior must be proper, as with --prior flat:0,10.
    """
    return hepfit.evidence(model, **options)

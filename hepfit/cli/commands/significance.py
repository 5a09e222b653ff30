"""`hepfit significance`."""

from typing import Any

import click

import hepfit
from hepfit.cli.methods import TOYS, asimov, method
from hepfit.cli.options import MINIMIZER, PLOT, on_model, together
from hepfit.inference.methods import DISCOVERIES
from hepfit.results.base import Result


@click.command()
@method(DISCOVERIES, "Where the distributions of the test statistic come from.")
@together(asimov(1.0), TOYS, MINIMIZER, PLOT)
@on_model
def significance(model: hepfit.Model, **options: Any) -> Result:
    """Give the observed and expected discovery significance."""
    return hepfit.significance(model, **options)

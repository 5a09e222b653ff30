"""`hepfit significance`."""

from typing import Any

import click

import hepfit
from hepfit.cli.methods import asimov
from hepfit.cli.options import (
    MINIMIZER,
    on_model,
    together,
)
from hepfit.results.base import Result


@click.command()
@together(asimov(1.0), MINIMIZER)
@on_model
def significance(model: hepfit.Model, **options: Any) -> Result:
    """Give the observed and expected discovery significance."""
    return hepfit.significance(model, **options)

"""`hepfit cls`."""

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
@click.option("--test-poi", "mu", default=1.0, help="The signal strength to test.")
@together(asimov(0.0), MINIMIZER)
@on_model
def cls(model: hepfit.Model, **options: Any) -> Result:
    """Test one signal strength: CLs, CLs+b and CLb."""
    return hepfit.cls(model, **options)

"""`hepfit cls`."""

from typing import Any

import click

import hepfit
from hepfit.cli.methods import TOYS, asimov, method
from hepfit.cli.options import MINIMIZER, PLOT, on_model, together
from hepfit.inference.methods import TESTS
from hepfit.results.base import Result


@click.command()
@click.option("--test-poi", "mu", default=1.0, help="The signal strength to test.")
@method(TESTS, "Where the distributions of the test statistic come from.")
@together(asimov(0.0), TOYS, MINIMIZER, PLOT)
@on_model
def cls(model: hepfit.Model, **options: Any) -> Result:
    """Test one signal strength: CLs, CLs+b and CLb."""
    return hepfit.cls(model, **options)

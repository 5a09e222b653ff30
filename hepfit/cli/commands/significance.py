"""`hepfit significance`."""

from typing import Any

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.methods import TOYS, expectation, method
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, together
from hepfit.cli.output import pictures
from hepfit.inference.methods import DISCOVERIES
from hepfit.results.base import Result


@subcommand
@method(DISCOVERIES, "Where the distributions of the test statistic come from.")
@together(expectation(1.0), TOYS, MINIMIZER, pictures(toys="distributions"))
@on_model
def significance(model: hepfit.Model, **options: Any) -> Result:
    """Give the observed and expected discovery significance."""
    return hepfit.significance(model, **options)

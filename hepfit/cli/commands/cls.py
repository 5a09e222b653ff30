"""`hepfit cls`."""

from typing import Any

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.methods import TOYS, expectation, method
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, TEST_POI, together
from hepfit.cli.output import pictures
from hepfit.inference.methods import TESTS
from hepfit.results.base import Result


@subcommand
@TEST_POI
@method(TESTS, "Where the distributions of the test statistic come from.")
@together(expectation(0.0), TOYS, MINIMIZER, pictures(toys="distributions"))
@on_model
def cls(model: hepfit.Model, **options: Any) -> Result:
    """Test one signal strength: CLs, CLs+b and CLb."""
    return hepfit.cls(model, **options)

"""`hepfit limit`."""

from typing import Any

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.methods import LIMIT
from hepfit.cli.models import on_model
from hepfit.cli.options import together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@together(LIMIT, pictures("brazil", "rows", bayes="priors"))
@on_model
def limit(model: hepfit.Model, **options: Any) -> Result:
    """Set the observed and expected upper limits."""
    return hepfit.limit(model, **options)

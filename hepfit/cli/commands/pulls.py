"""`hepfit pulls`."""

from typing import Any

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, together
from hepfit.cli.output import TOP, pictures
from hepfit.results.base import Result


@subcommand
@together(MINIMIZER, pictures("pulls"), TOP)
@on_model
def pulls(model: hepfit.Model, **options: Any) -> Result:
    """Give the pull and the constraint of each parameter."""
    return hepfit.pulls(model, **options)

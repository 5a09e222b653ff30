"""`hepfit channels`."""

from typing import Any

import hepfit
from hepfit.cli.grids import SPLIT
from hepfit.cli.group import subcommand
from hepfit.cli.methods import LIMIT_WITHOUT_STORE
from hepfit.cli.models import on_model
from hepfit.cli.options import together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@together(SPLIT, LIMIT_WITHOUT_STORE, pictures("rows"))
@on_model
def channels(model: hepfit.Model, **options: Any) -> Result:
    """Set the limits of each channel, beside the combination."""
    return hepfit.channels(model, **options)

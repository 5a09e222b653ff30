"""`hepfit interval`."""

from typing import Any

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.methods import INTERVAL
from hepfit.cli.models import on_model
from hepfit.cli.options import together
from hepfit.cli.output import pictures
from hepfit.results.base import Result


@subcommand
@together(INTERVAL, pictures(**{"feldman-cousins": "p-values"}))
@on_model
def interval(model: hepfit.Model, **options: Any) -> Result:
    """Give a two-sided interval on the POI."""
    return hepfit.interval(model, **options)

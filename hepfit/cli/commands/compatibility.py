"""`hepfit compatibility`."""

from typing import Any

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import MINIMIZER, SEED, STORE, WORKERS, together
from hepfit.cli.output import pictures
from hepfit.cli.studies import group_option
from hepfit.results.base import Result


@subcommand
@together(group_option("channels"), SEED, WORKERS, STORE, MINIMIZER, pictures("compatibility"))
@on_model
def compatibility(model: hepfit.Model, **options: Any) -> Result:
    """Test whether the channels agree on the POI."""
    return hepfit.compatibility(model, **options)

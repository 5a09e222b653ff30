"""`hepfit inspect`."""

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.results.base import Result


@subcommand
@on_model
def inspect(model: hepfit.Model) -> Result:
    """Summarise a workspace, and point out suspect templates."""
    return hepfit.inspect(model)

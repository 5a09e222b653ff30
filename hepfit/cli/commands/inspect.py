"""`hepfit inspect`."""

from collections.abc import Sequence

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import on_model
from hepfit.cli.options import together
from hepfit.cli.output import CHANNEL, TOP, pictures
from hepfit.cli.studies import ORIGINAL, load_original
from hepfit.results.base import Result


@subcommand
@click.option(
    "--variations",
    metavar="PATTERN",
    multiple=True,
    help="The systematics whose templates to save and draw [default with --plot: all].",
)
@together(ORIGINAL, pictures("variations"), CHANNEL, TOP)
@on_model
def inspect(
    model: hepfit.Model, variations: Sequence[str] = (), original: str | None = None
) -> Result:
    """Summarise a workspace, and point out suspect templates."""
    if not variations and (original or click.get_current_context().params["figure"]):
        variations = ["*"]
    return hepfit.inspect(model, variations=variations, original=load_original(original))

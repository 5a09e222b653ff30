"""`hepfit reinterpret`."""

from typing import Any

import click
from msgspec.structs import replace

import hepfit
from hepfit.cli.grids import check_tested
from hepfit.cli.group import subcommand
from hepfit.cli.methods import asimov
from hepfit.cli.models import MODEL, inputs_of, shaping
from hepfit.cli.options import MINIMIZER, STORE, WORKERS, confidence_level, given, together
from hepfit.cli.output import OUTPUT, delivery, pictures
from hepfit.errors import listed
from hepfit.formats.signal_tables import read_signals
from hepfit.loading import read_with
from hepfit.model.options import Options
from hepfit.results.notes import Note
from hepfit.studies.recasting.background import background_model


@subcommand
@click.argument("workspace")
@click.argument("table")
@click.option("--limits", is_flag=True, help="Set upper limits on each signal too, with bands.")
@click.option(
    "--uncertainty", metavar="X", type=float, help="The signals' relative uncertainty, as 0.2."
)
@click.option(
    "--keep-modifiers", is_flag=True, help="Give them the modifiers of the workspace's signal."
)
@together(confidence_level("0.95"), asimov(), WORKERS, STORE, MINIMIZER)
@together(pictures("points"), MODEL, OUTPUT)
def reinterpret(workspace: str, table: str, **options: Any) -> None:
    """Test every signal of a table against one search.

    TABLE is CSV with a row for each signal. Its columns CHANNEL[0], CHANNEL[1] ... hold the
    yields, and any others, such as masses, are copied to the result.
    """
    loading = shaping(options)
    choices = Options.of(loading)
    model = background_model(read_with(workspace, loading["patches"], choices), choices)
    deliver = delivery(options, [table, *inputs_of(model)])
    bins = {channel.name: channel.bins for channel in model.workspace.channels}
    signals, labels = read_signals(table, bins)
    result = hepfit.reinterpret(model, signals, labels=labels, **given(options))
    if empty := [name for name in bins if name not in signals]:
        note = Note(f"the table puts no signal in {listed(empty)}", "input")
        result = replace(result, notes=[*result.notes, note])
    deliver(result)
    check_tested(result)

"""`hepfit export`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.grids import load_signals
from hepfit.cli.group import subcommand
from hepfit.cli.models import DATACARD, PATCH, ROLES, model_option
from hepfit.cli.options import given, together
from hepfit.cli.output import print_notes


@subcommand
@click.argument("results", nargs=-1, required=True)
@click.option(
    "-o", "--output", metavar="FILE", required=True, help="A .csv table, or a .tar.gz for HEPData."
)
@click.option("--table", metavar="NAME", help="The table for a CSV file [default: the first].")
@click.option("--comment", metavar="TEXT", default="", help="The text above all the tables.")
@click.option("--inspire", metavar="N", type=int, help="The number of the paper's INSPIRE record.")
@click.option("--figures/--no-figures", default=True, help="Give the tables their pictures.")
@model_option(
    "--model",
    "sources",
    metavar="[MASS=]FILE",
    multiple=True,
    help="Publish the likelihoods too: one workspace, or each of the arguments of `hepfit grid`.",
)
@model_option("--axis", "labels", metavar="NAME", multiple=True, help="Name each mass.")
@model_option("--measurement", metavar="NAME", help="The measurement [default: the first].")
@together(PATCH, ROLES, DATACARD)
def export(
    results: Sequence[str],
    output: str,
    table: str | None,
    comment: str,
    inspire: int | None,
    figures: bool,
    sources: Sequence[str],
    **loading: Any,
) -> None:
    """Write saved results as CSV, or as a HEPData submission.

    RESULTS are files of limits, grids, yields, fits or scans that a command saved with -o.
    """
    models = _models(sources, given(loading))
    notes = hepfit.export(
        results,
        output,
        table=table,
        models=models,
        comment=comment,
        inspire=inspire,
        layout=loading["layout"],
        figures=figures,
    )
    print_notes(notes)
    click.echo(f"Wrote {output}", err=True)


def _models(sources: Sequence[str], loading: dict[str, Any]) -> Any:
    if not sources:
        if any(value for key, value in loading.items() if key != "layout"):
            raise click.UsageError("the options of a model need --model")
        return None
    if len(sources) > 1 or "=" in sources[0] or sources[0].lower().endswith(".csv"):
        return load_signals(sources, loading)
    if "labels" in loading:
        raise click.UsageError("--axis names a mass; give it one, as in --model 500=model.json")
    return hepfit.load(sources[0], **loading)

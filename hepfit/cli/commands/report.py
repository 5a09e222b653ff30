"""`hepfit report`."""

from typing import Any

import click

import hepfit
from hepfit.cli.options import MODEL, MODEL_KEYS, SEED, WORKERS, check_outputs, given, together
from hepfit.cli.studies import LAYOUT, group_option


@click.command()
@click.argument("workspace")
@click.option("-o", "--output", metavar="FILE", default="report.html", help="The HTML page.")
@click.option("--figures", metavar="DIR", help="Save each figure in this folder too.")
@click.option("--figure-format", type=click.Choice(["pdf", "png", "svg"]), default="pdf")
@click.option("--experiment", metavar="NAME", help="The style and label of the figures, as ATLAS.")
@click.option("--label", metavar="TEXT", help="Text after the experiment's name, as Internal.")
@click.option("--cl", default=0.95, help="The confidence level of the limits.")
@click.option("--toys", default=500, help="How many toys for the goodness of fit.")
@click.option("--json", "as_json", is_flag=True, help="Print only JSON, with every result.")
@together(LAYOUT, group_option("parameters"), SEED, WORKERS, MODEL)
def report(workspace: str, output: str, as_json: bool, **options: Any) -> None:
    """Run every check of a fit, and write one HTML page."""
    model = hepfit.load(workspace, **{key: options.pop(key) for key in MODEL_KEYS})
    check_outputs(output, None, [*model.workspace.reading.files, options["layout"] or workspace])
    result = hepfit.report(model, output, **given(options))
    click.echo(result.to_json().encode() if as_json else result.text())
    click.echo(f"Wrote {output}", err=True)

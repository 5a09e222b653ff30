"""`hepfit report`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.models import MODEL, inputs_of, shaping
from hepfit.cli.options import MINIMIZER, SEED, WORKERS, confidence_level, given, together
from hepfit.cli.output import SIGNATURE, output_option
from hepfit.cli.studies import ORIGINAL, group_option, load_original
from hepfit.files import check_not_input


@subcommand
@click.argument("workspace")
@confidence_level("0.95")
@click.option("--toys", metavar="N", default=500, help="How many toys for the goodness of fit.")
@together(group_option("parameters"), ORIGINAL, SEED, WORKERS, MINIMIZER, MODEL)
@output_option("--json", "as_json", is_flag=True, help="Print only JSON, with every result.")
@output_option("-o", "--output", metavar="FILE", default="report.html", help="The HTML page.")
@output_option("--figures", metavar="DIR", help="Save each figure in this folder too.")
@output_option(
    "--figure-format", type=click.Choice(["pdf", "png", "svg"]), default="pdf", help="Their format."
)
@SIGNATURE
def report(workspace: str, output: str, as_json: bool, **options: Any) -> None:
    """Run every check of a fit, and write one HTML page."""
    model = hepfit.load(workspace, **shaping(options))
    check_not_input(output, inputs_of(model))
    options["original"] = load_original(options["original"])
    result = hepfit.report(model, output, **given(options))
    click.echo(result.to_json().encode() if as_json else result.text())
    click.echo(f"Wrote {output}", err=True)

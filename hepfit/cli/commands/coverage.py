"""`hepfit coverage`."""

from collections.abc import Sequence
from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.methods import CRITERION, ENSEMBLE
from hepfit.cli.models import on_model
from hepfit.cli.options import (
    MINIMIZER,
    SEED,
    STORE,
    WORKERS,
    assignments,
    confidence_level,
    evenly,
    number_pair,
    together,
)
from hepfit.cli.output import pictures
from hepfit.cli.priors import BAYES_INTERVAL, BAYES_PRECISION
from hepfit.inference.methods import INTERVALS, LIMITS
from hepfit.results.base import Result


def _truth(context: object, option: object, items: Sequence[str]) -> dict[str, float] | None:
    pairs = assignments("function=1")(context, option, items)
    try:
        return {name: float(text) for name, text in pairs.items()} if pairs else None
    except ValueError:
        raise click.BadParameter("each value must be a number, as in function=1") from None


@subcommand
@click.option(
    "--of", type=click.Choice(["limit", "interval"]), help="What should cover [default: limit]."
)
@click.option(
    "--method",
    type=click.Choice(list(LIMITS | INTERVALS)),
    help="A method of `limit` or `interval` [default: theirs].",
)
@confidence_level("that of `limit` or `interval`")
@click.option(
    "--range", "span", metavar="LO,HI", type=number_pair, help="True values [default: ±4σ]."
)
@click.option(
    "--points", metavar="N", type=click.IntRange(2, 1000), default=11, help="How many true values."
)
@click.option("--toys", metavar="N", default=1000, help="Experiments at each true value.")
@click.option(
    "--truth",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_truth,
    help="Hold this where the experiments are drawn, but not in their fits: a bias study.",
)
@click.option("--each", is_flag=True, help="Test the interval of each POI, at the best fit.")
@together(CRITERION, ENSEMBLE, BAYES_INTERVAL, BAYES_PRECISION, SEED, WORKERS, STORE, MINIMIZER)
@pictures("coverage", "bias", "pull")
@on_model
def coverage(
    model: hepfit.Model, points: int, span: tuple[float, float] | None = None, **options: Any
) -> Result:
    """Measure a method's coverage, and the fit's bias and pull."""
    return hepfit.coverage(model, evenly(span, points), points=points, **options)

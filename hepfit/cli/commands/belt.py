"""`hepfit belt`."""

from typing import Any

import click

import hepfit
from hepfit.cli.group import subcommand
from hepfit.cli.options import assignments, confidence_level, given, number_pair
from hepfit.cli.output import OUTPUT, delivery, pictures


@subcommand
@click.argument("family")
@click.argument(
    "parameters", metavar="[NAME=VALUE]...", nargs=-1, callback=assignments("scale=0.1*mu")
)
@click.option("--observed", type=float, required=True, help="The value of the observable.")
@click.option("--background", type=float, help="The known background of poisson.")
@confidence_level("0.9")
@click.option(
    "--ordering",
    type=click.Choice(["feldman-cousins", "upper", "central", "ciampolillo"]),
    default="feldman-cousins",
    help="Which outcomes each mu accepts.",
)
@click.option("--bounds", metavar="mu=LO,HI", default="mu=0,inf", help="The physical range of mu.")
@click.option(
    "--monotonic",
    is_flag=True,
    help="Never let poisson's Feldman-Cousins limit rise with the background, as published.",
)
@OUTPUT
@pictures("belt")
def belt(bounds: str, **options: Any) -> None:
    """Give an exact Neyman interval from one observation.

    FAMILY is a distribution of scipy.stats, and its parameters are numbers or linear in mu.

    \b
    hepfit belt poisson --observed 5 --background 1.2
    hepfit belt norm loc=mu scale=0.1*mu --observed 100 --ordering central
    hepfit belt binom n=20 p=mu --observed 3
    """
    deliver = delivery(options, inputs=[])
    deliver(hepfit.belt(bounds=number_pair(bounds.removeprefix("mu=")), **given(options)))

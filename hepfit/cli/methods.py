"""The options that choose a method of inference and set it up."""

from collections.abc import Collection

import click

from hepfit.cli.options import (
    MINIMIZER,
    SEED,
    STORE,
    WORKERS,
    Decorator,
    confidence_level,
    together,
)
from hepfit.cli.priors import BAYES_INTERVAL, BAYES_LIMIT
from hepfit.inference.methods import INTERVALS, LIMITS


def method(methods: Collection[str], text: str) -> Decorator:
    choice = click.Choice(list(methods))
    return click.option("--method", type=choice, default=next(iter(methods)), help=text)


def asimov(default: str = "postfit, unless every count is blinded") -> Decorator:
    return click.option(
        "--asimov",
        type=click.Choice(["postfit", "prefit"]),
        help=f"The nuisance parameters behind expected values [default: {default}].",
    )


def expectation(inject: float) -> Decorator:
    """Add the options that say under which hypothesis the expected values hold."""
    return together(
        asimov(),
        click.option(
            "--inject",
            metavar="MU",
            type=float,
            help=f"The true signal behind expected values [default: {inject:g}].",
        ),
    )


ENSEMBLE = click.option(
    "--ensemble",
    type=click.Choice(["frequentist", "hybrid"]),
    help="Toys vary the auxiliary data, or the nuisance parameters [default: frequentist].",
)
CRITERION = click.option(
    "--criterion",
    type=click.Choice(["cls", "clsb"]),
    help="The p-value that toys invert: CLs or CLs+b [default: cls].",
)

_THROWING = together(
    click.option(
        "--precision",
        type=float,
        help="The relative uncertainty to reach [default: 0.02 for toys, 0.01 for bayes].",
    ),
    click.option(
        "--toys", metavar="N", type=int, help="Throw N toys for each hypothesis, at any precision."
    ),
    ENSEMBLE,
    SEED,
    WORKERS,
)
TOYS = together(_THROWING, STORE)

LIMIT_WITHOUT_STORE = together(
    confidence_level("0.95"),
    method(LIMITS, "CLs by formulas or toys (auto chooses), a likelihood ratio, or Bayes."),
    expectation(0.0),
    CRITERION,
    _THROWING,
    BAYES_LIMIT,
    MINIMIZER,
)
LIMIT = together(LIMIT_WITHOUT_STORE, STORE)

INTERVAL = together(
    confidence_level("0.6827"),
    method(INTERVALS, "The likelihood ratio by Wilks or from toys (auto chooses), or Bayes."),
    TOYS,
    BAYES_INTERVAL,
    MINIMIZER,
)

"""The options that choose a method of inference and set it up."""

from collections.abc import Collection

import click

from hepfit.cli.options import MINIMIZER, SEED, STORE, WORKERS, Decorator, together
from hepfit.cli.priors import BAYES_INTERVAL, BAYES_LIMIT
from hepfit.inference.methods import INTERVALS, LIMITS


def method(methods: Collection[str], text: str) -> Decorator:
    choice = click.Choice(list(methods))
    return click.option("--method", type=choice, default=next(iter(methods)), help=text)


def asimov(inject: float) -> Decorator:
    return together(
        click.option(
            "--asimov",
            type=click.Choice(["postfit", "prefit"]),
            help="Nuisance parameters of Asimov data and toys [default: postfit, unless blind].",
        ),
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
    click.option("--toys", metavar="N", type=int, help="Throw N for each hypothesis instead."),
    ENSEMBLE,
    SEED,
    WORKERS,
)
TOYS = together(_THROWING, STORE)

LIMIT_WITHOUT_STORE = together(
    click.option("--cl", default=0.95, help="The confidence level."),
    method(LIMITS, "CLs by formulas or toys (auto chooses), a likelihood ratio, or Bayes."),
    asimov(0.0),
    CRITERION,
    _THROWING,
    BAYES_LIMIT,
    MINIMIZER,
)
LIMIT = together(LIMIT_WITHOUT_STORE, STORE)

INTERVAL = together(
    click.option("--cl", type=float, help="The confidence level [default: 0.6827]."),
    method(INTERVALS, "The likelihood ratio by Wilks or from toys (auto chooses), or Bayes."),
    TOYS,
    BAYES_INTERVAL,
    MINIMIZER,
)

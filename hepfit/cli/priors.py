"""The options of the Bayesian methods."""

import click

from hepfit.cli.options import MINIMIZER, SEED, together

_PRIORS = (
    "flat, jeffreys or inverse-sqrt, each with an optional range as in flat:0,10; "
    "log-flat:LO,HI; or a scipy.stats distribution, as gamma:2,scale=1.5"
)
_PRIOR = click.option("--prior", metavar="PRIOR", help=f"On the POI: {_PRIORS} [default: flat].")
_INTEGRATION = click.option(
    "--integration",
    type=click.Choice(["quadrature", "mcmc"]),
    help="Over the nuisance parameters [default: quadrature for up to two].",
)
BAYES_PRECISION = click.option(
    "--precision", type=float, help="The relative uncertainty of the integral [default: 0.01]."
)

BAYES = together(_PRIOR, _INTEGRATION, BAYES_PRECISION, SEED, MINIMIZER)

BAYES_LIMIT = together(
    click.option(
        "--prior",
        metavar="PRIOR",
        multiple=True,
        help=f"For bayes: {_PRIORS}. Several give limits side by side [default: flat].",
    ),
    _INTEGRATION,
    click.option("--bands/--no-bands", default=None, help="For bayes: the expected limits too."),
)

BAYES_INTERVAL = together(
    _PRIOR,
    _INTEGRATION,
    click.option(
        "--credible",
        type=click.Choice(["central", "highest-density"]),
        help="For bayes: equal tails, or the shortest interval [default: central].",
    ),
)

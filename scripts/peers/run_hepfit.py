"""hepfit, with its defaults."""

import json
import sys
from collections.abc import Callable

from protocol import Answer, serve, strengths

import hepfit
from hepfit import cls, fit, limit, load


def find_limit(path: str) -> Answer:
    result = limit(load(path, mass=json.loads(sys.argv[3])["mass"]), method="asymptotic")
    return {"observed": result.observed, "expected": list(result.expected)}


def fitter(path: str) -> Callable[[], Answer]:
    model = load(path)

    def run() -> Answer:
        result = fit(model)
        return {
            "poi": result.mle_parameters[result.poi][0],
            "uncertainty": result.uncertainties[result.poi][0],
            "twice_nll": result.twice_nll,
        }

    return run


def measurer(path: str) -> Callable[[], Answer]:
    model = load(path, mass=json.loads(sys.argv[3])["mass"], poi=strengths())

    def run() -> Answer:
        return {
            "intervals": [(x.value, x.lower, x.upper) for x in hepfit.measure(model).parameters]
        }

    return run


def thrower(path: str, mu: float) -> Callable[[int], Answer]:
    model = load(path)

    def throw(count: int) -> Answer:
        return {"CLs": cls(model, mu=mu, method="toys", toys=count, seed=1, workers=1).CLs_obs}

    return throw


def ranker(path: str) -> Callable[[], Answer]:
    model, impacts = load(path), hepfit.impacts

    def run() -> Answer:
        rows = (result := impacts(model, workers=1)).ranking
        return {
            "best_fit": result.best_fit,
            "uncertainty": result.uncertainty,
            "impacts": {row.name: (row.postfit_up or 0, row.postfit_down or 0) for row in rows},
            "prefit": {row.name: (row.prefit_up or 0, row.prefit_down or 0) for row in rows},
        }

    return run


def predictor(path: str) -> Callable[[], Answer]:
    model, yields = load(path), hepfit.yields

    def run() -> Answer:
        totals = {item.name: item.postfit.total for item in yields(model).channels}
        return {"totals": {name: (item.sum, item.sum_uncertainty) for name, item in totals.items()}}

    return run


def sample(path: str, _draws: int) -> Answer:
    result = hepfit.posterior(load(path), seed=1)
    return {"mean": result.mean, "deviation": result.standard_deviation, "ess": result.ess}


if __name__ == "__main__":
    # Imports are not timed, but those that a task does not need would count in its memory.
    if sys.argv[1] == "posterior":
        from hepfit import posterior  # noqa: F401
    # hepfit refuses to give a CLs from too few toys.
    serve(
        1000,
        limit=find_limit,
        fit=fitter,
        measure=measurer,
        toys=thrower,
        ranking=ranker,
        yields=predictor,
        posterior=sample,
    )

"""hepfit, with its defaults."""

from collections.abc import Callable

from protocol import Answer, serve

from hepfit import cls, fit, limit, load


def find_limit(path: str) -> Answer:
    result = limit(load(path))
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


def thrower(path: str, mu: float) -> Callable[[int], Answer]:
    model = load(path)

    def throw(count: int) -> Answer:
        return {"CLs": cls(model, mu=mu, method="toys", toys=count, seed=1, workers=1).CLs_obs}

    return throw


if __name__ == "__main__":
    # hepfit refuses to give a CLs from too few toys.
    serve(find_limit, fitter, thrower, min_toys=1000)

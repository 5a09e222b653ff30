"""NextStat, through its Python interface."""

from collections.abc import Callable

import nextstat
from protocol import Answer, serve


def load(path: str) -> nextstat.HistFactoryModel:
    with open(path, encoding="utf-8") as file:  # noqa: PTH123 (importing pathlib would be timed)
        return nextstat.from_pyhf(file.read())


def find_limit(path: str) -> Answer:
    observed, expected = nextstat.upper_limit(load(path), method="root", rtol=1e-3)
    return {"observed": observed, "expected": expected}


def fitter(path: str) -> Callable[[], Answer]:
    model = load(path)
    poi = model.poi_index()

    def run() -> Answer:
        result = nextstat.fit(model)
        return {
            "poi": result.bestfit[poi],
            "uncertainty": result.uncertainties[poi],
            "twice_nll": result.twice_nll,
        }

    return run


def thrower(path: str, mu: float) -> Callable[[int], Answer]:
    model = load(path)

    def throw(count: int) -> Answer:
        # Its p-values are those of toys with fixed auxiliary data, so its CLs can differ.
        result = nextstat.hypotest_toys(mu, model, n_toys=count, seed=1, return_meta=True)
        return {"CLsb": result["clsb"], "CLb": result["clb"]}

    return throw


if __name__ == "__main__":
    nextstat.set_threads(1)
    serve(find_limit, fitter, thrower)

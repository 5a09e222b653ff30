"""NextStat, through its Python interface."""

from collections.abc import Callable
from time import perf_counter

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


def ranker(path: str) -> Callable[[], Answer]:
    model = load(path)

    def run() -> Answer:
        rows = nextstat.ranking(model)
        return {
            "impacts": {row["name"]: (row["delta_mu_up"], row["delta_mu_down"]) for row in rows}
        }

    return run


def sample(path: str, draws: int) -> Answer:
    from statistics import fmean, pstdev

    model, start = load(path), perf_counter()
    result = nextstat.sample(
        model, n_chains=1, n_warmup=draws, n_samples=draws, seed=1, init_strategy="mle"
    )
    seconds, poi = perf_counter() - start, model.parameter_names()[model.poi_index()]
    (mu,), steps = result["posterior"][poi], result["sample_stats"]
    sampling, warming = sum(steps["n_leapfrog"][0]), sum(steps["n_leapfrog_warmup_total"])
    return {
        "mean": fmean(mu),
        "deviation": pstdev(mu),
        "ess": result["diagnostics"]["ess_bulk"][poi],
        "sampling": seconds * sampling / (sampling + warming),
    }


if __name__ == "__main__":
    nextstat.set_threads(1)
    serve(limit=find_limit, fit=fitter, toys=thrower, ranking=ranker, posterior=sample)

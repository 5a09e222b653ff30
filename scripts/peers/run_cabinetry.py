"""cabinetry, on pyhf with JAX. Its likelihood is compiled before the clock starts."""

from collections.abc import Callable

import cabinetry
import jax
import pyhf
from protocol import Answer, serve
from run_pyhf import load


def compiled(path: str) -> tuple[pyhf.Model, jax.Array]:
    model, data = load(path)
    pyhf.infer.mle.fit(data, model, maxiter=10_000, tolerance=1e9)
    return model, data


def ranker(path: str) -> Callable[[], Answer]:
    model, data = compiled(path)

    def run() -> Answer:
        result = cabinetry.fit.ranking(model, data)
        pairs = zip(result.postfit_up, result.postfit_down, strict=True)
        return {"impacts": dict(zip(result.labels, pairs, strict=True))}

    return run


def predictor(path: str) -> Callable[[], Answer]:
    model, data = compiled(path)

    def run() -> Answer:
        cabinetry.model_utils._YIELD_STDEV_CACHE.clear()
        fit = cabinetry.fit.fit(model, data)
        result = cabinetry.model_utils.prediction(model, fit_results=fit)
        columns = model.config.channels, result.model_yields, result.total_stdev_model_channels
        return {
            "totals": {
                name: (sum(map(sum, yields)), errors[-1])
                for name, yields, errors in zip(*columns, strict=True)
            }
        }

    return run


if __name__ == "__main__":
    pyhf.set_backend("jax")
    serve(ranking=ranker, yields=predictor)

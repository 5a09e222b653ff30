"""pyhf with JAX and SciPy's minimiser, skipping its schema validation."""

import json
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import pyhf
from protocol import Answer, serve
from pyhf.infer.calculators import ToyCalculator
from pyhf.infer.intervals import upper_limits


def load(path: str) -> tuple[pyhf.Model, jax.Array]:
    workspace = pyhf.Workspace(json.loads(Path(path).read_bytes()), validate=False)
    model = workspace.model(validate=False)
    return model, pyhf.tensorlib.astensor(workspace.data(model))


def hypotest(*arguments: object, **options: object) -> tuple[float, list[float]]:
    """pyhf 0.7.6 keys a cache by values derived from these, and JAX's arrays are unhashable."""
    observed, expected = pyhf.infer.hypotest(*arguments, **options)
    return float(observed), [float(value) for value in expected]


def find_limit(path: str) -> Answer:
    model, data = load(path)
    low, high = model.config.suggested_bounds()[model.config.poi_index]
    observed, expected = upper_limits.toms748_scan(data, model, low, high, rtol=1e-3)
    return {"observed": observed, "expected": expected}


def fitter(path: str) -> Callable[[], Answer]:
    model, data = load(path)
    poi = model.config.poi_index
    free = ~np.array(model.config.suggested_fixed())
    gradient = jax.grad(lambda point: -model.logpdf(point, data)[0])

    @jax.jit
    def hessian(point: jax.Array) -> jax.Array:
        # Column by column is two to five times faster than `jax.hessian` on one core.
        axes = np.eye(len(point))
        return jax.lax.map(lambda axis: jax.jvp(gradient, (point,), (axis,))[1], axes)

    def run() -> Answer:
        best, twice_nll = pyhf.infer.mle.fit(data, model, return_fitted_val=True)
        variances = np.zeros(len(free))
        variances[free] = np.linalg.inv(np.asarray(hessian(best))[np.ix_(free, free)]).diagonal()
        return {
            "poi": np.asarray(best)[poi],
            "uncertainty": np.sqrt(variances[poi]),
            "twice_nll": twice_nll,
        }

    return run


def thrower(path: str, mu: float) -> Callable[[int], Answer]:
    model, data = load(path)
    np.random.seed(1)  # noqa: NPY002 (pyhf draws from NumPy's global generator)

    def throw(count: int) -> Answer:
        # `hypotest` does this and then its bands, which fail under NumPy 2.4.
        calculator = ToyCalculator(data, model, ntoys=count, track_progress=False)
        observed = calculator.teststatistic(mu)
        clsb, clb, _ = calculator.pvalues(observed, *calculator.distributions(mu))
        return {"CLsb": clsb, "CLb": clb}

    return throw


if __name__ == "__main__":
    pyhf.set_backend("jax")
    upper_limits.hypotest = hypotest
    serve(limit=find_limit, fit=fitter, toys=thrower)

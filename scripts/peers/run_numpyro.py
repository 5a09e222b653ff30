"""NumPyro's NUTS on pyhf's JAX likelihood, with a flat prior in the bounds."""

from time import perf_counter

import jax
import numpy as np
import pyhf
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from protocol import Answer, serve
from run_pyhf import load


def sample(path: str, draws: int) -> Answer:
    model, data = load(path)
    free = np.flatnonzero(~np.array(model.config.suggested_fixed()))
    low, high = np.array(model.config.suggested_bounds())[free].T
    start = jax.numpy.array(model.config.suggested_init())

    def point(x: jax.Array) -> jax.Array:
        return start.at[free].set(low + (high - low) * jax.nn.sigmoid(x))

    def potential(x: jax.Array) -> jax.Array:
        log_jacobian = jax.nn.log_sigmoid(x) + jax.nn.log_sigmoid(-x)
        return -model.logpdf(point(x), data)[0] - log_jacobian.sum()

    # With its progress bar NumPyro compiles one step, which the second run then reuses.
    chain = MCMC(
        NUTS(potential_fn=potential), num_warmup=draws, num_samples=draws, progress_bar=True
    )
    first = jax.scipy.special.logit(((start[free] - low) / (high - low)).clip(0.01, 0.99))
    chain.warmup(jax.random.key(1), init_params=first)
    jax.block_until_ready(chain.post_warmup_state)
    warm = perf_counter()
    chain.run(jax.random.key(2))
    samples = jax.block_until_ready(chain.get_samples())
    sampling = perf_counter() - warm
    mu = np.asarray(jax.vmap(point)(samples)[:, model.config.poi_index])
    ess = effective_sample_size(mu[None])
    return {"mean": mu.mean(), "deviation": mu.std(), "ess": ess, "sampling": sampling}


if __name__ == "__main__":
    pyhf.set_backend("jax")
    serve(posterior=sample)

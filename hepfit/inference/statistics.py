"""The five test statistics of Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727.

Each is −2 ln λ(μ), with λ(μ) = L(μ, θ̂̂)/L(μ̂, θ̂). They differ in whether μ̂ may be negative,
and in which side of μ counts as disagreement.
"""

import math

from hepfit.errors import InputError, check_loaded
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, verify
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model


def t_mu(model: Model, mu: float, *, minimizer: MinimizerName = "newton") -> float:
    """t_μ = −2 ln λ(μ), for two-sided intervals (equation 8)."""
    return _signed_root(model, mu, -math.inf, minimizer) ** 2


def t_mu_tilde(model: Model, mu: float, *, minimizer: MinimizerName = "newton") -> float:
    """t̃_μ: t_μ with μ̂ ≥ 0, for Feldman-Cousins intervals (equation 11)."""
    return _signed_root(model, mu, 0.0, minimizer) ** 2


def q_0(model: Model, *, minimizer: MinimizerName = "newton") -> float:
    """q₀ = −2 ln λ(0) if μ̂ ≥ 0, else 0, for discovery (equation 12)."""
    return _signed_root(model, 0.0, 0.0, minimizer) ** 2


def q_mu(model: Model, mu: float, *, minimizer: MinimizerName = "newton") -> float:
    """q_μ = −2 ln λ(μ) if μ̂ ≤ μ, else 0, for upper limits (equation 14)."""
    return max(_signed_root(model, mu, -math.inf, minimizer), 0.0) ** 2


def q_mu_tilde(model: Model, mu: float, *, minimizer: MinimizerName = "newton") -> float:
    """q̃_μ: q_μ with μ̂ ≥ 0, the statistic of the LHC's limits (equation 16)."""
    return max(_signed_root(model, mu, 0.0, minimizer), 0.0) ** 2


def _signed_root(model: Model, mu: float, lowest: float, minimizer: MinimizerName) -> float:
    """Return √(−2 ln λ(μ)) with the sign of μ − μ̂, where μ̂ ≥ `lowest`."""
    check_loaded(model, Model)
    check_mu("mu", mu, lowest)
    profile = Profile.fitted(Fitter.for_tests(model, minimizer, lowest), model.data)
    verify([(profile, mu)], reported=profile)
    profile.check_possible(mu)
    return profile.root(mu)


def check_mu(what: str, mu: float, lowest: float = 0.0) -> None:
    """Refuse a signal strength that cannot be tested."""
    if not (mu >= lowest and abs(mu) < 1e30):
        raise InputError(f"{what} must be finite{' and not negative' * (lowest == 0)}, but is {mu}")

"""The five test statistics of Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727.

Each is −2 ln λ(μ), with λ(μ) = L(μ, θ̂̂)/L(μ̂, θ̂). They differ in whether μ̂ may be negative,
and in which side of μ counts as disagreement.
"""

import math

from hepfit.errors import InputError, check_loaded
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, verify
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.workspace.checks import LARGEST


def t_mu(model: Model, mu: float, *, minimizer: MinimizerName = "newton") -> float:
    """t_μ = −2 ln λ(μ), for two-sided intervals (arXiv:1007.1727, equation 8).

    Parameters
    ----------
    model
        What `load` returns.
    mu
        The value of the POI to test.
    minimizer
        As in `limit`.

    Returns
    -------
    float

    Raises
    ------
    ComputationError
        If a fit fails, or the likelihood is 0 there.

    Examples
    --------
    >>> round(hepfit.t_mu(hepfit.counting([10], [100], observed=[90]), 1.0), 2)
    3.88
    """
    return _signed_root(model, mu, -math.inf, minimizer) ** 2


def t_mu_tilde(model: Model, mu: float, *, minimizer: MinimizerName = "newton") -> float:
    """t̃_μ: t_μ with μ̂ ≥ 0, for Feldman-Cousins intervals (arXiv:1007.1727, equation 11).

    Parameters
    ----------
    model
        What `load` returns.
    mu
        The value of the POI to test.
    minimizer
        As in `limit`.

    Returns
    -------
    float

    Raises
    ------
    ComputationError
        If a fit fails, or the likelihood is 0 there.

    Examples
    --------
    >>> round(hepfit.t_mu_tilde(hepfit.counting([10], [100], observed=[90]), 1.0), 2)
    2.84
    """
    return _signed_root(model, mu, 0.0, minimizer) ** 2


def q_0(model: Model, *, minimizer: MinimizerName = "newton") -> float:
    """q₀ = −2 ln λ(0) if μ̂ ≥ 0, else 0, for discovery (arXiv:1007.1727, equation 12).

    Parameters
    ----------
    model
        What `load` returns.
    minimizer
        As in `limit`.

    Returns
    -------
    float

    Raises
    ------
    ComputationError
        If a fit fails, or the likelihood is 0 there.

    Examples
    --------
    >>> round(hepfit.q_0(hepfit.counting([10], [100], observed=[130])), 2)
    8.21
    """
    return _signed_root(model, 0.0, 0.0, minimizer) ** 2


def q_mu(model: Model, mu: float, *, minimizer: MinimizerName = "newton") -> float:
    """q_μ = −2 ln λ(μ) if μ̂ ≤ μ, else 0, for upper limits (arXiv:1007.1727, equation 14).

    Parameters
    ----------
    model
        What `load` returns.
    mu
        The value of the POI to test.
    minimizer
        As in `limit`.

    Returns
    -------
    float

    Raises
    ------
    ComputationError
        If a fit fails, or the likelihood is 0 there.

    Examples
    --------
    >>> hepfit.q_mu(hepfit.counting([10], [100], observed=[130]), 1.0)
    0.0
    """
    return max(_signed_root(model, mu, -math.inf, minimizer), 0.0) ** 2


def q_mu_tilde(model: Model, mu: float, *, minimizer: MinimizerName = "newton") -> float:
    """q̃_μ: q_μ with μ̂ ≥ 0, the statistic of the LHC's limits (arXiv:1007.1727, equation 16).

    Parameters
    ----------
    model
        What `load` returns.
    mu
        The value of the POI to test.
    minimizer
        As in `limit`.

    Returns
    -------
    float

    Raises
    ------
    ComputationError
        If a fit fails, or the likelihood is 0 there.

    Examples
    --------
    >>> round(hepfit.q_mu_tilde(hepfit.counting([10], [100], observed=[90]), 1.0), 2)
    2.84
    """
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
    if not (mu >= lowest and abs(mu) < LARGEST):
        needed = "finite and not negative" if lowest == 0 else "finite"
        raise InputError(f"{what} must be {needed}, but is {mu}")

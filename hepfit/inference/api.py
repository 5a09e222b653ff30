"""The four inferences that have several methods, with every option as a keyword."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hepfit.errors import check_loaded
from hepfit.inference.asymptotics import ONE_SIGMA
from hepfit.inference.methods import DISCOVERIES, INTERVALS, LIMITS, TESTS, Method, choose
from hepfit.inference.settings import (
    AsimovKind,
    Credible,
    CriterionName,
    EnsembleName,
    Integration,
    PriorLike,
    Settings,
)
from hepfit.model.model import Model
from hepfit.names import MinimizerName

if TYPE_CHECKING:
    from distributed import Client

    from hepfit.files import PathLike
    from hepfit.results.hypotheses import CLs, Limit, Significance
    from hepfit.results.intervals import Interval


def limit(
    model: Model,
    cl: float = 0.95,
    *,
    method: str | Method[Limit] = "auto",
    asimov: AsimovKind | None = None,
    inject: float | None = None,
    minimizer: MinimizerName = "newton",
    criterion: CriterionName = "cls",
    toys: int | None = None,
    precision: float | None = None,
    ensemble: EnsembleName = "frequentist",
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    store: PathLike | None = None,
    prior: PriorLike | Sequence[PriorLike] = "flat",
    integration: Integration | None = None,
    bands: bool = True,
) -> Limit:
    """Set the observed and expected upper limits on the parameter of interest.

    The limit is the largest μ that is not excluded. By CLs, μ is excluded where
    CLs+b / CLb < 1 − CL for the statistic q̃_μ (arXiv:1007.1727).

    Parameters
    ----------
    model
        What `load` returns.
    cl
        The confidence level.
    method
        "asymptotic" or "toys" for CLs, "wilks" for q̃_μ = Φ⁻¹(CL)², "bayes", or a `Method`.
        "auto" takes the formulas where they hold and toys elsewhere; the result names its `method`.
    asimov
        Whether Asimov data and toys take their nuisance parameters from the fit to the data
        ("postfit", the default) or from their nominal values ("prefit", the default if blind).
    inject
        The true signal strength behind the expected limits; 0 by default.
    minimizer
        "newton" for Newton steps that MIGRAD finishes, or "migrad" for MIGRAD throughout.
    criterion
        For toys: the p-value to invert, "cls" or "clsb".
    toys
        For toys: throw this many times the number of hypotheses, in place of reaching a precision.
        For bayes: the number behind the bands.
    precision
        The relative Monte Carlo uncertainty to reach: by default 0.02 for toys, 0.01 for bayes.
    ensemble
        For toys: "frequentist", or "hybrid" for that of Cousins and Highland.
    seed
        The seed of the random numbers.
    workers
        The number of processes; all cores by default.
    scheduler
        A Dask cluster, or its address, that does the work instead.
    store
        A folder that keeps finished toys, and from which a run resumes.
    prior
        For bayes: the prior on μ, as in `posterior`. Several give limits side by side.
    integration
        For bayes: "quadrature" or "mcmc"; by default the model's size decides.
    bands
        For bayes: False leaves the expected limits out.

    Returns
    -------
    Limit
        `observed`, and `expected` from −2σ to +2σ. A limit that does not exist is None, with a
        note.

    Raises
    ------
    InputError
        If an option is out of range, or the method has no use for it.
    ComputationError
        If a fit fails, or none of the limits exists.

    Examples
    --------
    >>> result = hepfit.limit(hepfit.load("workspaces/search.json"))
    >>> round(result.observed, 2), round(result.expected[2], 2)
    (1.58, 0.9)
    """
    check_loaded(model, Model)
    settings = Settings(
        asimov=asimov,
        inject=inject,
        minimizer=minimizer,
        criterion=criterion,
        toys=toys,
        precision=precision,
        ensemble=ensemble,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        store=store,
        prior=prior,
        integration=integration,
        bands=bands,
    )
    return choose(LIMITS, method, settings).result(model, cl, settings)


def interval(
    model: Model,
    cl: float = ONE_SIGMA,
    *,
    method: str | Method[Interval] = "auto",
    minimizer: MinimizerName = "newton",
    toys: int | None = None,
    precision: float | None = None,
    ensemble: EnsembleName = "frequentist",
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    store: PathLike | None = None,
    prior: PriorLike = "flat",
    integration: Integration | None = None,
    credible: Credible = "central",
) -> Interval:
    """Give a two-sided interval on the parameter of interest.

    Parameters
    ----------
    model
        What `load` returns.
    cl
        The confidence level; by default 68.27%.
    method
        "wilks" for where −2 ln λ reaches the χ² quantile, "feldman-cousins" for its distribution
        from toys (arXiv:physics/9711021), "bayes", or a `Method`. "auto" takes the first where it
        holds, and the second where events are few.
    minimizer, toys, precision, ensemble, seed, workers, scheduler, store, prior, integration
        As in `limit`.
    credible
        For bayes: "central" for equal tails, or "highest-density" for the shortest interval.

    Returns
    -------
    Interval
        `lower`, `best_fit` and `upper`, and whether a bound ends either side.

    Raises
    ------
    InputError
        If an option is out of range, or the method has no use for it.
    ComputationError
        If a fit fails, or the data allow values without end.

    Examples
    --------
    >>> result = hepfit.interval(hepfit.counting([10], [100], observed=[144]))
    >>> round(result.lower, 2), round(result.upper, 2)
    (3.23, 5.63)
    """
    check_loaded(model, Model)
    settings = Settings(
        minimizer=minimizer,
        toys=toys,
        precision=precision,
        ensemble=ensemble,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        store=store,
        prior=prior,
        integration=integration,
        credible=credible,
    )
    return choose(INTERVALS, method, settings).result(model, cl, settings)


def cls(
    model: Model,
    mu: float = 1.0,
    *,
    method: str | Method[CLs] = "auto",
    asimov: AsimovKind | None = None,
    inject: float | None = None,
    minimizer: MinimizerName = "newton",
    toys: int | None = None,
    precision: float | None = None,
    ensemble: EnsembleName = "frequentist",
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    store: PathLike | None = None,
) -> CLs:
    """Test one signal strength: CLs = CLs+b / CLb for the statistic q̃_μ (arXiv:1007.1727).

    Parameters
    ----------
    model
        What `load` returns.
    mu
        The signal strength to test.
    method
        Where the statistic's distributions come from: "asymptotic", "toys", "auto" or a `Method`.
    asimov, inject, minimizer, toys, precision, ensemble, seed, workers, scheduler, store
        As in `limit`.

    Returns
    -------
    CLs
        `CLs_obs` with `CLsb` and `CLb`, and `CLs_exp` from −2σ to +2σ.

    Raises
    ------
    InputError
        If an option is out of range, or the method has no use for it.
    ComputationError
        If a fit fails.

    Examples
    --------
    >>> round(hepfit.cls(hepfit.load("workspaces/search.json"), mu=1.579).CLs_obs, 3)
    0.05
    """
    check_loaded(model, Model)
    settings = Settings(
        asimov=asimov,
        inject=inject,
        minimizer=minimizer,
        toys=toys,
        precision=precision,
        ensemble=ensemble,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        store=store,
    )
    return choose(TESTS, method, settings).result(model, mu, settings)


def significance(
    model: Model,
    *,
    method: str | Method[Significance] = "auto",
    asimov: AsimovKind | None = None,
    inject: float | None = None,
    minimizer: MinimizerName = "newton",
    toys: int | None = None,
    precision: float | None = None,
    ensemble: EnsembleName = "frequentist",
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    store: PathLike | None = None,
) -> Significance:
    """Test the background alone with q₀. By the formulas, Z = √q₀ (arXiv:1007.1727).

    Parameters
    ----------
    model
        What `load` returns.
    method
        Where the statistic's distribution comes from: "asymptotic", "toys", "auto" or a `Method`.
    inject
        The true signal strength behind the expected significance; 1 by default.
    asimov, minimizer, toys, precision, ensemble, seed, workers, scheduler, store
        As in `limit`.

    Returns
    -------
    Significance
        `observed` and `expected` in standard deviations, and the `p_value`.

    Raises
    ------
    InputError
        If an option is out of range, or the method has no use for it.
    ComputationError
        If a fit fails, or the data are impossible without a signal.

    Examples
    --------
    >>> round(hepfit.significance(hepfit.counting([10], [100], observed=[130])).observed, 2)
    2.87
    """
    check_loaded(model, Model)
    settings = Settings(
        asimov=asimov,
        inject=inject,
        minimizer=minimizer,
        toys=toys,
        precision=precision,
        ensemble=ensemble,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        store=store,
    )
    return choose(DISCOVERIES, method, settings).result(model, 0.0, settings)

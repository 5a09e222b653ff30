"""The inferences that have several methods. Each method is imported when it is chosen."""

import math
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from hepfit.errors import InputError, check_choice, check_loaded

if TYPE_CHECKING:
    from hepfit.model.model import Model
    from hepfit.results.hypotheses import CLs, Limit, Significance
    from hepfit.results.intervals import Interval

ONE_SIGMA = math.erf(math.sqrt(0.5))


class Method(NamedTuple):
    """A function of `hepfit.inference`, and the options that it takes."""

    function: str
    options: tuple[str, ...]


_ASIMOV = ("asimov", "inject", "minimizer")
_TOYS = ("toys", "precision", "ensemble", "seed", "workers", "scheduler", "store", "minimizer")
_BAYES = ("prior", "integration", "precision", "seed", "minimizer")

LIMITS = {
    "asymptotic": Method("limits:cls_limit", _ASIMOV),
    "wilks": Method("limits:wilks_limit", _ASIMOV),
    "toys": Method("toys.limits:limit", (*_TOYS, "asimov", "criterion")),
    "bayes": Method(
        "bayes.limits:limit", (*_BAYES, "asimov", "inject", "toys", "bands", "workers")
    ),
}
INTERVALS = {
    "wilks": Method("intervals:wilks_interval", ("minimizer",)),
    "feldman-cousins": Method("toys.intervals:feldman_cousins", _TOYS),
    "bayes": Method("bayes.intervals:credible_interval", (*_BAYES, "credible")),
}
TESTS = {
    "asymptotic": Method("hypotheses:cls", _ASIMOV),
    "toys": Method("toys.hypotheses:cls", (*_TOYS, "asimov")),
}
DISCOVERIES = {
    "asymptotic": Method("hypotheses:significance", _ASIMOV),
    "toys": Method("toys.hypotheses:significance", (*_TOYS, "asimov", "inject")),
}


def limit(
    model: "Model", cl: float = 0.95, *, method: str = "asymptotic", **options: Any
) -> "Limit":
    """Set the observed and expected upper limits on the parameter of interest.

    Parameters
    ----------
    cl
        The confidence level.
    method
        "asymptotic" or "toys" for CLs with q̃_μ, "wilks" for q̃_μ = Φ⁻¹(CL)², or "bayes".

    Other Parameters
    ----------------
    asimov : str
        Whether Asimov data and toys take their nuisance parameters from the fit to the data
        ("postfit", the default) or from their nominal values ("prefit", the default if blind).
    inject : float
        The true signal strength behind the expected limits. Not for toys.
    minimizer : str
        "newton" for Newton steps that MIGRAD finishes, or "migrad" for MIGRAD throughout.
    criterion : str
        For toys: "cls" (the default) or "clsb".
    precision : float
        The relative Monte Carlo uncertainty to reach: 0.02 for toys, 0.01 for bayes.
    toys : int
        For toys: throw exactly this many for each hypothesis and μ instead. For bayes: the
        number behind the bands.
    ensemble : str
        For toys: "frequentist" (the default), or "hybrid" for that of Cousins and Highland.
    seed : int
        The seed of the random numbers; 0 by default.
    workers : int
        The number of processes; all cores by default.
    scheduler : str or dask.distributed.Client
        A Dask cluster that does the work instead.
    store : path
        A folder that keeps finished toys, and from which a run resumes.
    prior : str, scipy.stats distribution, or list of them
        For bayes: the prior on μ, as in `posterior`. Several give limits side by side.
    integration : str
        For bayes: "quadrature" or "mcmc"; by default the model's size decides.
    bands : bool
        For bayes: False leaves the expected limits out.
    """
    result: Limit = _call(LIMITS, method, options, model, cl)
    return result


def interval(
    model: "Model", cl: float = ONE_SIGMA, *, method: str = "wilks", **options: Any
) -> "Interval":
    """Give a two-sided interval on the POI, by "wilks", "feldman-cousins" (toys) or "bayes".

    The options are those of `limit`. For bayes, `credible` is "central" or "highest-density".
    """
    result: Interval = _call(INTERVALS, method, options, model, cl)
    return result


def cls(model: "Model", mu: float = 1.0, *, method: str = "asymptotic", **options: Any) -> "CLs":
    """Test the signal strength `mu` with q̃_μ, by "asymptotic" formulas or by "toys".

    The options are those of `limit`.
    """
    result: CLs = _call(TESTS, method, options, model, mu)
    return result


def significance(model: "Model", *, method: str = "asymptotic", **options: Any) -> "Significance":
    """Test the background-only hypothesis with q₀, by "asymptotic" formulas or by "toys".

    The options are those of `limit`. The expected significance is that of the signal strength
    `inject`, which is 1 by default.
    """
    result: Significance = _call(DISCOVERIES, method, options, model)
    return result


def checked_options(
    methods: dict[str, Method], method: str, options: dict[str, Any]
) -> dict[str, Any]:
    """Return the options that a method takes, and refuse one that it would have to ignore."""
    check_choice("method", method, methods)
    accepted = methods[method].options
    for name, value in options.items():
        # A seed or a number of workers cannot change a result that has no use for them.
        if name not in (*accepted, "seed", "workers") and value is not None:
            takers = [repr(key) for key, item in methods.items() if name in item.options]
            hint = f"; it belongs to the method {' or '.join(takers)}" if takers else ""
            raise InputError(f"the method {method!r} has no option {name!r}{hint}")
    return {name: options[name] for name in accepted if options.get(name) is not None}


def _call(
    methods: dict[str, Method],
    method: str,
    options: dict[str, Any],
    model: "Model",
    *arguments: Any,
) -> Any:
    from hepfit.model.model import Model  # the command line's help reads the tables without it

    check_loaded(model, Model)
    options = checked_options(methods, method, options)
    function = resolve_name(f"hepfit.inference.{methods[method].function}")
    return function(model, *arguments, **options)

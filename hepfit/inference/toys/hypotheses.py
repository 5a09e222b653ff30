"""CLs and the discovery significance from toys."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hepfit.errors import ComputationError
from hepfit.inference.asymptotics import deficit, log_cdf, log_clb, quantile
from hepfit.inference.expectation import AsimovKind, Experiment
from hepfit.inference.profile import Profile, verify
from hepfit.inference.statistics import check_mu
from hepfit.inference.toys.ensembles import Test, exclusion
from hepfit.inference.toys.run import Run, running
from hepfit.inference.toys.tails import ALTERNATIVE, Estimate, Tails
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.results.hypotheses import BAND_NAMES, BANDS
from hepfit.results.toys import Distributions, ToyCLs, ToySignificance

# The share of background toys at or beyond each band.
LEVELS = [math.exp(log_cdf(band)) for band in BANDS]
# CLb counts as measured with this many background toys in its tail.
FEWEST = 3


def observed_statistic(observed: Profile, mu: float) -> float:
    """Return q̃_μ of the data."""
    return max(observed.root(mu), 0.0) ** 2


def throw_exclusions(
    run: Run, experiment: Experiment, growth: Mapping[float, float], need_clb: bool = True
) -> None:
    """Throw the toys that test each μ, and more where too few measure CLb."""
    observed = experiment.observed
    if observed and (new := [mu for mu in growth if exclusion(mu) not in run.tails]):
        for mu in new:
            observed.anchor(mu)
        verify([(observed, mu) for mu in new], reported=observed)
    while growth:
        run.throw({exclusion(mu): factor for mu, factor in growth.items()})
        growth = {mu: 4.0 for mu in growth if need_clb and _lacks_clb(run, experiment, mu)}


def _lacks_clb(run: Run, experiment: Experiment, mu: float) -> bool:
    """Whether more toys are needed for CLb. Raise if this run cannot throw them."""
    tails, observed = run.tails[exclusion(mu)], experiment.observed
    if not observed or tails.count(ALTERNATIVE, observed_statistic(observed, mu)) >= FEWEST:
        return False
    verify([(experiment.background, mu)])
    separation, had = experiment.background.root(mu), tails.sizes[ALTERNATIVE]
    log = log_clb(deficit(max(observed.root(mu), 0.0), separation), separation)
    needed = max(math.log10(10 * had), math.log10(25) - log / math.log(10))
    # The asymptotic CLb may be far too small at low counts, so it gets a generous margin.
    if run.can_grow(exclusion(mu)) and needed < math.log10(run.most) + 3:
        return True
    raise ComputationError(
        f"CLb at {experiment.fitter.name} = {mu:.4g} is too small to measure: fewer than {FEWEST} "
        f"of {had:,} background toys fall as far short as the data. It would take about "
        f"{10 ** (needed % 1):.0f}e{math.floor(needed)} toys (--toys); or use --method asymptotic"
    )


def cls(
    model: Model,
    mu: float,
    *,
    asimov: AsimovKind | None = None,
    minimizer: MinimizerName = "newton",
    **settings: Any,
) -> ToyCLs:
    """Test one signal strength. The precision is that of the observed CLs, or of the median."""
    check_mu("the tested signal strength", mu)
    experiment, test = Experiment(model, asimov, 0.0, minimizer), exclusion(mu := float(mu))
    observed = experiment.observed
    with running(experiment.fitter, experiment.truth, experiment.kind, settings) as run:

        def shortfall(factor: float) -> float:
            throw_exclusions(run, experiment, {mu: factor})
            tails = run.tails[test]
            main = (
                tails.cls(observed_statistic(observed, mu))
                if observed
                else tails.expected(0.5, ratio=True)
            )
            # Far below any level that is used, a p-value matters only by its logarithm.
            return 0.0 if main.bound else main.error / main.value / _slack(main.value)

        notes = _refine(run, test, shortfall)
    tails, q = run.tails[test], observed_statistic(observed, mu) if observed else None
    found = {
        name: tails.expected(p, ratio=True) for name, p in zip(BAND_NAMES, LEVELS, strict=True)
    }
    if q is not None:
        found |= {"observed": tails.cls(q), "CLs+b": tails.p_value(q)}
        found["CLb"] = tails.p_value(q, ALTERNATIVE)
    values = {name: item.bound or item.value for name, item in found.items()}
    errors = {name: None if item.bound else item.uncertainty for name, item in found.items()}
    verify([(experiment.background, mu)])
    separation = experiment.background.root(mu)
    return ToyCLs(
        CLs_obs=values.get("observed"),
        CLs_obs_error=errors.get("observed"),
        CLsb=values.get("CLs+b"),
        CLsb_error=errors.get("CLs+b"),
        CLb=values.get("CLb"),
        CLb_error=errors.get("CLb"),
        CLs_exp=[values[name] for name in BAND_NAMES],
        CLs_exp_error=[errors[name] for name in BAND_NAMES],
        bounds=[name for name, item in found.items() if item.bound],
        mu=mu,
        toys=run.record(),
        distributions=_distributions(tails, test, q, separation),
        **experiment.record("toys", notes),
    )


def _slack(p_value: float) -> float:
    return max(math.log(p_value) / math.log(0.01), 1.0) ** 2


def significance(
    model: Model,
    *,
    asimov: AsimovKind | None = None,
    inject: float = 1.0,
    minimizer: MinimizerName = "newton",
    **settings: Any,
) -> ToySignificance:
    """Test the background. The precision is that of each Z, relative to Z or to 1 if larger."""
    experiment = Experiment(model, asimov, inject, minimizer)
    observed, test = experiment.observed, Test("q_0", (0.0, experiment.inject))
    signal = experiment.discovery()
    q = observed.root(0.0) ** 2 if observed else None
    found: dict[str, Estimate] = {}
    with running(experiment.fitter, experiment.truth, experiment.kind, settings) as run:

        def shortfall(factor: float) -> float:
            run.throw({test: factor})
            found["expected"] = run.tails[test].expected(0.5, ratio=False)
            if q is not None:
                found["observed"] = run.tails[test].p_value(q)
            # More toys tighten a bound, and may turn it into a value.
            if any(item.bound and item.bound > 1e-4 for item in found.values()):
                return math.inf
            pairs = [_sigmas(item._replace(doubt=0.0)) for item in found.values()]
            return max((error or 0.0) / max(z, 1.0) for z, error in pairs)

        notes = _refine(run, test, shortfall)
    p = found.get("observed")
    z, error = _sigmas(p) if p else (None, None)
    expected, expected_error = _sigmas(found["expected"])
    return ToySignificance(
        observed=z,
        observed_error=error,
        expected=expected,
        expected_error=expected_error,
        p_value=p.bound or p.value if p else None,
        p_value_error=p.uncertainty if p and not p.bound else None,
        log10_p_value=math.log10(p.bound or p.value) if p else None,
        bounds=[name for name, item in found.items() if item.bound],
        toys=run.record(),
        distributions=_distributions(run.tails[test], test, q, abs(signal.root(0.0))),
        **experiment.record("toys", notes, experiment.inject),
    )


def _sigmas(p: Estimate) -> tuple[float, float | None]:
    """Return the significance of a p-value, which is 0 above one half, and its uncertainty."""
    z = abs(quantile(min(p.bound or p.value, 0.5)))
    if p.bound:
        return z, None
    density = math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return z, min(p.uncertainty, max(0.5 + 2 * p.uncertainty - p.value, 0.0)) / density


def _refine(run: Run, test: Test, relative_error: Callable[[float], float]) -> list[str]:
    """Multiply a test's toys until its error is within the precision, or else return a note."""
    factor = 1.0
    while (shortfall := relative_error(factor) / run.settings.goal) > 1 and run.can_grow(test):
        factor = min(max(1.1 * shortfall**2, 1.2), 8.0)
    missed = 1 < shortfall < math.inf and run.settings.toys is None
    return ["toys do not reach the precision; the uncertainty shown holds"] * missed


def _distributions(
    tails: Tails, test: Test, observed: float | None, separation: float
) -> Distributions:
    """Histogram the statistic under each hypothesis, beside the asymptotic shares of the bins."""
    values = [sample.statistic[~np.isnan(sample.statistic)] for sample in tails.samples]
    top = 1.1 * max([*(float(np.quantile(item, 0.999)) for item in values), observed or 0.0, 1.0])
    edges = np.linspace(0.0, top, 41)
    roots = np.sqrt(edges[1:]).tolist()
    if test.statistic == "q_mu_tilde":
        roots = [deficit(root, separation) for root in roots]
    beyond = [[1.0, *(math.exp(log_cdf(at - root)) for root in roots)] for at in (0, separation)]
    return Distributions(
        statistic=test.statistic,
        hypotheses=list(test.hypotheses),
        observed=observed,
        edges=edges.tolist(),
        toys=[(np.histogram(item, edges)[0] / len(item)).tolist() for item in values],
        asymptotic=(-np.diff(beyond)).tolist(),
    )

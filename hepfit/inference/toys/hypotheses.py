"""CLs and the discovery significance from toys."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.asymptotics import deficit, log_cdf, quantile
from hepfit.inference.expectation import Experiment
from hepfit.inference.hypotheses import cls_at, significance_of
from hepfit.inference.settings import Settings
from hepfit.inference.statistics import check_mu
from hepfit.inference.toys.blocks import PRECISION
from hepfit.inference.toys.design import Deficit, filling, fitted, ordering_of
from hepfit.inference.toys.engine import Engine, check_settings
from hepfit.inference.toys.mixture import STATISTICS, Mixture
from hepfit.inference.toys.pool import Source, ToyPool, engine_for_tests
from hepfit.inference.toys.profiles import FEW_EVENTS, Profiler
from hepfit.inference.toys.released import SeparateTests
from hepfit.inference.toys.sampler import Hypothesis
from hepfit.inference.toys.tails import BACKGROUND, EXPECTED, FEWEST, FORESEEN, TESTED, Estimate
from hepfit.model.model import Model
from hepfit.results.hypotheses import BAND_NAMES, BANDS, CLs, Significance
from hepfit.results.notes import Note
from hepfit.results.toys import Distributions, ToyCLs, ToySignificance

# The share of outcomes at or beyond each band.
LEVELS = [math.exp(log_cdf(band)) for band in BANDS]
# Data this many σ from every hypothesis get one of their own.
UNUSUAL = 2.0
# Below this p-value, only its logarithm matters.
SMALL = 0.01
# More toys are thrown to turn a bound on a p-value into a value, until it is this low.
LOWEST_BOUND = 1e-4
HISTOGRAM_BINS = 40
# A histogram ends this factor beyond the statistic that this share of the toys exceed.
HISTOGRAM_MARGIN, HISTOGRAM_TAIL = 1.1, 0.001

Estimates = dict[str, Estimate]


def cls(model: Model, mu: float, settings: Settings) -> ToyCLs:
    """Test one signal strength. The precision is that of the observed CLs, or of the median."""
    check_mu("the tested signal strength", mu)
    check_settings(settings)
    experiment = Experiment.for_exclusion(model, settings)
    return cls_from(experiment, cls_at(experiment, float(mu)), settings)


def cls_from(experiment: Experiment, formulas: CLs, settings: Settings) -> ToyCLs:
    """Repeat with toys a test that the formulas have made."""
    observed, inject, mu = experiment.observed, experiment.inject, formulas.mu
    tested = experiment.truth(mu)
    separation, ordering = experiment.background.root(mu), ordering_of(experiment.background, mu)
    hypotheses = [Hypothesis(tested), Hypothesis(experiment.truth(0.0))]
    if inject and inject != mu:
        hypotheses.append(Hypothesis(experiment.truth(inject)))
    if observed and deficit(observed.root(mu), separation) - separation > UNUSUAL and mu:
        hypotheses.append(Deficit(experiment.model, ordering, separation).of_background(share=1.0))
    with engine_for_tests(experiment.fitter, settings, experiment.kind) as engine:
        targets = np.hstack([experiment.truth(value) for value in (mu, 0.0, inject)])
        mixture = single_test(engine, 1, hypotheses, targets, ordering)
        assess = partial(_exclusion, mu, observed is not None)
        toys, found = _thrown(engine, experiment, mixture, assess, () if inject else (mu, 0.0))
    if observed and math.isnan(found["observed"].value):
        raise clb_too_small(experiment, mu, toys)
    values = {name: item.bound or item.value for name, item in found.items()}
    errors = {name: None if item.bound else item.uncertainty for name, item in found.items()}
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
        asymptotic=replace(formulas, notes=[]),
        toys=toys.record(),
        distributions=_distributions(toys, 1, [mu, 0.0], observed is not None, separation),
        **experiment.record("toys", imprecise(settings, assess(toys)[1])),
    )


def _exclusion(mu: float, observed: bool, toys: Source) -> tuple[Estimates, float]:
    tails = toys.tails(mu)
    pairs = zip(BAND_NAMES, LEVELS, strict=True)
    found = {name: tails.expected(level, ratio=True) for name, level in pairs}
    if observed:
        statistic = toys.observed(mu)
        found["observed"], found["CLs+b"] = tails.cls(statistic), tails.p_value(statistic)
        found["CLb"] = tails.p_value(statistic, BACKGROUND)
    main = found["observed" if observed else "expected"]
    if math.isnan(main.value):
        return found, math.inf
    if main.bound:
        return found, math.inf if main.bound > SMALL else 0.0
    slack = max(math.log(main.value) / math.log(SMALL), 1.0) ** 2
    return found, main.error / main.value / slack


def significance(model: Model, settings: Settings) -> ToySignificance:
    """Test the background. The precision is that of each Z, relative to Z or to 1 if larger."""
    check_settings(settings)
    experiment = Experiment.for_discovery(model, settings)
    try:
        formulas = significance_of(experiment)
    except ComputationError:  # as for events that the background cannot give
        formulas = None
    return significance_from(experiment, formulas, settings)


def significance_from(
    experiment: Experiment, formulas: Significance | None, settings: Settings
) -> ToySignificance:
    """Repeat with toys a test that the formulas have made, or could not make."""
    observed, inject = experiment.observed, experiment.inject
    signal = experiment.discovery()
    separation, mus = abs(signal.root(0.0)), [0.0, inject]
    # The far tail of the background is filled by toys that have the excess of the data.
    if observed and (sigmas := abs(observed.root(0.0))) > UNUSUAL and abs(sigmas - separation) > 1:
        mus.append(observed.best.mu)
    thetas = [experiment.truth(mu) for mu in mus]
    # An experiment that saw the signal would fit its background to those data, and not to these.
    foreseen = fitted(signal, [0.0]) if experiment.kind == "postfit" else thetas[0]
    targets = np.hstack([thetas[0], foreseen, thetas[1]])
    with engine_for_tests(experiment.fitter, settings, experiment.kind) as engine:
        hypotheses = [Hypothesis(theta) for theta in thetas]
        hypotheses += filling(engine.sampler, hypotheses, foreseen)
        ordering = ordering_of(experiment.background, mus[-1])
        mixture = single_test(engine, -1, hypotheses, targets, ordering)
        assess = partial(_discovery, observed is not None)
        toys, found = _thrown(engine, experiment, mixture, assess, (0.0, inject))
    p = found.get("observed")
    z, error = _sigmas(p) if p else (None, None)
    expected, expected_error = _sigmas(found["expected"])
    return ToySignificance(
        asymptotic=replace(formulas, notes=[]) if formulas else None,
        observed=z,
        observed_error=error,
        expected=expected,
        expected_error=expected_error,
        p_value=p.bound or p.value if p else None,
        p_value_error=p.uncertainty if p and not p.bound else None,
        log10_p_value=math.log10(p.bound or p.value) if p else None,
        bounds=[name for name, item in found.items() if item.bound],
        toys=toys.record(),
        distributions=_distributions(toys, -1, mus[:2], observed is not None, separation),
        **experiment.record("toys", imprecise(settings, assess(toys)[1]), inject),
    )


def _discovery(observed: bool, toys: Source) -> tuple[Estimates, float]:
    tails = toys.tails(0.0)
    found = {"expected": tails.expected(0.5, ratio=False, hypothesis=FORESEEN)}
    if observed:
        found["observed"] = tails.p_value(toys.observed(0.0))
    if any(item.bound and item.bound > LOWEST_BOUND for item in found.values()):
        return found, math.inf
    pairs = [_sigmas(item._replace(doubt=0.0)) for item in found.values()]
    return found, max((error or 0.0) / max(z, 1.0) for z, error in pairs)


def _sigmas(p: Estimate) -> tuple[float, float | None]:
    """Return the significance of a p-value, which is 0 above one half, and its uncertainty."""
    z = abs(quantile(min(p.bound or p.value, 0.5)))
    if p.bound:
        return z, None
    density = math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return z, min(p.uncertainty, max(0.5 + 2 * p.uncertainty - p.value, 0.0)) / density


def single_test(
    engine: Engine, side: int, hypotheses: Sequence[Hypothesis], targets: Floats, ordering: Floats
) -> Mixture:
    """Return the mixture that tests the μ of the first of the `targets`."""
    tested = targets[:, :1]
    profiler = Profiler(engine.fitter, tested[engine.fitter.index], tested, side, FEW_EVENTS)
    return Mixture(engine.sampler, profiler, hypotheses, targets, ordering)


def _thrown(
    engine: Engine,
    experiment: Experiment,
    mixture: Mixture,
    assess: Callable[[Source], tuple[Estimates, float]],
    released: Sequence[float],
) -> tuple[Source, Estimates]:
    """Return the toys of a test, which a store may hold under its `released` hypotheses."""
    observed, side = experiment.observed, mixture.profiler.side
    if released and (stored := SeparateTests.of(engine, observed, side, released)):
        found, error = assess(stored)
        if stored.suffice(error):
            return stored, found
    return ToyPool(engine, mixture, observed).refine(assess)


def imprecise(settings: Settings, error: float) -> list[Note]:
    """Return a note if the toys ran out before their relative error reached the precision."""
    if settings.toys is not None or not (settings.precision or PRECISION) < error < math.inf:
        return []
    return [Note("toys do not reach the precision; the uncertainty shown holds", "convergence")]


def clb_too_small(experiment: Experiment, mu: float, toys: Source) -> ComputationError:
    return ComputationError(
        f"CLb at {experiment.fitter.name} = {mu:.4g} is too small to measure: fewer than {FEWEST} "
        f"of {toys.record().thrown:,} toys fall as far short as the data. Throw more with --toys, "
        "or use --method asymptotic"
    )


def _distributions(
    toys: Source, side: int, mus: list[float], observed: bool, separation: float
) -> Distributions:
    """Histogram the statistic under each hypothesis, beside the asymptotic shares of the bins."""
    tails, rows = toys.tails(mus[0]), (TESTED, BACKGROUND if side > 0 else EXPECTED)
    statistic = toys.observed(mus[0]) if observed else None
    highest = [tails.quantile(row, HISTOGRAM_TAIL) for row in rows]
    top = HISTOGRAM_MARGIN * max([*highest, statistic or 0.0, 1.0])
    edges = np.linspace(0.0, top, HISTOGRAM_BINS + 1)
    roots = np.sqrt(edges[1:]).tolist()
    if side > 0:
        roots = [deficit(root, separation) for root in roots]
    beyond = [[1.0, *(math.exp(log_cdf(at - root)) for root in roots)] for at in (0, separation)]
    return Distributions(
        statistic=STATISTICS[side],
        hypotheses=mus,
        observed=statistic,
        edges=edges.tolist(),
        toys=[tails.histogram(row, edges).tolist() for row in rows],
        asymptotic=(-np.diff(beyond)).tolist(),
    )

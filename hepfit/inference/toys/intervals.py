"""The intervals of Feldman and Cousins, with the nuisance parameters profiled."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from hepfit.errors import ComputationError, InputError
from hepfit.inference.asymptotics import check_level, quantile
from hepfit.inference.domain import edge
from hepfit.inference.fitter import Fitter
from hepfit.inference.intervals import wilks_of
from hepfit.inference.profile import Profile
from hepfit.inference.records import fit_notes, record
from hepfit.inference.scale import check_rising
from hepfit.inference.settings import Settings
from hepfit.inference.toys.crossings import ISLAND_DEPTH, End, outermost
from hepfit.inference.toys.design import care_for, filling, fit_along, fitted, ordering_of
from hepfit.inference.toys.engine import Engine, check_settings
from hepfit.inference.toys.hypotheses import imprecise
from hepfit.inference.toys.mixture import Mixture
from hepfit.inference.toys.pool import Source, ToyPool, engine_for_tests
from hepfit.inference.toys.profiles import Profiler
from hepfit.inference.toys.released import SeparateTests
from hepfit.inference.toys.sampler import Hypothesis
from hepfit.inference.toys.tails import Estimate
from hepfit.model.model import Model
from hepfit.results.intervals import Interval
from hepfit.results.toys import ToyInterval

# The pool reaches this many σ beyond the Wilks interval, with hypotheses about so many σ apart.
MARGIN, SPACING = 1.3, 1.3
# Its range has so many equal steps. Towards a bound they shrink to this share of the distance
# from it, since a rate may vanish there, but to no less than this share of the range.
STEPS, STEP_AT_BOUND, SMALLEST_STEP = 24, 0.2, 0.002
# A side that is too short grows by this factor, at most this often.
GROWTH, MOST_GROWTHS = 2.0, 10
# An end on a jump of the p-value has no noise. Interpolated profiles place it to this share of its
# distance from the best fit.
INTERPOLATION = 1e-3
# An end is measured against itself, but against no less than this share of the longer side.
LEAST_SCALE = 0.25
# An empty tail lies surely below 1 − CL if that would hold this many toys.
TOYS_IN_TAIL = 8
# The plotted curve has so many points.
CURVE_POINTS = 96


@dataclass(frozen=True)
class Search:
    """The two ends of an interval."""

    profile: Profile
    alpha: float

    def p_value(self, toys: Source, mu: float) -> Estimate:
        return toys.tails(mu).p_value(toys.observed(mu))

    def assess(self, toys: Source) -> tuple[list[End], float]:
        """Return the lower and the upper end, and the larger of their relative errors."""
        best, nodes = self.profile.best.mu, toys.nodes.tolist()
        between = (lambda mu: self.p_value(toys, mu)) if toys.continuous else None
        found = []
        for side in ([mu for mu in nodes[::-1] if mu < best], [mu for mu in nodes if mu > best]):
            curve = {best: Estimate(1.0, 0.0)} | {mu: self.p_value(toys, mu) for mu in side}
            end = outermost(curve, self.alpha, between, islands=True)
            if end.last_p_value <= self.alpha:
                end = end._replace(doubt=math.hypot(end.doubt, INTERPOLATION * (end.mu - best)))
            found.append(end)
        size = max(best - found[0].mu, found[1].mu - best)
        scales = np.clip([abs(end.mu) for end in found], LEAST_SCALE * size, size)
        return found, float(np.max([end.error for end in found] / scales))


def feldman_cousins(model: Model, cl: float, settings: Settings) -> ToyInterval:
    """Return the outermost μ that t̃_μ does not reject."""
    check_level(cl)
    check_settings(settings)
    profile = Profile.fitted(Fitter.for_intervals(model, settings.minimizer), model.data)
    check_rising(profile.fitter, profile.best.theta)
    return interval_from(profile, wilks_of(profile, cl), settings)


def interval_from(profile: Profile, formulas: Interval, settings: Settings) -> ToyInterval:
    """Find the interval, starting from that of Wilks."""
    cl, wilks = formulas.cl, (formulas.lower, formulas.upper)
    if settings.toys is not None and settings.toys < (needed := TOYS_IN_TAIL / (1 - cl) - 1e-6):
        raise InputError(
            f"{settings.toys:,} toys cannot measure a p-value of {1 - cl:.3g}; give --toys "
            f"{math.ceil(needed)} or more, or lower --cl"
        )
    search = Search(profile, 1 - cl)
    with engine_for_tests(profile.fitter, settings, "postfit") as engine:
        toys, (lower, upper) = _stored(search, engine) or _thrown(search, engine, wilks)
    mus = toys.nodes.tolist()
    if toys.continuous:
        mus = sorted({*np.linspace(mus[0], mus[-1], CURVE_POINTS).tolist(), lower.mu, upper.mu})
    p_values = [search.p_value(toys, mu) for mu in mus]
    notes = imprecise(settings, search.assess(toys)[1])
    return ToyInterval(
        lower=lower.mu,
        lower_error=lower.uncertainty,
        upper=upper.mu,
        upper_error=upper.uncertainty,
        best_fit=profile.best.mu,
        lower_at_bound=lower.last_p_value > search.alpha,
        upper_at_bound=upper.last_p_value > search.alpha,
        cl=cl,
        asymptotic=replace(formulas, notes=[]),
        method="feldman-cousins",
        tested=mus,
        p_values=[p.value for p in p_values],
        p_value_errors=[p.uncertainty for p in p_values],
        toys=toys.record(lower.mu, upper.mu),
        **record(profile.fitter, notes + fit_notes(profile.fitter, profile.reported_fits())),
    )


def _stored(search: Search, engine: Engine) -> tuple[Source, list[End]] | None:
    """Return the separate tests of a released store, if they settle both ends."""
    if not (tests := SeparateTests.of(engine, search.profile, side=0)):
        return None
    found, error = search.assess(tests)
    bounds = engine.fitter.lowest, engine.fitter.highest
    inside = [end.mu for end, bound in zip(found, bounds, strict=True) if end.mu != bound]
    return (tests, found) if tests.suffice(error, inside) else None


def _thrown(search: Search, engine: Engine, wilks: tuple[float, float]) -> tuple[Source, list[End]]:
    """Widen the range of a pool until both ends lie well inside or at a bound, and fill it."""
    profile, fitter = search.profile, engine.fitter
    best, sigmas = profile.best, -quantile(search.alpha / 2)
    distances = (np.array(wilks) - best.mu) * (1 + MARGIN / sigmas)
    for _ in range(MOST_GROWTHS):
        wanted = (best.mu + distances).clip(fitter.lowest, fitter.highest).tolist()
        span = [edge(fitter, profile.data, best.theta[:, None], mu) for mu in wanted]
        # A side is closed by a bound, or by a rate that would be negative beyond it.
        closed = np.not_equal(span, wanted) | np.equal(span, [fitter.lowest, fitter.highest])
        bounds = np.where(closed, span, [fitter.lowest, fitter.highest]).tolist()
        bounded = Fitter(fitter.model, fitter.minimizer.name, fitter.index, bounds)
        count = math.ceil(2 * (sigmas + MARGIN) / SPACING)
        pool = ToyPool(engine, _mixture(engine, profile, bounded, span, count), profile)
        pilot = pool.pilot()
        outer = [search.p_value(pilot, mu).value for mu in span]
        if not (short := ~closed & (np.array(outer) > ISLAND_DEPTH * search.alpha)).any():
            toys, found = pool.refine(search.assess)
            short = ~closed & [end.last_p_value > search.alpha for end in found]
            if not short.any():
                return toys, found
        distances[short] *= GROWTH
    raise ComputationError(
        f"the interval has no end: toys still allow {fitter.name} = {span[int(short[1])]:.3g}; fix "
        "or bound the nuisance parameters that can absorb any signal"
    )


def _mixture(
    engine: Engine, profile: Profile, fitter: Fitter, span: list[float], count: int
) -> Mixture:
    """Return a mixture of `count` hypotheses that are spread evenly over a `span` of μ."""
    (low, high), nodes = span, [span[0]]
    while nodes[-1] < high:
        to_bound = min(nodes[-1] - fitter.lowest, fitter.highest - nodes[-1])
        step = np.clip(STEP_AT_BOUND * to_bound / (high - low), SMALLEST_STEP, 1 / STEPS)
        nodes.append(nodes[-1] + float(step) * (high - low))
    # The last step is stretched or shrunk to end on the range, but never to almost nothing.
    nodes = [mu for mu in nodes if mu < high - SMALLEST_STEP * (high - low) / 2] + [high]
    mus = np.linspace(low, high, count).tolist()
    if failed := fit_along(profile, nodes, mus):
        raise ComputationError(
            f"the fit at {fitter.name} = {min(failed):.4g} did not converge; look for suspect "
            "templates with `hepfit inspect`, or narrow the range with --bounds"
        )
    path = fitted(profile, nodes)
    hypotheses = [Hypothesis(fitted(profile, [mu])) for mu in mus]
    hypotheses += filling(engine.sampler, hypotheses, path)
    ordering = ordering_of(Profile.asimov(fitter, fitted(profile, [mus[1]])), mus[-2])
    profiler = Profiler(fitter, np.array(nodes), path, 0, care_for(engine, ordering))
    return Mixture(engine.sampler, profiler, hypotheses, path, ordering)

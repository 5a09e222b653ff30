"""Upper limits from one pool of toys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np
from msgspec.structs import replace

from hepfit.errors import ComputationError, check_choice
from hepfit.inference.asymptotics import check_level
from hepfit.inference.expectation import Experiment
from hepfit.inference.limits import CURVE_MARGIN, absence_note, limit_of
from hepfit.inference.settings import CriterionName, Settings
from hepfit.inference.toys.crossings import End, outermost
from hepfit.inference.toys.engine import Engine, check_settings
from hepfit.inference.toys.hypotheses import LEVELS, clb_too_small, imprecise
from hepfit.inference.toys.limit_mixture import MARGIN, OBSERVED, Guesses, mixture_for
from hepfit.inference.toys.pool import Source, ToyPool, engine_for_tests
from hepfit.inference.toys.released import SeparateTests
from hepfit.inference.toys.tails import Estimate
from hepfit.model.model import Model
from hepfit.results.hypotheses import BAND_NAMES, MEDIAN, Curve, Limit
from hepfit.results.notes import Note
from hepfit.results.toys import ToyLimit

NAMES = (*BAND_NAMES, "observed")
# The ±2σ bands rest on one toy in forty, and may be this many times less precise than the rest.
SLACK = (2, 1, 1, 1, 2, 1)
# An error this large comes from an island that barely reaches 1 − CL. To decide one can take any
# number of toys, which a ±2σ band is not worth.
UNDECIDED = 0.15
# The range is wide enough once every p-value at its end is below the first share of 1 − CL.
# Below the second, any seed would agree, and the pilot that they all share is spared.
CLEARLY_EXCLUDED, SURELY_EXCLUDED = 0.7, 0.4
# If it is not, the guess grows by this factor, up to so many times the first guess of the median.
GROWTH, FARTHEST = 3.0, 1000.0
# The plotted curve has at least this many points.
CURVE_POINTS = 40
# In this first share of the curve, the nodes are closer than those points, and are shown too.
STEEP_SHARE = 1 / 6


@dataclass(frozen=True)
class Search:
    """The limits of one experiment: five expected ones, then the observed one if there are data."""

    experiment: Experiment
    alpha: float
    ratio: bool  # CLs, and not CLs+b

    @property
    def count(self) -> int:
        return len(NAMES) if self.experiment.observed else len(BAND_NAMES)

    def curves(self, toys: Source, mus: Sequence[float]) -> list[dict[float, Estimate]]:
        """Return the p-values behind each limit."""
        columns = [self.p_values(toys, mu, range(self.count)) for mu in mus]
        return [dict(zip(mus, curve, strict=True)) for curve in zip(*columns, strict=True)]

    def p_values(self, toys: Source, mu: float, curves: Sequence[int]) -> list[Estimate]:
        tails = toys.tails(mu)
        return [
            (tails.cls if self.ratio else tails.p_value)(toys.observed(mu))
            if curve == OBSERVED
            else tails.expected(LEVELS[curve], self.ratio)
            for curve in curves
        ]

    def last_p_values(self, toys: Source) -> list[float]:
        """Return the p-value behind each limit at the end of the range."""
        return [p.value for p in self.p_values(toys, float(toys.nodes[-1]), range(self.count))]

    def assess(self, toys: Source) -> tuple[list[End], float]:
        """Return the limits, and the largest relative error that more toys are to reduce."""

        def between(curve: int, mu: float) -> Estimate:
            return self.p_values(toys, mu, [curve])[0]

        ends = [
            outermost(curve, self.alpha, partial(between, index) if toys.continuous else None)
            for index, curve in enumerate(self.curves(toys, toys.nodes.tolist()))
        ]
        errors = zip(self.errors(ends), SLACK, strict=False)
        return ends, max(error for error, slack in errors if slack == 1 or error < UNDECIDED)

    def errors(self, ends: Sequence[End]) -> list[float]:
        """Return each limit's relative error over its slack, or 0 if it lies outside the range."""
        return [
            0.0
            if end.none_accepted or end.last_p_value > self.alpha
            else end.error / end.mu / slack
            for end, slack in zip(ends, SLACK, strict=False)
        ]


def limit(model: Model, cl: float, settings: Settings) -> ToyLimit:
    """Invert CLs or CLs+b."""
    check_level(cl)
    check_settings(settings)
    experiment = Experiment.for_exclusion(model, settings)
    return limit_from(experiment, limit_of(experiment, "asymptotic", cl, curve=False), settings)


def limit_from(experiment: Experiment, formulas: Limit, settings: Settings) -> ToyLimit:
    """Set the limits, starting from those of the formulas."""
    check_choice("criterion", settings.criterion, get_args(CriterionName))
    search = Search(experiment, 1 - formulas.cl, settings.criterion == "cls")
    guesses = [*formulas.expected, formulas.observed][: search.count]
    with engine_for_tests(experiment.fitter, settings, experiment.kind) as engine:
        toys, ends = _stored(search, engine) or _thrown(search, engine, guesses)
    if ends[-1].error == math.inf:
        raise clb_too_small(experiment, ends[-1].mu, toys)
    error = max(search.errors(ends))
    return _result(search, settings, formulas, toys, ends, imprecise(settings, error))


def _stored(search: Search, engine: Engine) -> tuple[Source, list[End]] | None:
    """Return the separate tests of a released store, if they settle every limit."""
    experiment = search.experiment
    tests = SeparateTests.of(engine, experiment.observed, side=1)
    if experiment.inject or not tests:
        return None
    ends, error = search.assess(tests)
    return (tests, ends) if tests.suffice(error, [end.mu for end in ends]) else None


def _thrown(search: Search, engine: Engine, guesses: Guesses) -> tuple[Source, list[End]]:
    """Widen the range of a pool until it holds every limit that exists, and then fill it."""
    existing = [guess for guess in guesses if guess is not None]
    farthest = max(FARTHEST * (guesses[MEDIAN] or existing[0]), GROWTH * max(existing))
    guesses = [guess or GROWTH * max(existing) for guess in guesses]
    while True:
        mixture, complete = mixture_for(search.experiment, engine, guesses, search.ratio)
        pool = ToyPool(engine, mixture, search.experiment.observed)
        last = search.last_p_values(pool.first())
        if _beyond(last, guesses, SURELY_EXCLUDED * search.alpha):
            last = search.last_p_values(pool.pilot())
        if not (beyond := _beyond(last, guesses, CLEARLY_EXCLUDED * search.alpha)):
            toys, ends = pool.refine(search.assess)
            last = [end.last_p_value for end in ends]
            if not (beyond := _beyond(last, guesses, search.alpha)):
                return toys, ends
        top = float(mixture.profiler.nodes[-1])
        if not complete or top > farthest:
            # Those limits are given up, and no longer shape the pool.
            guesses = [None if i in beyond else guess for i, guess in enumerate(guesses)]
            if not any(guesses):
                return pool.refine(search.assess)
            continue
        guesses = list(guesses)
        for index in beyond:
            guesses[index] = GROWTH * top / MARGIN if last[index] > search.alpha else top


def _beyond(last_p_values: Sequence[float], guesses: Guesses, level: float) -> list[int]:
    """Return the limits that are still sought, and whose p-value ends above a level."""
    return [i for i, p_value in enumerate(last_p_values) if guesses[i] and p_value > level]


def _result(
    search: Search,
    settings: Settings,
    formulas: Limit,
    toys: Source,
    ends: list[End],
    notes: list[Note],
) -> ToyLimit:
    # Where bands coincide, as they do with few events, noise must not put them out of order.
    ends = sorted(ends[:OBSERVED], key=lambda end: end.mu) + ends[OBSERVED:]
    limits = [None if end.last_p_value > search.alpha else end.mu for end in ends]
    if not (existing := [mu for mu in limits if mu is not None]):
        raise ComputationError(
            f"no limit exists: toys still allow {search.experiment.fitter.name} = "
            f"{toys.nodes[-1]:.3g}; fix or bound the nuisance parameters that can absorb any signal"
        )
    errors = [
        None if mu is None or end.none_accepted else end.uncertainty
        for mu, end in zip(limits, ends, strict=True)
    ]
    if missing := [name for name, mu in zip(NAMES, limits, strict=False) if mu is None]:
        notes.append(absence_note(missing, search.experiment.fitter.name))
    if bounds := [name for name, end in zip(NAMES, ends, strict=False) if end.none_accepted]:
        text = f"every signal that was tested is excluded ({', '.join(bounds)})"
        notes.append(Note(text, "missing"))
    curve, curve_error = _curves(search, toys, existing)
    blind = search.count == len(BAND_NAMES)
    return ToyLimit(
        observed=None if blind else limits[OBSERVED],
        observed_error=None if blind else errors[OBSERVED],
        expected=limits[:OBSERVED],
        expected_error=errors[:OBSERVED],
        bounds=bounds,
        cl=formulas.cl,
        asymptotic=replace(formulas, curve=Curve(mu=[], observed=None, expected=[]), notes=[]),
        criterion=settings.criterion,
        curve=curve,
        curve_error=curve_error,
        toys=toys.record(highest=max(existing)),
        **search.experiment.record("toys", notes),
    )


def _curves(search: Search, toys: Source, limits: list[float]) -> tuple[Curve, Curve]:
    """Return the p-values for the Brazil plot, and their uncertainties."""
    mus = toys.nodes.tolist()
    if toys.continuous:
        end = min(CURVE_MARGIN * max(limits), mus[-1])
        steep = [mu for mu in mus if mu < STEEP_SHARE * end]
        mus = sorted({*steep, *np.linspace(mus[0], end, CURVE_POINTS).tolist(), *limits})
    curves = search.curves(toys, mus)
    known = [mu for mu in mus if all(curve[mu].value >= 0 for curve in curves)]
    values = [[min(curve[mu].value, 1.0) for mu in known] for curve in curves]
    errors = [[curve[mu].uncertainty for mu in known] for curve in curves]
    first, second = (
        Curve(
            mu=known, observed=rows[OBSERVED] if rows[OBSERVED:] else None, expected=rows[:OBSERVED]
        )
        for rows in (values, errors)
    )
    return first, second

"""Where the toys of a limit are drawn, and at which values of μ they are profiled."""

import math

import numpy as np

from hepfit.errors import ComputationError
from hepfit.inference.expectation import Experiment
from hepfit.inference.toys.design import Deficit, care_for, filling, fit_along, ordering_of, truths
from hepfit.inference.toys.engine import Engine
from hepfit.inference.toys.mixture import Mixture
from hepfit.inference.toys.profiles import Profiler
from hepfit.inference.toys.sampler import Hypothesis
from hepfit.results.hypotheses import BAND_NAMES, MEDIAN

# Rough values of the five expected limits, and then of the observed one if there are data.
Guesses = list[float | None]
HIGHEST, OBSERVED = len(BAND_NAMES) - 1, len(BAND_NAMES)

# The nodes reach this many times as far as the guesses, and lie this share of μ apart.
MARGIN, STEP = 1.35, 0.15
# They are never further apart than that share of this many times the nearest limit's own scale.
WIDEST = 1.5
# Below this share of the lowest guess they are evenly spaced. CLs+b can exclude far smaller μ.
FINEST, FINEST_CLSB = 0.6, 0.25
# Only toys near a cut count, and for a signal these lie in its lower tail. So most of the pool is
# the background, and the first and the median signal with deficits of so many σ. Each plain signal
# has a share of 1.
MAIN_SHARE, DEFICIT_SHARE = 3.5, 2.0
FIRST_DEFICIT, MEDIAN_DEFICIT = 2.3, 1.5
# If the +2σ limit is this many times the median, and not the usual two, the profile levels off. The
# p-values then linger near 1 − CL and can form narrow islands, so that stretch gets closer nodes,
# closer hypotheses (in standard deviations), and most of the toys.
FLAT, FLAT_MARGIN, FLAT_STEP, FLAT_DISTANCE, FLAT_SHARE = 3.0, 1.6, 0.06, 0.45, 10.0


def mixture_for(
    experiment: Experiment, engine: Engine, guesses: Guesses, ratio: bool
) -> tuple[Mixture, bool]:
    """Return a mixture for limits near the guesses, and whether the data could be fitted so far.

    The limits are those of CLs if `ratio`, and else of CLs+b.
    """
    fitter = engine.fitter
    observed, background, inject = experiment.observed, experiment.background, experiment.inject
    # Each limit lies about 2σ above a centre, which tells how finely it must be resolved.
    centres = [*[inject] * len(BAND_NAMES), observed.best.mu if observed else 0.0]
    pairs = zip(guesses, centres, strict=False)
    spans = {guess: abs(guess - centre) for guess, centre in pairs if guess}
    is_flat = (guesses[HIGHEST] or math.inf) > FLAT * (guesses[MEDIAN] or 0.0)
    step, margin = (FLAT_STEP, FLAT_MARGIN) if is_flat else (STEP, MARGIN)
    nodes = _nodes(spans, FINEST if ratio else FINEST_CLSB, step, margin)
    signals = _signals(guesses, inject)
    complete = True
    if observed:
        searched = [mu for mu in signals if mu != guesses[-1]]
        if failed := fit_along(observed, [0.0, inject, *signals, *nodes], searched):
            # A rate would be negative there, or the likelihood has levelled off.
            complete, edge = False, min(failed)
            nodes, signals = ([mu for mu in mus if mu < edge] for mus in (nodes, signals))
            if not signals:
                raise ComputationError(f"the fit at {fitter.name} = {edge:.4g} did not converge")
    typical = min(guesses[MEDIAN] or signals[0], signals[-1])
    ordering = ordering_of(background, typical)
    separation = background.root(typical) if typical in background.knots else 0.0
    deficit = Deficit(fitter.model, ordering, separation)
    first, middle = np.hsplit(truths(experiment, [signals[0], typical]), 2)
    hypotheses = [
        deficit.of_background(DEFICIT_SHARE),
        Hypothesis(experiment.truth(0.0), MAIN_SHARE),
        deficit.of(first, FIRST_DEFICIT, MAIN_SHARE),
        deficit.of(middle, MEDIAN_DEFICIT, MAIN_SHARE),
        *(
            Hypothesis(truths(experiment, [mu]), MAIN_SHARE if mu == inject else 1.0)
            for mu in signals
        ),
    ]
    within = truths(experiment, [mu for mu in nodes if mu <= signals[-1]])
    if is_flat:
        hypotheses += filling(engine.sampler, hypotheses, within, FLAT_SHARE, FLAT_DISTANCE)
    else:
        hypotheses += filling(engine.sampler, hypotheses, within)
    care = care_for(engine, ordering)
    profiler = Profiler(fitter, np.array(nodes), truths(experiment, nodes), 1, care)
    targets = truths(experiment, [*nodes, 0.0, inject])
    return Mixture(engine.sampler, profiler, hypotheses, targets, ordering), complete


def _nodes(spans: dict[float, float], finest: float, step: float, margin: float) -> list[float]:
    """Return values of μ that are close on the scale of μ itself, and on that of each limit."""
    top = max(guess + (margin - 1) * span for guess, span in spans.items())
    smallest, nodes = finest * min(spans), [0.0]
    while nodes[-1] < top:
        scales = [max(span, 2 * abs(nodes[-1] - guess)) for guess, span in spans.items()]
        nodes.append(nodes[-1] + step * min(max(nodes[-1], smallest), WIDEST * min(scales)))
    return nodes[1:]


def _signals(guesses: Guesses, inject: float) -> list[float]:
    """Return the μ at which toys are drawn: the injected one, and the main limits."""
    chosen = [guesses[index] for index in (0, MEDIAN, HIGHEST)] + guesses[OBSERVED:]
    return sorted(mu for mu in [*chosen, inject] if mu) or [mu for mu in guesses if mu]

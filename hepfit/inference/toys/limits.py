"""Upper limits from toys."""

from functools import partial
from typing import Any, Literal, get_args

from hepfit.errors import check_choice
from hepfit.inference.asymptotics import CRITERIA, check_level
from hepfit.inference.expectation import AsimovKind, Experiment
from hepfit.inference.limits import asymptotic_limits
from hepfit.inference.toys.crossings import Lattice, ToyCrossing, imprecise, solve
from hepfit.inference.toys.ensembles import exclusion
from hepfit.inference.toys.hypotheses import (
    LEVELS,
    observed_statistic,
    throw_exclusions,
)
from hepfit.inference.toys.run import running
from hepfit.inference.toys.tails import Estimate
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.results.hypotheses import BAND_NAMES, Curve
from hepfit.results.toys import ToyLimit

CriterionName = Literal["cls", "clsb"]


def limit(
    model: Model,
    cl: float,
    *,
    criterion: CriterionName = "cls",
    asimov: AsimovKind | None = None,
    minimizer: MinimizerName = "newton",
    **settings: Any,
) -> ToyLimit:
    """Invert CLs or CLs+b, starting from the asymptotic limits."""
    check_level(cl)
    check_choice("criterion", criterion, get_args(CriterionName))
    experiment, ratio = Experiment(model, asimov, 0.0, minimizer), criterion == "cls"
    observed = experiment.observed
    with running(experiment.fitter, experiment.truth, experiment.kind, settings) as run:

        def p_value(curve: int, mu: float) -> Estimate:
            tails = run.tails[exclusion(mu)]
            if observed and curve == len(LEVELS):
                return (tails.cls if ratio else tails.p_value)(observed_statistic(observed, mu))
            return tails.expected(LEVELS[curve], ratio)

        guesses = asymptotic_limits(experiment, CRITERIA["asymptotic"], cl)
        names = [*BAND_NAMES, "observed"][: len(guesses)]
        # Even a p-value that jumps between neighbours then leaves less than the precision.
        goal = run.settings.goal
        search = Lattice(float(f"{guesses[2]:.2g}"), 3 * goal), goal, abs
        crossings = [
            ToyCrossing(f"{name} limit", partial(p_value, i), 1 - cl, 0.0, guess, *search)
            for i, (name, guess) in enumerate(zip(names, guesses, strict=True))
        ]
        # The outer values give each crossing a bracket, and the plot its range.
        starts = [0.3 * min(guesses), 0.65 * min(guesses), *guesses, 1.25 * max(guesses)]
        findings = solve(
            crossings,
            partial(throw_exclusions, run, experiment, need_clb=ratio),
            lambda mu: run.can_grow(exclusion(mu)),
            [crossings[0].near(mu)[1] for mu in starts]
            + [test.mu for test in run.merged if test.statistic == "q_mu_tilde" and test.mu],
        )
    notes = imprecise(crossings, findings) if run.settings.toys is None else []
    mus = sorted(test.mu for test in run.tails)
    curves = [[p_value(index, mu) for mu in mus] for index in range(len(names))]
    values = [[item.value for item in curve] for curve in curves]
    errors = [[item.uncertainty for item in curve] for curve in curves]
    # Where bands coincide, as they do with few events, noise must not put them out of order.
    findings[:5] = sorted(findings[:5], key=lambda item: item.mu)
    spreads = [None if item.beyond else item.uncertainty for item in findings]
    if bounds := [name for name, item in zip(names, findings, strict=True) if item.beyond]:
        notes.append(f"every signal that was tested is excluded ({', '.join(bounds)})")
    return ToyLimit(
        observed=findings[5].mu if observed else None,
        observed_error=spreads[5] if observed else None,
        expected=[item.mu for item in findings[:5]],
        expected_error=spreads[:5],
        bounds=bounds,
        cl=float(cl),
        criterion=criterion,
        curve=Curve(mu=mus, observed=values[5] if observed else None, expected=values[:5]),
        curve_error=Curve(mu=mus, observed=errors[5] if observed else None, expected=errors[:5]),
        toys=run.record(),
        **experiment.record("toys", notes),
    )

"""Measure several parameters of interest at once."""

from collections.abc import Mapping, Sequence

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_loaded, listed
from hepfit.inference.asymptotics import ONE_SIGMA, check_level, quantile
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter, poi_range
from hepfit.inference.profile import Profile
from hepfit.inference.ranges import Range, find_ranges
from hepfit.inference.settings import MinimizerName
from hepfit.inference.uncertainties import profiles_of, ranges_about
from hepfit.minimize import DISTINCT, REFIT, REPORTED, Minima, Policy
from hepfit.model.model import Model
from hepfit.results.base import optional
from hepfit.results.measurements import Expectation, Matrix, Measurement, Quantity
from hepfit.results.notes import Note
from hepfit.studies.consistency.goodness import chi2_tail
from hepfit.studies.groups import Groups, parameter_groups
from hepfit.studies.measurement.covariances import Covariances, systematic_groups
from hepfit.studies.measurement.derived import as_parameters, linearised, written_out

# With more POIs than this, the fits at the ends of their intervals get no random restarts.
FEW_POIS = 5
# The covariance misleads where an interval's length is not its own to within this share.
LOPSIDED = 0.2

Ends = list[tuple[float | None, float | None]]


def measure(
    model: Model,
    cl: float = ONE_SIGMA,
    *,
    derive: Mapping[str, str] | None = None,
    groups: Groups | None = None,
    minimizer: MinimizerName = "newton",
) -> Measurement:
    """Measure every parameter of interest, with the others profiled.

    Each interval ends where −2 ln λ reaches the χ² quantile for one degree of freedom. The
    covariance is the inverse Hessian. Its statistical part is what remains when the constrained
    nuisance parameters keep their fitted values. The prediction is the POIs' pre-fit values.

    Parameters
    ----------
    model
        What `load` returns. Its `poi` may name several parameters.
    cl
        The confidence level of the intervals; by default 68.27%.
    derive
        Formulas of the parameters, and of each other, to measure too: {"ratio": "r1 / r2"}.
    groups
        A mapping from names to patterns of nuisance parameters, for the parts of the systematic
        uncertainty. By default they are the workspace's own, as a datacard has them.
    minimizer
        As in `limit`.

    Returns
    -------
    Measurement
        `parameters` and `derived`, their covariances, and the `p_value` of the prediction.

    Raises
    ------
    InputError
        If no POI floats, or a formula is wrong.
    ComputationError
        If the fit fails, or a formula has no finite value there.

    Examples
    --------
    >>> builder = hepfit.Builder(poi=["low", "high"])
    >>> channel = builder.channel("spectrum", observed=[440, 100])
    >>> _ = channel.sample("low", [400, 0]).normfactor("low")
    >>> _ = channel.sample("high", [0, 100]).normfactor("high")
    >>> result = hepfit.measure(hepfit.load(builder), derive={"ratio": "low / high"})
    >>> round(result["high"].uncertainty, 3), round(result["ratio"].value, 3)
    (0.1, 1.1)
    """
    check_loaded(model, Model)
    check_level(cl)
    texts, sigmas = written_out(model, derive or {}), -quantile((1 - cl) / 2)
    best, profiles, ranges = _intervals(BestFit(_fitter(model, minimizer)), sigmas)
    members = systematic_groups(best, parameter_groups(model, groups))
    values, indices, slopes = linearised(model, texts, best.theta)
    covariances = Covariances.of(best, indices, slopes, members)
    predicted = _predicted(best)
    expected = _expectations(best, predicted, texts) if predicted else [None] * len(values)
    names = [*(model.labels[index] for index in model.poi_indices), *texts]
    ends = {profile.fitter.name: _ends(own) for profile, own in zip(profiles, ranges, strict=True)}
    own, rest = slice(len(model.poi_indices)), slice(len(model.poi_indices), None)
    widths = covariances.sigmas(covariances.total)
    ends |= _derived_ends(best, texts, values[rest], widths[rest], sigmas)
    quantities = _quantities(names, derive or {}, values, ends, covariances, expected)
    dof = best.free_directions_of(model.poi_indices)
    statistic = None
    if predicted and dof:
        statistic = max(2 * float(predicted.value[0] - best.minimum.value[0]), 0.0)
    with np.errstate(invalid="ignore"):
        correlations = covariances.total / np.outer(widths, widths)
    fits = [profile.reported_fits() for profile in profiles]
    return Measurement(
        parameters=quantities[own],
        derived=quantities[rest],
        cl=float(cl),
        covariance=_block(covariances.total, own),
        correlations=_block(correlations, own),
        statistical_covariance=_block(covariances.statistical, own),
        systematic_covariance=_block(covariances.systematic, own),
        group_covariances={name: _block(part, own) for name, part in covariances.groups.items()},
        derived_covariance=_block(covariances.total, rest),
        derived_statistical_covariance=_block(covariances.statistical, rest),
        derived_systematic_covariance=_block(covariances.systematic, rest),
        statistic=statistic,
        dof=dof,
        p_value=None if statistic is None else chi2_tail(statistic, dof),
        **best.record(_notes(quantities, sigmas, predicted), fits),
    )


def _fitter(model: Model, minimizer: MinimizerName) -> Fitter:
    """Let a free factor go wherever the rates allow, unless a bound was written for it."""
    if not model.poi:
        raise InputError("the workspace has no parameter of interest; name some with --poi")
    if all(model.parameters[index].fixed for index in model.poi_indices):
        raise InputError("every parameter of interest is fixed, so there is nothing to measure")
    fitter = Fitter(model, minimizer, model.poi_indices[0])
    for index in model.poi_indices:
        if not model.parameters[index].fixed:
            fitter.bounds[:, index, 0] = poi_range(model, index, signed=True)
    return fitter


def _intervals(best: BestFit, sigmas: float) -> tuple[BestFit, list[Profile], list[list[Range]]]:
    """Return the fit, and the profile and the ranges of each POI that it determines."""
    indices = [index for index in best.model.poi_indices if best.sigma[index] > 0]
    profiles = profiles_of(best, indices)
    ranges = ranges_about(best, profiles, sigmas, _policy(indices))
    level = 2 * (best.minimum.value[0] - DISTINCT)
    if lower := [item.best.theta[:, None] for item in profiles if item.best.value < level]:
        return _intervals(BestFit(best.fitter, *lower), sigmas)
    return best, profiles, ranges


def _policy(indices: Sequence[int]) -> Policy:
    return REPORTED if len(indices) <= FEW_POIS else REFIT


def _derived_ends(
    best: BestFit, texts: Mapping[str, str], values: Floats, widths: Floats, sigmas: float
) -> dict[str, Ends]:
    """Return the ranges of the derived quantities that the data determine."""
    kept = {
        name: text for (name, text), width in zip(texts.items(), widths, strict=True) if width > 0
    }
    if not kept:
        return {}
    tied, indices = as_parameters(best, kept, values[widths > 0], widths[widths > 0])
    ranges = find_ranges(
        profiles_of(tied, indices), sigmas, widths[widths > 0].tolist(), _policy(indices)
    )
    return dict(zip(kept, map(_ends, ranges), strict=True))


def _ends(ranges: list[Range]) -> Ends:
    return [(None if low.error else low.mu, None if up.error else up.mu) for low, up in ranges]


def _predicted(best: BestFit) -> Minima | None:
    """Fit with the POIs at their prediction. None if the data are impossible there."""
    model, indices = best.model, np.array(best.model.poi_indices)[:, None]
    starts = np.hstack([best.minimum.theta, model.start])
    fits = best.fitter.holding(model.data, starts, indices, model.nominal[indices[:, 0]])
    try:
        minimum = best.fitter.lowest_of(fits)
    except ComputationError:
        return None
    return None if best.fitter.impossible_bin(minimum.theta, model.data) else minimum


def _expectations(
    best: BestFit, predicted: Minima, texts: Mapping[str, str]
) -> list[Expectation | None]:
    """Measure the Asimov data of the prediction, whose best fit is known."""
    model = best.model
    fitter = best.fitter.with_data(model.asimov(predicted.theta))
    asimov = BestFit(fitter, predicted.theta, known=True)
    try:
        values, indices, slopes = linearised(model, texts, asimov.theta)
    except ComputationError:  # a ratio of couplings, say, has no value where all are 0
        return [*_expectations(best, predicted, {}), *[None] * len(texts)]
    found = Covariances.of(asimov, indices, slopes, {})
    parts = [found.sigmas(part) for part in (found.total, found.statistical, found.systematic)]
    return [
        Expectation(
            value=value,
            uncertainty=optional(total),
            statistical=optional(statistical),
            systematic=optional(systematic),
        )
        for value, total, statistical, systematic in zip(values.tolist(), *parts, strict=True)
    ]


def _quantities(
    names: Sequence[str],
    formulas: Mapping[str, str],
    values: Floats,
    ends: Mapping[str, Ends],
    covariances: Covariances,
    expected: Sequence[Expectation | None],
) -> list[Quantity]:
    total, statistical, systematic = map(
        covariances.sigmas, (covariances.total, covariances.statistical, covariances.systematic)
    )
    groups = {name: covariances.sigmas(part) for name, part in covariances.groups.items()}
    return [
        Quantity(
            name=name,
            formula=formulas.get(name),
            value=float(values[row]),
            uncertainty=optional(total[row]),
            lower=ends[name][0][0] if name in ends else None,
            upper=ends[name][-1][1] if name in ends else None,
            ranges=ends.get(name, []),
            statistical=optional(statistical[row]),
            systematic=optional(systematic[row]),
            groups={group: optional(sigmas[row]) for group, sigmas in groups.items()},
            expected=expected[row],
        )
        for row, name in enumerate(names)
    ]


def _block(matrix: Floats, part: slice) -> Matrix:
    return [[optional(value) for value in row] for row in matrix[part, part].tolist()]


def _notes(quantities: Sequence[Quantity], sigmas: float, predicted: Minima | None) -> list[Note]:
    notes = []
    if names := [item.name for item in quantities if item.uncertainty is None]:
        notes.append(Note(f"the data do not determine {listed(names)}", "missing"))
    if names := [item.name for item in quantities if _is_lopsided(item, sigmas)]:
        text = (
            f"the likelihood is far from a parabola in {listed(names)}, so quote the interval: "
            "the covariance and its parts hold only near the best fit"
        )
        notes.append(Note(text, "profile"))
    if predicted is None:
        text = "the data are impossible under the prediction, so it has no p-value"
        notes.append(Note(text, "missing"))
    return notes


def _is_lopsided(item: Quantity, sigmas: float) -> bool:
    if not (item.ranges and item.uncertainty):
        return False
    if item.lower is None or item.upper is None:
        return True
    return abs((item.upper - item.lower) / (2 * sigmas * item.uncertainty) - 1) > LOPSIDED

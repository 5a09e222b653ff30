"""Measure several parameters of interest at once."""

from collections.abc import Mapping, Sequence

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import ComputationError, InputError, check_loaded, listed
from hepfit.inference.asymptotics import ONE_SIGMA, check_level, quantile
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.poi_bounds import poi_range
from hepfit.inference.records import label_notes
from hepfit.minimize import REFIT, Minima
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.base import optional
from hepfit.results.measurements import Expectation, Matrix, Measurement, Quantity
from hepfit.results.notes import Note
from hepfit.studies.consistency.goodness import chi2_tail
from hepfit.studies.groups import Groups, parameter_groups
from hepfit.studies.measurement.covariances import systematic_groups
from hepfit.studies.measurement.derived import written_out
from hepfit.studies.measurement.directions import directions
from hepfit.studies.measurement.estimates import Estimates
from hepfit.studies.measurement.intervals import Intervals, one_at_a_time
from hepfit.studies.measurement.regularisation import (
    at_strength,
    check_factors,
    penalties,
    regularised,
)
from hepfit.studies.measurement.spectra import shape_formulas, spectra
from hepfit.workspace.formulas import names_in

# The covariance misleads where an interval's length is not its own to within this share.
LOPSIDED = 0.2


def measure(
    model: Model,
    cl: float = ONE_SIGMA,
    *,
    derive: Mapping[str, str] | None = None,
    groups: Groups | None = None,
    alone: bool | None = None,
    regularisation: Sequence[float] = (),
    minimizer: MinimizerName = "newton",
) -> Measurement:
    """Measure every parameter of interest, with the others profiled.

    Each interval ends where −2 ln λ reaches the χ² quantile for one degree of freedom. The
    covariance is the inverse Hessian. The statistical part is what remains when the constrained
    nuisance parameters keep their fitted values. Where an interval belies the parabola, the parts
    come from intervals too. The prediction is the POIs' pre-fit values.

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
    alone
        Whether to measure each POI with the others at their prediction too. By default that is
        done if any is a coupling: it acts through a formula, and is predicted to be 0 or 1.
    regularisation
        Factors on the strength τ of the model's regularisation, at each of which to give the
        global correlation and the bias.
    minimizer
        As in `limit`.

    Returns
    -------
    Measurement
        `parameters` and `derived`, their covariances, the `p_value` of the prediction, and any
        unfolded `spectra`.

    Raises
    ------
    InputError
        If no POI floats, a formula is wrong, or there is no regularisation to scan.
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
    check_factors(model, regularisation)
    own_formulas, pois, sigmas = derive or {}, model.poi_indices, -quantile((1 - cl) / 2)
    derive = _with_shapes(model, own_formulas)
    texts, named_groups = written_out(model, derive), parameter_groups(model, groups)
    intervals = Intervals.of(BestFit(_fitter(model, minimizer)), pois, sigmas)
    best = intervals.best
    found = Estimates.of(intervals, texts, systematic_groups(best, named_groups))
    values, covariances, sizes, ends = found.values, found.covariances, found.sizes, found.ends
    for name, value in zip(derive, values[len(pois) :], strict=True):
        if not np.isfinite(value):
            raise ComputationError(f"the derived quantity {name!r} has no finite value at the fit")
    found.profile_formulas(np.ones(len(values), dtype=bool))
    widths = covariances.sigmas(covariances.total)

    predicted = _predicted(best)
    asimov = _asimov(best, predicted) if predicted else None
    expected = _expectations(asimov, texts, sizes.finite) if asimov else {}
    if alone is None:
        alone = len(pois) > 1 and any(_is_coupling(model, index) for index in pois)
    singly = {row: one_at_a_time(best, index, sigmas) for row, index in enumerate(pois) if alone}
    quantities = [
        Quantity(
            name=name,
            formula=derive.get(name),
            value=float(values[row]),
            uncertainty=optional(widths[row]),
            lower=ends[row][0][0] if row in ends else None,
            upper=ends[row][-1][1] if row in ends else None,
            ranges=ends.get(row, []),
            total=optional(sizes.total[row]),
            statistical=optional(sizes.statistical[row]),
            systematic=optional(sizes.systematic[row]),
            groups={group: optional(part[row]) for group, part in sizes.groups.items()},
            expected=expected.get(row),
            alone=singly.get(row),
        )
        for row, name in enumerate([*model.pois, *derive])
    ]
    statistic, dof = _agreement(best, predicted)
    own, rest = slice(len(pois)), slice(len(pois), len(pois) + len(own_formulas))
    total, statistical = (
        _block(x, slice(None)) for x in (covariances.total, covariances.statistical)
    )
    with np.errstate(invalid="ignore"):
        correlations = covariances.total / np.outer(widths, widths)
    record = best.record(_notes(quantities, sigmas, predicted))
    of_derived = label_notes(model, [item.name for item in quantities])  # these do have a use
    record["notes"] = [note for note in record["notes"] if note not in of_derived]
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
        spectra=spectra(model, quantities, total, statistical),
        directions=directions(asimov) if asimov and len(pois) > 1 else [],
        regularisation=[at_strength(best, factor) for factor in regularisation],
        **record,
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


def _with_shapes(model: Model, derive: Mapping[str, str]) -> dict[str, str]:
    """Return the user's formulas, followed by those of the normalised spectra."""
    shapes = shape_formulas(model)
    if taken := [name for name in derive if name in shapes]:
        raise InputError(f"a normalised spectrum already has the name {listed(taken)}")
    return {**derive, **shapes}


def _is_coupling(model: Model, index: int) -> bool:
    """Whether a POI is a coefficient or a modifier, unlike a plain strength, a mass or a width."""
    return index in model.likelihood.turns and model.parameters[index].nominal in (0, 1)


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


def _agreement(best: BestFit, predicted: Minima | None) -> tuple[float | None, int]:
    """Return −2 ln λ of the prediction, and its degrees of freedom.

    A regularisation is left out: it draws the fit towards the prediction, so that no χ² would hold.
    """
    if predicted and penalties(best.model):
        try:
            best = regularised(best, 0.0)
        except ComputationError:
            return None, 0
        predicted = _predicted(best)
    dof = best.free_directions_of(best.model.poi_indices)
    if not (predicted and dof):
        return None, dof
    return max(2 * float(predicted.value[0] - best.minimum.value[0]), 0.0), dof


def _asimov(best: BestFit, predicted: Minima) -> BestFit:
    """Return the fit to the Asimov data of the prediction, which is known."""
    fitter = best.fitter.with_data(best.model.asimov(predicted.theta))
    return BestFit(fitter, predicted.theta, known=True)


def _expectations(asimov: BestFit, texts: Sequence[str], doubtful: Bools) -> dict[int, Expectation]:
    """Measure the Asimov data, by intervals for the `doubtful` rows, couplings and masses."""
    model, pois = asimov.model, asimov.model.poi_indices
    doubtful = doubtful.copy()
    doubtful[: len(pois)] |= [index in model.likelihood.turns for index in pois]
    names = {name for name, own in zip(model.pois, doubtful, strict=False) if own}
    for row, text in enumerate(texts, len(pois)):
        doubtful[row] |= not names.isdisjoint(names_in(text))
    wanted = [index for row, index in enumerate(pois) if doubtful[row]]
    found = Estimates.of(Intervals.of(asimov, wanted, 1.0, REFIT), texts, {})
    found.profile_formulas(doubtful)
    return {
        row: Expectation(
            value=value,
            uncertainty=optional(found.sizes.total[row]),
            statistical=optional(found.sizes.statistical[row]),
            systematic=optional(found.sizes.systematic[row]),
        )
        for row, value in enumerate(found.values.tolist())
        if np.isfinite(value)  # a ratio of couplings, say, has no value where all are 0
    }


def _block(matrix: Floats, part: slice) -> Matrix:
    return [[optional(value) for value in row] for row in matrix[part, part].tolist()]


def _notes(quantities: Sequence[Quantity], sigmas: float, predicted: Minima | None) -> list[Note]:
    notes = []
    if names := [item.name for item in quantities if item.total is None]:
        notes.append(Note(f"the data do not determine {listed(names)}", "missing"))
    if names := [item.name for item in quantities if _is_lopsided(item, sigmas)]:
        text = (
            f"the likelihood is far from a parabola in {listed(names)}, so quote the interval: "
            "the covariance matrices hold only near the best fit"
        )
        notes.append(Note(text, "profile"))
    if predicted is None:
        text = "the data are impossible under the prediction, so it has no p-value"
        notes.append(Note(text, "missing"))
    return notes


def _is_lopsided(item: Quantity, sigmas: float) -> bool:
    if not (item.ranges and item.total):
        return False
    if item.lower is None or item.upper is None or not item.uncertainty:
        return True
    return abs((item.upper - item.lower) / (2 * sigmas * item.uncertainty) - 1) > LOPSIDED

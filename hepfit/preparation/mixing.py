"""Correlate systematics in part, by letting each parameter move the others' templates."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice, listed
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.preparation.comparison import reported
from hepfit.workspace.editing import formula_parameters, map_samples, uses
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import (
    Channel,
    Factors,
    HistoSys,
    LogNormal,
    Modifier,
    Morph,
    NormSys,
    Sample,
    Shape,
    Templates,
    Workspace,
)
from hepfit.workspace.templates import in_every_bin

_KINDS = (NormSys, LogNormal, HistoSys, Shape)

# An eigenvalue or a weight below this is rounding.
ROUNDING = 1e-9
# Up and down count as mirror images if their sum is below this share of their difference.
SYMMETRIC = 0.1


def correlate(source: Source, correlations: Mapping[tuple[str, str], float]) -> Workspace:
    """Give systematic variations a correlation between −1 and 1.

    With R their correlation matrix, the variations become θ = R^½ z, where the z are independent
    and keep the names. That is exact for symmetric variations, and pyhf can read it. Of an
    asymmetric one, the part that both sides have in common is shared out by the squared weights.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    correlations
        A mapping from pairs of parameters to their correlation. Give all pairs in one call.

    Returns
    -------
    Workspace
        Its `reading.notes` say how far the expected result moved.

    Raises
    ------
    InputError
        If a parameter is no plain normsys, histosys, lnN or shape, or the correlations contradict
        each other.

    Examples
    --------
    >>> builder = hepfit.Builder(poi="")
    >>> _ = builder.channel("SR").sample("top", [100]).histosys("a", [103]).histosys("b", [104])
    >>> model = hepfit.load(hepfit.correlate(builder, {("a", "b"): 0.5}), blind=True)
    >>> total = hepfit.yields(model, postfit=False)["SR"].prefit.total
    >>> round(total.sum_uncertainty**2)  # 3² + 4² + 2 × 0.5 × 3 × 4
    37
    """
    workspace = checked(read(source))
    names = list(dict.fromkeys(name for pair in correlations for name in pair))
    _check_plain(workspace, names)
    weights = dict(zip(names, _root(names, correlations), strict=True))

    lopsided: set[str] = set()

    def changed(_: Channel, sample: Sample) -> Sample:
        mixed: list[Modifier] = []
        for kind in _KINDS:
            own = [x for x in sample.modifiers if type(x) is kind and x.name in weights]
            if own:
                lopsided.update(item.name for item in own if _is_lopsided(item, sample))
                mixed += _mixed(own, sample, names, np.array([weights[x.name] for x in own]))
        kept = [item for item in sample.modifiers if item.name not in weights]
        return replace(sample, modifiers=[*kept, *mixed])

    pairs = ", ".join(f"{a} with {b} by {rho:g}" for (a, b), rho in correlations.items())
    result = checked(map_samples(workspace, changed))
    if lopsided:
        result = result.noting(
            f"the variations of {listed(sorted(lopsided))} are asymmetric, so their correlation "
            "is approximate"
        )
    return reported(workspace, result, f"correlated {pairs}")


def _is_lopsided(modifier: Modifier, sample: Sample) -> bool:
    up, down = _changes(modifier, sample)
    return bool(np.linalg.norm(up + down) > SYMMETRIC * np.linalg.norm(up - down))


def _check_plain(workspace: Workspace, names: Sequence[str]) -> None:
    others = formula_parameters(workspace) | {
        item.name
        for *_, item in uses(workspace)
        if type(item) not in _KINDS
        or (isinstance(item, NormSys | LogNormal) and min(item.data.hi, item.data.lo) <= 0)
    }
    for measurement in workspace.measurements:
        known = {item.name: item for item in declare(workspace, measurement)}
        for name in names:
            check_choice("parameter", name, known)
            own = known[name]
            is_unit = (own.constraint, own.auxdata, own.width) == ("gaussian", 0, 1)
            if name in others or name in measurement.config.pois or own.fixed or not is_unit:
                raise InputError(
                    f"cannot correlate {name!r}: it must be a floating nuisance parameter of only "
                    "normsys, histosys, lnN or shape, with its usual constraint and no factor of 0"
                )


def _root(names: list[str], correlations: Mapping[tuple[str, str], float]) -> Floats:
    """Return the symmetric root of the correlation matrix, which keeps each z nearest its θ."""
    matrix = np.eye(len(names))
    for (first, second), rho in correlations.items():
        i, j = names.index(first), names.index(second)
        if matrix[i, j] or not -1 <= rho <= 1:
            raise InputError(f"{first!r} and {second!r} must differ, and get one ρ from −1 to 1")
        matrix[i, j] = matrix[j, i] = rho
    values, vectors = np.linalg.eigh(matrix)
    if values.min(initial=0.0) < -ROUNDING:
        raise InputError("the correlations contradict each other; a pair that is not given has 0")
    root: Floats = vectors * np.sqrt(values.clip(min=0)) @ vectors.T
    return root


def _mixed(
    old: Sequence[Modifier], sample: Sample, names: list[str], weights: Floats
) -> list[Modifier]:
    """Return a modifier for each name from some of one kind, with `weights` as (old, names)."""
    up, down = np.array([_changes(item, sample) for item in old]).swapaxes(0, 1)
    odd, even = weights.T @ (up - down) / 2, weights.T**2 @ (up + down) / 2
    return [
        _with_changes(replace(old[0], name=name), sample, even[i] + odd[i], even[i] - odd[i])
        for i, name in enumerate(names)
        if abs(weights[:, i]).max() > ROUNDING
    ]


def _changes(modifier: Modifier, sample: Sample) -> Floats:
    """Return the changes at ±1σ in the form in which they add up: of factors, the logarithms."""
    item = in_every_bin(modifier, sample)
    if isinstance(item, NormSys | LogNormal):
        return np.log([[item.data.hi], [item.data.lo]])
    assert isinstance(item, HistoSys | Shape)
    scale = item.data.scale if isinstance(item, Shape) else 1.0
    changes: Floats = scale * (np.array([item.data.hi_data, item.data.lo_data]) - sample.data)
    return changes


def _with_changes(item: Modifier, sample: Sample, up: Floats, down: Floats) -> Modifier:
    if isinstance(item, NormSys | LogNormal):
        return replace(item, data=Factors(*np.exp([up[0], down[0]]).tolist()))
    hi, lo = (sample.data + np.array([up, down])).tolist()
    if isinstance(item, Shape):
        return replace(item, data=Morph(hi, lo, hist_mode=item.data.hist_mode))
    return replace(item, data=Templates(hi, lo))

"""Symmetrise and prune the up and down variations of a workspace."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hepfit.errors import InputError, as_list
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.preparation.comparison import blind_model, compared, movement
from hepfit.results.hypotheses import Limit
from hepfit.results.intervals import Interval
from hepfit.workspace.editing import (
    formula_parameters,
    map_modifiers,
    uses,
)
from hepfit.workspace.spec import (
    Factors,
    Modifier,
    Normalising,
    NormSys,
    Sample,
    Templated,
    Workspace,
)
from hepfit.workspace.templates import in_every_bin


@dataclass(frozen=True, repr=False)
class Pruned:
    """A pruned workspace, with the number of modifiers removed and the results before and after.

    Those are limits, or intervals for a POI that has no limit, such as a mass.
    """

    workspace: Workspace
    removed: int
    before: Limit | Interval
    after: Limit | Interval

    def __repr__(self) -> str:
        return f"removed {self.removed} modifiers; {movement(self.before, self.after)}"


def symmetrize(source: Source, only: str | Sequence[str] = "*") -> Workspace:
    """Mirror the larger side of each one-sided variation, bin by bin.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    only
        Patterns of the parameters to change.

    Returns
    -------
    Workspace

    Raises
    ------
    InputError
        If a pattern matches no parameter.

    Examples
    --------
    >>> builder = hepfit.Builder(poi="")
    >>> _ = builder.channel("SR").sample("top", [100]).normsys("scale", 1.25, 1.1)
    >>> hepfit.symmetrize(builder).channels[0].samples[0].modifiers[0].data
    Factors(hi=1.25, lo=0.75)
    """
    workspace = checked(read(source))
    model = blind_model(workspace)
    patterns = as_list(only)
    names = {model.parameters[index].name for item in patterns for index in model.select(item)}
    result = checked(_symmetrized(workspace, names))
    count = sum(old[2] != new[2] for old, new in zip(uses(workspace), uses(result), strict=True))
    return result.noting(f"{count} one-sided variations were symmetrised")


def prune(source: Source, threshold: float = 0.005) -> Pruned:
    """Remove the small variations, and say how far that moves the result.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    threshold
        A variation goes if, at ±1σ, it moves no bin of its sample by this share of the yield.

    Returns
    -------
    Pruned
        The `workspace`, the number `removed`, and the results `before` and `after`.

    Raises
    ------
    InputError
        If the threshold is not from 0 to 1.
    ComputationError
        If the POI has neither a limit nor an interval.

    Examples
    --------
    >>> pruned = hepfit.prune("workspaces/search.json", threshold=0.05)
    >>> pruned.removed > 0, round(pruned.after.observed / pruned.before.observed, 1)
    (True, 1.0)
    """
    if not 0 <= threshold < 1:
        raise InputError(f"the threshold is a share of the yield, from 0 to 1, not {threshold}")
    workspace = checked(read(source))
    result = _pruned(workspace, threshold)
    removed = len(list(uses(workspace))) - len(list(uses(result)))
    before, after = compared(workspace, result)
    return Pruned(result, removed, before, after)


def _symmetrized(workspace: Workspace, names: set[str]) -> Workspace:
    """Where the two variations do not lie on opposite sides, mirror the larger."""

    def changed(sample: Sample, item: Modifier) -> Modifier:
        if item.name in names and isinstance(item, Normalising):
            return replace(item, data=_mirrored_factors(item.data, type(item) is NormSys))
        if item.name in names and isinstance(item, Templated):
            item = in_every_bin(item, sample)
            pairs = map(_mirrored, item.data.hi_data, sample.data, item.data.lo_data)
            his, los = map(list, zip(*pairs, strict=True))
            return replace(item, data=replace(item.data, hi_data=his, lo_data=los))
        return item

    return map_modifiers(workspace, changed)


def _mirrored_factors(old: Factors, linear: bool) -> Factors:
    """Mirror in the logarithm, unless the factors are `linear` and their image is above 0."""
    hi, lo = _mirrored(old.hi, 1.0, old.lo)
    kept, image = (hi, lo) if hi == old.hi else (lo, hi)
    if Factors(hi, lo) == old or (linear and image):
        return Factors(hi, lo)
    return Factors(kept, 1 / kept) if hi == old.hi else Factors(1 / kept, kept)


def _mirrored(hi: float, nominal: float, lo: float) -> tuple[float, float]:
    up, down = hi - nominal, lo - nominal
    if up * down < 0 or up == down == 0:
        return hi, lo
    image = nominal - (up if abs(up) >= abs(down) else down)
    image = max(image, 0.0) if nominal >= 0 else image
    return (hi, image) if abs(up) >= abs(down) else (image, lo)


def _pruned(workspace: Workspace, threshold: float) -> Workspace:
    """Remove the variations that change no bin of their sample by this share of its yield."""
    kept = formula_parameters(workspace) | {
        x for m in workspace.measurements for x in m.config.pois
    }

    def is_small(sample: Sample, item: Modifier) -> bool:
        if isinstance(item, Normalising):
            return max(abs(item.data.hi - 1), abs(item.data.lo - 1)) < threshold
        if not isinstance(item, Templated):
            return False
        item = in_every_bin(item, sample)
        scale: float = getattr(item.data, "scale", 1.0)
        bins = zip(item.data.hi_data, sample.data, item.data.lo_data, strict=True)
        return all(
            hi == y == lo or scale * max(abs(hi - y), abs(lo - y)) < threshold * abs(y)
            for hi, y, lo in bins
        )

    return map_modifiers(
        workspace,
        lambda sample, item: None if item.name not in kept and is_small(sample, item) else item,
    )

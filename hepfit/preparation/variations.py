"""Symmetrise and prune the up and down variations of a workspace."""

from msgspec.structs import replace

from hepfit.workspace.editing import formula_parameters, map_modifiers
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


def symmetrized(workspace: Workspace, names: set[str]) -> Workspace:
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


def pruned(workspace: Workspace, threshold: float) -> Workspace:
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

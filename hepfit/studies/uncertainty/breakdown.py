"""The parts of the POI's uncertainty, by global impacts and by freezing."""

import math

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.inference.best_fit import BestFit
from hepfit.inference.ranges import find_ranges
from hepfit.inference.uncertainties import WIDTHS, Width, parabolic_width, profiles_of
from hepfit.model.auxiliary import constrained, measured
from hepfit.results.base import optional
from hepfit.results.impacts import Part
from hepfit.studies.groups import with_default_groups
from hepfit.studies.uncertainty.shifts import agrees
from hepfit.workspace.parameters import DATUM


def breakdown(
    best: BestFit, total: Width, shifts: Floats, groups: dict[str, list[int]]
) -> list[Part]:
    """Return the statistical and the systematic part, and then that of each group.

    `shifts` are the global impacts. No part exceeds the total.
    """
    model, indices = best.model, np.arange(len(best.theta))
    nuisance = ~best.curvature.fixed & (indices != best.fitter.index)
    # The measurement of a formula shifts the POI through its datum, and freezes by its parameters.
    data = np.array([parameter.kind == DATUM for parameter in model.parameters])
    systematic = (nuisance & measured(model)) | data
    shifting = (nuisance & constrained(model)) | data
    masks = {name: (nuisance | data) & np.isin(indices, own) for name, own in groups.items()}
    masks = with_default_groups(model, masks, systematic)

    # All shares are of the total variance.
    frozen_share, *frozen_shares = _frozen_shares(best, total, [systematic, *masks.values()])
    global_shares = np.where(shifting, shifts / total.sigma, 0.0) ** 2
    # Finite shifts need not add up in quadrature. They cannot claim what freezing leaves behind.
    most = 1.0 if math.isnan(frozen_share) else frozen_share
    if not agrees(math.sqrt(min(global_shares.sum(), most)), math.sqrt(global_shares.sum()), 1.0):
        global_shares *= most / global_shares.sum()
    global_shares /= max(global_shares.sum(), 1.0)

    def size(share: float) -> float | None:
        return optional(total.sigma * math.sqrt(np.clip(share, 0.0, 1.0)))

    def part(name: str, mask: Bools, frozen: float) -> Part:
        only_free = mask.any() and not shifting[mask].any()
        return Part(
            name=name,
            parameters=int((mask & nuisance).sum()),
            global_impact=None if only_free else size(global_shares[mask].sum()),
            frozen=size(frozen),
        )

    statistical = Part(
        name="statistical",
        parameters=int((nuisance & ~systematic).sum()),
        global_impact=size(1 - global_shares.sum()),
        frozen=size(1 - frozen_share),
    )
    parts = map(part, masks, masks.values(), frozen_shares)
    return [statistical, part("systematic", systematic, frozen_share), *parts]


def _frozen_shares(best: BestFit, total: Width, masks: list[Bools]) -> list[float]:
    """Return the share of the POI's variance that goes if each group keeps its best fit."""
    index, widths, profiles, parabolas = best.fitter.index, {}, {}, []
    distinct = {mask.tobytes(): mask for mask in masks if mask.any()}
    for key, held in distinct.items():
        frozen = best.holding(held)
        profile = profiles_of(frozen, [index])[0]
        if best.fitter.is_large and (width := parabolic_width(frozen, profile)):
            widths[key] = width
        else:
            profiles[key] = profile
            parabolas.append(float(frozen.sigma[index]))
        # The groups are searched in one batch, which no single Hessian serves.
        profile.fitter = frozen.fitter
    # Against a rate of 0, the curvature can be far too large to say where to look.
    guesses = [size if best.emptied is None and size > 0 else total.sigma for size in parabolas]
    ranges = find_ranges(list(profiles.values()), 1.0, guesses, WIDTHS, every=False)
    for key, own, parabola in zip(profiles, ranges, parabolas, strict=True):
        widths[key] = Width.of(profiles[key], own, parabola)
    return [_share(total, widths[mask.tobytes()]) if mask.any() else 0.0 for mask in masks]


def _share(total: Width, frozen: Width) -> float:
    """Return the share by the Hessians, or by the intervals where that differs."""
    local, finite = (
        float(np.clip(1 - ratio**2, 0.0, 1.0))
        for ratio in (frozen.parabola / total.parabola, frozen.finite / total.finite)
    )
    if total.sigma != total.parabola:
        return finite
    differs = math.isfinite(finite) and not agrees(math.sqrt(local), math.sqrt(finite), 1.0)
    return finite if differs else local

"""The parts of the POI's uncertainty, by global impacts and by freezing."""

import math

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.inference.best_fit import BestFit, constrained, measured
from hepfit.inference.ranges import find_ranges
from hepfit.inference.uncertainties import Width, parabolic_width, profiles_of
from hepfit.minimize import REFIT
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
    frozen_share = _frozen_share(best, total, systematic)
    global_shares = np.where(shifting, shifts / total.sigma, 0.0) ** 2
    # Finite shifts need not add up in quadrature. They cannot claim what freezing leaves behind.
    most = 1.0 if math.isnan(frozen_share) else frozen_share
    if not agrees(math.sqrt(min(global_shares.sum(), most)), math.sqrt(global_shares.sum()), 1.0):
        global_shares *= most / global_shares.sum()
    global_shares /= max(global_shares.sum(), 1.0)

    def size(share: float) -> float | None:
        return optional(total.sigma * math.sqrt(np.clip(share, 0.0, 1.0)))

    def part(name: str, mask: Bools) -> Part:
        only_free = mask.any() and not shifting[mask].any()
        same = (mask == systematic).all()
        return Part(
            name=name,
            parameters=int((mask & nuisance).sum()),
            global_impact=None if only_free else size(global_shares[mask].sum()),
            frozen=size(frozen_share if same else _frozen_share(best, total, mask)),
        )

    statistical = Part(
        name="statistical",
        parameters=int((nuisance & ~systematic).sum()),
        global_impact=size(1 - global_shares.sum()),
        frozen=size(1 - frozen_share),
    )
    return [statistical, part("systematic", systematic), *map(part, masks, masks.values())]


def _frozen_share(best: BestFit, total: Width, held: Bools) -> float:
    """Return the share of the POI's variance that goes if some parameters keep their best fit."""
    if not held.any():
        return 0.0
    frozen = best.holding(held)
    parabola = float(frozen.sigma[best.fitter.index])
    profile = profiles_of(frozen, [best.fitter.index])[0]
    # Against a rate of 0, the curvature can be far too large to say where to look.
    guess = parabola if best.emptied is None and parabola > 0 else total.sigma
    width = parabolic_width(frozen, profile) if best.fitter.is_large else None
    width = width or Width.of(profile, find_ranges([profile], 1.0, [guess], REFIT)[0], parabola)
    local, finite = (
        float(np.clip(1 - ratio**2, 0.0, 1.0))
        for ratio in (parabola / total.parabola, width.finite / total.finite)
    )
    if total.sigma != total.parabola:
        return finite
    differs = math.isfinite(finite) and not agrees(math.sqrt(local), math.sqrt(finite), 1.0)
    return finite if differs else local

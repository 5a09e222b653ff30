"""Hold nuisance parameters at their best fit, for a scan that shows a part of the uncertainty."""

from collections.abc import Sequence

import numpy as np

from hepfit.errors import InputError
from hepfit.inference.best_fit import BestFit
from hepfit.model.auxiliary import measured


def with_held(
    best: BestFit, scanned: Sequence[int], hold: Sequence[str], statistical: bool
) -> BestFit:
    """Return the fit with the patterns `hold` held and, if `statistical`, all that is constrained.

    The `scanned` parameters stay free, whatever a wildcard matches.
    """
    model = best.model
    held = np.zeros(len(best.theta), dtype=bool)
    if statistical:
        held = measured(model)
        held[model.poi_indices] = False
    for pattern in hold:
        if set(chosen := model.select(pattern)) <= set(scanned):
            raise InputError(f"{pattern!r} is scanned, so it cannot be held")
        held[chosen] = True
    held[list(scanned)] = False
    return best.holding(held) if held.any() else best

"""How the yields change as each parameter alone moves by a finite step up and down."""

from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, padded
from hepfit.model.model import Model
from hepfit.model.rates import Rates


class Changes(NamedTuple):
    """The chord through the yields at both ends of each step: its slope, and its height.

    B counts bins, S samples, P the shared parameters, and G the local ones of a bin.
    """

    cells: Floats  # (B, S), before any step
    shared: Floats  # (B, S, P): the slopes
    local: Floats  # (B, S, G): the same; yields are straight lines in a local parameter
    bends: Floats  # (B, S, P): the chord's height above `cells`, which both steps have in common


def finite_changes(model: Model, theta: Floats, steps: Floats, bounds: Floats) -> Changes:
    """Move each parameter from `theta` by ± its step, or as far as `bounds` (2, parameters) let it.

    Masked bins are included.
    """
    kernel = model.unmasked.kernel
    count, slots = kernel.shared, kernel.local.slots.T
    above, below = np.minimum(steps, bounds[1] - theta), np.minimum(steps, theta - bounds[0])
    # A local parameter touches one bin, so those of all the bins can move at once.
    groups = [[index] for index in range(count)] + [own[own >= 0] + count for own in slots.T]
    moving = [number for number, group in enumerate(groups) if steps[group].any()]
    cells = Rates(kernel, theta[:, None]).cells
    up, down = np.zeros((2, *cells.shape[:2], len(groups)))
    for first in range(0, len(moving), kernel.batch_size):
        chunk = moving[first : first + kernel.batch_size]
        moved = np.zeros((len(theta), len(chunk)), dtype=bool)
        for row, number in enumerate(chunk):
            moved[groups[number], row] = True
        for changes, ends in ((up, theta + above), (down, theta - below)):
            points = np.where(moved, ends[:, None], theta[:, None])
            changes[..., chunk] = Rates(kernel, points).cells - cells
    spans = np.where(above + below > 0, above + below, 1.0)
    shared = (up[..., :count] - down[..., :count]) / spans[:count]
    return Changes(
        cells=cells[..., 0],
        shared=shared,
        local=(up[..., count:] - down[..., count:]) / padded(spans[count:], 1.0)[slots][:, None],
        bends=up[..., :count] - shared * above[:count],
    )

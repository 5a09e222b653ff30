"""The bounds on which the fits of toys rest."""

from collections.abc import Iterable

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.fitter import Fitter
from hepfit.inference.records import ON_BOUND, bound_notes
from hepfit.inference.toys.blocks import generator
from hepfit.inference.toys.sampler import Sampler
from hepfit.minimize import LOOSE
from hepfit.results.notes import Note

# A store keeps no parameters, so a few toys are drawn apart. Any bound holds some toy in the end:
# it counts if it holds this many of these, as one does that lies within about 1.5σ.
TOYS, HELD = 64, 4


def toy_bound_notes(fitter: Fitter, truths: Iterable[Floats]) -> list[Note]:
    """Name the bounds that hold a true point, or many fits at the true μ of toys drawn there."""
    sampler, fits = Sampler.of(fitter), []
    for truth in truths:
        data = sampler.draw(truth, TOYS, generator(0))
        held = fitter.fits(data, truth, truth[fitter.index])
        theta = fitter.for_toys(truth).nearest(held, LOOSE).theta
        often = (abs(theta - fitter.bounds) < ON_BOUND).sum(axis=-1, keepdims=True) >= HELD
        fits += [truth, *np.where(often, fitter.bounds, truth)]
    return bound_notes(fitter, np.hstack(fits))

"""Background toys that are the same pseudo-experiments at every signal point.

The points' models differ in their parameters, and may differ in their channels. So each count and
each auxiliary measurement has a name, and is drawn from the first model that has that name.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, Ints, slices
from hepfit.errors import InputError
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys import fits
from hepfit.inference.toys.blocks import Block, generator
from hepfit.inference.toys.sampler import Sampler
from hepfit.model.likelihood import Data
from hepfit.names import MinimizerName
from hepfit.studies.grids.signals import Signal

# The toys in a block. Stores count in blocks, so this is part of their format.
BLOCK = 1024


class Background(NamedTuple):
    """A model at its background-only fit. Its measurements are the counts, then the auxiliary."""

    sampler: Sampler
    theta: Floats
    names: list[Hashable]
    widths: Floats  # of the Gaussian constraints, and 1 for the other measurements
    observed: Floats

    @classmethod
    def of(cls, fitter: Fitter, theta: Floats) -> "Background":
        model, sampler = fitter.model, Sampler.of(fitter)
        names: list[Hashable] = [model.bin_name(index) for index in range(len(model.masked))]
        widths = [1.0] * len(names)
        for item, active in zip(model.parameters, sampler.active.tolist(), strict=True):
            # A Gaussian measurement is shared in units of its width, which a signal may change.
            gaussian = item.constraint == "gaussian"
            size = None if gaussian else item.width
            names.append((item.label, item.channel, item.constraint, item.auxdata, size, active))
            widths.append(item.width if gaussian else 1.0)
        return cls(sampler, theta, names, np.array(widths), model.data.counts[:, 0])

    def draw(self, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Return a block of toys' measurements, and their means."""
        toys = self.sampler.draw(self.theta, BLOCK, random)
        means = self.sampler.likelihood.asimov(self.theta)
        means.auxiliary[~self.sampler.measured] = self.sampler.auxiliary[~self.sampler.measured]
        return np.vstack([toys.counts, toys.auxiliary]), np.vstack([means.counts, means.auxiliary])


class Source(NamedTuple):
    """The measurements that one point takes from the toys of the point `number`."""

    number: int
    background: Background
    theirs: Ints
    ours: Ints
    scales: Floats


class Task(NamedTuple):
    """A block of toys to fit at one point."""

    signal: Signal
    theta: Floats
    sources: list[Source]
    block: Block


def sources(signals: Sequence[Signal], backgrounds: Sequence[Background]) -> list[list[Source]]:
    """Return where each point's measurements come from."""
    owners: dict[Hashable, tuple[int, int]] = {}
    found: list[list[Source]] = []
    for number, own in enumerate(backgrounds):
        places = [owners.setdefault(name, (number, row)) for row, name in enumerate(own.names)]
        for name, count, (owner, row) in zip(own.names, own.observed, places, strict=False):
            if backgrounds[owner].observed[row] != count:
                raise InputError(
                    f"{signals[owner].name} and {signals[number].name} have different data in "
                    f"{name}, so they cannot share toys; --toys 0 gives the bounds alone"
                )
        numbers, rows = np.array(places).T
        found.append([])
        for owner in np.unique(numbers).tolist():
            ours, other = np.flatnonzero(numbers == owner), backgrounds[owner]
            scales = own.widths[ours] / other.widths[rows[ours]]
            found[-1].append(Source(owner, other, rows[ours], ours, scales[:, None]))
    return found


def significances(minimizer: MinimizerName, task: Task) -> list[float]:
    """Return √q₀ of each toy, or NaN where a fit failed."""
    fitter, block = Fitter.for_tests(task.signal.model(), minimizer), task.block
    values = np.empty((sum(len(source.ours) for source in task.sources), BLOCK))
    for source in task.sources:
        random = generator(block.seed, source.number, block.number)
        toys, means = (item[source.theirs] for item in source.background.draw(random))
        values[source.ours] = np.where(
            source.scales == 1, toys, means + (toys - means) * source.scales
        )
    bins, step = len(fitter.model.masked), Sampler.of(fitter).block_size
    batches = [values[:, : block.size][:, part] for part in slices(block.size, step)]
    roots = [
        fits.signed_roots(fitter, Data(batch[:bins], batch[bins:]), task.theta, 0.0, side=-1)
        for batch in batches
    ]
    return list(map(float, abs(np.concatenate(roots))))

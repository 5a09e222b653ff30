"""Chains on the posterior: their start, their warm-up, and the marginal likelihood they give."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.bayes.coordinates import FARTHEST_SCORE
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.hamiltonian import Move, hop, move, tuned
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.bayes.marginal import Marginal
from hepfit.inference.bayes.target import State, Target
from hepfit.parallel import Pool

# The steps between changes of the frame, and then those that only tune the step size.
WARM_UP, LAST_TUNING = (15, 20, 35), 15
# The conditional density of μ is taken at these many standard deviations, at every few draws.
GRID, STRIDE = np.linspace(-4.6, 4.6, 24), 3


class Sampler:
    """A batch of chains, shared equally between one or more similar data sets."""

    def __init__(
        self,
        sets: Sequence[Laplace],
        sketch: Marginal,
        guide: Density,
        generator: np.random.Generator,
        pool: Pool,
    ) -> None:
        self.sets, self.sketch, self.generator = len(sets), sketch, generator
        self.chains = 32 if sets[0].fitter.model.likelihood.kernel.batch_size < 128 else 64
        self.target = Target.of(sets, sketch, guide, self.chains)
        self.pool, self.stretch = pool, 1.0
        self.step, self.state = 0.3, self._scattered()
        self.warm_up(1)

    def _scattered(self) -> State:
        """Start each chain at a random point, drawn in towards the fit if the rates forbid it."""
        shape = (1 + len(self.target.laplace.nuisances), self.chains)
        position = self.generator.standard_normal(shape)
        # Some start on each rival peak, so that R-hat shows it if the chains cannot cross.
        rivals = self.target.hops[:, : self.chains // 4]
        position[:, : 4 * rivals.shape[1] : 4] += rivals
        for _ in range(40):
            state = self.target(position)
            wild = ~(state.potential < state.potential.min() + 2 * shape[0] + 10)
            if not wild.any():
                return state
            size = 0.7 * position[:, wild].std(axis=0)
            position[:, wild] = size * self.generator.standard_normal((shape[0], wild.sum()))
        if np.isinf(state.potential).any():
            raise ComputationError(
                "the chains find no start at which every rate is positive; merge the bins with "
                "the fewest events, or symmetrise the templates that `hepfit inspect` lists"
            )
        return state

    def warm_up(self, length: int) -> None:
        """Adapt the frame and the step size, and forget the draws so far."""
        for steps in WARM_UP:
            states = self._tune(steps, length)[steps * length // 4 :]
            positions, _, gradients, _ = (np.stack(item, -2) for item in zip(*states, strict=True))
            trends = self.target.table(self.target.frame.score(positions))[0, 2:]
            frame = self.target.frame.adapted(
                self.target.folded(positions), gradients, trends, self.sets
            )
            position = self.target.reframed(frame, self.state.position)
            self.target = replace(self.target, frame=frame)
            self.state = self.target(position)
        self._tune(LAST_TUNING, length)
        grid = frame.middle.mean() + np.hypot(frame.spread, frame.middle.std()) * GRID
        self.grid = grid[abs(grid) < FARTHEST_SCORE]
        self.shares = np.zeros((len(self.grid), self.chains))
        self.thetas: list[Floats] = []
        self.divergences = 0

    def _moves(self, count: int) -> Iterator[tuple[int, Move]]:
        """Move the chains, one move for each item that is taken, and show the progress."""
        return self.pool.run(lambda _: self._advance(), range(count), "Chains")

    def _advance(self) -> Move:
        last = move(self.target, self.state, self.step, self.stretch, self.generator)
        self.state = last.state
        if self.target.jumps.size:
            self.state = hop(self.target, self.state, self.target.hops, self.generator)
        return last

    def _tune(self, steps: int, length: int) -> list[State]:
        states = []
        for count, last in self._moves(steps * length):
            self.step = tuned(self.step, last, 1.5 / (1 + count) ** 0.6, caution=30 * length**2)
            states.append(self.state)
        return states

    def draw(self, steps: int) -> None:
        """Extend every chain."""
        for count, last in self._moves(steps):
            self.divergences += int(last.divergent.sum())
            self.thetas.append(self.state.theta)
            if not count % STRIDE:
                self.shares += self.target.conditional(self.state.position, self.grid)

    def marginal(self, weights: Floats) -> Marginal:
        """Return the marginal likelihood that some chains found, continued by the sketch."""
        shares = self.shares @ weights
        seen = shares > 1e-7 * shares.max()
        mu, prior_potential = self.target.table(self.grid[seen])[0, :2]
        return self.sketch.spliced(mu, np.log(shares[seen]) + prior_potential)

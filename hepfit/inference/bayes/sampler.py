"""Chains on the posterior: their start, their warm-up, and the marginal likelihood they give."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import ComputationError
from hepfit.inference.bayes.coordinates import FARTHEST_SCORE
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.frames import centred
from hepfit.inference.bayes.hamiltonian import MOST_STEPS, Move, State, hop, move, tuned_step_size
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.bayes.marginal import Marginal
from hepfit.inference.bayes.target import MU, POTENTIAL, Target
from hepfit.parallel import Pool

# A small model gets more chains, since a batch of them costs little more than one. It is small
# with at most this many bins times nuisance parameters.
CHAINS, CHAINS_IF_SMALL, SMALL_MODEL = 32, 64, 1000
# A large model, of which so many points overflow the cache, pays for each chain in full, so its
# bands get fewer. A precise result does not: a warm-up with fewer draws leaves a noisier frame.
CHAINS_FOR_LARGE_BANDS = 16
# Every fourth chain may start on a rival peak, so that R-hat shows it if the chains cannot cross.
RIVAL_SPACING = 4
# A start with too high a potential is drawn again this much closer to the fit, so many times.
SHRINKING, START_TRIALS = 0.7, 40
FIRST_STEP_SIZE = 0.3
# The moves between changes of the frame, and then those that only tune the step size.
WARM_UP, LAST_TUNING = (15, 20, 35), 15
# Tiny steps in the first frame mean that it has missed a stiff direction. Paths of this many steps
# are enough to find that one.
ROUGH_STEPS = 15
# The chains take this share of a window to settle in a new frame.
SETTLING = 0.25
# The step size follows Robbins and Monro's rule, with the gain GAIN / moves^GAIN_DECAY.
GAIN, GAIN_DECAY = 1.5, 0.6
# In a first warm-up, a divergent path counts as much as this many rejected ones.
DIVERGENCE_COST = 30
# Steps that are this much shorter stay stable where the curvature is three times as large.
SHORTENING = 0.6
# Paths grow, by at most this factor, until no parameter's successive draws are more correlated.
LONGEST_PATHS, MOST_CORRELATION = 3.0, 0.6
# The conditional density of μ is taken at these many standard deviations, at every few draws.
GRID, STRIDE = np.linspace(-4.6, 4.6, 24), 3
# A point of that grid with less than this share of the highest density is left to the sketch.
LEAST_DENSITY = 1e-7
# A chain may start this far above the best in −ln p, besides what its dimensions explain.
START_MARGIN = 10


def _chain_count(sets: Sequence[Laplace]) -> int:
    model = sets[0].fitter.model
    if (~model.masked).sum() * len(sets[0].nuisances) <= SMALL_MODEL:
        return CHAINS_IF_SMALL
    if len(sets) > 1 and model.likelihood.kernel.batch_size < CHAINS_FOR_LARGE_BANDS:
        return CHAINS_FOR_LARGE_BANDS
    return CHAINS


class MarkovChains:
    """A batch of chains, shared equally between one or more similar data sets."""

    def __init__(
        self,
        sets: Sequence[Laplace],
        sketch: Marginal,
        guide: Density,
        generator: np.random.Generator,
        pool: Pool,
    ) -> None:
        self.sets, self.sketch, self.generator, self.pool = len(sets), sketch, generator, pool
        self.count = _chain_count(sets)
        self.target = Target.of(sets, sketch, guide, self.count)
        self.step_size, self.path_factor = FIRST_STEP_SIZE, 1.0
        self.state = self._start()
        self.warm_up(1)

    def _start(self) -> State:
        """Start each chain at a random point, drawn in towards the fit if that is far too poor."""
        dimensions = 1 + len(self.target.laplace.nuisances)
        position = self.generator.standard_normal((dimensions, self.count))
        rivals = self.target.hops[:, : self.count // RIVAL_SPACING]
        position[:, : RIVAL_SPACING * rivals.shape[1] : RIVAL_SPACING] += rivals
        for trial in range(1, START_TRIALS + 1):
            state = self.target(position.copy())
            best = state.potential.reshape(self.sets, -1).min(axis=1)
            # A Gaussian's draws lie about half a unit above its peak for each dimension.
            highest = best.repeat(self.count // self.sets) + 2 * dimensions + START_MARGIN
            good = state.potential < highest
            if good.all():
                break
            again = self.generator.standard_normal((dimensions, (~good).sum()))
            position[:, ~good] = SHRINKING**trial * again
        if np.isinf(state.potential).any():
            raise ComputationError(
                "the chains find no start at which every rate is positive; merge the bins with "
                "the fewest events, or symmetrise the templates that `hepfit inspect` lists"
            )
        return state

    def warm_up(self, effort: int) -> None:
        """Adapt the frame and the step size, and forget the draws so far.

        A larger `effort` makes the warm-up that much longer, and the steps more cautious.
        """
        for moves in WARM_UP:
            rough = effort == 1 and moves != WARM_UP[-1]
            states = self._tune(moves * effort, effort, ROUGH_STEPS if rough else MOST_STEPS)
            states = states[int(SETTLING * len(states)) :]
            positions = np.stack([state.position for state in states], axis=1)
            gradients = np.stack([state.gradient for state in states], axis=1)
            target = self.target
            frame = target.frame.adapted(
                target.folded(positions), gradients, target.trends(positions), self.sets
            )
            self.target = replace(target, frame=frame)
            self.state = self.target(target.reframed(frame, self.state.position))
        self._lengthen_paths(self._tune(LAST_TUNING * effort, effort))
        grid = frame.middle.mean() + np.hypot(frame.spread, frame.middle.std()) * GRID
        self.grid = grid[abs(grid) < FARTHEST_SCORE]
        self._forget()

    def shorten_steps(self) -> None:
        """Take shorter steps in the same frame, and forget the draws so far."""
        self.step_size *= SHORTENING
        self._forget()

    def _forget(self) -> None:
        self.densities = np.zeros((len(self.grid), self.count))  # of u, summed over the draws
        self.thetas: list[Floats] = []
        self.divergences = 0

    def draw(self, moves: int) -> None:
        """Extend every chain."""
        for _, last in self._moves(moves):
            if len(self.thetas) % STRIDE == 0:
                self.densities += self.target.conditional(self.state.position, self.grid)
            self.divergences += int(last.divergent.sum())
            self.thetas.append(self.state.theta)

    def marginal(self, chosen: Bools) -> Marginal:
        """Return the marginal likelihood that some chains found, continued by the sketch."""
        density = self.densities[:, chosen].sum(axis=1)
        seen = density > LEAST_DENSITY * density.max()
        values = self.target.table(self.grid[seen])[0]
        return self.sketch.spliced(values[MU], np.log(density[seen]) + values[POTENTIAL])

    def _tune(self, moves: int, effort: int, most_steps: int = MOST_STEPS) -> list[State]:
        states = []
        for number, last in self._moves(moves, most_steps):
            gain, cost = GAIN / (1 + number) ** GAIN_DECAY, DIVERGENCE_COST * effort**2
            self.step_size = tuned_step_size(self.step_size, last, gain, cost)
            states.append(self.state)
        return states

    def _lengthen_paths(self, states: list[State]) -> None:
        """Suit the paths to the slowest parameter, which creeps along a curved ridge if any does.

        A path that turns it by the angle φ leaves successive draws with the correlation cos φ.
        """
        x = np.stack([self.target.frame.detrended(state.position) for state in states], axis=1)
        jumps = (np.diff(x, axis=1) ** 2).mean(axis=(1, 2))
        variances = (centred(x, self.sets)[1] ** 2).mean(axis=1)
        correlation = np.max(1 - jumps / (2 * variances), initial=MOST_CORRELATION)
        factor = np.arccos(MOST_CORRELATION) / np.arccos(correlation)
        self.path_factor = float(np.fmin(self.path_factor * factor, LONGEST_PATHS))

    def _moves(self, count: int, most_steps: int = MOST_STEPS) -> Iterator[tuple[int, Move]]:
        """Move the chains, one move for each item that is taken, and show the progress."""
        return self.pool.run(lambda _: self._move(most_steps), range(count), "Chains")

    def _move(self, most_steps: int) -> Move:
        last = move(
            self.target, self.state, self.step_size, self.path_factor, self.generator, most_steps
        )
        self.state = last.state
        if self.target.jumps.size:
            self.state = hop(self.target, self.state, self.target.hops, self.generator)
        return last

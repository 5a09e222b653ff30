"""From a model and a prior to the posterior of μ, by quadrature or by Markov chains."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_choice, check_loaded
from hepfit.inference.bayes.convergence import REPORTED, Goal, Standard, converge
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.bayes.marginal import SETTLED, Marginal, Survey
from hepfit.inference.bayes.priors import Prior, PriorLike, make_prior
from hepfit.inference.bayes.quadrature import MOST_DIMENSIONS, Quadrature
from hepfit.inference.bayes.sampler import Sampler
from hepfit.inference.fitter import Fitter, keeps_bounds
from hepfit.inference.toys.blocks import check_precision, check_seed, generator
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.posteriors import Diagnostics

Integration = Literal["quadrature", "mcmc"]

# Quadrature is the default up to this many nuisance parameters.
FEW = 2
# The sampler's metric is a dense matrix.
MOST_PARAMETERS = 3000


class Sketch(NamedTuple):
    """The marginal likelihood of one data set, by quadrature or in Laplace's approximation."""

    laplace: Laplace
    marginal: Marginal
    error: float | None  # the relative error of the quadrature; None for an approximation
    notes: list[str]


class Estimate(NamedTuple):
    """A goal's numbers, with the marginal likelihood and any chains behind them."""

    values: Floats
    errors: Floats
    marginal: Marginal
    diagnostics: Diagnostics | None = None
    thetas: Sequence[Floats] = ()

    @property
    def notes(self) -> list[str]:
        if not self.diagnostics or not (count := self.diagnostics.divergences):
            return []
        total = self.diagnostics.chains * self.diagnostics.draws
        return [f"{count} of {total:,} paths diverged, which is too few to refuse the chains"]


@dataclass(frozen=True)
class Integrator:
    """The settings of one Bayesian inference. `hepfit.posterior` explains each."""

    fitter: Fitter
    prior: Prior
    integration: Integration | None
    precision: float
    seed: int

    @classmethod
    def of(
        cls,
        model: Model,
        prior: PriorLike,
        *,
        integration: Integration | None = None,
        precision: float = 0.01,
        seed: int = 0,
        minimizer: MinimizerName = "newton",
    ) -> Self:
        check_loaded(model, Model)
        check_precision(precision)
        seed = check_seed(seed)
        fitter = _fitter(model, minimizer)
        count = int((fitter.bounds[0] < fitter.bounds[1]).sum()) - 1
        check_choice("integration", integration or "mcmc", get_args(Integration))
        most = MOST_DIMENSIONS if integration == "quadrature" else MOST_PARAMETERS
        if count > most:
            raise InputError(
                f"{integration or 'mcmc'} takes at most {most:,} nuisance parameters, and this "
                f"model has {count:,}; --fix or --stat-only holds some"
            )
        integration = integration or (None if count <= FEW else "mcmc")
        return cls(fitter, make_prior(prior, fitter), integration, float(precision), seed)

    def sketch(self, data: Data, level: float = 0.95) -> Sketch:
        """Map out the marginal likelihood, and refuse a posterior that is improper at `level`."""
        laplace = Laplace.fitted(self.fitter, data)
        if self.integration != "mcmc":
            quadrature = Quadrature(laplace)
            fine = min(self.precision, 0.03) ** 2 / 10 if len(laplace.nuisances) else 3e-7
            marginal, notes = self._survey(laplace, quadrature.log_marginal, fine, level)
            if (error := quadrature.error(marginal, self.prior)) <= self.precision / 3:
                return Sketch(laplace, marginal, error, notes)
            if self.integration:
                raise ComputationError(
                    f"the error of the quadrature is {error:.1%}, because the posterior has a "
                    "sharp edge or separate peaks; use --integration mcmc"
                )
        marginal, notes = self._survey(laplace, laplace.log_marginal, 1e-2, level)
        return Sketch(laplace, marginal, None, notes)

    def estimate(self, sketch: Sketch, goal: Goal, guide: Density | None = None) -> Estimate:
        """Take a goal from the quadrature if there was one, and else from chains."""
        if sketch.error is None:
            return self.sample([sketch.laplace], sketch.marginal, goal, guide)
        values, allowed = goal(sketch.marginal)
        errors = np.full(len(values), sketch.error * allowed / self.allowed(1.0))
        return Estimate(values, errors, sketch.marginal)

    def sample(
        self,
        sets: Sequence[Laplace],
        sketch: Marginal,
        goal: Goal,
        guide: Density | None = None,
        standard: Standard = REPORTED,
        stream: int = 0,
    ) -> Estimate:
        """Run chains on the posterior, or on the one that another `guide` implies."""
        guide = guide or sketch.posterior(self.prior)
        if self.fitter.turning and len(pieces := guide.highest(0.999)) > 1:
            raise ComputationError(
                f"the posterior of {self.fitter.name} has separate peaks, near "
                f"{' and '.join(f'{middle:.3g}' for middle in pieces.mean(axis=1))}, and chains "
                "cannot cross between them; keep to one with --bounds, or use quadrature"
            )
        # A path that diverges overflows on its way, and is then rejected.
        with np.errstate(all="ignore"), Pool(workers=1) as pool:
            sampler = Sampler(sets, sketch, guide, generator(self.seed, 0, stream), pool)
            values, errors, diagnostics = converge(sampler, goal, standard)
        marginal = sampler.marginal(np.ones(sampler.chains))
        return Estimate(values, errors, marginal, diagnostics, sampler.thetas)

    def allowed(self, size: float) -> float:
        """Return the error that keeps a number within the precision by two standard deviations."""
        return size * self.precision / 2

    def limit_goal(self, cl: float) -> Goal:
        def goal(marginal: Marginal) -> tuple[Floats, float]:
            density = marginal.posterior(self.prior)
            limit, low, high = density.quantile([cl, 0.16, 0.84])
            # With negative signals allowed, a limit may be 0.
            return np.array([limit]), self.allowed(max(abs(limit), (high - low) / 4))

        return goal

    def record(self, estimate: Estimate | None) -> dict[str, Any]:
        """Return the fields that every Bayesian result has."""
        diagnostics = estimate.diagnostics if estimate else None
        settings = {"precision": self.precision, "seed": self.seed, "diagnostics": diagnostics}
        return {"prior": self.prior.name} | settings

    def _survey(
        self, laplace: Laplace, function: Callable[[Floats], Floats], tolerance: float, level: float
    ) -> tuple[Marginal, list[str]]:
        fitter, best = self.fitter, laplace.best
        peak, width = fitter.mu(best), fitter.width(best.theta[:, 0], laplace.data)
        laplace.check_determined(min(peak + width, fitter.highest))
        survey = Survey(function, self.prior, tolerance, laplace.modes())
        with np.errstate(all="ignore"):
            marginal, moved = survey.run(fitter.lowest, peak, width, max(level, 0.95))
        end = f"{fitter.name} = {marginal.mu[-1]:.3g}"
        if moved > SETTLED:
            culprit = laplace.absorber()
            cause = f"{culprit} can cancel any signal, so that " if culprit else ""
            raise ComputationError(
                f"the posterior is improper under the {self.prior.name} prior: {cause}the limit "
                f"still moves by {moved:.0%} when the range grows tenfold, to {end}. Choose a "
                "prior that ends (--prior flat:0,10) or falls faster"
                + f", or keep {culprit} from that with --bounds"
                * bool(culprit)
            )
        if not marginal.posterior(self.prior, cells=1).log_total > -1e200:
            raise ComputationError(
                f"the likelihood is 0 wherever the prior {self.prior.name} is not; widen the prior"
            )
        tail = f"the posterior has a long tail, which is cut at {end}; the last tenfold growth of "
        return marginal, [f"{tail}its range moved the limit by {moved:.2%}"] * (moved > 1e-4)


def _fitter(model: Model, minimizer: MinimizerName) -> Fitter:
    """Let μ range from 0 to ∞, unless the user bounded it or it has a constraint of its own."""
    fitter = Fitter.for_intervals(model, minimizer)
    if not keeps_bounds(model, fitter.index):
        return Fitter.for_tests(model, minimizer)
    if fitter.lowest == -math.inf:
        raise InputError(f"a posterior needs a lower bound on {fitter.name}; set one with --bounds")
    return fitter

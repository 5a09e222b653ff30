"""From a model and a prior to the posterior of μ, by quadrature or by Markov chains."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_choice, check_loaded, listed
from hepfit.inference.bayes import propriety
from hepfit.inference.bayes.convergence import REPORTED, Goal, Standard, converge
from hepfit.inference.bayes.cuts import cut_nuisances, cuts_poi
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.bayes.marginal import LOG_OF_ZERO, Marginal
from hepfit.inference.bayes.priors import Prior, make_prior
from hepfit.inference.bayes.quadrature import MOST_DIMENSIONS, Quadrature
from hepfit.inference.bayes.sampler import MarkovChains
from hepfit.inference.bayes.survey import COARSE_CELLS, SETTLED, Survey
from hepfit.inference.fitter import Fitter
from hepfit.inference.mc_priors import GammaPriors, with_gamma_priors
from hepfit.inference.poi_bounds import keeps_bounds
from hepfit.inference.profile import Profile, knots
from hepfit.inference.ranges import allowed_ranges
from hepfit.inference.records import BLIND, record
from hepfit.inference.scale import rough_uncertainty
from hepfit.inference.settings import Integration, Settings
from hepfit.inference.toys.blocks import check_precision, check_seed, generator
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.notes import Note
from hepfit.results.posteriors import Diagnostics

PRECISION = 0.01
# The level of the limit that judges a range and a run, where the user names none.
LEVEL = 0.95
# Quadrature is the default up to this many nuisance parameters.
FEW_NUISANCES = 2
# Laplace's approximation factors a dense matrix at each μ.
MOST_NUISANCES = 3000
# The survey's tolerance where each point is exact and cheap, and where it only guides chains.
EXACT_TOLERANCE, GUIDE_TOLERANCE = 3e-7, 1e-2
# Quadrature is cheap enough to do better than this precision, whatever is asked.
COARSEST_QUADRATURE = 0.03
# Its survey's tolerance is the squared precision over the first of these, and its error may be the
# second times the precision.
SURVEY_MARGIN, QUADRATURE_SHARE = 10, 1 / 3
# A long tail gets a note if the last growth of the range moved the limit by this share.
NOTICEABLE = 1e-4
# Peaks are separate if the densest region with this probability has a gap.
NEARLY_ALL = 0.999
# Where a formula may give μ several peaks, so many points cross each range within these many σ.
MODE_POINTS, MODE_SIGMAS = 9, (2, 6)
# The streams of random numbers.
CHAINS_STREAM, TOYS_STREAM, PREDICTIVE_STREAM, NESTED_STREAM = range(4)


class Sketch(NamedTuple):
    """The marginal likelihood of one data set, by quadrature or in Laplace's approximation."""

    laplace: Laplace
    marginal: Marginal
    quadrature: Quadrature | None  # None for an approximation
    error: float  # the relative error of a quadrature
    notes: list[Note]


class Estimate(NamedTuple):
    """A goal's numbers, with the marginal likelihood and any chains behind them."""

    values: Floats
    errors: Floats
    marginal: Marginal
    cut: list[str]  # the parameters whose bounds cut into the posterior
    diagnostics: Diagnostics | None = None
    thetas: Sequence[Floats] = ()


@dataclass(frozen=True)
class Integrator:
    """The settings of one Bayesian inference. `hepfit.posterior` explains each."""

    source: Fitter  # of the model as the user gave it
    fitter: Fitter  # of that model with the constraints that go with `gamma_priors`
    gamma_priors: GammaPriors
    prior: Prior
    integration: Integration | None  # None for quadrature, with chains to fall back on
    precision: float
    seed: int

    @classmethod
    def of(cls, model: Model, settings: Settings) -> Self:
        """Check the settings, which hold one prior."""
        check_loaded(model, Model)
        precision = PRECISION if settings.precision is None else settings.precision
        check_precision(precision)
        seed, integration = check_seed(settings.seed), settings.integration
        if integration is not None:
            check_choice("integration", integration, get_args(Integration))
        source = _fitter(model, settings)
        fitter, gamma_priors = with_gamma_priors(source)
        count = int((fitter.bounds[0] < fitter.bounds[1]).sum()) - 1
        most = MOST_DIMENSIONS if integration == "quadrature" else MOST_NUISANCES
        if count > most:
            raise InputError(
                f"{integration or 'mcmc'} takes at most {most:,} nuisance parameters, and this "
                f"model has {count:,}; --fix or --stat-only holds some"
            )
        if integration is None and count > FEW_NUISANCES:
            integration = "mcmc"
        prior = make_prior(settings.prior, fitter)
        return cls(source, fitter, gamma_priors, prior, integration, float(precision), seed)

    def sketch(self, data: Data | None = None, level: float = LEVEL) -> Sketch:
        """Map out the marginal likelihood, and refuse a posterior that is improper at `level`.

        The data are the model's own by default. Others must be those of `fitter`'s model.
        """
        data = self.fitter.model.data if data is None else data
        laplace = Laplace.fitted(self.fitter, self.gamma_priors, data)
        if self.integration != "mcmc":
            quadrature, tolerance = Quadrature(laplace), EXACT_TOLERANCE
            if len(laplace.nuisances):
                tolerance = min(self.precision, COARSEST_QUADRATURE) ** 2 / SURVEY_MARGIN
            marginal, notes = self._survey(laplace, quadrature.log_marginal, tolerance, level)
            error = quadrature.error(marginal.posterior(self.prior, COARSE_CELLS))
            if error <= QUADRATURE_SHARE * self.precision:
                return Sketch(laplace, marginal, quadrature, error, notes)
            if self.integration == "quadrature":
                raise ComputationError(
                    f"the error of the quadrature is {error:.1%}, because the posterior has a "
                    "sharp edge or separate peaks; use --integration mcmc"
                )
        marginal, notes = self._survey(laplace, laplace.log_marginal, GUIDE_TOLERANCE, level)
        return Sketch(laplace, marginal, None, math.nan, notes)

    def estimate(self, sketch: Sketch, goal: Goal, guide: Density | None = None) -> Estimate:
        """Take a goal from the quadrature if there was one, and else from chains."""
        if sketch.quadrature is None:
            return self.sample([sketch.laplace], sketch.marginal, goal, guide)
        values, allowed_error = goal(sketch.marginal)
        errors = np.full(len(values), sketch.error * allowed_error / self.allowed_error(1.0))
        density = sketch.marginal.posterior(self.prior, COARSE_CELLS)
        cut = self._cut_poi(density)
        if len(sketch.laplace.nuisances):
            cut += cut_nuisances(sketch.laplace, *sketch.quadrature.weighted_points(density))
        return Estimate(values, errors, sketch.marginal, cut)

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
        if self.fitter.in_formula and len(pieces := guide.highest(NEARLY_ALL)) > 1:
            raise ComputationError(
                f"the posterior of {self.fitter.name} has separate peaks, near "
                f"{' and '.join(f'{middle:.3g}' for middle in pieces.mean(axis=1))}, and chains "
                "cannot cross between them; keep to one with --bounds, or use quadrature"
            )
        random = generator(self.seed, CHAINS_STREAM, stream)
        # A path that diverges overflows on its way, and is then rejected.
        with np.errstate(all="ignore"), Pool(workers=1) as pool:
            chains = MarkovChains(sets, sketch, guide, random, pool)
            values, errors, diagnostics = converge(chains, goal, standard)
        marginal = chains.marginal(np.ones(chains.count, bool))
        points = np.hstack(chains.thetas[-REPORTED.first_draws :])[sets[0].nuisances]
        cut = self._cut_poi(marginal.posterior(self.prior, COARSE_CELLS))
        cut += cut_nuisances(sets[0], points, np.ones(points.shape[1]))
        return Estimate(values, errors, marginal, cut, diagnostics, chains.thetas)

    def allowed_error(self, size: float) -> float:
        """Return the error that keeps a number within the precision by two standard deviations."""
        return size * self.precision / 2

    def limit_goal(self, cl: float) -> Goal:
        def goal(marginal: Marginal) -> tuple[Floats, float]:
            density = marginal.posterior(self.prior)
            limit = float(density.quantile(cl))
            # With negative signals allowed a limit may be 0, so half of σ serves as its size.
            return np.array([limit]), self.allowed_error(max(abs(limit), density.half_width / 2))

        return goal

    def record(
        self, estimate: Estimate | None, notes: Sequence[Note], cut: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Return the fields that every Bayesian result has. `cut` adds to the estimate's own."""
        notes, diagnostics = list(notes), estimate.diagnostics if estimate else None
        if names := list(dict.fromkeys([*(estimate.cut if estimate else ()), *cut])):
            text = f"a bound of {listed(names)} cuts into the posterior, and so shapes this result"
            notes.append(Note(f"{text}; --bounds moves it", "bound"))
        if diagnostics and diagnostics.divergences:
            paths = diagnostics.chains * diagnostics.draws
            text = f"{diagnostics.divergences} of {paths:,} paths diverged"
            notes.append(Note(f"{text}, which is too few to refuse the chains", "convergence"))
        settings = {"prior": self.prior.name, "precision": self.precision, "seed": self.seed}
        return settings | {"diagnostics": diagnostics} | record(self.source, notes)

    def blind_notes(self) -> list[Note]:
        """Return the note of a result that describes the data, if some of them are hidden."""
        model = self.source.model
        return [BLIND] if (model.blinded & ~model.masked).any() else []

    def _cut_poi(self, density: Density) -> list[str]:
        fitter = self.fitter
        return [fitter.name] if cuts_poi(density, fitter.lowest, fitter.highest) else []

    def _survey(
        self,
        laplace: Laplace,
        log_marginal: Callable[[Floats], Floats],
        tolerance: float,
        level: float,
    ) -> tuple[Marginal, list[Note]]:
        fitter, prior, best = self.fitter, self.prior, laplace.best
        peak, width = fitter.mu(best), rough_uncertainty(fitter, best.theta[:, 0], laplace.data)
        with np.errstate(all="ignore"):
            propriety.check_near_zero(laplace, prior, width)
            propriety.check_determined(laplace, min(max(peak + width, prior.lower), prior.upper))
            survey = Survey(log_marginal, prior, tolerance, _modes(laplace))
            marginal, moved = survey.run(fitter.lowest, peak, width, max(level, LEVEL))
        end = f"{fitter.name} = {marginal.mu[-1]:.3g}"
        if moved > SETTLED:
            cause, remedy = "", "Choose a prior that ends (--prior flat:0,10) or falls faster"
            if absorber := propriety.absorber(laplace):
                cause = f"{absorber} can cancel any signal, so that "
                remedy += f", or keep {absorber} from that with --bounds"
            raise ComputationError(
                f"the posterior is improper under the {prior.name} prior: {cause}the limit still "
                f"moves by {moved:.0%} when the range grows tenfold, to {end}. {remedy}"
            )
        if not marginal.posterior(prior, cells=1).log_total > LOG_OF_ZERO / 2:
            raise ComputationError(
                f"the likelihood is 0 wherever the prior {prior.name} is not; widen the prior"
            )
        if moved <= NOTICEABLE:
            return marginal, []
        text = (
            f"the posterior has a long tail, which is cut at {end}; the last tenfold growth of its "
            f"range moved the limit by {moved:.2%}"
        )
        return marginal, [Note(text, "convergence")]


def _modes(laplace: Laplace) -> tuple[float, ...]:
    """Return points across each peak of the likelihood, if a formula may give μ several."""
    fitter = laplace.fitter
    if not fitter.in_formula:
        return ()
    profile = Profile(fitter, laplace.data, knots(fitter, laplace.best)[0])
    try:
        ranges = [ends for sigmas in MODE_SIGMAS for ends in allowed_ranges(profile, sigmas)]
    except ComputationError:  # a range without an end is the survey's to judge
        return ()
    return tuple(mu for ends in ranges for mu in np.linspace(*ends, MODE_POINTS).tolist())


def _fitter(model: Model, settings: Settings) -> Fitter:
    """Let μ range as for an interval. The prior of a plain free factor starts no lower than 0."""
    model.check_without_envelope("its penalties are no priors, so it has no posterior")
    fitter = Fitter.for_intervals(model, settings.minimizer)
    if not (keeps_bounds(model, fitter.index) or fitter.in_formula):
        return Fitter.for_tests(model, settings.minimizer, max(fitter.lowest, 0.0))
    if fitter.lowest == -math.inf:
        raise InputError(f"a posterior needs a lower bound on {fitter.name}; set one with --bounds")
    return fitter

"""How often a method covers the true μ, and how the fitted μ scatters around it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_choice, check_count, check_loaded
from hepfit.files import PathLike
from hepfit.inference import methods
from hepfit.inference.asymptotics import ONE_SIGMA, check_level
from hepfit.inference.domain import within_domain
from hepfit.inference.fitter import Fitter, origin
from hepfit.inference.profile import Profile
from hepfit.inference.settings import Settings
from hepfit.inference.toys import fits
from hepfit.inference.toys.blocks import block_size, check_seed, digits, divided, generator
from hepfit.inference.toys.ensembles import distinct_rows
from hepfit.inference.toys.run import MOST_TOYS
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.coverage import Coverage, CoveragePoint
from hepfit.store import Store, as_json
from hepfit.studies.calibration.verdicts import Repeats, verdicts

Target = Literal["limit", "interval"]

MOST_POINTS = 1000
# Names the random stream, apart from those of the two hypotheses of a test.
_STREAM = 2


class _Task(NamedTuple):
    mu: float
    truth: Floats
    number: int
    size: int


class _Experiments(msgspec.Struct):
    """For each experiment of a block: 1 if covered, μ̂ and the pull; None if a fit failed."""

    rows: list[tuple[float, float, float] | None]


def coverage(
    model: Model,
    values: Sequence[float] | None = None,
    *,
    of: Target | None = None,
    method: str | None = None,
    cl: float | None = None,
    points: int = 11,
    toys: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    store: PathLike | None = None,
    minimizer: MinimizerName = "newton",
    **options: Any,
) -> Coverage:
    """Repeat the experiment `toys` times at each true μ, and apply a method to every outcome.

    Parameters
    ----------
    values
        The true values of μ. By default, `points` of them lie within 4σ of the best fit.
    of
        "limit" or "interval". By default it is a limit, unless `method` gives only intervals.
    method, cl, options
        Those of `limit` or `interval`, with the same defaults.
    """
    check_loaded(model, Model)
    of = of or ("interval" if method in methods.INTERVALS.keys() - methods.LIMITS else "limit")
    check_choice("kind of result", of, ("limit", "interval"))
    table: Mapping[str, methods.Method[Any]] = (
        methods.LIMITS if of == "limit" else methods.INTERVALS
    )
    method = method or next(iter(table))
    methods.choose(table, method, Settings(**options))
    options = Settings(**options).given()
    # A verdict from toys is refined until it is certain, whatever the precision.
    unused = {"asimov", "inject", "bands", *["precision"] * (method != "bayes")}
    if refused := options.keys() & unused:
        raise InputError(f"coverage has no option {min(refused)!r}")
    cl = (0.95 if of == "limit" else ONE_SIGMA) if cl is None else float(cl)
    check_level(cl, method if of == "limit" else None)
    toys = check_count("the number of toys", toys, 1, MOST_TOYS)
    seed = check_seed(seed)
    fitter = (Fitter.for_tests if of == "limit" else Fitter.for_intervals)(model, minimizer)
    truths = within_domain(fitter, partial(_truths, values, points))
    mus, size = list(truths), block_size(model.likelihood)
    tasks = [
        _Task(mu, truth, *block) for mu, truth in truths.items() for block in divided(toys, size)
    ]
    named = {key: str(value) for key, value in as_json(options).items()}
    settings: dict[str, Any] = {
        "of": of,
        "method": method,
        "cl": cl,
        "options": named,
        "minimizer": minimizer,
    }
    identity = {"calculation": "coverage", "origin": origin(model), "POI": fitter.name, **settings}
    folder = None if store is None else Store(store, identity)
    keys = [f"{task.mu!r}~{seed}~{task.number}~{task.size}" for task in tasks]
    with Pool(workers, scheduler) as pool:
        study = _Study(fitter, of, method, cl, options, seed)
        blocks = pool.resume(study, tasks, "Coverage", folder, keys, _Experiments)
    rows: dict[float, list[Any]] = {mu: [] for mu in mus}
    for task, block in zip(tasks, blocks, strict=True):
        rows[task.mu] += block.rows
    return Coverage(
        points=[_point(mu, rows[mu]) for mu in mus],
        toys=toys,
        seed=seed,
        **(fitter.record() | settings),
    )


def _truths(values: Sequence[float] | None, points: int, fitter: Fitter) -> dict[float, Floats]:
    """Return the parameters from which the experiments are drawn, at each true μ."""
    model = fitter.model
    profile = Profile.fitted(fitter, model.data)
    truths = {}
    for mu in _true_values(profile, values, points):
        truths[mu] = fitter.with_mu(model.nominal, mu)
        if not (model.options.blind and model.likelihood.asimov(truths[mu]).counts.min() >= 0):
            truths[mu] = profile.anchor(mu)
    return truths


def _true_values(profile: Profile, values: Sequence[float] | None, points: int) -> list[float]:
    fitter, best = profile.fitter, profile.best
    points = check_count(
        "the number of true values", points if values is None else len(values), 1, MOST_POINTS
    )
    if values is None:
        reach = 4 * fitter.width(best.theta, profile.data)
        low, high = max(best.mu - reach, fitter.lowest), min(best.mu + reach, fitter.highest)
        places = 1 - math.floor(math.log10((high - low) / points))
        values = (
            np.linspace(low, high, points)
            .round(places)
            .clip(fitter.lowest, fitter.highest)
            .tolist()
        )
    for mu in values:
        if not (fitter.lowest <= mu <= fitter.highest and abs(mu) < 1e30):
            raise InputError(
                f"the true value {mu:g} is outside the range of {fitter.name}, "
                f"{fitter.lowest:g} to {fitter.highest:g}"
            )
    return sorted(set(map(float, values)))


@dataclass(frozen=True)
class _Study:
    fitter: Fitter
    of: Target
    method: str
    cl: float
    options: dict[str, Any]
    seed: int

    def __call__(self, task: _Task) -> _Experiments:
        fitter, likelihood = self.fitter, self.fitter.model.likelihood
        random = generator(self.seed, _STREAM, digits(task.mu), task.number)
        drawn = likelihood.sample(task.truth, block_size(likelihood), random)
        data, copies = distinct_rows(fitter, drawn.take(np.arange(task.size)))
        held = fits.minima(fitter, data, task.truth, task.mu)
        roots, best = fits.profiled(fitter, data, held)
        seeds = random.integers(2**62, size=len(data))
        repeats = Repeats(fitter, task.mu, data, held.theta, roots, np.bincount(copies), seeds)
        covered = verdicts(repeats, self.of, self.method, self.cl, self.options)
        rows = np.array([covered, best, -roots])[:, copies].T.tolist()
        return _Experiments([None if math.isnan(sum(row)) else tuple(row) for row in rows])


def _point(mu: float, rows: list[tuple[float, float, float] | None]) -> CoveragePoint:
    if len(good := [row for row in rows if row]) <= len(rows) / 2:
        raise ComputationError(
            f"the method fails on most experiments at the true value {mu:g}; "
            "run it on the workspace alone to see why"
        )
    covered, best, pull = np.array(good).T
    count, failed = len(good), len(rows) - len(good)
    # Half a success and half a failure keep the binomial error from vanishing at 100%.
    share = (covered.sum() + 0.5) / (count + 1)
    return CoveragePoint(
        mu=mu,
        coverage=float(covered.mean()),
        coverage_error=math.hypot(math.sqrt(share * (1 - share) / count), failed / len(rows)),
        bias=float(best.mean() - mu),
        bias_error=float(best.std() / math.sqrt(count)),
        spread=float(best.std()),
        pull_mean=float(pull.mean()),
        pull_mean_error=float(pull.std() / math.sqrt(count)),
        pull_width=float(pull.std()),
        pull_width_error=float(
            np.std((pull - pull.mean()) ** 2) / (2 * pull.std() or 1.0) / math.sqrt(count)
        ),
        failed=failed,
    )

"""Toys for the user: draw them anywhere, fit them, and get the distribution of any statistic."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import InputError, check_count, check_loaded
from hepfit.inference.control import ControlFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.records import record
from hepfit.inference.settings import EnsembleName, Settings
from hepfit.inference.toys.blocks import divided, generator
from hepfit.inference.toys.engine import Drawn, Engine, Measurement, check_settings, draw_block
from hepfit.inference.toys.fits import TIE
from hepfit.inference.toys.pool import toys_record
from hepfit.inference.toys.sampler import Sampler
from hepfit.minimize import TOY
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.base import optional
from hepfit.results.toys import ToyDistribution
from hepfit.workspace.parameters import DATUM

if TYPE_CHECKING:
    from distributed import Client

    from hepfit.files import PathLike

# Toys that are all held in memory may have this many counts and auxiliary data, or 4 GB.
MOST_NUMBERS = 5 * 10**8
# A store knows a statistic by its values on so many toys, to so many digits.
TRIAL_TOYS, TRIAL_DIGITS = 16, 3


@dataclass(frozen=True)
class ToyFits:
    """The fits of some toys. Every number is NaN for a toy whose fit failed."""

    converged: Bools
    twice_nll: Floats  # −2 ln L less its saturated value; differences are likelihood ratios
    values: dict[str, Floats]  # of each parameter, by its label
    expected: dict[str, Floats]  # the fitted rates of each channel, as (toys, bins)


class ToyData:
    """Some pseudo-experiments, which are all fitted at once. Make them with `draw_toys`.

    `counts` has each channel's counts as (toys, bins), and `auxiliary` the auxiliary data of each
    constrained parameter.
    """

    def __init__(self, fitter: Fitter, sampler: Sampler, truth: Floats, data: Data) -> None:
        self._fitter, self._sampler, self._truth, self._data = fitter, sampler, truth, data
        self.counts = _by_channel(fitter.model, data.counts)
        pairs = zip(fitter.model.parameters, data.auxiliary, strict=True)
        self.auxiliary = {
            item.label: row.copy() for item, row in pairs if item.constraint or item.kind == DATUM
        }

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        return f"<hepfit.ToyData: {len(self):,} toys>"

    def fit(self, fix: Mapping[str, float] | None = None) -> ToyFits:
        """Fit every toy, with the parameters in `fix` held at those values.

        The POI has the range of an interval.
        """
        fitter, model = self._fitter, self._fitter.model
        indices, values = _named(model, fix or {})
        fits = fitter.holding(self._data, self._truth, indices[:, None], values[:, None])
        minima = fitter.nearest(fits, TOY)
        theta, failed = minima.theta, ~minima.converged
        point = self._sampler.fitted.at(theta, self._data)
        return ToyFits(
            converged=minima.converged,
            twice_nll=np.where(failed, np.nan, 2 * point.value),
            values=dict(zip(model.labels, np.where(failed, np.nan, theta), strict=True)),
            expected=_by_channel(model, np.where(failed, np.nan, point.rates.total)),
        )

    def model(self, toy: int) -> Model:
        """Return the model, had one of the toys been observed. Any inference takes it."""
        return self._fitter.model.derive(data=self._data.take([range(len(self))[toy]]))


def draw_toys(
    model: Model,
    toys: int = 1000,
    *,
    at: Mapping[str, float] | None = None,
    ensemble: EnsembleName = "frequentist",
    seed: int = 0,
    minimizer: MinimizerName = "newton",
) -> ToyData:
    """Draw pseudo-experiments at a parameter point.

    Each has Poisson counts, and new auxiliary data for the parameters that take part in a fit.

    Parameters
    ----------
    model
        What `load` returns.
    toys
        How many to draw.
    at
        True values by name, label or pattern. The other parameters have their pre-fit values, or
        those of the fit to the control regions if only the signal regions are blinded.
        `hepfit.fit(model).values` gives toys of the best fit.
    ensemble, seed, minimizer
        As in `limit`.

    Returns
    -------
    ToyData
        Their `counts` and `auxiliary` data. It can `fit` them all, or give one as a `model`.

    Raises
    ------
    InputError
        If a parameter is unknown, the point has a negative rate, or the toys would not fit in
        memory.

    Examples
    --------
    >>> model = hepfit.counting([10], [100], observed=[100])
    >>> fitted = hepfit.draw_toys(model, 10_000, at={"mu": 5}).fit().values["mu"]
    >>> print(fitted.mean().round(1), fitted.std().round(1))
    5.0 1.2
    """
    settings = Settings(toys=toys, ensemble=ensemble, seed=seed)
    check_settings(settings)
    fitter, truth = _fitter_and_truth(model, at, minimizer)
    check_count("the number of toys", toys, 1, MOST_NUMBERS // (len(truth) + len(model.masked)))
    sampler = Sampler.of(fitter, ensemble)
    blocks = divided(toys, sampler.block_size, seed)
    parts = [draw_block(sampler, truth, (), block)[0] for block in blocks]
    return ToyData(fitter, sampler, truth, Data.join(parts))


def toy_distribution(
    model: Model,
    statistic: Callable[[ToyData], ArrayLike],
    *,
    at: Mapping[str, float] | None = None,
    toys: int = 1000,
    ensemble: EnsembleName = "frequentist",
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    store: PathLike | None = None,
    minimizer: MinimizerName = "newton",
) -> ToyDistribution:
    """Give the distribution of a statistic of your own, and the p-value of the data.

    With k of N toys at or above the observed value, the p-value is (k + 1)/(N + 1), which is valid
    and never 0 (Phipson and Smyth, arXiv:1603.05766).

    Parameters
    ----------
    model
        What `load` returns.
    statistic
        Takes some toys, as from `draw_toys`, and returns one number for each. It is called on one
        block of toys at a time, and on the data. What is not finite counts as a failed toy.
    at, toys
        As in `draw_toys`, which gives the same toys.
    ensemble, seed, workers, scheduler, store, minimizer
        As in `limit`. A store knows a statistic by its name and by its values on a few toys.

    Returns
    -------
    ToyDistribution
        The toys' `values`, the `observed` one, and its `p_value`.

    Raises
    ------
    InputError
        If a parameter is unknown, or the statistic does not return one number for each toy.
    ComputationError
        If over a tenth of the toys fail.

    Examples
    --------
    >>> def tevatron(toys):
    ...     return toys.fit({"mu": 0}).twice_nll - toys.fit({"mu": 1}).twice_nll
    >>> model = hepfit.counting([10], [20], observed=[28])
    >>> round(hepfit.toy_distribution(model, tevatron, at={"mu": 0}, toys=50_000).p_value, 2)
    0.05
    """
    settings = Settings(
        toys=toys, ensemble=ensemble, seed=seed, workers=workers, scheduler=scheduler, store=store
    )
    check_settings(settings)
    fitter, truth = _fitter_and_truth(model, at, minimizer)
    if not callable(statistic):
        raise InputError(f"the statistic must be a function of the toys, not {statistic!r}")
    sampler, name = Sampler.of(fitter, ensemble), getattr(statistic, "__name__", "statistic")
    evaluate = partial(_evaluate, statistic, fitter, sampler, truth)
    observed = None if model.options.blind else optional(evaluate(model.data)[0])
    identity = {
        "calculation": "distribution",
        "ensemble": ensemble,
        "point": [f"{value:.6g}" for value in truth[:, 0]],
        "statistic": [name],
    }
    if store is not None:
        trial = evaluate(sampler.draw(truth, TRIAL_TOYS, generator(0)))
        identity["statistic"] = [name, *(f"{value:.{TRIAL_DIGITS}g}" for value in trial.round(6))]
    with Engine(fitter, settings, identity) as engine:
        job = Measurement("toys", sampler, truth, partial(_measure, evaluate))
        values = engine.measure([job], toys, "see why the statistic is not finite")[0][0]
    failed, values = int(np.isnan(values).sum()), values[~np.isnan(values)]
    p_value = error = None
    if observed is not None:
        # Equal data give equal values but for the noise of their fits, in the statistic's units.
        tie = TIE * min(float(values.std()), 1.0)
        p_value = (int((values >= observed - tie).sum()) + 1) / (len(values) + 1)
        error = float(np.hypot(np.sqrt(p_value * (1 - p_value) / len(values)), failed / toys))
    return ToyDistribution(
        statistic=name,
        at={key: float(value) for key, value in (at or {}).items()},
        values=values.tolist(),
        observed=observed,
        p_value=p_value,
        p_value_error=error,
        toys=toys_record(settings, [], int(toys), failed),
        **record(fitter),
    )


def _evaluate(
    statistic: Callable[[ToyData], ArrayLike],
    fitter: Fitter,
    sampler: Sampler,
    truth: Floats,
    data: Data,
) -> Floats:
    values = np.asarray(statistic(ToyData(fitter, sampler, truth, data)))
    if values.shape != (len(data),) or values.dtype.kind not in "biuf":
        raise InputError(
            f"the statistic must return one number for each toy; for {len(data)} it returned "
            f"{values.dtype} of shape {values.shape}"
        )
    return np.where(np.isfinite(values), values, np.nan)


def _measure(evaluate: Callable[[Data], Floats], drawn: Drawn) -> Floats:
    return evaluate(drawn.data)[None]


def _fitter_and_truth(
    model: Model, at: Mapping[str, float] | None, minimizer: MinimizerName
) -> tuple[Fitter, Floats]:
    check_loaded(model, Model)
    if not model.parameters:
        raise InputError("the workspace has no modifiers, so its toys have nothing to fit")
    truth = model.nominal.copy()
    indices, values = _named(model, at or {})
    if model.has_control_fit:
        given = dict(zip(indices.tolist(), values.tolist(), strict=True))
        truth = ControlFit(model, minimizer).at(given.get(model.poi_index) if model.poi else None)
    truth[indices, 0] = values
    model.asimov(truth)  # refuses a negative rate
    if model.poi and not model.poi_held:
        return Fitter.for_intervals(model, minimizer), truth
    return Fitter(model, minimizer, model.poi_index if model.poi else 0), truth


def _named(model: Model, values: Mapping[str, float]) -> tuple[Ints, Floats]:
    """Return the parameters that some names select, and the value of each."""
    found = {index: value for name, value in values.items() for index in model.select(name)}
    for index, value in found.items():
        if not (isinstance(value, int | float | np.number) and np.isfinite(value)):
            raise InputError(f"{model.labels[index]} needs a finite number, not {value!r}")
    return np.array(list(found), dtype=np.intp), np.array(list(found.values()), dtype=float)


def _by_channel(model: Model, bins: Floats) -> dict[str, Floats]:
    """Return the rows of (bins, toys) that belong to each channel, as (toys, bins)."""
    channels = model.workspace.channels
    parts = np.split(bins.T.copy(), np.cumsum([channel.bins for channel in channels])[:-1], axis=1)
    return {channel.name: part for channel, part in zip(channels, parts, strict=True)}

"""The F-test: whether the data need the next order of a function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, as_list, check_loaded
from hepfit.files import PathLike
from hepfit.inference.best_fit import BestFit
from hepfit.inference.control import control_regions
from hepfit.inference.fitter import Fitter
from hepfit.inference.records import origin
from hepfit.inference.settings import Settings
from hepfit.inference.toys import fits
from hepfit.inference.toys.blocks import check_seed
from hepfit.inference.toys.engine import Drawn, Engine, Measurement, failures
from hepfit.inference.toys.sampler import Sampler
from hepfit.model.auxiliary import constrained
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.names import MinimizerName, matching
from hepfit.results.notes import Note
from hepfit.results.orders import FTest, Order
from hepfit.studies.consistency.goodness import FEW_EVENTS, check_toys
from hepfit.studies.grids.summaries import grouped_notes
from hepfit.workspace.parameters import DATUM

if TYPE_CHECKING:
    from distributed import Client


def ftest(
    model: Model | Mapping[str, Model],
    orders: str | Sequence[str] = "*",
    *,
    alpha: float = 0.05,
    toys: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    store: PathLike | None = None,
    minimizer: MinimizerName = "newton",
) -> FTest:
    """Test each order of a function against the next, and choose the first that is enough.

    With deviances D, p parameters and n bins, F = [(D₁ − D₂)/(p₂ − p₁)] / [D₂/(n − p₂)]. Its
    p-value comes from toys of the simpler function's fit, each of which is fitted with both.

    Parameters
    ----------
    model
        A model with one envelope, whose alternatives are the functions. Or models of the same data
        by name, such as those with each order of a transfer factor.
    orders
        The names of the functions to compare, with * and ?. Each must have more parameters than
        the one before.
    alpha
        The next order is needed if its p-value is below this.
    toys
        How many for each comparison. With 0, the p-values are the F distribution's alone, which
        holds for nested functions and many events in each bin.
    seed, workers, scheduler, store, minimizer
        As in `limit`.

    Returns
    -------
    FTest
        The `chosen` name, and the `deviance`, `f` and `p_value` of each of the `orders`.

    Raises
    ------
    InputError
        If the numbers of parameters do not rise, the models differ in their data, or are blind.
    ComputationError
        If a fit to the data fails, or those of over a tenth of the toys.

    Examples
    --------
    >>> model = hepfit.load("workspaces/spectrum.json", fix={"mu": 0})
    >>> hepfit.ftest(model, "dijet*", toys=0).chosen
    'dijet3'
    """
    toys, seed = check_toys(toys), check_seed(seed)
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha}")
    models = dict(model) if isinstance(model, Mapping) else _alternatives(model)
    names = [x for pattern in as_list(orders) for x in matching("function", pattern, models)]
    if len(names := list(dict.fromkeys(names))) < 2:
        raise InputError("an F-test needs at least two functions")
    best = [BestFit.of(_fitted_part(models[name]), minimizer) for name in names]
    candidates = [_Candidate.of(name, item) for name, item in zip(names, best, strict=True)]
    for simple, rich in pairwise(candidates):
        _check_pair(simple, rich)
    settings = Settings(seed=seed, workers=workers, scheduler=scheduler, store=store)
    identity = {"calculation": "F-test", "functions": [origin(item.model) for item in best]}
    with Engine(best[-1].fitter, settings, identity) as engine:
        pairs = enumerate(pairwise(candidates))
        found = [_tested(*pair, toys, engine, f"F{number}") for number, pair in pairs]
    p_values = {item.name: item.p_value or item.p_fisher or 0.0 for item in found}
    chosen = next((name for name, p_value in p_values.items() if p_value >= alpha), None)
    notes = grouped_notes([(name, item.notes()) for name, item in zip(names, best, strict=True)])
    if chosen is None:
        notes.append(Note("each order improves on the one before, so add a higher one", "missing"))
    rates = best[-1].curvature.point.rates.total[~best[-1].model.masked]
    if not toys and rates.min() < FEW_EVENTS:
        text = f"a bin expects under {FEW_EVENTS} events, so the F distribution is rough; use toys"
        notes.append(Note(text, "few-events"))
    record = best[0].record()
    record["notes"] = notes
    orders_found = [*found, candidates[-1].order]
    return FTest(orders=orders_found, chosen=chosen, alpha=alpha, toys=toys, seed=seed, **record)


def _alternatives(model: Model) -> dict[str, Model]:
    check_loaded(model, Model)
    indices = model.likelihood.choices.indices if model.likelihood.choices else ()
    floating = [index for index in indices if not model.parameters[index.column].fixed]
    if len(floating) != 1:
        raise InputError(
            f"an F-test compares the alternatives of one envelope, but the model has "
            f"{len(floating)} whose index floats; hold any others with --fix"
        )
    index = floating[0]
    return {name: model.derive(fix={index.name: k}) for k, name in enumerate(index.names)}


def _fitted_part(model: Model) -> Model:
    check_loaded(model, Model)
    if model.options.blind and not model.has_control_fit:
        raise InputError("an F-test needs the observations, but the model is blind")
    return control_regions(model) if model.has_control_fit else model


@dataclass(frozen=True)
class _Candidate:
    """One function, with its fit to the data."""

    fitter: Fitter
    sampler: Sampler
    theta: Floats
    order: Order

    @classmethod
    def of(cls, name: str, best: BestFit) -> Self:
        sampler, model = Sampler.of(best.fitter), best.model
        parameters = int((sampler.active & ~constrained(model)).sum())
        deviance = float(_deviance(sampler, best.minimum.theta, model.data)[0])
        dof = int((~model.masked).sum()) - parameters
        order = Order(name=name, parameters=parameters, deviance=deviance, dof=dof)
        return cls(best.fitter, sampler, best.minimum.theta, order)

    @property
    def measurements(self) -> dict[str, int]:
        """The rows of the auxiliary data that toys vary, by label."""
        pairs = enumerate(zip(self.fitter.model.parameters, self.sampler.measured, strict=True))
        return {x.label: row for row, (x, measured) in pairs if measured or x.kind == DATUM}

    def deviances(self, toys: Data) -> Floats:
        minima = fits.minima(self.fitter, toys, self.theta)
        return np.where(minima.converged, _deviance(self.sampler, minima.theta, toys), np.nan)


def _deviance(sampler: Sampler, theta: Floats, data: Data) -> Floats:
    value, choices = sampler.fitted.at(theta, data).value, sampler.fitted.choices
    return 2 * (value - choices.penalty(theta) if choices else value)


def _check_pair(simple: _Candidate, rich: _Candidate) -> None:
    first, second = simple.order, rich.order
    same_counts = np.array_equal(simple.fitter.model.data.counts, rich.fitter.model.data.counts)
    if not same_counts or simple.measurements.keys() != rich.measurements.keys():
        raise InputError(f"{first.name!r} and {second.name!r} differ in their data or constraints")
    if second.parameters <= first.parameters:
        raise InputError(
            f"{second.name!r} has no more parameters than {first.name!r}, so it is not its next "
            "order; name the orders of one family, as in 'bernstein*'"
        )
    if second.dof < 1:
        raise InputError(f"{second.name!r} has as many parameters as there are bins, or more")


def _f(simple: Order, rich: Order, first: Floats, second: Floats) -> Floats:
    """Return F of some pairs of deviances. A perfect fit counts as one within a fit's noise."""
    gain = np.maximum(first - second, 0.0) / (rich.parameters - simple.parameters)
    result: Floats = gain / (np.maximum(second, fits.TIE) / rich.dof)
    return result


def _toy_f(simple: _Candidate, rich: _Candidate, drawn: Drawn) -> Floats:
    toys, rows = drawn.data, simple.measurements
    auxiliary = rich.sampler.auxiliary.repeat(len(toys), axis=1)
    for label, row in rich.measurements.items():
        auxiliary[row] = toys.auxiliary[rows[label]]
    first, second = simple.deviances(toys), rich.deviances(Data(toys.counts, auxiliary))
    return _f(simple.order, rich.order, first, second)[None]


def _tested(simple: _Candidate, rich: _Candidate, toys: int, engine: Engine, name: str) -> Order:
    from scipy.special import fdtrc

    first, second = simple.order, rich.order
    f = float(_f(first, second, np.array(first.deviance), np.array(second.deviance)))
    tail = float(fdtrc(second.parameters - first.parameters, second.dof, f))
    order = replace(first, f=f, p_fisher=tail)
    if not toys:
        return order
    job = Measurement(name, simple.sampler, simple.theta, partial(_toy_f, simple, rich))
    table = engine.measure([job], toys, f"leave out {second.name!r}")[0]
    drawn = table[0, ~failures(table)]
    # Counting the data among the toys keeps a p-value valid, and above 0.
    p_value = (int((drawn >= f - fits.TIE).sum()) + 1) / (len(drawn) + 1)
    return replace(order, p_value=p_value, failed=toys - len(drawn), f_toys=drawn.round(4).tolist())

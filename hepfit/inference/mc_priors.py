"""The priors of MC-statistics parameters, for posteriors and for hybrid toys.

A constraint read as a density has a mean above 1: (τ + 1)/τ for a Poisson term, and more than 1 for
a Gaussian that is cut at 0. Every bin would add some yield, and a result would follow the binning.
So a factor with the relative error δ gets the gamma distribution of mean 1 and variance δ², whose
shape and rate are both τ = 1/δ². Sums of such variables are again gamma distributed, so a sample
that is split into bins keeps the distribution of its total.
"""

from __future__ import annotations  # naming np.random would import it

import math
from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as edited

from hepfit.arrays import Floats, Ints
from hepfit.inference.active import active_parameters
from hepfit.inference.fitter import Fitter
from hepfit.inference.poi_bounds import bounded_by_user
from hepfit.inference.scale import rough_uncertainty
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.workspace.constraints import compile_constraints
from hepfit.workspace.parameters import GAMMA_BOUNDS, Parameter

# A shapefactor with a constraint stands for a shapesys or a staterror that pyhf's cannot express.
KINDS = ("staterror", "shapesys", "shapefactor", "mcstat")
# With more effective events than this, a gamma distribution is a Gaussian, which rounds better.
MOST_EVENTS = 1e6
# A shift in a bin with no rate to spare counts as this many events: it then stays near 0.
FEWEST_EVENTS = 1e-4
# A toy may have no MC event in a bin. The mean of its factor is then this, rather than 0.
SMALLEST_MEAN = 1e-3
# A shift must keep its bin's rate positive from μ = 0 to this many standard deviations of μ, which
# is past any limit, with the bin's Poisson factors this many of their own below 1.
SIGNAL_SIGMAS, FACTOR_SIGMAS = 5.0, 2.0


@dataclass(frozen=True)
class GammaPriors:
    """rate × (θ − zero) follows the gamma distribution whose shape is θ's auxiliary datum."""

    rows: Ints  # the parameters
    zero: Floats  # (rows, 1): 0 for a factor; for a shift, where it would empty its bin
    rate: Floats  # (rows, 1)

    def shapes(self, auxiliary: Floats) -> Floats:
        """Return the shapes, as (rows, data sets)."""
        # Of a factor, rate is τ; of a shift, it is √τ.
        events = np.where(self.zero < 0, self.rate**2, self.rate)
        return np.maximum(auxiliary[self.rows], SMALLEST_MEAN * np.minimum(events, 1.0))

    def proper(self, data: Data) -> Data:
        """Return the data with a positive shape for every prior."""
        auxiliary = data.auxiliary.copy()
        auxiliary[self.rows] = self.shapes(auxiliary)
        return Data(data.counts, auxiliary)

    def supports(self, bounds: Floats) -> Floats:
        """Return bounds (2, parameters, 1) without the margin that keeps a fit off each zero."""
        bounds, lower = bounds.copy(), bounds[0, self.rows]
        margin = 2 * GAMMA_BOUNDS[0] * np.where(self.zero < 0, -self.zero, 1.0)
        bounds[0, self.rows] = np.where(lower > self.zero + margin, lower, self.zero)
        return bounds

    def draw(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        """Return one value of each parameter for each data set, whatever its bounds."""
        return self.zero + generator.standard_gamma(self.shapes(auxiliary)) / self.rate


def with_gamma_priors(fitter: Fitter) -> tuple[Fitter, GammaPriors]:
    """Return the fitter of a model whose MC-statistics parameters all have Poisson constraints.

    Such a constraint times 1/(θ − zero) is the prior, so a fit finds the posterior's peak in the
    logarithms of those parameters. Parameters that move no fitted rate are held.
    """
    model, active = fitter.model, active_parameters(fitter)
    parameters = [_with_poisson_constraint(item) for item in model.parameters]
    parameters[fitter.index] = model.parameters[fitter.index]
    shifts = [
        index
        for index, item in enumerate(model.parameters)
        if _is_shift(item) and active[index] and index != fitter.index
    ]
    for index, events in zip(shifts, _spare_events(fitter, shifts), strict=True):
        if events < MOST_EVENTS:
            parameters[index] = _skewed(parameters[index], events, bounded_by_user(model, index))
    for index, item in enumerate(parameters):
        # Combine's range of 7σ cuts nothing off a prior, which is simpler to draw without it.
        is_factor = (item.kind, item.constraint) == ("mcstat", "poisson")
        if is_factor and not bounded_by_user(model, index):
            parameters[index] = edited(item, bounds=GAMMA_BOUNDS)
    for index in np.flatnonzero(~active).tolist():
        parameters[index] = edited(parameters[index], fixed=True)
    span = fitter.lowest, fitter.highest
    derived = Fitter(_with_parameters(model, parameters), fitter.minimizer.name, fitter.index, span)
    rows = [index for index in np.flatnonzero(active).tolist() if index != fitter.index]
    return derived, gamma_priors(derived.model, rows)


def gamma_priors(model: Model, candidates: list[int]) -> GammaPriors:
    """Return the gamma priors that some parameters have, in a model from `with_gamma_priors`."""
    rows, zeros, rates = [], [], []
    for index in candidates:
        item = model.parameters[index]
        if item.kind in KINDS and item.constraint in ("poisson", "gamma"):
            is_factor = item.constraint == "poisson"
            rows.append(index)
            zeros.append(0.0 if is_factor else -math.sqrt(item.width))
            rates.append(item.width if is_factor else math.sqrt(item.width))
    return GammaPriors(np.array(rows, np.intp), np.array(zeros)[:, None], np.array(rates)[:, None])


def _with_poisson_constraint(item: Parameter) -> Parameter:
    """Give an MC-statistics factor the Poisson constraint that has its mean and its variance."""
    if item.kind not in KINDS or item.constraint != "gaussian" or _is_shift(item) or item.fixed:
        return item
    mean = item.auxdata if item.auxdata > 0 else 1.0
    rate = mean / item.width**2
    lower, upper = item.bounds
    if mean * rate > MOST_EVENTS or upper <= GAMMA_BOUNDS[0]:
        return item
    bounds = max(lower, GAMMA_BOUNDS[0]), upper
    return edited(item, constraint="poisson", width=rate, auxdata=mean * rate, bounds=bounds)


def _is_shift(item: Parameter) -> bool:
    """Whether this is a Gaussian term of autoMCStats, which counts standard deviations."""
    return item.kind == "mcstat" and item.constraint == "gaussian"


def _skewed(item: Parameter, events: float, keep_bounds: bool) -> Parameter:
    """Give a shift the gamma distribution of mean 0 and variance 1 that starts at −√events."""
    start = -math.sqrt(events) * (1 - GAMMA_BOUNDS[0])
    lower, upper = item.bounds if keep_bounds else (start, math.inf)
    if upper <= start:
        return item
    bounds = max(lower, start), upper
    return edited(item, constraint="gamma", width=events, auxdata=events, bounds=bounds)


def _spare_events(fitter: Fitter, shifts: list[int]) -> list[float]:
    """Return (ν/Σσ)² in the bin of each shift: all of them at −ν/Σσ would empty it."""
    if not shifts:
        return []
    model = fitter.model
    start = fitter.with_mu(model.nominal, min(max(fitter.lowest, 0.0), fitter.highest))
    width = rough_uncertainty(fitter, start[:, 0], model.likelihood.asimov(start))
    theta = start.repeat(2, axis=1)
    theta[fitter.index, 1] = min(start[fitter.index, 0] + SIGNAL_SIGMAS * width, fitter.highest)
    for index, item in enumerate(model.parameters):
        if item.kind == "mcstat" and item.constraint == "poisson" and not item.fixed:
            theta[index] = max(1 - FACTOR_SIGMAS / math.sqrt(item.width), 0.0)
    rates = model.likelihood.at(theta, model.likelihood.asimov(theta)).rates
    unit = np.zeros(theta.shape)
    unit[shifts] = 1.0
    summed = rates.jacobian.push_forward(unit)
    spare = np.divide(rates.total.clip(0), summed, out=np.zeros(summed.shape), where=summed > 0)
    # A shift acts on one bin, so these two sums over the bins have one term each.
    errors = rates.jacobian.pull_back(np.ones(summed.shape))[shifts]
    weighted = rates.jacobian.pull_back(spare)[shifts]
    sigmas = np.divide(weighted, errors, out=np.full(errors.shape, np.inf), where=errors > 0)
    return list(np.maximum(sigmas.min(axis=1) ** 2, FEWEST_EVENTS).tolist())


def _with_parameters(model: Model, parameters: list[Parameter]) -> Model:
    """Return the model with other constraints, and its observed auxiliary data in their units."""
    observed = model.observed
    if observed is not None:
        auxiliary = observed.auxiliary.copy()
        for index, (old, new) in enumerate(zip(model.parameters, parameters, strict=True)):
            if (old.constraint, new.constraint) == ("gaussian", "poisson"):
                auxiliary[index] = new.width * auxiliary[index].clip(0)
            elif (old.constraint, new.constraint) == ("gaussian", "gamma"):
                auxiliary[index] = (new.width + math.sqrt(new.width) * auxiliary[index]).clip(0)
        observed = Data(observed.counts, auxiliary)
    return replace(
        model,
        options=replace(model.options, fix={}, bounds={}, stat_only=False),  # already applied
        unmasked=replace(model.unmasked, constraints=compile_constraints(parameters)),
        declared=tuple(parameters),
        observed=observed,
    )

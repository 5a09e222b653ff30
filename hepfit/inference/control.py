"""The fit to the control regions, on which all that a partly blind model expects rests."""

import math

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import ComputationError, listed
from hepfit.inference.fitter import Fitter
from hepfit.minimize import DISTINCT
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.model.options import Options
from hepfit.names import MinimizerName
from hepfit.results.notes import Note
from hepfit.workspace.masks import patterns_of
from hepfit.workspace.spec import Workspace

# Bins with less than this share of the information on a POI cannot measure it.
CONTROL_SHARE = 0.1
# Slopes are taken this far from the pre-fit point, where that of a square or a product may be 0.
PROBE = 0.037


def compile_model(workspace: Workspace, options: Options) -> Model:
    """Compile a model that knows how to fill its blinded bins."""
    return Model.compile(workspace, options, mixed_data)


def control_regions(model: Model) -> Model:
    """Return the model without its signal regions."""
    return model.derive(mask=list(patterns_of(model.workspace, model.roles.signal)))


class ControlFit:
    """Fits to the control regions, with the POIs that they cannot measure held."""

    def __init__(self, model: Model, minimizer: MinimizerName) -> None:
        # The counts were taken before any projection to another luminosity.
        control = control_regions(model).derive(luminosity=1 / model.likelihood.kernel.luminosity)
        self.fitter = Fitter.for_fits(control, minimizer)
        share = _control_share(model)
        self.held = [own for own in model.poi_indices if share[own] < CONTROL_SHARE]
        self.unmeasured = _free_factors(model) & (share == 0)
        self._found: dict[float | None, Floats] = {}

    def at(self, mu: float | None = None) -> Floats:
        """Return the fitted parameters, with the first POI held at `mu` if that is given."""
        if mu not in self._found:
            try:
                self._found[mu] = self._fit(mu)
            except ComputationError as error:
                raise ComputationError(f"in the control regions alone, {error}") from None
        return self._found[mu].copy()

    def _fit(self, mu: float | None) -> Floats:
        fitter, model = self.fitter, self.fitter.model
        values = np.full(model.nominal.shape, math.nan)
        values[self.held] = model.nominal[self.held]
        if mu is not None:
            values[fitter.index] = mu
        every = np.arange(len(values))[:, None]
        minimum = fitter.lowest_of(fitter.holding(model.data, model.start, every, values))
        # The search for other minima may have moved what no control region depends on.
        settled = np.where(self.unmeasured[:, None], model.nominal, minimum.theta)
        before, after = (model.likelihood.at(x, model.data).value for x in (minimum.theta, settled))
        return settled if after[0] < before[0] + DISTINCT else minimum.theta


def mixed_data(model: Model) -> Data:
    """Return the observations, with what the control regions predict in the blinded bins."""
    assert model.observed is not None
    expected = model.asimov(ControlFit(model, "newton").at() if model.parameters else model.nominal)
    if model.likelihood.kernel.luminosity != 1:  # no observation belongs to a projection
        return expected
    counts = np.where(model.roles.control[:, None], model.observed.counts, expected.counts)
    return Data(counts, model.observed.auxiliary)


def blinding_notes(model: Model) -> list[Note]:
    """Name the free factors that blinding leaves at their pre-fit values."""
    if not (model.blinded & ~model.masked).any():
        return []
    guessed = _free_factors(model)
    if model.has_control_fit and guessed.any():
        guessed &= _control_share(model) == 0
    names = list(dict.fromkeys(model.parameters[index].name for index in guessed.nonzero()[0]))
    if not names:
        return []
    if model.has_control_fit:
        text = f"no control region measures {listed(names)}, so the pre-fit value is assumed"
    else:
        text = (
            f"with every count discarded, the pre-fit value of {listed(names)} is assumed, so an "
            "expected limit can be off by a factor of two; with --signal-region the control "
            "regions keep their counts"
        )
    return [Note(text, "blind")]


def _free_factors(model: Model) -> Bools:
    """Flag the floating parameters that have no constraint and are no POI."""
    free = np.array([not (item.fixed or item.constraint) for item in model.parameters], dtype=bool)
    free[model.poi_indices] = False
    return free


def _control_share(model: Model) -> Floats:
    """Return the share of the counts' information on each parameter that the control bins hold."""
    lower, upper = model.bounds
    step = PROBE * np.where(model.nominal + PROBE <= upper, 1.0, -1.0)
    rates = model.likelihood.rates((model.nominal + step).clip(lower, upper))
    weight = 1 / (abs(rates.total) + 1)
    control = rates.jacobian.information_diagonal(np.where(model.roles.control[:, None], weight, 0))
    total = rates.jacobian.information_diagonal(weight)
    share: Floats = np.divide(control, total, out=np.zeros(total.shape), where=total > 0)[:, 0]
    return share

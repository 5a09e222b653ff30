"""The simplified likelihood of a full model."""

import dataclasses
import math
from typing import Any

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Bools, Floats
from hepfit.errors import ComputationError, InputError, check_loaded, listed
from hepfit.formats.simplified import MOST_BINS, counting_workspace
from hepfit.inference.asymptotics import CRITERIA
from hepfit.inference.best_fit import BestFit
from hepfit.inference.control import compile_model
from hepfit.inference.expectation import Experiment
from hepfit.inference.fitter import Fitter
from hepfit.inference.limits import solved_limits
from hepfit.inference.records import bound_notes, input_notes, origin
from hepfit.inference.toys.blocks import check_seed
from hepfit.model.model import Model
from hepfit.model.options import Options
from hepfit.model.signal import is_strength
from hepfit.names import MinimizerName
from hepfit.results.notes import Note
from hepfit.results.recasting import Simplified
from hepfit.studies.recasting.background import signal_yields

# These give each standard deviation to 0.3%. They are drawn so many at a time.
DRAWS, BLOCK = 100_000, 1000


def simplify(
    model: Model, *, third_moments: bool = True, seed: int = 0, minimizer: MinimizerName = "newton"
) -> Simplified:
    """Return the simplified likelihood of a model's signal regions (arXiv:1809.05548).

    The background is fitted to the control regions and the auxiliary data. Its moments are those of
    the yields, for parameters drawn from the Gaussian of that fit. The counts of the signal regions
    take no part, since the simplified likelihood uses them again.

    Parameters
    ----------
    model
        What `load` returns. If it names no signal region, every fitted bin is one.
    third_moments
        Whether to keep the skew of each bin.
    seed
        Of the draws.
    minimizer
        As for `fit`.

    Returns
    -------
    Simplified
        The moments and, if the model has a signal, the limits of both likelihoods. `load` reads
        the file that its `save` writes.

    Raises
    ------
    InputError
        If nothing outside the signal regions measures a factor on their background, or no
        simplified likelihood has these third moments.

    Examples
    --------
    >>> model = hepfit.counting(signal=[6], background=[50], observed=[52], uncertainty=[5])
    >>> round(hepfit.simplify(model).covariance[0][0] ** 0.5, 1)
    5.0
    """
    check_loaded(model, Model)
    seed = check_seed(seed)
    if model.poi and not (is_strength(model) and len(model.pois) == 1):
        raise InputError(
            "a simplified likelihood has one POI, a plain factor; choose it with --poi"
        )
    chosen = ~model.masked
    if model.roles.signal.any():
        chosen &= model.roles.signal
    if chosen.sum() > MOST_BINS:
        raise InputError(f"a simplified likelihood may have {MOST_BINS} bins, not {chosen.sum()}")
    best = _control_fit(model, chosen, minimizer)
    mean, covariance, third = _moments(model, best, chosen, np.random.default_rng(seed))
    counts = model.known_counts[chosen]
    signal = signal_yields(model, best.minimum.theta)[chosen].tolist() if model.poi else None
    numbers: dict[str, Any] = {
        "signal": signal,
        "background": mean.tolist(),
        "observed": None if np.isnan(counts).any() else counts.tolist(),
        "covariance": covariance.tolist(),
        "third_moments": third.tolist() if third_moments else None,
    }
    try:
        workspace = counting_workspace(**numbers)
    except InputError as error:
        raise InputError(f"{error} (--symmetric)") from None
    notes = [*input_notes(model), *bound_notes(best.fitter, best.minimum.theta)]
    limits: list[list[float | None]] = [[], []]
    if model.poi:
        simple = compile_model(workspace, Options(blind=numbers["observed"] is None))
        try:
            limits = [_limits(model, minimizer), _limits(simple, minimizer)]
        except ComputationError as error:
            notes.append(Note(f"the limits are not compared, because {error}", "missing"))
    channels = model.workspace.channels
    names = [f"{channel.name}[{index}]" for channel in channels for index in range(channel.bins)]
    return Simplified(
        **numbers,
        full_limits=limits[0],
        simplified_limits=limits[1],
        bins=[names[index] for index in np.flatnonzero(chosen)],
        origin=origin(model),
        poi=model.poi,
        notes=notes,
    )


def _control_fit(model: Model, chosen: Bools, minimizer: MinimizerName) -> BestFit:
    """Fit the background to all but the chosen bins."""
    if not model.parameters or model.likelihood.choices:
        raise InputError("a simplified likelihood needs a model with parameters, and no envelope")
    kernel = model.unmasked.kernel.masking(chosen | model.masked)
    counts = np.where(chosen[:, None], 0.0, model.data.counts)
    control = dataclasses.replace(
        model,
        unmasked=dataclasses.replace(model.unmasked, kernel=kernel),
        observed=dataclasses.replace(model.data, counts=counts),
        options=dataclasses.replace(model.options, blind=False, mask=(), validation=()),
    )
    index, span = (model.poi_index, (0.0, 0.0)) if model.poi else (0, ())
    best = BestFit(Fitter(control, minimizer, index, span))
    slopes = model.likelihood.rates(best.minimum.theta).jacobian
    acting = slopes.information_diagonal(chosen[:, None].astype(float))[:, 0] > NEGLIGIBLE
    unmeasured = acting & ~best.curvature.fixed & ~best.curvature.at_bound & ~best.determined
    if names := [model.labels[index] for index in unmeasured.nonzero()[0]]:
        raise InputError(
            f"nothing outside the signal regions measures {listed(names)}; name those regions "
            "with --signal-region, so that the others are control regions"
        )
    return best


def _moments(
    model: Model, best: BestFit, chosen: Bools, generator: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return the mean, the covariance and the third central moments of the chosen bins' yields."""
    moving = best.determined.nonzero()[0]
    values, vectors = np.linalg.eigh(best.covariances(moving)[moving])
    root = vectors * np.sqrt(values.clip(0))
    centre = model.likelihood.rates(best.minimum.theta).total[chosen]
    first, third = np.zeros((2, len(centre)))
    second = np.zeros((len(centre), len(centre)))
    pieces = math.ceil(BLOCK / model.likelihood.kernel.batch_size)
    for _ in range(DRAWS // BLOCK):
        # Opposite pairs leave the linear part of the yields no noise in the odd moments.
        half = root @ generator.standard_normal((len(moving), BLOCK // 2))
        theta = best.minimum.theta.repeat(BLOCK, axis=1)
        theta[moving] += np.hstack([half, -half])
        for part in np.array_split(theta.clip(*best.fitter.bounds), pieces, axis=1):
            shifts = model.likelihood.rates(part).total[chosen] - centre
            first += shifts.sum(axis=1) / DRAWS
            second += shifts @ shifts.T / DRAWS
            third += (shifts**3).sum(axis=1) / DRAWS
    covariance = second - np.outer(first, first)
    third_central = third - 3 * first * covariance.diagonal() - first**3
    return centre[:, 0] + first, covariance, third_central


def _limits(model: Model, minimizer: MinimizerName) -> list[float | None]:
    crossings = solved_limits(Experiment(model, None, 0.0, minimizer), CRITERIA["asymptotic"], 0.95)
    return [crossing.answer for crossing in crossings]

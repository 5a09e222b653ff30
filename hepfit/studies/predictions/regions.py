"""The fit of the background to the control regions, and how each region agrees with it."""

import math
from collections.abc import Callable, Iterator

from hepfit.errors import InputError
from hepfit.inference.best_fit import BestFit
from hepfit.inference.control import control_regions
from hepfit.model.model import Model
from hepfit.model.signal import is_searched_for
from hepfit.names import MinimizerName
from hepfit.results.regions import RegionYield
from hepfit.results.yields import ChannelYields, Prediction
from hepfit.workspace.masks import bins_text, runs

# A variance below this share of the prediction changes no digit of a significance.
NEGLIGIBLE_VARIANCE = 1e-8


def background_fit(model: Model, minimizer: MinimizerName) -> BestFit:
    """Fit the control regions with every POI at 0."""
    if model.poi and not is_searched_for(model):
        raise InputError(
            f"{model.poi} is no signal strength, so no value of it leaves the background alone"
        )
    if not model.roles.control.any():
        raise InputError("a background-only fit needs a control region, and there is none")
    control = control_regions(model).derive(fix=dict.fromkeys(model.pois, 0.0))
    return BestFit.of(control, minimizer)


def regions_of(
    channel: ChannelYields, predict: Callable[[range], Prediction], by_bin: bool
) -> Iterator[RegionYield]:
    """Yield a region for each bin, or each run of bins with one role. `predict` adds bins up."""
    kinds = zip(channel.roles, channel.masked, (n is None for n in channel.data), strict=True)
    parts = list(runs(list(kinds)))
    if by_bin:
        parts = [(kind, range(index, index + 1)) for kind, bins in parts for index in bins]
    for (role, masked, hidden), bins in parts:
        part = "" if len(bins) == len(channel.data) else bins_text(bins)
        prediction = predict(bins)
        total, error = prediction.total.sum, prediction.total.sum_uncertainty
        data = None if hidden else sum(channel.data[index] or 0.0 for index in bins)
        is_testable = data is not None and error is not None and total > 0
        yield RegionYield(
            name=channel.name + part,
            channel=channel.name,
            bins=(bins.start, bins.stop),
            role=role,
            fitted=not masked,
            data=data,
            samples={name: item.sum for name, item in prediction.samples.items()},
            signal=sum(channel.signal[index] for index in bins),
            prediction=total,
            uncertainty=error,
            significance=excess(data or 0.0, total, error or 0.0) if is_testable else None,
        )


def excess(n: float, b: float, sigma: float) -> float:
    """Return the signed significance of n events over b ± σ (ATL-PHYS-PUB-2020-025).

    It is the root of the likelihood ratio, had b been measured by a Poisson count of b²/σ².
    """
    variance = sigma**2
    if variance < NEGLIGIBLE_VARIANCE * b:
        fitted, penalty = b, n - b
    else:
        shift = variance * (n - b) / (b * (b + variance))
        fitted, penalty = b * (1 + shift), b**2 / variance * math.log1p(shift)
    half_square = (n * math.log(n / fitted) if n else 0.0) - penalty
    return math.copysign(math.sqrt(2 * max(half_square, 0.0)), n - b)

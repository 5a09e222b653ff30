"""Pre-fit and post-fit yields, with uncertainties that keep the correlations."""

import math
from functools import partial
from itertools import compress

import numpy as np
from msgspec.structs import asdict

from hepfit.arrays import NEGLIGIBLE, Bools, Floats
from hepfit.errors import InputError, check_loaded, listed
from hepfit.inference.best_fit import BestFit
from hepfit.inference.control import CONTROL_SHARE
from hepfit.inference.fitter import Fitter
from hepfit.inference.poi_bounds import bounded_by_user
from hepfit.inference.records import input_notes, origin
from hepfit.model.model import Model
from hepfit.model.signal import cells_of, is_signal, is_strength, prefit_cells, strengths
from hepfit.names import MinimizerName
from hepfit.results.base import optional
from hepfit.results.layout import ChannelLayout, Layout, LayoutSource, SampleLayout
from hepfit.results.notes import Note
from hepfit.results.regions import BackgroundFit, RegionYield
from hepfit.results.yields import ChannelYields, Prediction, SampleStyle, Yield, Yields
from hepfit.studies.channels import channel_bins, sensitivity
from hepfit.studies.predictions.layout import checked_layout, sample_groups
from hepfit.studies.predictions.propagation import Spread
from hepfit.studies.predictions.regions import background_fit, regions_of
from hepfit.workspace.spec import Channel


def yields(
    model: Model,
    *,
    layout: LayoutSource = None,
    postfit: bool = True,
    background_only: bool = False,
    by_bin: bool = False,
    minimizer: MinimizerName = "newton",
) -> Yields:
    """Return the yields of every channel, bin and sample, the masked bins included.

    A parameter adds to an uncertainty the mean size of the yield's changes at +1σ and −1σ. After
    the fit the parameters are correlated, and a free POI has no upper bound but the user's.

    Parameters
    ----------
    model
        What `load` returns.
    layout
        As in `load`, in place of the model's.
    postfit
        Whether to fit. If not, there are only pre-fit yields.
    background_only
        Fit only the control regions, with every POI at 0. The result then has `regions` too: the
        data, the prediction and the significance of their difference in each.
    by_bin
        Whether the tables show each bin, or each channel's sum. The result always holds both.
        For `background_only`, it makes each bin a region.
    minimizer
        As for `fit`.

    Returns
    -------
    Yields
        Index it with a channel's name, for its `data`, `prefit` and `postfit`.

    Raises
    ------
    InputError
        If the layout does not suit the model, or a background-only fit has no control region.
    ComputationError
        If the fit fails.

    Examples
    --------
    >>> model = hepfit.counting(signal=[10], background=[100], observed=[144], uncertainty=[5])
    >>> signal = hepfit.yields(model)["counts"].postfit.samples["signal"]
    >>> round(signal.sum), round(signal.sum_uncertainty)
    (44, 13)
    """
    check_loaded(model, Model)
    if background_only and not postfit:
        raise InputError("--background-only chooses a fit, and --no-postfit asks for none")
    if layout is not None:
        model = model.derive(layout=layout)
    settings = checked_layout(model)
    signal_cells = cells_of(model, partial(is_signal, model))
    signal = prefit_cells(model).sum(axis=1, where=signal_cells)
    best: BestFit | None = None
    notes: list[Note] = []
    if background_only:
        best = background_fit(model, minimizer)
    elif postfit:
        best, notes = _fit(model, minimizer)
    fitted = ~(best.model if best else model).masked
    spreads = [Spread.prefit(model), *([Spread.postfit(best)] if best else [])]
    rows, bins = sample_groups(settings, model), channel_bins(model)
    channels, signals = [], set()
    regions: list[RegionYield] = []
    for channel in model.workspace.channels:
        own = bins[channel.name]
        flags = signal_cells[own.start]
        signals |= {item.name for item in compress(channel.samples, flags)}
        predictors = [partial(_prediction, x, channel, own, rows, flags, fitted) for x in spreads]
        stages = [predict(range(channel.bins)) for predict in predictors]
        channels.append(_channel(model, channel, own, settings, fitted[own], stages, signal[own]))
        if background_only:
            regions += regions_of(channels[-1], predictors[-1], by_bin)
    if spreads[-1].undetermined.any():
        text = "a yield with ± ? depends on a parameter that the fit does not determine"
        notes.append(Note(text, "missing"))
    index = model.poi_index if model.poi else None
    result = Yields(
        channels=channels,
        samples=[_style(name, settings, bool(signals & set(own))) for name, own in rows.items()],
        best_fit=optional(best.theta[index]) if best and index is not None else None,
        poi_fixed=bool(best and index is not None and best.curvature.fixed[index]),
        poi_is_strength=is_strength(model),
        propagation="conditioned" if spreads[-1].conditioned else "differences",
        by_bin=by_bin,
        experiment=settings.experiment,
        label=settings.label,
        groups={name: own for name, own in rows.items() if own != [name]},
        origin=origin(model),
        poi=model.poi,
        notes=[*input_notes(model), *(best.notes() if best else []), *notes],
        minimizer=minimizer,
    )
    return BackgroundFit(**asdict(result), regions=regions) if background_only else result


def _fit(model: Model, minimizer: MinimizerName) -> tuple[BestFit, list[Note]]:
    """Fit the data. Where a mask hides the signal, hold the POIs: at 0, if they are strengths."""
    shares, factors = sensitivity(model), strengths(model)
    held = {
        index: 0.0 if index in factors else model.parameters[index].nominal
        for index in model.poi_indices
        if not (model.parameters[index].fixed or bounded_by_user(model, index))
    }
    if not (held and shares[~model.masked].sum() < CONTROL_SHARE * shares.sum()):
        return BestFit.of(model, minimizer), []
    cause = "validation regions hold" if model.roles.validation.any() else "mask hides"
    values = listed([f"{model.labels[index]} at {value:g}" for index, value in held.items()])
    text = (
        f"the {cause} the signal, so this fit holds {values}; "
        f"--fix {model.labels[min(held)]}=VALUE holds it elsewhere, and --bounds lets it float"
    )
    fitter = Fitter(model, minimizer, model.poi_index)
    fitter.bounds[:, list(held), 0] = list(held.values())
    return BestFit(fitter), [Note(text, "choice")]


def _prediction(
    spread: Spread,
    channel: Channel,
    bins: slice,
    rows: dict[str, list[str]],
    signal: Bools,
    fitted: Bools,
    part: range,
) -> Prediction:
    """Predict a `part` of the channel, which lies at `bins` among those of the model."""
    bins = slice(bins.start + part.start, bins.start + part.stop)
    names = [sample.name for sample in channel.samples]
    present = {row: np.isin(names, own) for row, own in rows.items() if set(own) & set(names)}
    # One sum for each row of the table, then the background and the total.
    weights = np.zeros((len(present) + 2, len(signal)))
    weights[:-2, : len(names)] = list(present.values())
    weights[-2], weights[-1] = ~signal, 1.0
    values, errors, undetermined = spread.sums(bins, weights)
    # However the samples share it, the data determine the total of a bin that is fitted.
    undetermined[:, -1] &= ~np.append(fitted[bins], fitted[bins].all())
    values[abs(values) < NEGLIGIBLE] = 0.0
    errors[errors < NEGLIGIBLE] = 0.0
    errors[undetermined] = math.nan
    *samples, background, total = (
        Yield(
            values=own[:-1],
            uncertainties=[optional(error) for error in spreads[:-1]],
            sum=own[-1],
            sum_uncertainty=optional(spreads[-1]),
        )
        for own, spreads in zip(values.T.tolist(), errors.T.tolist(), strict=True)
    )
    return Prediction(
        samples=dict(zip(present, samples, strict=True)), background=background, total=total
    )


def _channel(
    model: Model,
    channel: Channel,
    bins: slice,
    layout: Layout,
    fitted: Bools,
    stages: list[Prediction],
    signal: Floats,
) -> ChannelYields:
    own = layout.channels.get(channel.name, ChannelLayout())
    return ChannelYields(
        name=channel.name,
        label=own.label or channel.name,
        axis=own.axis or model.axis_label(channel.name),
        edges=own.edges or model.edges(channel.name),
        bin_labels=own.bins,
        data=[optional(n) for n in model.known_counts[bins].tolist()],
        masked=(~fitted).tolist(),
        roles=[*model.roles.names()[bins]],
        signal=signal.tolist(),
        prefit=stages[0],
        postfit=stages[1] if len(stages) > 1 else None,
    )


def _style(name: str, layout: Layout, signal: bool) -> SampleStyle:
    own = layout.samples.get(name, SampleLayout())
    colour = own.color or own.colour
    return SampleStyle(name=name, label=own.label or name, colour=colour, signal=signal)

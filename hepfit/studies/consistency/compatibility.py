"""Whether the channels agree on the POI: a fit with one for each, against one for all."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as edited

from hepfit.errors import ComputationError, InputError, check_loaded, listed
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.records import bound_notes, fit_notes, record
from hepfit.inference.uncertainties import interval_ends
from hepfit.minimize import MinimizerName
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.model.signal import is_strength
from hepfit.results.base import optional
from hepfit.results.channels import Compatibility, Strength
from hepfit.results.notes import Note
from hepfit.studies.channels import channel_bins, fitted_groups, sensitivity
from hepfit.studies.consistency.goodness import FEW_EVENTS, chi2_tail
from hepfit.studies.groups import Groups
from hepfit.workspace.editing import map_samples
from hepfit.workspace.spec import Channel, Observation, Sample

# A channel with less than this share of the best one's sensitivity is a control region. A POI of
# its own would measure nothing, and only stop it from controlling the background.
LEAST_SHARE = 1e-3


def compatibility(
    model: Model, *, groups: Groups | None = None, minimizer: MinimizerName = "newton"
) -> Compatibility:
    """Give each channel with signal its own POI, and test that they are all the same.

    The nuisance parameters stay shared. The statistic is −2 ln of the ratio of the two maximum
    likelihoods, and its p-value is that of χ². Unless `load` was given bounds on the POI, it may
    be negative, as χ² assumes.

    Parameters
    ----------
    model
        What `load` returns.
    groups
        Names for sets of channels (with * and ?) that share one POI.
    minimizer
        As for `fit`.

    Returns
    -------
    Compatibility
        The `combined` and `separate` values with their intervals, `statistic`, `dof` and `p_value`.

    Raises
    ------
    InputError
        If the POI is no plain factor, or fewer than two channels depend on it.
    ComputationError
        If a fit fails, or free factors can absorb any difference.

    Examples
    --------
    >>> builder = hepfit.Builder()
    >>> for name, count in (("electrons", 120), ("muons", 150)):
    ...     channel = builder.channel(name, observed=[count])
    ...     _ = channel.sample("signal", [20]).normfactor("mu")
    ...     _ = channel.sample("background", [100])
    >>> result = hepfit.compatibility(hepfit.load(builder))
    >>> round(result["muons"].best_fit, 2), round(result.p_value, 3)
    (2.5, 0.068)
    """
    check_loaded(model, Model)
    index = Fitter.for_tests(model, minimizer).index
    divided = _sensitive(model, groups)
    common = BestFit.unpinned(model, minimizer)
    separate, indices = _separate_fit(common, list(divided.values()))
    if (dof := separate.free_directions - common.free_directions) < 1:
        raise ComputationError(
            f"free factors can absorb any difference in {model.poi} between the channels; "
            "join each control region with its signal region by --group"
        )
    everything = [channel for channels in divided.values() for channel in channels]
    statistic = max(2 * float(common.minimum.value[0] - separate.minimum.value[0]), 0.0)
    notes = _notes(common, divided) + bound_notes(separate.fitter, separate.minimum.theta)
    if np.isnan(separate.sigma[indices]).any():
        text = "free factors can stand in for the blank values; --group joins channels"
        notes.append(Note(text, "missing"))
    return Compatibility(
        combined=_strengths(common, [index], {"combined": everything})[0],
        separate=_strengths(separate, indices, divided),
        statistic=statistic,
        dof=dof,
        p_value=chi2_tail(statistic, dof),
        **record(common.fitter, notes),
    )


def _sensitive(model: Model, groups: Groups | None) -> dict[str, list[str]]:
    """Return the groups that get their own POI: those named, and those that can measure it."""
    if not is_strength(model):
        raise InputError(
            f"compatibility needs a POI that is one free factor and in no formula, "
            f"unlike {model.poi!r}"
        )
    divided, bins = fitted_groups(model, groups), channel_bins(model)
    by_bin = sensitivity(model) * ~model.masked
    shares = {name: sum(by_bin[bins[c]].sum() for c in own) for name, own in divided.items()}
    ranked = sorted(filter(None, shares.values()), reverse=True)
    if len(ranked) < 2:
        raise InputError(f"compatibility needs two channels or groups that depend on {model.poi}")
    least = min(LEAST_SHARE * ranked[0], ranked[1])
    return {
        name: channels
        for name, channels in divided.items()
        if shares[name] >= least or (shares[name] and name in (groups or ()))
    }


def _separate_fit(common: BestFit, groups: list[list[str]]) -> tuple[BestFit, list[int]]:
    """Fit a model in which each group has a copy of the POI, and return where the copies lie."""
    model, poi = common.model, common.fitter.index
    names = [f"{model.poi} in {', '.join(channels)}" for channels in groups]
    elsewhere = f"{model.poi} elsewhere"
    owners = {channel: name for name, own in zip(names, groups, strict=True) for channel in own}

    def renamed(channel: Channel, sample: Sample) -> Sample:
        name = owners.get(channel.name, elsewhere)
        own = [edited(m, name=name) if m.name == model.poi else m for m in sample.modifiers]
        return edited(sample, modifiers=own)

    options = replace(
        model.options, poi=tuple(names[:1]), fix={}, bounds={}, stat_only=False, blind=False
    )
    empty = [Observation(item.name, [0.0] * item.bins) for item in model.workspace.channels]
    split = Model.compile(
        edited(map_samples(model.workspace, renamed), observations=empty), options
    )
    # Every parameter takes its settings and its data from its counterpart.
    places = {label: index for index, label in enumerate(model.labels)}
    source = [places.get(label, poi) for label in split.labels]
    span = common.fitter.lowest, common.fitter.highest
    declared = tuple(
        edited(model.parameters[poi], name=label, bounds=span, fixed=False)
        if index == poi
        else model.parameters[index]
        for label, index in zip(split.labels, source, strict=True)
    )
    split = replace(split, declared=declared).derive(
        data=Data(model.data.counts, model.data.auxiliary[source]),
        luminosity=model.likelihood.kernel.luminosity,
        fix={elsewhere: float(common.theta[poi])} if elsewhere in split.labels else (),
    )
    fitter = Fitter(split, common.fitter.minimizer.name, split.poi_index)
    return BestFit(fitter, common.minimum.theta[source]), [split.labels.index(n) for n in names]


def _strengths(best: BestFit, indices: list[int], groups: dict[str, list[str]]) -> list[Strength]:
    values = np.where(np.isnan(best.sigma), np.nan, best.theta)[indices]
    return [
        Strength(
            name=name,
            channels=channels,
            best_fit=optional(value),
            lower=optional(lower),
            upper=optional(upper),
        )
        for (name, channels), value, lower, upper in zip(
            groups.items(), values, *interval_ends(best, indices, 1.0), strict=True
        )
    ]


def _notes(common: BestFit, groups: dict[str, list[str]]) -> list[Note]:
    notes = fit_notes(common.fitter, common.minimum.theta)
    model, bins = common.model, channel_bins(common.model)
    by_bin, rates = sensitivity(model) * ~model.masked, common.curvature.point.rates.total
    tested = {channel for channels in groups.values() for channel in channels}
    if others := [name for name in bins if name not in tested and by_bin[bins[name]].any()]:
        text = f"with too little signal, these keep the combined value: {listed(others)}"
        notes.append(Note(text))
    totals = [sum(rates[bins[channel]].sum() for channel in own) for own in groups.values()]
    if few := sum(total < FEW_EVENTS for total in totals):
        text = (
            f"{few} of the {len(groups)} channels expect fewer than {FEW_EVENTS} events, so the "
            "p-value from χ² is rough; --group joins channels"
        )
        notes.append(Note(text, "few-events"))
    return notes

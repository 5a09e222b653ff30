"""Whether the channels agree on the POI: a fit with one for each, against one for all."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace as edited

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_loaded, listed
from hepfit.files import PathLike
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.records import bound_notes, fit_notes, record
from hepfit.inference.settings import Settings
from hepfit.inference.toys.engine import Drawn, Engine, Measurement, check_settings, failures
from hepfit.inference.toys.fits import TIE, minima
from hepfit.inference.uncertainties import interval_ends
from hepfit.model.model import Model
from hepfit.model.signal import is_strength
from hepfit.names import MinimizerName
from hepfit.results.base import optional
from hepfit.results.channels import Compatibility, Strength
from hepfit.results.notes import Note
from hepfit.studies.channels import channel_bins, fitted_groups, sensitivity
from hepfit.studies.consistency.goodness import FEW_EVENTS, chi2_tail
from hepfit.studies.counterparts import Counterpart, counterpart
from hepfit.studies.groups import Groups
from hepfit.workspace.editing import map_samples
from hepfit.workspace.spec import Channel, Sample

if TYPE_CHECKING:
    from distributed import Client

# A channel with less than this share of the best one's sensitivity is a control region. A POI of
# its own would measure nothing, and only stop it from controlling the background.
LEAST_SHARE = 1e-3
# A bound that is further than this from the common value hardly changes the distribution.
NEAR_SIGMAS = 2.0
# These give a p-value of 0.05 to a tenth of itself.
TOYS = 2000
# A p-value above this needs only the first block, of 128 toys or more: a sixth of itself will do.
PLAINLY_COMPATIBLE = 0.25


def compatibility(
    model: Model,
    *,
    groups: Groups | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    store: PathLike | None = None,
    minimizer: MinimizerName = "newton",
) -> Compatibility:
    """Give each channel with signal its own POI, and test that they are all the same.

    The nuisance parameters stay shared. The statistic is −2 ln of the ratio of the two maximum
    likelihoods. The POI may be negative, unless a lower bound was written for it. The p-value is
    that of χ², or comes from toys if a channel has few events or a bound is within its reach.

    Parameters
    ----------
    model
        What `load` returns.
    groups
        Names for sets of channels (with * and ?) that share one POI.
    seed, workers, scheduler, store
        For those toys, as in `limit`.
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
    settings = Settings(seed=seed, workers=workers, scheduler=scheduler, store=store)
    check_settings(settings)
    index = Fitter.for_tests(model, minimizer).index
    divided = _sensitive(model, groups)
    common = BestFit.unpinned(model, minimizer)
    separate, indices, split = _separate_fit(common, list(divided.values()))
    if (dof := separate.free_directions - common.free_directions) < 1:
        raise ComputationError(
            f"free factors can absorb any difference in {model.poi} between the channels; "
            "join each control region with its signal region by --group"
        )
    everything = [channel for channels in divided.values() for channel in channels]
    statistic = max(2 * float(common.minimum.value[0] - separate.minimum.value[0]), 0.0)
    combined = _strengths(common, [index], {"combined": everything})[0]
    strengths = _strengths(separate, indices, divided)
    notes = _notes(common, divided) + bound_notes(separate.fitter, separate.reported_fits())
    if common.fitter.lowest in (item.lower for item in strengths):
        text = f"a bound stops {model.poi} at {common.fitter.lowest:g}; --bounds moves it"
        notes.append(Note(text, "bound"))
    p_value, toys = chi2_tail(statistic, dof), 0
    few = _has_few_events(common, divided)
    if few or _is_near_bound(common, strengths):
        identity = {"calculation": "compatibility", "groups": list(divided.values())}
        with Engine(common.fitter, settings, identity) as engine:
            measure = partial(
                _statistics, common.minimum.theta, common.fitter, separate.fitter, split
            )
            job = Measurement("toys", engine.sampler, common.minimum.theta, measure)
            drawn = _toy_statistics(engine, job, statistic)
        toys, reached = len(drawn), int((drawn >= statistic - TIE).sum())
        # Counting the data among the toys keeps a p-value valid, and above 0.
        counted = (reached + 1) / (toys + 1)
        # A bound only lowers the statistic, so with many events χ² errs on the safe side.
        p_value = counted if few or reached else min(counted, p_value)
        cause = f"a channel expects fewer than {FEW_EVENTS} events" if few else "a bound is near"
        text = f"{cause}, so χ² does not hold, and the p-value comes from {toys:,} toys"
        if not reached:
            text += "; none differs as much as the data, so it may be far smaller"
        notes.append(Note(text, "few-events" if few else "bound"))
    if np.isnan(separate.sigma[indices]).any():
        text = "free factors can stand in for the blank values; --group joins channels"
        notes.append(Note(text, "missing"))
    return Compatibility(
        combined=combined,
        separate=strengths,
        statistic=statistic,
        dof=dof,
        p_value=p_value,
        toys=toys,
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
    by_bin = np.where(model.masked, 0.0, sensitivity(model))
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


def _separate_fit(
    common: BestFit, groups: list[list[str]]
) -> tuple[BestFit, list[int], Counterpart]:
    """Fit a model in which each group has a copy of the POI.

    Also returns where the copies lie, and how that model stands to the common one.
    """
    model, poi = common.model, common.fitter.index
    names = [f"{model.poi} in {', '.join(channels)}" for channels in groups]
    elsewhere = f"{model.poi} elsewhere"
    owners = {channel: name for name, own in zip(names, groups, strict=True) for channel in own}

    def renamed(channel: Channel, sample: Sample) -> Sample:
        name = owners.get(channel.name, elsewhere)
        own = [edited(m, name=name) if m.name == model.poi else m for m in sample.modifiers]
        return edited(sample, modifiers=own)

    split = counterpart(common.fitter, map_samples(model.workspace, renamed), names[0], poi)
    held = {elsewhere: float(common.theta[poi])} if elsewhere in split.model.labels else {}
    fitter = Fitter(
        split.model.derive(fix=held), common.fitter.minimizer.name, split.model.poi_index
    )
    copies = [split.model.labels.index(name) for name in names]
    return BestFit(fitter, split.theta(common.minimum.theta)), copies, split


def _has_few_events(common: BestFit, groups: dict[str, list[str]]) -> bool:
    """Say whether the bins with a group's signal expect too few events for χ²."""
    model, bins = common.model, channel_bins(common.model)
    rates = np.where(sensitivity(model) > 0, common.curvature.point.rates.total[:, 0], 0.0)
    totals = (sum(rates[bins[channel]].sum() for channel in own) for own in groups.values())
    return bool(min(totals) < FEW_EVENTS)


def _is_near_bound(common: BestFit, strengths: list[Strength]) -> bool:
    """Say whether a channel would often reach a bound, if the common value were true."""
    value = common.theta[common.fitter.index]
    room = min(value - common.fitter.lowest, common.fitter.highest - value)
    sides = [abs(side) for item in strengths for side in item.errors if side]
    return bool(room < NEAR_SIGMAS * max(sides, default=0.0))


def _toy_statistics(engine: Engine, job: Measurement, observed: float) -> Floats:
    """Return the statistics of the toys whose fits converge. One block may show agreement."""
    for count in sorted({min(engine.sampler.block_size, TOYS), TOYS}):
        (table,) = engine.measure([job], count, "join channels with --group")
        drawn: Floats = table[0, ~failures(table)]
        if (drawn >= observed - TIE).mean() > PLAINLY_COMPATIBLE:
            break
    return drawn


def _statistics(
    truth: Floats, common: Fitter, separate: Fitter, split: Counterpart, drawn: Drawn
) -> Floats:
    """Return a row with the statistic of each toy, or NaN where a fit failed."""
    one = minima(common, drawn.data, truth)
    each = minima(separate, split.data(drawn.data), split.theta(one.theta))
    statistics = np.full((1, len(one)), np.nan)
    np.subtract(one.value, each.value, out=statistics[0], where=one.converged & each.converged)
    statistics *= 2
    return statistics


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
    notes = fit_notes(common.fitter, common.reported_fits())
    model, bins = common.model, channel_bins(common.model)
    by_bin = np.where(model.masked, 0.0, sensitivity(model))
    tested = {channel for channels in groups.values() for channel in channels}
    if others := [name for name in bins if name not in tested and by_bin[bins[name]].any()]:
        text = f"with too little signal, these keep the combined value: {listed(others)}"
        notes.append(Note(text, "choice"))
    return notes

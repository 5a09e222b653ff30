"""Whether the channels agree on the POI: a fit with one for each, against one for all."""

import math
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from hepfit.errors import ComputationError, InputError
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.intervals import ends
from hepfit.inference.profile import Profile, knots
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.model.rates import Rates
from hepfit.parallel import Pool
from hepfit.results.channels import Compatibility, Strength
from hepfit.studies.channels import channel_bins, fitted_groups
from hepfit.studies.goodness import FEW_EVENTS, chi2_tail
from hepfit.studies.groups import Groups
from hepfit.workspace.spec import Channel


def compatibility(
    model: Model,
    *,
    groups: Groups | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    minimizer: MinimizerName = "newton",
) -> Compatibility:
    """Give each channel with signal its own POI, and test that they are all the same.

    `groups` maps names to patterns of channels that share one. The nuisance parameters stay
    shared. Unless `load` was given bounds on the POI, it may be negative, as χ² assumes.
    """
    index = Fitter.for_tests(model, minimizer).index
    divided = _with_signal(model, index, fitted_groups(model, groups))
    common = BestFit.unpinned(model, minimizer)
    separate, indices = _separate_fit(common, list(divided.values()))
    if (dof := separate.free_directions - common.free_directions) < 1:
        raise ComputationError(
            f"free factors can absorb any difference in {model.poi} between the channels; "
            "join each control region with its signal region by --group"
        )
    tasks = [(separate, own, *item) for own, item in zip(indices, divided.items(), strict=True)]
    with Pool(workers, scheduler) as pool:
        done = dict(pool.run(partial(_strength_of, tasks), range(len(tasks)), "Channels"))
    statistic = max(2 * float(common.minimum.value[0] - separate.minimum.value[0]), 0.0)
    return Compatibility(
        combined=_strength(common, index, "combined", [c for own in divided.values() for c in own]),
        separate=[done[number] for number in range(len(tasks))],
        statistic=statistic,
        dof=dof,
        p_value=chi2_tail(statistic, dof),
        **common.fitter.record(_notes(common, divided)),
    )


def _with_signal(model: Model, index: int, groups: dict[str, list[str]]) -> dict[str, list[str]]:
    if model.parameters[index].constraint or model.parameters[index].channel is not None:
        raise InputError(f"compatibility needs a POI that is one free factor, unlike {model.poi!r}")
    theta = model.nominal.repeat(2, axis=1)
    theta[index] = 1.0, 2.0
    change = abs(np.diff(Rates(model.likelihood.kernel, theta).total))
    bins = channel_bins(model)
    kept = {
        name: channels
        for name, channels in groups.items()
        if any(change[bins[channel]].max() > 1e-40 for channel in channels)
    }
    if len(kept) < 2:
        raise InputError(f"compatibility needs two channels or groups that depend on {model.poi}")
    return kept


def _separate_fit(common: BestFit, groups: list[list[str]]) -> tuple[BestFit, list[int]]:
    """Fit a model in which each group has a copy of the POI, and return where the copies lie."""
    model, poi = common.model, common.fitter.index
    names = [f"{model.poi} in {', '.join(channels)}" for channels in groups]
    # Channels without signal join the first group, to which they make no difference.
    owners = {channel: name for name, own in zip(names, groups, strict=True) for channel in own}
    channels = [
        _renamed(channel, model.poi, owners.get(channel.name, names[0]))
        for channel in model.workspace.channels
    ]
    options = replace(model.options, poi=names[0], fix={}, bounds={}, stat_only=False, blind=True)
    split = Model(msgspec.structs.replace(model.workspace, channels=channels), options)
    if model.poi in split.labels or not set(names) <= set(split.labels):
        raise InputError(f"{model.poi!r} acts through a formula, so it cannot be split by channel")
    # Every parameter takes its settings and its data from its counterpart.
    places = {label: index for index, label in enumerate(model.labels)}
    source = [places.get(label, poi) for label in split.labels]
    split.start, split.bounds = model.start[source], common.fitter.bounds[:, source]
    split.data = Data(model.data.counts, model.data.auxiliary[source])
    fitter = Fitter(split, common.fitter.minimizer.name, split.poi_index)
    return BestFit(fitter, common.minimum.theta[source]), [split.labels.index(n) for n in names]


def _renamed(channel: Channel, old: str, new: str) -> Channel:
    edit = msgspec.structs.replace
    samples = [
        edit(
            sample, modifiers=[edit(m, name=new) if m.name == old else m for m in sample.modifiers]
        )
        for sample in channel.samples
    ]
    return edit(channel, samples=samples)


def _strength_of(tasks: list[tuple[BestFit, int, str, list[str]]], number: int) -> Strength:
    return _strength(*tasks[number])


def _strength(best: BestFit, index: int, name: str, channels: list[str]) -> Strength:
    if math.isnan(best.sigma[index]):
        return Strength(name=name, channels=channels, best_fit=None, lower=None, upper=None)
    value, (lowest, highest) = float(best.theta[index]), best.fitter.bounds[:, index, 0].tolist()
    lower, upper = _end(best, index, (lowest, value), 0), _end(best, index, (value, highest), 1)
    return Strength(name=name, channels=channels, best_fit=value, lower=lower, upper=upper)


def _end(best: BestFit, index: int, span: tuple[float, float], side: int) -> float | None:
    """Find one end of an interval. The other may lie where rates are negative, and not exist."""
    fitter = Fitter(best.model, best.fitter.minimizer.name, index, span)
    try:
        return ends(Profile(fitter, best.model.data, knots(fitter, best.minimum)[0]), 1.0)[side]
    except ComputationError:
        return None


def _notes(common: BestFit, groups: dict[str, list[str]]) -> list[str]:
    notes = common.fitter.fit_notes(common.minimum.theta)
    rates, bins = common.curvature.point.rates.total, channel_bins(common.model)
    totals = [sum(rates[bins[channel]].sum() for channel in own) for own in groups.values()]
    if few := sum(total < FEW_EVENTS for total in totals):
        notes.append(
            f"{few} of the {len(groups)} channels expect fewer than {FEW_EVENTS} events, so the "
            "p-value from χ² is rough; --group joins channels"
        )
    return notes

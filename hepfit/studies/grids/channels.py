"""The limit from each channel, beside the combination."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from hepfit.arrays import Bools
from hepfit.errors import ComputationError, InputError, as_list, check_loaded, matching
from hepfit.model.model import Model
from hepfit.model.rates import Rates
from hepfit.results.hypotheses import Limit
from hepfit.results.limits import Channels, Row
from hepfit.studies.channels import channel_bins
from hepfit.studies.grids.setter import Setter, pool_for
from hepfit.studies.grids.signals import grouped_notes
from hepfit.studies.groups import Groups, as_lists


def channels(
    model: Model,
    cl: float = 0.95,
    *,
    control: str | Sequence[str] = (),
    groups: Groups | None = None,
    method: str = "asymptotic",
    **options: Any,
) -> Channels:
    """Set the limits of each channel with the control regions, and those of all together.

    Parameters
    ----------
    control
        Channels (with * and ?) that take part in every limit. Those without signal always do.
    groups
        Names for sets of channels (with * and ?), which then take the place of single ones.
    cl, method, options
        As for `limit`.
    """
    check_loaded(model, Model)
    if options.get("store"):
        raise InputError("the limits of channels cannot be kept in a store")
    setter = Setter.checked(cl, method, options)
    parts, shared = Split.of(control, groups).parts(model)
    tasks = [[], *parts.values()]
    with pool_for(options) as pool:
        combined, *found = pool.map(partial(_without, setter, model), tasks, "Channels")
    if isinstance(combined, ComputationError):
        raise combined
    rows, notes = _rows(dict(zip(parts, found, strict=True)))
    notes += _uncontrolled(model, shared)
    return Channels(
        **setter.record(combined),
        channels=rows,
        combined=Row.of("combined", combined),
        control=shared,
        notes=[*combined.notes, *notes],
    )


@dataclass(frozen=True)
class Split:
    """How a model's channels are divided into parts that each get a limit."""

    control: list[str]
    groups: dict[str, list[str]]

    @classmethod
    def of(cls, control: str | Sequence[str], groups: Groups | None) -> Self:
        return cls(as_list(control), as_lists(groups))

    def parts(self, model: Model) -> tuple[dict[str, list[str]], list[str]]:
        """Return the channels that each part leaves out, and those that all keep."""
        bins, signal = channel_bins(model), _signal_bins(model)

        def named(patterns: Sequence[str]) -> list[str]:
            return [name for pattern in patterns for name in matching("channel", pattern, bins)]

        searches = [x for x in bins if signal[bins[x]].any() and x not in named(self.control)]
        if not searches:
            raise InputError(f"no channel outside the control regions depends on {model.poi}")
        groups = {name: named(patterns) for name, patterns in self.groups.items()}
        parts = {
            name: [other for other in searches if other not in members]
            for name, members in (groups or {name: [name] for name in searches}).items()
        }
        for name in (name for name, others in parts.items() if others == searches):
            raise InputError(f"the group {name!r} holds no channel with signal")
        return parts, [x for x in bins if x not in searches and not model.masked[bins[x]].all()]

    def limits(self, setter: Setter, model: Model) -> tuple[list[Row], list[str]]:
        """Return each part's limits, and the notes on them."""
        parts, shared = self.parts(model)
        rows, notes = _rows({name: _without(setter, model, x) for name, x in parts.items()})
        return rows, notes + _uncontrolled(model, shared)


def _uncontrolled(model: Model, control: Sequence[str]) -> list[str]:
    """Name a free factor that several channels measure together, but no control region does."""
    users: dict[str, set[str]] = {
        item.name: set() for item in model.parameters if not (item.constraint or item.fixed)
    }
    for channel in model.workspace.channels:
        for name in {item.name for sample in channel.samples for item in sample.modifiers}:
            users.get(name, set()).add(channel.name)
    return [
        f"each channel has to measure the free factor {name} alone; if one of them is its control "
        "region, name that with --control"
        for name, names in users.items()
        if name != model.poi and len(names) > 1 and names.isdisjoint(control)
    ][:1]


def _signal_bins(model: Model) -> Bools:
    """Return whether each bin's rate depends on the POI."""
    theta = model.start.repeat(3, axis=1)
    theta[model.poi_index] = 0.0, 1.0, 0.37  # with interference, one value might have no effect
    # In a bin's total, a tiny signal would be lost to rounding.
    cells = Rates(model.unmasked.kernel, theta).cells
    return np.asarray((abs(cells - cells[..., :1]) > 1e-30).any(axis=(1, 2)) & ~model.masked)


def _without(setter: Setter, model: Model, others: Sequence[str]) -> Limit | ComputationError:
    try:
        return setter.limit(model.derive(mask=others))
    except ComputationError as error:
        return ComputationError(str(error))


def _rows(found: Mapping[str, Limit | ComputationError]) -> tuple[list[Row], list[str]]:
    rows = [Row.of(name, item) for name, item in found.items() if isinstance(item, Limit)]
    alone = "on its own it gives no limit; if it is a control region, name it with --control"
    notes = [
        (name, item.notes if isinstance(item, Limit) else [f"{alone} ({item})"])
        for name, item in found.items()
    ]
    return rows, grouped_notes(notes)

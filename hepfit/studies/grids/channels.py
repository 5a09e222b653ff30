"""The limit from each channel, beside the combination."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

from hepfit.errors import ComputationError, InputError, as_list, check_loaded
from hepfit.inference.methods import Method
from hepfit.inference.settings import (
    AsimovKind,
    CriterionName,
    EnsembleName,
    Integration,
    PriorLike,
)
from hepfit.model.model import Model
from hepfit.model.signal import poi_templates
from hepfit.names import MinimizerName, matching
from hepfit.parallel import Pool
from hepfit.results.hypotheses import Limit
from hepfit.results.limits import Channels, Row
from hepfit.results.notes import Note
from hepfit.studies.channels import channel_bins
from hepfit.studies.grids.calculator import Calculator
from hepfit.studies.grids.summaries import grouped_notes
from hepfit.studies.groups import Groups, as_lists
from hepfit.workspace.masks import named_bins, patterns_of

if TYPE_CHECKING:
    from distributed import Client


def channels(
    model: Model,
    cl: float = 0.95,
    *,
    control: str | Sequence[str] = (),
    groups: Groups | None = None,
    method: str | Method[Limit] = "auto",
    asimov: AsimovKind | None = None,
    inject: float | None = None,
    minimizer: MinimizerName = "newton",
    criterion: CriterionName = "cls",
    toys: int | None = None,
    precision: float | None = None,
    ensemble: EnsembleName = "frequentist",
    seed: int = 0,
    prior: PriorLike = "flat",
    integration: Integration | None = None,
    bands: bool = True,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
) -> Channels:
    """Set the limits of each channel with the control regions, and those of all together.

    Parameters
    ----------
    model
        What `load` returns.
    control
        Channels (with * and ?) that take part in every limit. Those without signal always do, and
        so do all but the signal regions, where those are named.
    groups
        Names for sets of channels (with * and ?), which then take the place of single ones.
    cl, method, asimov, inject, minimizer
        As in `limit`.
    criterion, toys, precision, ensemble, seed, prior, integration, bands
        As in `limit`, for the methods that have them.
    workers, scheduler
        As in `limit`, but they share out whole limits, with every method.

    Returns
    -------
    Channels
        The limits of the `channels` and the `combined` ones, and the `control` regions. A channel
        that gives no limit on its own is left out, with a note.

    Raises
    ------
    InputError
        If a name matches no channel, or no channel but the control regions has signal.
    ComputationError
        If the combination gives no limit.

    Examples
    --------
    >>> files = "workspaces/bump_hunt.json", "workspaces/bump_hunt.patchset.json"
    >>> result = hepfit.channels(hepfit.load_grid(*files).points[0].model(), workers=1)
    >>> [row.name for row in result.channels]
    ['electrons', 'muons']
    """
    check_loaded(model, Model)
    calculator = Calculator.of(locals())
    parts, shared = Partition.of(control, groups).parts(model)
    tasks = [[], *parts.values()]
    with Pool(workers, scheduler) as pool:
        combined, *found = pool.map(partial(_without, calculator, model), tasks, "Channels")
    if isinstance(combined, ComputationError):
        raise combined
    rows, notes = _rows(dict(zip(parts, found, strict=True)))
    notes += _uncontrolled(model, shared)
    return Channels(
        **calculator.record(combined),
        channels=rows,
        combined=Row.of("combined", combined),
        control=shared,
        notes=[*combined.notes, *notes],
    ).with_methods([*rows, Row.of("", combined)])


@dataclass(frozen=True)
class Partition:
    """How a model's channels are divided into parts that each get a limit."""

    control: list[str]
    groups: dict[str, list[str]]

    @classmethod
    def of(cls, control: str | Sequence[str], groups: Groups | None) -> Self:
        return cls(as_list(control), as_lists(groups))

    def parts(self, model: Model) -> tuple[dict[str, list[str]], list[str]]:
        """Return the patterns that each part leaves out, and the channels that all keep."""
        bins, signal = channel_bins(model), (poi_templates(model) > 0) & ~model.masked
        if model.roles.signal.any():
            signal &= model.roles.signal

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
        for name, others in parts.items():
            if others == searches:
                raise InputError(f"the group {name!r} holds no channel with signal")
        if model.roles.signal.any():  # a channel's bins outside the signal regions stay
            parts = {name: _signal_bins(model, others) for name, others in parts.items()}
        return parts, [x for x in bins if x not in searches and not model.masked[bins[x]].all()]

    def limits(self, calculator: Calculator, model: Model) -> tuple[list[Row], list[Note]]:
        """Return each part's limits, and the notes on them."""
        parts, shared = self.parts(model)
        rows, notes = _rows({name: _without(calculator, model, x) for name, x in parts.items()})
        return rows, notes + _uncontrolled(model, shared)


def _signal_bins(model: Model, names: Sequence[str]) -> list[str]:
    flags = named_bins(model.workspace, names) & model.roles.signal
    return list(patterns_of(model.workspace, flags))


def _uncontrolled(model: Model, control: Sequence[str]) -> list[Note]:
    """Name a free factor that several channels measure together, but no control region does."""
    users: dict[str, set[str]] = {
        item.name: set() for item in model.parameters if not (item.constraint or item.fixed)
    }
    for channel in model.workspace.channels:
        for name in {item.name for sample in channel.samples for item in sample.modifiers}:
            users.get(name, set()).add(channel.name)
    return [
        Note(
            f"each channel has to measure the free factor {name} alone; if one of them is its "
            "control region, name that with --control",
            "choice",
        )
        for name, names in users.items()
        if name != model.poi and len(names) > 1 and names.isdisjoint(control)
    ][:1]


def _without(
    calculator: Calculator, model: Model, others: Sequence[str]
) -> Limit | ComputationError:
    try:
        return calculator.limit(model.derive(mask=others))
    except ComputationError as error:
        return ComputationError(str(error))


def _rows(found: Mapping[str, Limit | ComputationError]) -> tuple[list[Row], list[Note]]:
    rows = [Row.of(name, item) for name, item in found.items() if isinstance(item, Limit)]
    alone = "on its own it gives no limit; if it is a control region, name it with --control"
    notes = [
        (name, item.notes if isinstance(item, Limit) else [Note(f"{alone} ({item})", "missing")])
        for name, item in found.items()
    ]
    return rows, grouped_notes(notes)

"""Signal points, and work that is done at each of them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec

from hepfit.errors import HepfitError
from hepfit.inference.records import origin
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.notes import Note
from hepfit.results.points import Value
from hepfit.store import Store

Found = TypeVar("Found")


class Signal(NamedTuple):
    """One signal point. `model` compiles it when called, and can be sent to a worker."""

    name: str
    values: list[Value]
    model: Callable[[], Model]


@dataclass(frozen=True, repr=False)
class Signals:
    """The points of a grid. Make them with `hepfit.load_grid` or `hepfit.load_regions`.

    Attributes
    ----------
    labels, units
        The names of the values that tell the points apart, and their units.
    points
        Each has a `name`, its `values`, and a function `model` that compiles its workspace.

    Examples
    --------
    >>> signals = hepfit.load_grid({500: "workspaces/two_bin.json"})
    >>> signals.labels, signals.points[0].model().poi
    (['mass'], 'mu')
    """

    labels: list[str]
    units: list[str]
    points: list[Signal]
    notes: Sequence[Note] = ()
    files: Sequence[str] = ()  # those of the workspaces, which no output may replace

    def __repr__(self) -> str:
        return f"<hepfit signals: {len(self.points)} points in {', '.join(self.labels)}>"


def at_each(
    signals: Sequence[Signal],
    function: Callable[[Model], Found],
    kind: type[Found],
    pool: Pool,
    store: Store | None = None,
) -> list[Found | HepfitError]:
    """Return what a function gives for each point's model, or the error that stopped it."""
    work = partial(_attempt, function)
    if not store:
        return pool.map(work, signals, "Signal points")
    names = pool.map(partial(_attempt, fingerprint), signals, "Reading the store")
    # A point that cannot be read fails again below, and so is never stored.
    keys = [name if isinstance(name, str) else "unreadable" for name in names]
    return pool.resume(work, signals, "Signal points", store, keys, kind)


def _attempt(function: Callable[[Model], Found], signal: Signal) -> Found | HepfitError:
    try:
        return function(signal.model())
    except HepfitError as error:
        return type(error)(str(error))  # without its traceback, which would keep the model


def fingerprint(model: Model) -> str:
    """Name a model by its content, so that a point that has been edited is never resumed."""
    return hashlib.sha256(msgspec.json.encode([origin(model), model.poi])).hexdigest()


def all_done(signals: Sequence[Signal], outcomes: Sequence[Found | HepfitError]) -> list[Found]:
    """Return the outcomes of work that needs every point, or raise the first error."""
    for signal, item in zip(signals, outcomes, strict=True):
        if isinstance(item, HepfitError):
            raise type(item)(f"{signal.name}: {item}")
    return [item for item in outcomes if not isinstance(item, HepfitError)]

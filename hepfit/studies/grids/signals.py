"""Signal points, and work that is done at each of them."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from hepfit.errors import HepfitError
from hepfit.inference.fitter import origin
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.base import Origin, Result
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
    """The points of a grid. Make them with `hepfit.load_grid` or `hepfit.load_regions`."""

    labels: list[str]
    units: list[str]
    points: list[Signal]
    notes: Sequence[str] = ()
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


def joint_origin(origins: Sequence[Origin]) -> Origin:
    """Return the origin of a result on several workspaces."""
    digests = "".join(item.digest for item in origins)
    return replace(origins[0], digest=hashlib.sha256(digests.encode()).hexdigest())


def joint_result(results: Sequence[tuple[str, Result]]) -> dict[str, Any]:
    """Return the fields of the first of some named results, with the origin and notes of all."""
    return msgspec.structs.asdict(results[0][1]) | {
        "origin": joint_origin([item.origin for _, item in results]),
        "notes": grouped_notes([(name, item.notes) for name, item in results]),
    }


def all_done(signals: Sequence[Signal], outcomes: Sequence[Found | HepfitError]) -> list[Found]:
    """Return the outcomes of work that needs every point, or raise the first error."""
    for signal, item in zip(signals, outcomes, strict=True):
        if isinstance(item, HepfitError):
            raise type(item)(f"{signal.name}: {item}")
    return [item for item in outcomes if not isinstance(item, HepfitError)]


def grouped_notes(notes: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """Say once what was noted, in other numbers, under several names."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for name, own in notes:
        for kind, note in {re.sub(r"[\d.]+", "", note): note for note in own}.items():
            groups.setdefault(kind, []).append((name, note))
    return [
        f"{name}{f' and {len(others)} more' if others else ''}: {note}"
        for (name, note), *others in groups.values()
    ]

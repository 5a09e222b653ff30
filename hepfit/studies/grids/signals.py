"""Signal points, and work that is done at each of them."""

import hashlib
import math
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

# A factor with a narrower constraint than this reaches 10 only at a cost of over 12σ.
WIDE_FACTOR = 0.3
# The fields of an origin in the first stores. Any other enters a point's name only if it is set.
FIRST_FIELDS = (
    *("digest", "measurement", "fix", "bounds", "stat_only"),
    *("blind", "mask", "mass", "per_signal"),
)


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
    *,
    with_priors: bool = False,
    variant: str = "",
) -> list[Found | HepfitError]:
    """Return what a function gives for each point's model, or the error that stopped it.

    `with_priors` says whether it gives the nuisance parameters priors. Work of another `variant`
    keeps its own pieces in the same store.
    """
    work = partial(_attempt, function)
    if not store:
        return pool.map(work, signals, "Signal points")
    names = pool.map(partial(_attempt, partial(_key, with_priors)), signals, "Reading the store")
    # A point that cannot be read fails again below, and so is never stored.
    keys = [name + variant if isinstance(name, str) else "unreadable" for name in names]
    return pool.resume(work, signals, "Signal points", store, keys, kind)


def _attempt(function: Callable[[Model], Found], signal: Signal) -> Found | HepfitError:
    try:
        return function(signal.model())
    except HepfitError as error:
        return type(error)(str(error))  # without its traceback, which would keep the model


def fingerprint(model: Model) -> str:
    """Name a model by its content, so that a point that has been edited is never resumed."""
    fields = msgspec.structs.asdict(origin(model)) | {"layout": None}
    named = {key: value for key, value in fields.items() if value or key in FIRST_FIELDS}
    return hashlib.sha256(msgspec.json.encode([named, model.poi])).hexdigest()


def _key(with_priors: bool, model: Model) -> str:
    """Name a point in a store. One that hepfit 0.1 gave another answer has another name."""
    per_bin = [x for x in model.parameters if x.index is not None or x.kind == "mcstat"]
    floating = [item for item in per_bin if not item.fixed]
    # It stopped the factors of single bins at 10, and gave those of MC statistics other priors.
    revised = any(
        item.bounds[1] == math.inf and (item.sigma is None or item.sigma > WIDE_FACTOR)
        for item in floating
    )
    revised |= with_priors and any(item.constraint for item in floating)
    return f"{fingerprint(model)}~2" if revised else fingerprint(model)


def all_done(signals: Sequence[Signal], outcomes: Sequence[Found | HepfitError]) -> list[Found]:
    """Return the outcomes of work that needs every point, or raise the first error."""
    for signal, item in zip(signals, outcomes, strict=True):
        if isinstance(item, HepfitError):
            raise type(item)(f"{signal.name}: {item}")
    return [item for item in outcomes if not isinstance(item, HepfitError)]

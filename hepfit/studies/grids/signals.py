"""Signal points, and work that is done at each of them."""

import hashlib
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
import numpy as np

from hepfit.errors import HepfitError
from hepfit.inference.control import compile_model
from hepfit.inference.records import origin
from hepfit.model.model import Model
from hepfit.model.options import Options
from hepfit.parallel import Pool
from hepfit.results.notes import Note
from hepfit.results.points import Value
from hepfit.store import Store
from hepfit.studies.grids.sharing import shared_models
from hepfit.workspace.spec import Workspace

Found = TypeVar("Found")

LABEL = "Signal points"
# So many points are fitted together. Each adds its samples to the work of all.
GROUP = 8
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


@dataclass(frozen=True)
class Loader:
    """A point's `model` whose workspace can be had alone, to compile it together with others."""

    workspace: Callable[[], Workspace]
    options: Options

    def __call__(self) -> Model:
        return compile_model(self.workspace(), self.options)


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
    together: Callable[[list[Model]], Sequence[Found | None]] | None = None,
) -> list[Found | HepfitError]:
    """Return what a function gives for each point's model, or the error that stopped it.

    `with_priors` says whether it gives the nuisance parameters priors. Work of another `variant`
    keeps its own pieces in the same store. `together` does the same work on several models that
    share their likelihood, and gives None for each that it leaves to `function`.
    """
    keys = [""] * len(signals)
    outcomes: list[Any] = [None] * len(signals)
    if store:
        key = partial(_attempt, partial(_key, with_priors))
        names = pool.map(key, signals, "Reading the store")
        # A point that cannot be read fails again below, and so is never stored.
        keys = [name + variant if isinstance(name, str) else "unreadable" for name in names]
        outcomes = [store.get(key, kind) for key in keys]

    def keep(index: int, outcome: Any) -> None:
        if outcomes[index] is None and outcome is not None:
            outcomes[index] = outcome
            if store and not isinstance(outcome, HepfitError):
                store.put(keys[index], outcome)

    if together:
        # The groups depend on neither the workers nor the store, so that no digit does.
        groups = [x for x in _groups(signals) if any(outcomes[index] is None for index in x)]
        tasks = [[cast(Loader, signals[index].model) for index in group] for group in groups]
        for number, found in pool.run(partial(_attempt_together, together), tasks, LABEL):
            for index, outcome in zip(groups[number], found, strict=True):
                keep(index, outcome)
    left = [index for index, outcome in enumerate(outcomes) if outcome is None]
    for number, item in pool.run(partial(_attempt, function), [signals[x] for x in left], LABEL):
        keep(left[number], item)
    return outcomes


def _groups(signals: Sequence[Signal]) -> list[list[int]]:
    """Divide the points of a patch set into groups of about the same size."""
    indices = [index for index, item in enumerate(signals) if isinstance(item.model, Loader)]
    if len(indices) < 2:
        return []
    return [part.tolist() for part in np.array_split(indices, math.ceil(len(indices) / GROUP))]


def _attempt_together(
    function: Callable[[list[Model]], Sequence[Found | None]], loaders: Sequence[Loader]
) -> list[Found | None]:
    """Whatever fails here is tried again point by point, which shows whose fault it is."""
    options, workspaces, found = loaders[0].options, {}, {}
    for index, loader in enumerate(loaders):
        if loader.options == options:
            with suppress(HepfitError):
                workspaces[index] = loader.workspace()
    with suppress(HepfitError):
        if len(workspaces) > 1 and (models := shared_models(list(workspaces.values()), options)):
            found = dict(zip(workspaces, function(models), strict=True))
    return [found.get(index) for index in range(len(loaders))]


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

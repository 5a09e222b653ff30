"""Any number of signals against a published search, and the best of several searches."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice, listed
from hepfit.files import PathLike
from hepfit.formats.reading import Source
from hepfit.inference.asymptotics import check_level
from hepfit.inference.control import blinding_notes
from hepfit.inference.records import input_notes, origin
from hepfit.inference.settings import AsimovKind
from hepfit.model.model import Model
from hepfit.names import MinimizerName, unused
from hepfit.parallel import Pool
from hepfit.results.collections import Several, by_name
from hepfit.results.hypotheses import BANDS, MEDIAN
from hepfit.results.notes import Note
from hepfit.results.recasting import BestSearch, Reinterpretation
from hepfit.store import Store
from hepfit.studies.recasting.background import as_model, opened
from hepfit.studies.recasting.points import Point, Recaster

# Only so many batches are cut from the signals at a time, however many those are.
BATCHES_AT_A_TIME = 400
# So many causes of failure get a note each.
MOST_CAUSES, OTHER_CAUSES = 5, "CSV and JSON have the causes"


def reinterpret(
    background: Source,
    signals: Mapping[str, ArrayLike],
    limits: bool = False,
    *,
    uncertainty: float = 0.0,
    keep_modifiers: bool = False,
    cl: float = 0.95,
    asimov: AsimovKind | None = None,
    minimizer: MinimizerName = "newton",
    labels: Mapping[str, Sequence[object]] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    store: PathLike | None = None,
) -> Reinterpretation:
    """Test many signals against one search, by the asymptotic CLs of q̃_μ (arXiv:1007.1727).

    The background is compiled and fitted once, and the signals are fitted in batches.

    Parameters
    ----------
    background
        A model, or anything that `load` takes. The signals replace its own, if it has one.
    signals
        The expected events at μ = 1 in some channels, each as an array of (points, bins).
    limits
        Also set upper limits on μ, with their bands.
    uncertainty
        The relative uncertainty of each signal's normalisation, as 0.2. It is log-normal.
    keep_modifiers
        Give each signal the modifiers of the model's own, at the same relative size in each bin.
    cl, asimov, minimizer
        As in `limit`.
    labels
        Columns that describe the points in tables, such as their masses.
    workers, scheduler, store
        As in `grid`.

    Returns
    -------
    Reinterpretation
        `CLs_obs`, `CLs_exp`, `log_likelihood_ratio`, `observed` and `expected` are indexed by
        point. A point that fails has None there, and its reason in `failures`. `few_events` lists
        the points at which the asymptotic formulas are unreliable.

    Raises
    ------
    InputError
        If the signals do not match the channels.
    ComputationError
        If the fit of the background fails.

    Examples
    --------
    >>> search = hepfit.counting(signal=[1, 1], background=[50, 30], observed=[52, 27])
    >>> result = hepfit.reinterpret(search, {"counts": [[6, 9], [12, 18]]})
    >>> [value < 0.05 for value in result.CLs_obs]
    [False, True]
    """
    check_level(cl)
    background = as_model(background)
    arrays = signal_arrays(background, signals)
    count = len(next(iter(arrays.values())))
    columns = {str(name): list(map(str, values)) for name, values in (labels or {}).items()}
    for name, values in columns.items():
        if len(values) != count:
            raise InputError(f"the label {name!r} has {len(values)} values for {count} points")
    source = opened(background, list(arrays), uncertainty, keep_modifiers)
    recaster = Recaster(source, asimov, cl if limits else None, minimizer)
    identity = {
        "command": "reinterpret",
        "origin": origin(source.model),
        "channels": list(arrays),
        "asimov": recaster.shared.kind,
        "cl": recaster.cl,
        "minimizer": minimizer,
    }
    kept = None if store is None else Store(store, identity)
    found = _Columns(limits)
    with Pool(workers, scheduler) as pool:
        for tasks in _batches(list(arrays.values()), recaster.size):
            keys = [hashlib.sha256(task.tobytes()).hexdigest() for task in tasks]
            for points in pool.resume(recaster, tasks, "signals", kept, keys, list[Point]):
                found.add(points)
    notes = [*input_notes(background), *source.notes, *blinding_notes(source.model)]
    return Reinterpretation(
        **found.fields,
        cl=float(cl),
        labels=columns,
        origin=origin(background),
        asimov=recaster.shared.kind,
        uncertainty=float(uncertainty),
        keep_modifiers=bool(keep_modifiers),
        notes=[*notes, *found.notes()],
    )


def signal_arrays(model: Model, signals: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """Return the yields as (points, bins), in the order of the model's channels."""
    bins = {channel.name: channel.bins for channel in model.workspace.channels}
    if not (isinstance(signals, Mapping) and signals):
        raise InputError("give the signals as {channel: array of (points, bins)}")
    arrays = {}
    for name, values in signals.items():
        check_choice("channel", name, bins)
        needed = f"the signals of channel {name!r} must be numbers, as (points, {bins[name]})"
        try:
            array = np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            raise InputError(needed) from None
        if array.ndim == 1:  # one point, or one bin
            array = array[:, None] if bins[name] == 1 else array[None]
        if array.shape[1:] != (bins[name],) or not len(array):
            raise InputError(f"{needed}, not {np.shape(values)}")
        arrays[name] = array
    if len({len(array) for array in arrays.values()}) > 1:
        counts = listed([f"{len(array)} in {name!r}" for name, array in arrays.items()])
        raise InputError(f"the channels have different numbers of points: {counts}")
    return {name: arrays[name] for name in bins if name in arrays}


def _batches(arrays: Sequence[Floats], size: int) -> Iterator[list[Floats]]:
    starts = range(0, len(arrays[0]), size)
    for first in range(0, len(starts), BATCHES_AT_A_TIME):
        yield [
            np.hstack([array[start : start + size] for array in arrays])
            for start in starts[first : first + BATCHES_AT_A_TIME]
        ]


class _Columns:
    """Gathers points into the fields of a result."""

    def __init__(self, limits: bool) -> None:
        self.names = ["CLs_obs", "CLs_exp", "log_likelihood_ratio"]
        if limits:
            self.names += ["observed", "expected"]
        self.fields: dict[str, Any] = {"observed": None, "expected": None, "failures": {}}
        self.fields |= {name: [] for name in (*self.names, "few_events")}
        self.bounds: Counter[str] = Counter()

    def add(self, points: Sequence[Point]) -> None:
        for point in points:
            index = len(self.fields["CLs_obs"])
            if point.failure:
                self.fields["failures"][index] = point.failure
            if point.few_events:
                self.fields["few_events"].append(index)
            self.bounds.update(point.bound_notes)
            for name in self.names:
                value = getattr(point, name)
                is_bands = name in ("CLs_exp", "expected")
                self.fields[name].append([None] * len(BANDS) if is_bands and not value else value)

    def notes(self) -> list[Note]:
        notes = [Note(f"at {n:,} of the points, {x}", "bound") for x, n in self.bounds.items()]
        if few := self.fields["few_events"]:
            text = (
                f"at {len(few):,} of the points ({listed(list(map(str, few)))}) few events carry "
                "the sensitivity, so the asymptotic formulas are unreliable there; CSV and JSON "
                "mark each"
            )
            notes.append(Note(text, "few-events"))
        return [*_failure_notes(self.fields["failures"]), *notes]


def _failure_notes(failures: Mapping[int, str]) -> list[Note]:
    points: dict[str, list[str]] = {}
    for index, cause in failures.items():
        is_named = cause in points or len(points) < MOST_CAUSES
        points.setdefault(cause if is_named else OTHER_CAUSES, []).append(str(index))
    return [
        Note(f"numbers are missing at point {listed(own)}: {cause}", "missing")
        for cause, own in points.items()
    ]


def best_search(results: Several) -> BestSearch:
    """Take for each signal the search that expects most, which holds even if they share events.

    That is the one with the lowest expected limit, or the lowest expected CLs unless all have
    limits. No observed value takes part in the choice.

    Parameters
    ----------
    results
        What `reinterpret` gave for the same points, or the paths of such results, in a list or by
        the name of the search.

    Returns
    -------
    BestSearch
        It has the fields of a `Reinterpretation`, and `labels["search"]` holds the choices.

    Raises
    ------
    InputError
        If the results differ in their points, confidence level, blinding or Asimov data.

    Examples
    --------
    >>> search = hepfit.counting(signal=[1], background=[50], observed=[52])
    >>> one, two = (hepfit.reinterpret(search, {"counts": s}) for s in ([5, 20], [15, 10]))
    >>> hepfit.best_search({"one": one, "two": two}).labels["search"]
    ['two', 'one']
    """
    searches, labels = _comparable(results)
    first = next(iter(searches.values()))
    limits = all(result.expected for result in searches.values())

    def expectation(result: Reinterpretation, index: int) -> list[float]:
        """CLs decides where no search has a limit."""
        rows = [result.expected, result.CLs_exp] if limits and result.expected else [result.CLs_exp]
        return [math.inf if (median := x[index][MEDIAN]) is None else median for x in rows]

    chosen = [
        min(searches, key=lambda name: expectation(searches[name], index))
        for index in range(len(first))
    ]
    few = {(name, index) for name, result in searches.items() for index in result.few_events}
    found = _Columns(limits)
    for index, name in enumerate(chosen):
        own = {field: getattr(searches[name], field)[index] for field in found.names}
        failure = searches[name].failures.get(index)
        found.add([Point(**own, failure=failure, few_events=(name, index) in few)])
    notes = [
        note.prefixed(f"{name}: ")
        for name, result in searches.items()
        for note in result.notes
        if note.kind != "few-events"
    ]
    return BestSearch(
        **found.fields,
        cl=first.cl,
        labels=labels | {unused("search", labels): chosen},
        origins={name: result.origin for name, result in searches.items()},
        notes=[*notes, *(note for note in found.notes() if note.kind == "few-events")],
    )


def _comparable(results: Several) -> tuple[dict[str, Reinterpretation], dict[str, list[str]]]:
    """Return the searches by name, and all their labels."""
    searches: dict[str, Reinterpretation] = {}
    known: dict[str, object] = {}
    labels: dict[str, list[str]] = {}
    for name, result in by_name(results).items():
        if not isinstance(result, Reinterpretation):
            raise InputError(f"{name} is no result of `reinterpret`")
        conditions = {
            "number of points": len(result),
            "confidence level": result.cl,
            "blinding": (result.origin.blind, result.origin.control_fit),
            "Asimov data": result.asimov,
        }
        conditions |= {f"label {key!r}": values for key, values in result.labels.items()}
        for what, own in conditions.items():
            if known.setdefault(what, own) != own:
                raise InputError(f"the search {name!r} differs from those before it in its {what}")
        searches[name] = result
        labels |= result.labels
    return searches, labels

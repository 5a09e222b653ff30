"""Any number of signals against a published search, and the best of several searches."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice, check_loaded, listed
from hepfit.files import PathLike
from hepfit.formats.reading import Source
from hepfit.inference.asymptotics import check_level
from hepfit.inference.control import blinding_notes
from hepfit.inference.records import input_notes, origin
from hepfit.inference.settings import AsimovKind
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.hypotheses import BANDS, MEDIAN
from hepfit.results.notes import Note
from hepfit.results.recasting import BestSearch, Reinterpretation
from hepfit.store import Store
from hepfit.studies.recasting.background import as_model, opened
from hepfit.studies.recasting.points import Point, Recaster

# Only so many batches are cut from the signals at a time, however many those are.
BATCHES_AT_A_TIME = 400


def reinterpret(
    background: Source,
    signals: Mapping[str, ArrayLike],
    limits: bool = False,
    *,
    uncertainty: float = 0.0,
    keep_modifiers: bool = False,
    cl: float = 0.95,
    asimov: AsimovKind | None = None,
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
    cl, asimov
        As in `limit`.
    labels
        Columns that describe the points in tables, such as their masses.
    workers, scheduler, store
        As in `grid`.

    Returns
    -------
    Reinterpretation
        `CLs_obs`, `CLs_exp`, `log_likelihood_ratio`, `observed` and `expected` are indexed by
        point. A point that fails has None there, and its reason in `failures`.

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
    recaster = Recaster(source, asimov, cl if limits else None)
    identity = {
        "command": "reinterpret",
        "origin": origin(source.model),
        "channels": list(arrays),
        "asimov": recaster.shared.kind,
        "cl": recaster.cl,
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
        self.fields |= {name: [] for name in self.names}
        self.bounds: Counter[str] = Counter()
        self.few_events = 0

    def add(self, points: Sequence[Point]) -> None:
        for point in points:
            if point.failure:
                self.fields["failures"][len(self.fields["CLs_obs"])] = point.failure
            self.few_events += point.few_events
            self.bounds.update(point.bound_notes)
            for name in self.names:
                value = getattr(point, name)
                is_bands = name in ("CLs_exp", "expected")
                self.fields[name].append([None] * len(BANDS) if is_bands and not value else value)

    def notes(self) -> list[Note]:
        notes = [Note(f"at {n:,} of the points, {x}", "bound") for x, n in self.bounds.items()]
        if self.few_events:
            text = (
                f"at {self.few_events:,} of the points few events carry the sensitivity, so the "
                "asymptotic formulas are unreliable there; `cls --method toys` checks a point"
            )
            notes.append(Note(text, "few-events"))
        return [*_failure_notes(self.fields["failures"]), *notes]


def _failure_notes(failures: Mapping[int, str]) -> list[Note]:
    if not failures:
        return []
    first = min(failures)
    points = listed([str(index) for index in failures])
    return [Note(f"these points lack numbers: {points}. At {first}, {failures[first]}", "missing")]


def best_search(results: Mapping[str, Reinterpretation]) -> BestSearch:
    """Take for each signal the search that expects most, which holds even if they share events.

    That is the one with the lowest expected limit, or the lowest expected CLs unless all have
    limits. No observed value takes part in the choice.

    Parameters
    ----------
    results
        What `reinterpret` gave for the same points, by the name of the search.

    Returns
    -------
    BestSearch
        It has the fields of a `Reinterpretation`, and `labels["search"]` holds the choices.

    Raises
    ------
    InputError
        If the results differ in their points or their confidence level.

    Examples
    --------
    >>> search = hepfit.counting(signal=[1], background=[50], observed=[52])
    >>> one, two = (hepfit.reinterpret(search, {"counts": s}) for s in ([5, 20], [15, 10]))
    >>> hepfit.best_search({"one": one, "two": two}).labels["search"]
    ['two', 'one']
    """
    if not (isinstance(results, Mapping) and results):
        raise InputError("give the results as {name of the search: result}")
    first = next(iter(results.values()))
    labels: dict[str, list[str]] = {}
    for name, result in results.items():
        check_loaded(result, Reinterpretation, "reinterpret")
        clash = any(labels.setdefault(key, own) != own for key, own in result.labels.items())
        if clash or (len(result), result.cl) != (len(first), first.cl):
            raise InputError(f"the search {name!r} has other points, or another confidence level")
    limits = all(result.expected for result in results.values())

    def expectation(result: Reinterpretation, index: int) -> list[float]:
        """CLs decides where no search has a limit."""
        rows = [result.expected, result.CLs_exp] if limits and result.expected else [result.CLs_exp]
        return [math.inf if (median := x[index][MEDIAN]) is None else median for x in rows]

    chosen = [
        min(results, key=lambda name: expectation(results[name], index))
        for index in range(len(first))
    ]
    found = _Columns(limits)
    for index, name in enumerate(chosen):
        own = {field: getattr(results[name], field)[index] for field in found.names}
        found.add([Point(**own, failure=results[name].failures.get(index))])
    notes = [note.prefixed(f"{name}: ") for name, own in results.items() for note in own.notes]
    return BestSearch(
        **found.fields,
        cl=first.cl,
        labels=labels | {"search": chosen},
        origins={name: result.origin for name, result in results.items()},
        notes=notes,
    )

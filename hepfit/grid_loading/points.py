"""From files to the signal points of a grid."""

import numbers
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from hepfit.errors import InputError, as_list
from hepfit.formats import patchset as patchsets
from hepfit.formats import pyhf_json
from hepfit.formats.reading import Source
from hepfit.formats.workspace_list import read_workspace_list
from hepfit.grid_loading.kept import Kept
from hepfit.loading import blinding, collector_paused, load_with, read_with
from hepfit.model.model import Model
from hepfit.model.options import Held, Options, Ranges
from hepfit.results.layout import LayoutSource
from hepfit.results.points import Value, shown
from hepfit.studies.grids.signals import Loader, Signal, Signals
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.spec import Workspace


def load_grid(
    source: Source | Mapping[Any, Source],
    patchset: pyhf_json.Source | None = None,
    *,
    scan: Mapping[str, Iterable[float]] | None = None,
    labels: str | Sequence[str] = (),
    units: str | Sequence[str] = (),
    measurement: str | None = None,
    patches: Sequence[pyhf_json.Patch] = (),
    poi: str | Sequence[str] | None = None,
    fix: Held = (),
    bounds: Ranges | None = None,
    stat_only: bool = False,
    blind: bool = False,
    mask: str | Sequence[str] = (),
    validation: str | Sequence[str] = (),
    signal_region: str | Sequence[str] = (),
    layout: LayoutSource = None,
    mass: float | None = None,
    per_signal: bool = False,
    map: str | Sequence[str] = (),
) -> Signals:
    """Read the points of a signal grid.

    Parameters
    ----------
    source
        With a `patchset`, its background-only workspace. Without one, a mapping from a mass, or
        a tuple of masses, to each workspace; or the path of a CSV table of masses and files.
    patchset
        A pyhf patch set, or its path.
    scan
        The values at which to hold a parameter, such as the mass of a signal's density. `source`
        is then one workspace. Several parameters give every combination.
    labels
        The names of the masses, in place of those in the file.
    units
        Their units: one for all, or one each.
    patches
        JSON patches that apply after each point's own.
    measurement, poi, fix, bounds, stat_only, mass, per_signal, map
        As in `load`. In a list of workspaces, `mass` is each point's first value.
    blind, mask, validation, signal_region, layout
        As in `load`.

    Returns
    -------
    Signals
        The points, for `grid` or `elsewhere`. Each is compiled only when it is tested.

    Raises
    ------
    InputError
        If a file cannot be read, the patch set is not this background's, or two points have the
        same values.

    Examples
    --------
    >>> hepfit.load_grid("workspaces/bump_hunt.json", "workspaces/bump_hunt.patchset.json")
    <hepfit signals: 47 points in mass>
    """
    options = Options.of(locals())
    own_units: list[str] = []
    files: Sequence[str] = []
    if scan:
        if patchset is not None:
            raise InputError("a scan takes one workspace, and no patch set")
        workspace = read_with(source, patches, options)
        own_labels, points = list(scan), _scanned(workspace, scan, options)
        files = workspace.reading.files
    elif patchset is not None:
        own_labels, points = _patched(source, patchset, as_list(patches), options)
    else:
        rows: Sequence[tuple[Any, Any]]
        if isinstance(source, Mapping):
            own_labels, rows = [], list(source.items())
        elif isinstance(source, str | os.PathLike):
            own_labels, own_units, rows = read_workspace_list(source)
        else:
            raise InputError("a grid on one workspace needs a patch set, or a parameter to scan")
        points = _listed(rows, as_list(patches), options)
        files = [str(item) for _, item in rows if isinstance(item, str | Path)]
    count = len(own_labels) or len(points[0].values)
    numbered = [f"mass {number}" for number in range(1, count + 1)]
    labels = as_list(labels) or own_labels or (numbered if count > 1 else ["mass"])
    units = as_list(units) or own_units or [""]
    if len(set(labels)) != len(labels) or len(labels) != count or len(units) not in (1, count):
        raise InputError(
            f"a point has {count} {'values' if count > 1 else 'value'}: give each its own label, "
            "and one unit for all or for each"
        )
    _check_points(points, count)
    return Signals(labels, units * (count // len(units)), points, files=files)


def _patched(
    background: Any, patchset: Any, more: Sequence[pyhf_json.Patch], options: Options
) -> tuple[list[str], list[Signal]]:
    with collector_paused():
        labels, entries = patchsets.read(background, patchset, more, blinding(options))
        points = []
        for about, patched in entries:
            # The background has the blinded counts, so it must not be kept.
            source = Kept.of(patched) if options.blind else patched
            loader = Loader(partial(_read, source, options), options)
            points.append(Signal(about.name, about.values, loader))
    return labels, points


def _read(source: Callable[[], Workspace], options: Options) -> Workspace:
    with collector_paused():
        return read_with(source(), (), options)


def _listed(
    rows: Sequence[tuple[Any, Any]], patches: Sequence[pyhf_json.Patch], options: Options
) -> list[Signal]:
    if options.mass is not None:
        raise InputError("in a list of workspaces, each has its own mass; leave out --mass")
    if not rows:
        raise InputError("the list of workspaces is empty")
    operations = [pyhf_json.plain(patch) for patch in patches]
    points = []
    for key, workspace in rows:
        masses = key if isinstance(key, tuple | list) else [key]
        if not (masses and all(isinstance(mass, numbers.Real) for mass in masses)):
            raise InputError(f"{key!r} is not a mass; a background needs its patch set beside it")
        values = _values(masses)
        if isinstance(workspace, str | Path):  # a worker may be in another folder
            workspace = Path(workspace).absolute()
        model = partial(load_with, workspace, operations, replace(options, mass=float(masses[0])))
        points.append(Signal(",".join(map(shown, values)), values, model))
    return points


def _values(masses: Iterable[Any]) -> list[Value]:
    return [int(x) if float(x).is_integer() else float(x) for x in masses]


def _scanned(
    workspace: Workspace, scan: Mapping[str, Iterable[float]], options: Options
) -> list[Signal]:
    options = replace(options, per_signal=False, map=())  # they have been applied
    loader = Loader(Kept(workspace), options)
    model, axes = loader(), [list(values) for values in scan.values()]
    for name, values in zip(scan, axes, strict=True):
        if model.poi and model.poi_index in model.select(name):
            raise InputError(f"{name!r} is the parameter of interest, which each point tests")
        if not (values and all(isinstance(value, numbers.Real) for value in values)):
            raise InputError(f"the scan of {name!r} needs a list of numbers")
    points = []
    for masses in product(*axes):
        held, own = dict(zip(scan, masses, strict=True)), _values(masses)
        points.append(Signal(",".join(map(shown, own)), own, partial(_holding, loader, held)))
    return points


def _holding(loader: Callable[[], Model], held: Mapping[str, float]) -> Model:
    """A derived model has a digest of its own, so no store confuses two scans."""
    return loader().derive(fix=held)


def _check_points(points: Sequence[Signal], count: int) -> None:
    for point in points:
        if len(point.values) != count:
            raise InputError(f"the point {point.name} needs {count} values, one for each label")
        if not all(isinstance(value, str) or abs(value) < LARGEST for value in point.values):
            raise InputError(f"the point {point.name} has a value that is not finite")
    values, times = Counter(tuple(point.values) for point in points).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} points have the values {', '.join(map(shown, values))}")

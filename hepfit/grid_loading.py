"""From files to the signal points of a grid."""

import numbers
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from hepfit.errors import InputError, as_list
from hepfit.formats import patchset as patchsets
from hepfit.formats import pyhf_json
from hepfit.formats.reading import Source, read_in_order
from hepfit.formats.workspace_list import read_workspace_list
from hepfit.loading import collector_paused, load
from hepfit.model.model import Model
from hepfit.results.points import Value, shown
from hepfit.studies.grids.regions import POI, choose_regions, with_signal, without_signal
from hepfit.studies.grids.signals import Signal, Signals
from hepfit.workspace.checks import check_model
from hepfit.workspace.spec import Workspace


def load_grid(
    source: pyhf_json.Source | Mapping[Any, Source],
    patchset: pyhf_json.Source | None = None,
    *,
    labels: str | Sequence[str] = (),
    units: str | Sequence[str] = (),
    **options: Any,
) -> Signals:
    """Read the points of a signal grid.

    Parameters
    ----------
    source
        With a `patchset`, its background-only workspace. Without one, a mapping from a mass, or
        a tuple of masses, to each workspace; or the path of a CSV table of masses and files.
    labels
        The names of the masses, in place of those in the file.
    units
        Their units: one for all, or one each.
    options
        Those of `load`. `patches` apply after each point's own.
    """
    own_units: list[str] = []
    rows: Sequence[tuple[Any, Any]] = []
    if patchset is not None:
        own_labels, points = _patched(source, patchset, options)
    else:
        if isinstance(source, Mapping):
            own_labels, rows = [], list(source.items())
        else:
            own_labels, own_units, rows = read_workspace_list(source)
        points = _listed(rows, options)
    count = len(own_labels) or len(points[0].values)
    numbered = [f"mass {number}" for number in range(1, count + 1)]
    labels = as_list(labels) or own_labels or (numbered if count > 1 else ["mass"])
    units = as_list(units) or own_units or [""]
    if len(set(labels)) != len(labels) or len(labels) != count or len(units) not in (1, count):
        raise InputError(
            f"a point has {count} value{'s' * (count > 1)}: give each its own label, "
            "and one unit for all or for each"
        )
    _check_points(points, count)
    files = [str(item) for _, item in rows if isinstance(item, str | Path)]
    return Signals(labels, units * (count // len(units)), points, files=files)


def _patched(
    background: Any, patchset: Any, options: dict[str, Any]
) -> tuple[list[str], list[Signal]]:
    more = as_list(options.pop("patches", ()))
    with collector_paused():
        labels, points = patchsets.read(background, patchset, more, options.get("blind", False))
        return labels, [Signal(x.name, x.values, _Loader(item, options)) for x, item in points]


def _listed(rows: Sequence[tuple[Any, Any]], options: dict[str, Any]) -> list[Signal]:
    if options.pop("mass", None) is not None:
        raise InputError("in a list of workspaces, each has its own mass; leave out --mass")
    if not rows:
        raise InputError("the list of workspaces is empty")
    options["patches"] = [pyhf_json.plain(patch) for patch in as_list(options.get("patches", ()))]
    points = []
    for key, workspace in rows:
        masses = key if isinstance(key, tuple | list) else [key]
        if not (masses and all(isinstance(mass, numbers.Real) for mass in masses)):
            raise InputError(f"{key!r} is not a mass; a background needs its patch set beside it")
        values: list[Value] = [int(x) if float(x).is_integer() else float(x) for x in masses]
        if isinstance(workspace, str | Path):  # a worker may be in another folder
            workspace = Path(workspace).absolute()
        model = partial(load, workspace, mass=float(masses[0]), **options)
        points.append(Signal(",".join(map(shown, values)), values, model))
    return points


def _check_points(points: Sequence[Signal], count: int) -> None:
    for point in points:
        if len(point.values) != count:
            raise InputError(f"the point {point.name} needs {count} values, one for each label")
        if not all(isinstance(value, str) or abs(value) < 1e30 for value in point.values):
            raise InputError(f"the point {point.name} has a value that is not finite")
    values, times = Counter(tuple(point.values) for point in points).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} points have the values {', '.join(map(shown, values))}")


def load_regions(workspace: Source, regions: str | Sequence[str] = (), **options: Any) -> Signals:
    """Read a workspace for `visible`, with an unknown signal in each of the regions in turn.

    A region is a channel with one bin, or a bin such as "SR[2]", with * and ?. While one is
    tested the others are masked, and the remaining channels are control regions. The workspace's
    own signal, if any, is taken out. The `options` are those of `load`.
    """
    reading: dict[str, Any] = {
        key: options.pop(key) for key in ("patches", "per_signal") if key in options
    }
    reading |= {key: options[key] for key in ("measurement", "blind", "mass") if key in options}
    content = read_in_order(workspace, **reading)
    check_model(content)
    measurement = content.measurement(options.get("measurement"))
    poi = options.pop("poi", None) or measurement.config.poi
    bins = choose_regions(content, as_list(regions), poi)
    background, removed = without_signal(content, measurement, poi)
    points = []
    for region in bins:
        tested, masks = with_signal(background, region, bins)
        shaping = options | {"poi": POI, "mask": [*as_list(options.get("mask", ())), *masks]}
        points.append(Signal(region.name, [region.name], _Loader(tested, shaping)))
    notes = [f"the samples that {poi} scales were taken out: {', '.join(removed)}"] * bool(removed)
    return Signals(["region"], [""], points, notes, content.reading.files)


@dataclass(frozen=True)
class _Loader:
    """Compiles a workspace when called, or raises the error that took its place."""

    workspace: Workspace | bytes | InputError
    options: dict[str, Any]

    def __call__(self) -> Model:
        workspace = self.workspace
        if isinstance(workspace, InputError):
            raise workspace
        if isinstance(workspace, bytes):
            with collector_paused():
                workspace = msgspec.msgpack.decode(workspace, type=Workspace)
        return load(workspace, **self.options)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        # A workspace travels many times faster in this form than as a pickle.
        typed = isinstance(self.workspace, Workspace)
        content = msgspec.msgpack.encode(self.workspace) if typed else self.workspace
        return _Loader, (content, self.options)

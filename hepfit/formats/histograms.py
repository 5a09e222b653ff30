"""Histograms from arrays, from `hist` and from ROOT files."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.formats.root import th1
from hepfit.formats.root.files import FOLDERS, RootFile, refusing_damage
from hepfit.formats.root.keys import Key
from hepfit.workspace.checks import LARGEST


class Histogram(NamedTuple):
    """The bins without underflow and overflow. Several axes are flattened, the last fastest."""

    values: Floats
    variances: Floats | None = None
    edges: list[float] | None = None
    label: str | None = None
    shape: tuple[int, ...] = ()  # the bins along each axis, if there are several axes

    @property
    def errors(self) -> Floats:
        errors: Floats = np.sqrt(abs(self.values if self.variances is None else self.variances))
        return errors

    def check_binning(self, other: "Histogram", where: str) -> None:
        """Refuse another number of bins, which could not be meant."""
        if len(self.values) != len(other.values):
            raise InputError(
                f"{where} has {len(self.values)} bins, but its channel has {len(other.values)}"
            )


def as_histogram(item: Any, where: str) -> Histogram:
    """Take numbers, the result of `np.histogram`, or a histogram of `hist` or uproot."""
    if hasattr(item, "variances"):
        return _from_plottable(item, where)
    try:
        if isinstance(item, tuple) and len(item) == 2 and np.ndim(item[1]) == 1:
            return Histogram(_numbers(item[0]), edges=_drawable(item[1]))
        return Histogram(_numbers(item))
    except (TypeError, ValueError):
        raise InputError(f"{where}: expected numbers or a histogram, not {item!r:.60}") from None


def _numbers(values: Any) -> Floats:
    return np.asarray(values, dtype=float).ravel()


def _from_plottable(item: Any, where: str) -> Histogram:
    if item.kind != "COUNT":
        raise InputError(f"{where} is a profile, not a histogram of counts")
    variances, axes = item.variances(), item.axes
    histogram = Histogram(
        _numbers(item.values()), None if variances is None else _numbers(variances)
    )
    if len(axes) > 1:
        return histogram._replace(shape=tuple(map(len, axes)))
    if axes[0].traits.discrete:
        return histogram
    axis = axes[0]
    if hasattr(axis, "member"):  # uproot
        edges, label = axis.edges(), axis.member("fTitle")
    else:
        edges, label = axis.edges, getattr(axis, "label", None)
    return histogram._replace(edges=_drawable(edges), label=label or None)


def _drawable(edges: Any) -> list[float] | None:
    edges = _numbers(edges)
    return edges.tolist() if (abs(edges) < LARGEST).all() and (np.diff(edges) > 0).all() else None


class RootFiles:
    """Opens each file once, and closes all at the end of a `with` block."""

    def __init__(self) -> None:
        self.opened: dict[Path, _HistogramFile] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self.opened.values():
            file.close()

    @property
    def paths(self) -> list[str]:
        return [str(path.absolute()) for path in self.opened]

    @property
    def notes(self) -> list[str]:
        return [
            f"{path} has histograms that were written twice, and lists the older first; "
            "that one is read, as in ROOT"
            for path, file in self.opened.items()
            if file.gave_older
        ]

    def open(self, path: Path) -> "_HistogramFile":
        if path not in self.opened:
            self.opened[path] = _HistogramFile(path)
        return self.opened[path]

    def find(self, path: Path, key: str, where: str, values_only: bool = False) -> Histogram | None:
        """Return a histogram, or None if the file has no such key."""
        with refusing_damage(f"{where}: cannot read {key!r} in {path}"):
            return self.open(path).histogram(key, where, values_only)

    def get(self, path: Path, key: str, where: str) -> Histogram:
        """Return a histogram that must exist."""
        if (histogram := self.find(path, key, where)) is None:
            raise InputError(f"{where}: the file {path} has no histogram {key!r}")
        return histogram


class _HistogramFile(RootFile):
    def histogram(self, name: str, where: str, values_only: bool) -> Histogram | None:
        if (key := self.key(name)) is None:
            return None
        dtype = th1.TYPES.get(key.classname)
        if dtype is not None and (raw := th1.streamed(self.unpacked(key), dtype)):
            values = raw.values()
            if values_only:
                return Histogram(values)
            if axis := raw.axis():
                variances = raw.variances()
                variances = abs(values) if variances is None else variances
                return Histogram(values, variances, _drawable(axis.edges), axis.title or None)
        return self._through_uproot(key, f"{where}: {name!r} in {self.path}")

    def _through_uproot(self, key: Key, where: str) -> Histogram:
        item = None if key.classname in FOLDERS else self.uproot_key(key).get()
        if not hasattr(item, "variances"):
            kind = getattr(item, "classname", "folder")
            raise InputError(f"{where} is a {kind}, and only histograms are read")
        return as_histogram(item, where)

"""Histograms from arrays, from `hist` and from ROOT files."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, require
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
        self.opened: dict[Path, Any] = {}
        self.notes: list[str] = []
        self._folders: dict[tuple[Path, str], dict[str, list[Any]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self.opened.values():
            file.close()

    @property
    def paths(self) -> list[str]:
        return [str(path.absolute()) for path in self.opened]

    def find(self, path: Path, key: str, where: str) -> Histogram | None:
        """Return a histogram, or None if the file has no such key."""
        require("uproot", "root")
        import uproot

        try:
            if (found := self._key(path, key)) is None:
                return None
            item = found.get()
            if isinstance(item, uproot.behaviors.TH1.Histogram):
                return as_histogram(item, f"{where}: {key!r} in {path}")
        except InputError:
            raise
        except Exception as error:  # a damaged file can raise anything
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise InputError(f"{where}: cannot read {key!r} in {path}: {cause}") from None
        kind = getattr(item, "classname", "folder")
        raise InputError(f"{where}: {key!r} in {path} is a {kind}, and only histograms are read")

    def _key(self, path: Path, name: str) -> Any:
        """Return the key that ROOT's `Get` takes: the first that the file lists with this name.

        ROOT lists the newest cycle first, but uproot the oldest.
        """
        folder, _, last = name.rpartition("/")
        stem, _, cycle = last.partition(";")
        keys = self._keys(path, folder).get(stem, [])
        if cycle:
            return next((key for key in keys if str(key.fCycle) == cycle), None)
        if len(keys) > 1 and any(abs(key.fCycle) > abs(keys[0].fCycle) for key in keys):
            self.notes.append(
                f"{path} has histograms that were written twice, and lists the older first; "
                "that one is read, as in ROOT"
            )
        return keys[0] if keys else None

    def _keys(self, path: Path, folder: str) -> dict[str, list[Any]]:
        """Return the keys of a folder by name, in the file's order."""
        import uproot

        if (path, folder) not in self._folders:
            if path not in self.opened:
                self.opened[path] = uproot.open(path, handler=uproot.MemmapSource)
            directory = self.opened[path]
            if folder.strip("/"):
                key = self._key(path, folder.rstrip("/"))
                directory = key and key.get()
            keys: dict[str, list[Any]] = {}
            if isinstance(directory, uproot.ReadOnlyDirectory):
                for name in directory.iterkeys(recursive=False):
                    keys.setdefault(name.rpartition(";")[0], []).append(directory.key(name))
            self._folders[path, folder] = keys
        return self._folders[path, folder]

    def get(self, path: Path, key: str, where: str) -> Histogram:
        """Return a histogram that must exist."""
        if (histogram := self.find(path, key, where)) is None:
            raise InputError(f"{where}: the file {path} has no histogram {key!r}")
        return histogram

"""Array types, and the base of records that hold a batch."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
AnyArray = TypeVar("AnyArray", bound=NDArray[Any])

# A rate or a slope below this is what remains of a factor of 0, which the kernel keeps just above.
NEGLIGIBLE = 1e-40

# glibc gives freed arrays back to the system, and the page faults to get them again would take a
# third of a batch's time. Once it has freed a block this large, it keeps them (see mallopt(3)).
np.empty(4_000_000)


class Batch:
    """A dataclass whose fields are arrays with one row of the batch per index of the last axis."""

    def __len__(self) -> int:
        return int(next(iter(vars(self).values())).shape[-1])

    def take(self, rows: Ints | Sequence[int | np.intp]) -> Self:
        """Return a copy of some rows."""
        return type(self)(*(array.take(rows, axis=-1) for array in vars(self).values()))

    def put(self, rows: Ints | Sequence[int | np.intp], other: Self) -> None:
        """Overwrite some rows with those of `other`."""
        for array, source in zip(vars(self).values(), vars(other).values(), strict=True):
            array[..., rows] = source

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Return the rows of all the batches, in order."""
        fields = zip(*(vars(batch).values() for batch in batches), strict=True)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in fields))


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` rows into batches of `size`, of which the last may be shorter."""
    return [slice(first, first + size) for first in range(0, count, size)]


def read_only(array: AnyArray) -> AnyArray:
    """Return the array, which from now on refuses to be written to."""
    array.setflags(write=False)
    return array


def padded(array: Floats, value: float) -> Floats:
    """Append an entry to the first axis, for the index −1 to pick in ragged gathers."""
    result = np.empty((len(array) + 1, *array.shape[1:]))
    result[:-1] = array
    result[-1] = value
    return result


def ragged(owners: Ints, items: Ints, size: int) -> Ints:
    """Return a table with the items of each of `size` owners in its column, padded with −1."""
    order = owners.argsort(kind="stable")
    owners = owners[order]
    depth = np.arange(len(owners)) - owners.searchsorted(owners)
    table = np.full((depth.max(initial=0) + 1, size), -1)
    table[depth, owners] = items[order]
    return table


def places_in_runs(lengths: Ints) -> Ints:
    """Return 0 … n − 1 for each length n in turn."""
    places: Ints = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    return places


def diagonal(matrices: Floats) -> Floats:
    """Return a writable view of the diagonals of a stack of matrices."""
    view: Floats = np.einsum("...ii->...i", matrices)
    return view


def column_dot(left: NDArray[Any], right: Floats) -> Floats:
    """Return the scalar product of each column of `left` with that of `right`."""
    product: Floats = np.einsum("ir,ir->r", left, right)
    return product

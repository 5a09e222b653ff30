"""Several results, or saved ones, each under a name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from hepfit.errors import InputError
from hepfit.files import PathLike
from hepfit.results.base import Outcome
from hepfit.results.saved import load_result

One = Outcome | PathLike
Several = One | Sequence[One] | Mapping[str, One]


def by_name(results: Several) -> dict[str, Outcome]:
    """Read the saved results. Without a mapping, each is named by its file or its position."""
    if isinstance(results, Outcome | str | os.PathLike):
        results = [results]
    if not isinstance(results, Mapping | Sequence) or not results:
        raise InputError("give a result, the path of a saved one, or a list or mapping of those")
    if not isinstance(results, Mapping):
        results = dict(zip(_names(results), results, strict=True))
    return {
        name if isinstance(name, str) else str(name): item
        if isinstance(item, Outcome)
        else load_result(item)
        for name, item in results.items()
    }


def stem(path: PathLike) -> str:
    """Return the path of a saved result without its endings."""
    return str(path).removesuffix(".gz").removesuffix(".json")


def paths_of(results: Several) -> list[PathLike]:
    """Return the files among the results."""
    items = results.values() if isinstance(results, Mapping) else results
    items = [items] if isinstance(items, Outcome | str | os.PathLike) else items
    return [item for item in items if isinstance(item, str | os.PathLike)]


def _names(results: Sequence[One]) -> list[str]:
    """Return the shortest kind of name that tells the results apart."""
    numbers = [f"result {number}" for number in range(1, len(results) + 1)]
    paths = [
        number if isinstance(item, Outcome) else stem(item)
        for number, item in zip(numbers, results, strict=True)
    ]
    choices = [Path(path).name for path in paths], paths, numbers
    return next(names for names in choices if len(set(names)) == len(names))

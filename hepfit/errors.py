"""The errors that hepfit raises on purpose, and the checks of options that raise them."""

import numbers
import os
from collections.abc import Collection, Sequence
from typing import Any


class HepfitError(Exception):
    """Base of every error that hepfit raises on purpose."""


class InputError(HepfitError, ValueError):
    """A file or an option is wrong. The message names the place and the cause."""


class ComputationError(HepfitError, RuntimeError):
    """A number cannot be had. The message names the cause and a remedy."""


def unknown(what: str, name: object, known: Collection[str]) -> InputError:
    """Return the error for a name that is not among the known ones."""
    import difflib

    few = len(known) <= 10
    offered = list(known) if few else difflib.get_close_matches(str(name), known, 5, cutoff=0.3)
    hint = f"; {'choose from' if few else 'the closest are'} {', '.join(map(repr, offered))}"
    return InputError(f"there is no {what} {name!r}{hint if offered else ''}")


def require(module: str, extra: str) -> None:
    """Say how to install an optional library that is missing."""
    from importlib.util import find_spec

    if not find_spec(module):
        raise InputError(f'this needs {module}: run pip install ".[{extra}]" in hepfit\'s checkout')


def check_choice(what: str, name: str, known: Collection[str]) -> None:
    """Refuse an option whose value is not one of the known ones."""
    if name not in known:
        raise unknown(what, name, known)


def check_count(what: str, count: Any, least: int, most: int) -> int:
    """Return an option that must be a whole number within a range, as 10_000 or 1e4."""
    is_number = isinstance(count, numbers.Real)
    if not (is_number and least <= count <= most and count % 1 == 0):
        raise InputError(f"{what} must be an integer from {least:,} to {most:,}, not {count}")
    return int(count)


def check_loaded(value: object, kind: type, loader: str = "load") -> None:
    """Refuse a path or a workspace where what a loader makes of it belongs."""
    if not isinstance(value, kind):
        raise InputError(f"expected what hepfit.{loader} returns, not a {type(value).__name__}")


def as_list(items: Any) -> list[Any]:
    """Take a single name or path for a list of one."""
    return [items] if isinstance(items, str | os.PathLike) else list(items)


def listed(names: Sequence[str], most: int = 5) -> str:
    """Join the first few of some names for a sentence."""
    first = ", ".join(names[:most])
    return f"{first} and {len(names) - most} more" if len(names) > most else first

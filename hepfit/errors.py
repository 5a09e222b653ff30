"""The errors that hepfit raises on purpose."""

from collections.abc import Collection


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

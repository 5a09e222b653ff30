"""What a picture is, and which pictures a result has."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from hepfit import plotting
from hepfit.errors import InputError, unknown
from hepfit.results.base import Outcome


class Picture(NamedTuple):
    """A way to draw one kind of result. A module lists its own in `PICTURES`.

    `draw(ax, result, log, **options)` fills the axes, and may divide them into panels.
    `size(result, **options)` gives the inches of a new figure.
    `overlay(ax, results, log, **options)` draws several results, given by name, and `size` then
    gets that mapping.
    """

    kind: type[Outcome]
    name: str
    draw: Callable[..., None]
    size: Callable[..., tuple[float, float]] = lambda *_, **__: (8.0, 6.0)
    overlay: Callable[..., None] | None = None
    secondary: bool = False  # listed after the others, so that it is never the default


def pictures_of(result: Any) -> dict[str, Picture]:
    """Return a result's pictures by name. The first is the default, and its own type's go first."""
    known: list[Picture] = []
    for module in pkgutil.iter_modules(plotting.__path__):
        loaded = importlib.import_module(f"{plotting.__name__}.{module.name}")
        known += getattr(loaded, "PICTURES", [])
    found: dict[str, Picture] = {}
    for kind in type(result).__mro__:
        for picture in sorted(known, key=lambda item: item.secondary):
            if picture.kind is kind:
                found.setdefault(picture.name, picture)
    return found


def checked_options(draw: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse an option that `draw` does not take, and read those given as text."""
    parameters = list(inspect.signature(draw, eval_str=True).parameters.values())[3:]
    kinds = {item.name: item.annotation for item in parameters}
    checked = dict(options)
    for name, value in options.items():
        if name not in kinds and not any(item.kind is item.VAR_KEYWORD for item in parameters):
            raise InputError(f"in this picture, {unknown('option', name, list(kinds))}")
        if name in kinds and isinstance(value, str):
            checked[name] = _parsed(name, value, kinds[name])
    return checked


def _parsed(name: str, text: str, kind: Any) -> Any:
    for form in (text, text.split(",")):
        with suppress(msgspec.ValidationError):
            try:
                return msgspec.convert(form, kind, strict=False)
            except TypeError:  # a type that has no text form, such as a path
                return text
    raise InputError(f"{text!r} is no value for the picture's option {name!r}")

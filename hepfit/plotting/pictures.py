"""What a picture is, and which pictures a result has."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from hepfit import plotting
from hepfit.results.base import Result


class Picture(NamedTuple):
    """A way to draw one kind of result. A module lists its own in `PICTURES`.

    `draw(ax, result, log, **options)` fills the axes, and may divide them into panels. It returns
    the panel that takes the experiment's label, or None for `ax` itself.
    `size(result, **options)` gives the inches of a new figure.
    """

    kind: type[Result]
    name: str
    draw: Callable[..., Axes | None]
    size: Callable[..., tuple[float, float]] = lambda *_, **__: (8.0, 6.0)


def pictures_of(result: Any) -> dict[str, Picture]:
    """Return a result's pictures by name. The first is the default, and its own type's go first."""
    known: list[Picture] = []
    for module in pkgutil.iter_modules(plotting.__path__):
        loaded = importlib.import_module(f"{plotting.__name__}.{module.name}")
        known += getattr(loaded, "PICTURES", [])
    found: dict[str, Picture] = {}
    for kind in type(result).__mro__:
        for picture in known:
            if picture.kind is kind:
                found.setdefault(picture.name, picture)
    return found

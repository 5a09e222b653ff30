"""The choices that shape a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from hepfit.errors import InputError, as_list
from hepfit.results.layout import Layout, LayoutSource, read_layout

# Patterns of parameters to hold at their pre-fit values, or a mapping from patterns to values.
Held = str | Sequence[str] | Mapping[str, float | None]
# A mapping from patterns to (lower, upper), where None is no bound.
Ranges = Mapping[str, tuple[float | None, float | None]]

_ADDABLE = ("mask", "validation", "signal_region", "poi", "fix", "bounds", "layout")


@dataclass(frozen=True, kw_only=True)
class Options:
    """`hepfit.load` explains each."""

    measurement: str | None = None
    poi: tuple[str, ...] | None = None  # patterns
    fix: Mapping[str, float | None] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    stat_only: bool = False
    blind: bool = False
    mask: tuple[str, ...] = ()
    mass: float | None = None
    per_signal: bool = False
    map: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()  # with those of the layout
    signal_region: tuple[str, ...] = ()
    # Its roles and POIs are above, and its styles must not reach a digest.
    layout: Layout = field(default_factory=Layout, repr=False)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Check the choices among the keywords of `load`, or of a function that shares them."""
        return cls(
            measurement=keywords["measurement"],
            stat_only=keywords["stat_only"],
            blind=keywords["blind"],
            mass=keywords["mass"],
            per_signal=keywords["per_signal"],
            map=tuple(as_list(keywords["map"])),
        ).adding(**{name: keywords[name] for name in _ADDABLE})

    def adding(
        self,
        *,
        mask: str | Sequence[str] = (),
        validation: str | Sequence[str] = (),
        signal_region: str | Sequence[str] = (),
        poi: str | Sequence[str] | None = None,
        fix: Held = (),
        bounds: Ranges | None = None,
        layout: LayoutSource = None,
    ) -> Self:
        """Check choices as a user gives them, and put them after the present ones."""
        held = fix if isinstance(fix, Mapping) else dict.fromkeys(as_list(fix))
        values = {pattern: _value(pattern, value) for pattern, value in held.items()}
        ranges = {pattern: _range(pattern, pair) for pattern, pair in (bounds or {}).items()}
        new = read_layout(layout)
        if poi is None and self.poi is None:
            poi = new.pois
        return replace(
            self,
            mask=(*self.mask, *as_list(mask)),
            validation=_joined(self.validation, validation, new.regions("validation")),
            signal_region=_joined(self.signal_region, signal_region, new.regions("signal")),
            poi=self.poi if poi is None else tuple(filter(None, as_list(poi))),
            fix={key: value for key, value in self.fix.items() if key not in values} | values,
            bounds={key: pair for key, pair in self.bounds.items() if key not in ranges} | ranges,
            layout=self.layout if layout is None else new,
        )


def _joined(*lists: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(pattern for own in lists for pattern in as_list(own)))


def _value(pattern: str, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise InputError(f"cannot fix {pattern!r} at {value}")
    return value if value is None else float(value)


def _range(pattern: str, pair: tuple[float | None, float | None]) -> tuple[float, float]:
    try:
        low, high = pair
        lower = -math.inf if low is None else float(low)
        upper = math.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise InputError(f"the bounds of {pattern!r} must be two numbers, not {pair!r}") from None
    if not lower < upper:
        raise InputError(f"the bounds of {pattern!r}, {lower:g} and {upper:g}, must rise")
    return lower, upper

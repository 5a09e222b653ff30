"""One signal point of a grid."""

import math
from collections.abc import Sequence

from msgspec import field

from hepfit.results.base import Record
from hepfit.results.limits import CURVE_NAMES, Row
from hepfit.results.tables import probability

Value = int | float | str

# For its logarithm, a limit at or below 0 counts as this share of the point's scale of μ.
NEXT_TO_NOTHING = 0.01


def shown(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"


def rank(values: Sequence[Value]) -> list[tuple[bool, Value]]:
    """Return what points are sorted by."""
    return [(isinstance(value, str), value) for value in values]


class Theory(Record, frozen=True, kw_only=True):
    """A predicted cross section, and the same moved down and up by its uncertainty."""

    value: float
    down: float
    up: float
    signal: float  # the cross section that μ = 1 stands for


class Point(Row, frozen=True, kw_only=True):
    """The limits at one signal point, and its CLs at μ = 1."""

    values: list[Value]
    digest: str
    CLs_obs: float | None
    CLs_exp: list[float] | None  # None where toys could not measure CLb
    CLs_errors: list[float | None] = field(default_factory=list)
    CLs_bounds: list[str] = field(default_factory=list)
    channels: list[Row] = field(default_factory=list)
    region: str | None = None  # where the best of several was chosen
    theory: Theory | None = None

    def predicted(self, side: str = "value") -> float:
        """Return the μ that the theory predicts."""
        return getattr(self.theory, side) / self.theory.signal if self.theory else 1.0

    @property
    def sensitivity(self) -> float:
        """The margin of the median expected limit, or −∞ if there is none."""
        return -math.inf if self.limits[3] is None else self.margin(3)

    def margin(self, index: int, side: str = "value") -> float:
        """Return ln(predicted μ / one of `limits`): above 0 if excluded, NaN without a limit."""
        if (limit := self.limits[index]) is None:
            return math.nan
        if limit <= 0:  # a prior that reaches below 0 can put it there
            size = max((abs(x) for x in self.limits if x), default=math.inf)
            limit = NEXT_TO_NOTHING * min(size, self.predicted(side))
        return math.log(self.predicted(side) / limit)

    @property
    def p_values(self) -> list[float | None]:
        return [self.CLs_obs, *self.CLs_exp] if self.CLs_exp else [None] * 6

    def bounded(self) -> str:
        names = [f"{name} CLs" for name in self.CLs_bounds]
        return "; ".join(filter(None, [super().bounded(), *names]))

    def cls_cell(self, index: int) -> str:
        cell = probability(self.p_values[index])
        return f"< {cell}" if CURVE_NAMES[index] in self.CLs_bounds else cell


class Failure(Record, frozen=True, kw_only=True):
    name: str
    values: list[Value]
    cause: str

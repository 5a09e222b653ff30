"""The result of an exact Neyman construction."""

from hepfit.results.base import Outcome, Record
from hepfit.results.tables import Table, measured, number, percent


class Acceptance(Record, frozen=True, kw_only=True):
    """The ranges of outcomes that one μ accepts, ends included. None stands for no end."""

    mu: float
    ranges: list[tuple[float | None, float | None]]


class Belt(Outcome, frozen=True, kw_only=True):
    """An exact interval on μ, and the belt around it."""

    lower: float | None  # None if the interval is empty, or has no end on this side
    upper: float | None
    empty: bool
    observed: float
    cl: float
    ordering: str
    monotonic: bool
    family: str
    discrete: bool
    bounds: tuple[float | None, float | None]  # where μ is physical and the family exists
    acceptance: list[Acceptance]

    def describe(self) -> str:
        """Name the ordering."""
        plain = self.ordering in ("upper", "central")
        name = self.ordering if plain else self.ordering.title()
        return f"{name}, monotonic" if self.monotonic else name

    def tables(self) -> list[Table]:
        title = (
            f"{percent(self.cl)} interval on mu ({self.describe()}) "
            f"for {self.observed:.12g} from {self.family}"
        )
        if self.empty:
            return [Table(title, [], [["empty: no allowed mu accepts this observation"]])]
        ends = zip(("lower", "upper"), (self.lower, self.upper), self.bounds, strict=True)
        rows = [
            [name, self.written(end), "at bound" if end is not None and end == bound else ""]
            for name, end, bound in ends
        ]
        return [Table(title, [], rows)]

    def written(self, end: float | None) -> str:
        """Give an end four digits, or as many more as tell it from the other."""
        if end is None:
            return "unbounded"
        if self.lower is None or self.upper is None or self.upper - self.lower > abs(end) / 10:
            return number(end)
        return measured(end, self.upper - self.lower)[0]

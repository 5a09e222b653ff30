"""The result of an F-test over the orders of a function."""

from msgspec import field

from hepfit.results.base import Record, Result
from hepfit.results.tables import Table, fixed, probability


class Order(Record, frozen=True, kw_only=True):
    """One function's fit. But for the last, it is tested against the next."""

    name: str
    parameters: int  # the free ones of the whole model
    deviance: float  # −2 ln L less its saturated value
    dof: int
    f: float | None = None
    p_value: float | None = None  # from toys
    p_fisher: float | None = None  # from the F distribution
    failed: int = 0  # toys
    f_toys: list[float] = field(default_factory=list)  # F of each of the others


class FTest(Result, frozen=True, kw_only=True):
    """Which order of a function the data need."""

    orders: list[Order]
    chosen: str | None  # the first that the next does not improve on; None if each does
    alpha: float
    toys: int
    seed: int
    minimizer: str

    def tables(self) -> list[Table]:
        rows = [
            [
                *(item.name, str(item.parameters), fixed(item.deviance), str(item.dof)),
                *(fixed(item.f), probability(item.p_value), probability(item.p_fisher)),
                "chosen" if item.name == self.chosen else "",
            ]
            for item in self.orders
        ]
        title = f"F-test of each function against the next at α = {self.alpha:g}, {self.toys} toys"
        header = ["function", "parameters", "deviance", "dof", "F", "p from toys", "p from F", ""]
        return [Table(title, header, rows)]

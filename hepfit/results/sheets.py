"""Tables of numbers in full precision, for other programs to read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hepfit.results.labels import joined
from hepfit.results.tables import Table

Cell = float | str | None


class Column(NamedTuple):
    name: str
    values: Sequence[Cell]
    unit: str = ""
    errors: Sequence[float | None] = ()
    highs: Sequence[float] = ()  # the upper edges, where the values are the lower ones of bins
    below: Sequence[float | None] = ()  # the lower errors' sizes, where `errors` are the upper

    @property
    def title(self) -> str:
        return joined(self.name, f" [{self.unit}]") if self.unit else self.name


class Sheet(NamedTuple):
    """The `keys` say what each row is, and the `columns` what was found there."""

    name: str
    description: str
    keys: Sequence[Column]
    columns: Sequence[Column]
    figure: Mapping[str, str] | None = {}  # the options of `plot` that draw it, if any do

    def filled(self) -> list[Column]:
        """Return the columns that hold anything."""
        return [item for item in self.columns if any(cell is not None for cell in item.values)]

    def csv(self) -> str:
        columns = []
        for column in (*self.keys, *self.filled()):
            columns.append(column)
            if column.highs:
                columns.append(Column(f"{column.name} upper edge", column.highs, column.unit))
            if column.below:
                columns.append(Column(f"{column.name} below", column.below, column.unit))
                columns.append(Column(f"{column.name} above", column.errors, column.unit))
            elif any(column.errors):
                columns.append(Column(f"{column.name} uncertainty", column.errors, column.unit))
        rows = zip(*(column.values for column in columns), strict=True)
        cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
        return Table(self.description, [plain(column.title) for column in columns], cells).csv()


def plain(title: str) -> str:
    """Spell a band's name in letters that any program can read, and anybody type."""
    return title.replace("−", "-").replace("1σ", "1 sigma").replace("2σ", "2 sigma")

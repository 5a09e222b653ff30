"""The tables that results have for other programs, each under a name of its own."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.exports.fit_sheets import FIT_SHEETS
from hepfit.names import unused
from hepfit.results.base import Outcome
from hepfit.results.elsewhere import Elsewhere
from hepfit.results.hypotheses import Limit
from hepfit.results.labels import joined
from hepfit.results.limits import Limits, Row, bounds_column, limit_columns
from hepfit.results.recasting import BestSearch, Reinterpretation
from hepfit.results.regions import BackgroundFit
from hepfit.results.sheets import Column, Sheet
from hepfit.results.yields import ChannelYields, Yields

# HEPData allows a table's name 64 characters. This leaves room to number those that are alike.
LONGEST_NAME = 58


class Exported(NamedTuple):
    sheet: Sheet
    result: Outcome


def tables_of(results: Mapping[str, Outcome]) -> dict[str, Exported]:
    """Return the tables of some results, by names that are safe and distinct for files too."""
    tables: dict[str, Exported] = {}
    for owner, result in results.items():
        for sheet in _sheets(owner, result):
            title = f"{owner}_{sheet.name}" if len(results) > 1 else sheet.name
            stem = re.sub(r"[^a-z0-9]+", "_", title.lower())[-LONGEST_NAME:].strip("_")
            tables[unused(stem, tables)] = Exported(sheet, result)
    return tables


def _sheets(name: str, result: Outcome) -> Sequence[Sheet]:
    if isinstance(result, Limits | Elsewhere | Reinterpretation | BestSearch):
        return result.sheets()
    if sheets_of := FIT_SHEETS.get(type(result)):
        return list(sheets_of(result))
    if isinstance(result, Yields):
        summary = [result.sheet()] if isinstance(result, BackgroundFit) else []
        return [*summary, *(_yields(result, channel) for channel in result.channels)]
    if isinstance(result, Limit):
        rows = [Row.of(result.poi, result)]
        columns = [*limit_columns(rows), bounds_column(rows)]
        return [Sheet("limit", result.tables()[0].title, [Column("POI", [result.poi])], columns)]
    raise InputError(
        f"{name} is a {type(result).__name__.lower()!r} result; limits, grids, local p-values, "
        "yields, fits, measurements, impacts, scans, reinterpretations and simplified likelihoods "
        "can be exported, and --format csv prints any result as CSV"
    )


def _yields(result: Yields, channel: ChannelYields) -> Sheet:
    columns = [Column("data", channel.data)]
    labels = {sample.name: sample.label for sample in result.samples}
    for stage in result.stages:
        prediction = getattr(channel, stage)
        items = [(labels.get(name, name), item) for name, item in prediction.samples.items()]
        items += [("total background", prediction.background), ("total", prediction.total)]
        columns += [
            Column(
                joined(name, " (", result.describe(stage), ")"), item.values, "", item.uncertainties
            )
            for name, item in items
        ]
    bins = Column("bin", channel.bin_labels or range(len(channel.data)))
    if channel.edges:
        bins = Column(channel.axis or "bin", channel.edges[:-1], highs=channel.edges[1:])
    figure = {"picture": result.stages[-1], "channel": channel.name}
    title = joined("Events in ", channel.label)
    return Sheet(f"yields_{channel.name}", title, [bins], columns, figure)

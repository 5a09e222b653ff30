"""Fits, measurements, impacts and scans as tables for other programs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from hepfit.results.fits import Fit, Scan
from hepfit.results.impacts import Impacts
from hepfit.results.labels import joined
from hepfit.results.measurements import Measurement, Quantity, UnfoldedSpectrum
from hepfit.results.planes import Scan2D
from hepfit.results.recasting import Simplified
from hepfit.results.sheets import Column, Sheet
from hepfit.results.tables import percent

# A matrix takes a row for each entry. A fit's is left out beyond this many parameters.
MOST_CORRELATED = 200

Rows = Sequence[Sequence[float | None]]


def fit_sheets(result: Fit) -> Iterator[Sheet]:
    errors, sides = result.errors, dict(result.minos)
    if result.profile_errors:
        sides.setdefault(result.poi, result.profile_errors)
    above = [sides[name][1] if name in sides else errors[name] for name in result.labels]
    below = [-sides[name][0] if name in sides else errors[name] for name in result.labels]
    values = Column(
        "value", list(result.values.values()), errors=above, below=below if sides else ()
    )
    yield Sheet("fit", "The best fit", [Column("parameter", result.labels)], [values], None)
    if 1 < len(labels := result.correlations.labels) <= MOST_CORRELATED:
        names, matrices = Column("parameter", labels), {"correlation": result.correlations.matrix}
        yield _matrix("correlations", "The correlations of the parameters", names, names, matrices)


def impact_sheets(result: Impacts) -> Iterator[Sheet]:
    fields = [
        "pull",
        "constraint",
        "postfit_up",
        "postfit_down",
        "prefit_up",
        "prefit_down",
        "global_impact",
    ]
    names = Column("parameter", [item.name for item in result.ranking])
    if result.ranking:
        yield Sheet(
            "impacts", joined("Impacts on ", result.poi), [names], _fields(result.ranking, fields)
        )
    parts = [result.statistical, result.systematic, *result.breakdown]
    sources = Column("source", ["total", *(part.name for part in parts)])
    columns = [
        column._replace(values=[result.uncertainty, *column.values])
        for column in _fields(parts, ["global_impact", "frozen"])
    ]
    title = joined("The uncertainty of ", result.poi)
    yield Sheet("breakdown", title, [sources], columns, {"picture": "breakdown"})


def scan_sheets(result: Scan) -> Iterator[Sheet]:
    ratios = Column("-2 ln lambda", result.twice_delta_nll)
    yield Sheet("scan", result.tables()[0].title, [Column(result.poi, result.values)], [ratios])


def plane_sheets(result: Scan2D) -> Iterator[Sheet]:
    x, y = Column(result.x, result.x_values), Column(result.y, result.y_values)
    ratios = {"-2 ln lambda": list(zip(*result.twice_delta_nll, strict=True))}
    yield _matrix("scan", result.tables()[0].title, x, y, ratios, picture="contours")
    for contour in result.contours:
        for number, line in enumerate(contour.lines, 1):
            name = f"contour_{100 * contour.cl:.0f}" + (f"_piece_{number}" if number > 1 else "")
            across, up = zip(*line, strict=True)
            title = f"The {percent(contour.cl)} CL contour"
            yield Sheet(name, title, [Column(result.x, across)], [Column(result.y, up)])


def measurement_sheets(result: Measurement) -> Iterator[Sheet]:
    level = f"with {percent(result.cl)} CL profile likelihood intervals"
    for spectrum in result.spectra:
        yield from _spectrum(spectrum, level)
    items = [*result.parameters, *result.derived]
    names, summary = Column("quantity", [item.name for item in items]), {"picture": "summary"}
    yield Sheet("measurement", f"The results, {level}", [names], _columns("value", items), summary)
    if any(item.alone or len(item.ranges) > 1 for item in items):
        yield _ranges(items, result.cl)
    pois = Column("parameter", [item.name for item in result.parameters])
    matrices = {
        "covariance": result.covariance,
        "correlation": result.correlations,
        "statistical covariance": result.statistical_covariance,
        "systematic covariance": result.systematic_covariance,
    } | {f"covariance from {name}": own for name, own in result.group_covariances.items()}
    title = "The covariance of the parameters of interest"
    yield _matrix("covariance", title, pois, pois, matrices, picture="correlations")
    if result.derived:
        names = Column("quantity", [item.name for item in result.derived])
        matrices = {
            "covariance": result.derived_covariance,
            "statistical covariance": result.derived_statistical_covariance,
            "systematic covariance": result.derived_systematic_covariance,
        }
        title = "The covariance of the derived quantities"
        yield _matrix("derived_covariance", title, names, names, matrices)


def simplified_sheets(result: Simplified) -> Iterator[Sheet]:
    bins = Column("bin", result.bins)
    numbers = {
        "observed": result.observed,
        "background": result.background,
        "third moment": result.third_moments,
        "signal": result.signal,
    }
    columns = [Column(name, values) for name, values in numbers.items() if values]
    yield Sheet("yields", "The yields of the simplified likelihood", [bins], columns, None)
    title = "The covariance of the background"
    yield _matrix("covariance", title, bins, bins, {"covariance": result.covariance})


def _spectrum(spectrum: UnfoldedSpectrum, level: str) -> Iterator[Sheet]:
    name, edges = spectrum.name, spectrum.edges
    bins = Column(spectrum.label or name, edges[:-1], highs=edges[1:])
    columns = _columns(spectrum.title or "events per unit", spectrum.bins)
    figure = {"picture": "spectrum", "name": name}
    yield Sheet(f"spectrum_{name}", f"The unfolded spectrum, {level}", [bins], columns, figure)
    matrices = {
        "covariance": spectrum.covariance,
        "statistical covariance": spectrum.statistical_covariance,
    }
    yield _matrix(f"covariance_{name}", "The covariance of the spectrum", bins, bins, matrices)
    for channel, events in spectrum.response.items():
        reconstructed = Column("reconstructed bin", range(1, len(events) + 1))
        title = f"The predicted events of each true bin in {channel}"
        yield _matrix(f"response_{name}_{channel}", title, reconstructed, bins, {"events": events})


def _columns(title: str, items: Sequence[Quantity]) -> list[Column]:
    """Give the parts columns of their own, since HEPData adds up all the errors of a value."""
    above = [None if item.upper is None else item.upper - item.value for item in items]
    below = [None if item.lower is None else item.value - item.lower for item in items]
    return [
        Column(title, [item.determined_value for item in items], errors=above, below=below),
        Column("statistical uncertainty", [item.statistical for item in items]),
        Column("systematic uncertainty", [item.systematic for item in items]),
        *(
            Column(f"from {name}", [item.groups[name] for item in items])
            for name in items[0].groups
        ),
        Column("prediction", [item.expected.value if item.expected else None for item in items]),
    ]


def _ranges(items: Sequence[Quantity], cl: float) -> Sheet:
    rows = [
        (item.name, way, fit.value, low, high)
        for item in items
        for way, fit in (("all profiled", item), ("one at a time", item.alone))
        if fit
        for low, high in fit.ranges or [(None, None)]
    ]
    titles = "quantity", "fit", "best fit", "from", "to"
    columns = list(map(Column, titles, zip(*rows, strict=True)))
    return Sheet(
        "ranges", f"Every range allowed at {percent(cl)} CL", columns[:2], columns[2:], None
    )


def _fields(records: Sequence[object], names: Sequence[str]) -> list[Column]:
    return [Column(name.replace("_", " "), [getattr(x, name) for x in records]) for name in names]


def _matrix(
    name: str,
    title: str,
    down: Column,
    across: Column,
    matrices: Mapping[str, Rows],
    picture: str = "",
) -> Sheet:
    """Give each entry of some matrices a row."""
    rows, columns = zip(*product(range(len(down.values)), range(len(across.values))), strict=True)
    keys = [
        key._replace(
            values=[key.values[i] for i in own], highs=[key.highs[i] for i in own if key.highs]
        )
        for key, own in ((down, rows), (across, columns))
    ]
    if down.name == across.name:
        keys[1] = keys[1]._replace(name=joined("other ", across.name))
    entries = [Column(own, [x for row in matrix for x in row]) for own, matrix in matrices.items()]
    return Sheet(name, title, keys, entries, {"picture": picture} if picture else None)


FIT_SHEETS: dict[type, Callable[[Any], Iterator[Sheet]]] = {
    Fit: fit_sheets,
    Impacts: impact_sheets,
    Scan: scan_sheets,
    Scan2D: plane_sheets,
    Measurement: measurement_sheets,
    Simplified: simplified_sheets,
}

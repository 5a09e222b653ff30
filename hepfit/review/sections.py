"""What the report's page shows, and in which order."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from hepfit.results.base import Result
from hepfit.results.goodness import Goodness
from hepfit.results.labels import joined
from hepfit.results.measurements import Measurement
from hepfit.results.parameters import Pulls
from hepfit.results.report import Report
from hepfit.results.summary import Summary
from hepfit.results.tables import Table
from hepfit.results.yields import Yields

# The pulls go on pictures of up to this many rows; beyond the last page, only the table has them.
PAGE_ROWS, PAGES = 65, 12
# A picture of variations has so many systematics.
SHAPE_ROWS = 4
# A channel gives so many characters to the name of a file, which must stay within 255.
LONGEST_NAME = 60
# The bins of so many channels are drawn, which takes about half a minute.
MOST_STACKS = 100

TITLES = {
    "measure": ("Measurement", "Each parameter of interest, with all the others profiled."),
    "limit": ("Limit", "The upper limit by CLs."),
    "significance": ("Significance", "The test of the background alone."),
    "scan": ("Likelihood scan", "The other parameters are profiled."),
    "yields": ("Yields", "The uncertainties include the correlations between the parameters."),
    "gof": ("Goodness of fit", "A small p-value means that the model describes the data badly."),
    "pulls": ("Pulls", "A dot is the shift, and a bar the uncertainty, in pre-fit units."),
    "impacts": ("Impacts", "How far each nuisance parameter moves the parameter of interest."),
    "correlations": ("Correlations", "Only parameters with a strong correlation are shown."),
    "components": ("Principal components", "The combinations that are constrained most and least."),
    "scan2d": ("Two-dimensional scan", "Against the parameter with the largest impact."),
    "jackknife": ("Jackknife", "The results with each channel left out in turn."),
    "compatibility": ("Compatibility", "Each channel with signal has its own strength."),
    "inspect": ("Model", "What the workspace holds, its systematics, and its suspect bins."),
}


class Drawing(NamedTuple):
    """A figure: the stem of its file, its caption, and the arguments of `hepfit.plot`."""

    stem: str
    caption: str
    result: Result
    options: dict[str, Any]


class Section(NamedTuple):
    name: str
    title: str
    lead: str
    notes: list[str]
    drawings: list[Drawing]
    tables: list[Table]
    folded: list[tuple[str, list[Table]]]


def sections(report: Report) -> Iterator[Section]:
    for name, (title, lead) in TITLES.items():
        if name == "measure" and not report.origin.other_pois:
            continue
        if (result := getattr(report, name)) is None:
            yield Section(name, title, "", [f"Not available: {report.missing[name]}"], [], [], [])
            continue
        folded, notes = [], list(result.notes)
        if isinstance(result, Yields):
            binned = [item for item in result.channels if len(item.data) > 1]
            folded = [
                (joined(item.label, ", by bin"), result.channel_tables(item)) for item in binned
            ]
            if len(binned) > MOST_STACKS:
                notes.append(
                    f"the first {MOST_STACKS} of {len(binned)} channels with several bins are "
                    "drawn; `hepfit yields --plot` draws any"
                )
        drawings = list(_drawings(name, title, result))
        yield Section(name, title, lead, notes, drawings, result.tables(), folded)


def _drawings(name: str, title: str, result: Result) -> Iterator[Drawing]:
    if isinstance(result, Yields):
        yield from _stacks(result)
    elif isinstance(result, Pulls):
        count = len(result.parameters)
        rows = math.ceil(count / math.ceil(count / PAGE_ROWS)) if count else 1
        for page, first in enumerate(range(0, count, rows)[:PAGES], 1):
            own = result.parameters[first : first + rows]
            caption = f"Pulls {first + 1} to {first + len(own)} of {count}"
            part = msgspec.structs.replace(result, parameters=own)
            yield Drawing(f"pulls-{page}", caption, part, {"top": PAGE_ROWS})
    elif isinstance(result, Goodness):
        yield Drawing(name, "The saturated statistic", result, {})
        if result.saturated_toys:
            yield Drawing("gof-channels", "By channel", result, {"picture": "channels"})
    elif isinstance(result, Measurement):
        for number, spectrum in enumerate(result.spectra, 1):
            for picture in ("spectrum", "response") if spectrum.response else ("spectrum",):
                options = {"picture": picture, "name": spectrum.name}
                caption = f"The {picture} of {spectrum.name}"
                yield Drawing(f"{picture}-{number}", caption, result, options)
        yield Drawing("measure", "The parameters of interest", result, {})
        yield Drawing("measure-matrix", "Their correlations", result, {"picture": "correlations"})
    elif name == "impacts":
        captions = {
            "ranking": "By refits",
            "global": "From the covariance",
            "breakdown": "By group",
        }
        for picture, caption in captions.items():
            yield Drawing(f"impacts-{picture}", caption, result, {"picture": picture})
    elif isinstance(result, Summary):
        yield from _shapes(result)
    elif name != "significance":
        yield Drawing(name, title, result, {})


def _shapes(result: Summary) -> Iterator[Drawing]:
    names = list(dict.fromkeys(item.parameter for item in result.variations))
    for page, first in enumerate(range(0, len(names), SHAPE_ROWS), 1):
        own = names[first : first + SHAPE_ROWS]
        variations = [item for item in result.variations if item.parameter in own]
        caption = f"Variations {first + 1} to {first + len(own)} of {len(names)}"
        part = msgspec.structs.replace(result, variations=variations)
        yield Drawing(f"variations-{page}", caption, part, {"top": SHAPE_ROWS})


def _stacks(result: Yields) -> Iterator[Drawing]:
    """Draw the summary, and each channel that has more to show than the summary does."""
    views: list[tuple[str, str, str | None]] = []
    for number, item in enumerate(result.channels, 1):
        if len(item.data) > 1 or len(result.channels) == 1:
            # The number keeps the files apart, whatever is left of the names.
            name = re.sub(r"[^A-Za-z0-9_]+", "-", item.name)[:LONGEST_NAME]
            views.append((f"{number}-{name}", item.label, item.name))
    views = views[:MOST_STACKS]
    if len(result.channels) > 1:
        views.insert(0, ("summary", "All channels", None))
    for stem, label, channel in views:
        for stage in result.stages:
            caption = joined(label, ": ", result.describe(stage))
            options = {"picture": stage, "channel": channel}
            yield Drawing(f"yields-{stem}-{stage}", caption, result, options)

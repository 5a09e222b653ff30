"""A result as its layout shows it: a copy with labels in place of names."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from hepfit.errors import unknown
from hepfit.results.base import Origin, Outcome, Record, Result
from hepfit.results.elsewhere import Elsewhere
from hepfit.results.grids import Grid
from hepfit.results.impacts import Part
from hepfit.results.labels import Label
from hepfit.results.layout import ChannelLayout, Layout, SampleLayout
from hepfit.results.measurements import Quantity, UnfoldedSpectrum
from hepfit.results.parameters import Component, Fitted
from hepfit.results.yields import ChannelYields, SampleStyle, Yields

# A name that is at least this similar to another, by difflib's measure, may be its misspelling.
SIMILAR = 0.6
UNUSED = "a label of the layout is not used"

Shown = TypeVar("Shown", bound=Outcome)


def layout_of(result: Outcome) -> Layout:
    """Return the layout with which a result was made."""
    return (result.origin.layout if isinstance(result, Result) else None) or Layout()


def styled(result: Shown, layout: Layout | None = None) -> Shown:
    """Apply a layout, by default the result's own. The copy is for showing, not for saving."""
    layout = layout or layout_of(result)
    return result if layout == Layout() else _Styler(layout).restyle(result)


def misspelt(layout: Layout, results: Mapping[str, Outcome], is_new: bool) -> list[str]:
    """Say which names of a layout seem meant for these results, but match nothing in them.

    Those of parameters, channels and samples are checked against the model when a result is made,
    so only a layout that `is_new` to the results needs that here.
    """
    faults: list[str] = []
    grids = [item for item in results.values() if isinstance(item, Grid | Elsewhere)]
    masses = dict.fromkeys(name for item in grids for name in item.labels)
    if masses.keys() - layout.axes.keys() - layout.parameters.keys():
        faults += _absent("axis", layout.axes, masses)
    unlabelled = {name for name in results if not isinstance(name, Label)} - layout.results.keys()
    if len(results) > 1 and unlabelled:
        faults += _absent("result", layout.results, results)
    if not is_new:
        return faults
    styler = _Styler(layout)
    styler.restyle(list(results.values()))
    plain = styler.parameters_met - layout.parameters.keys()
    close = [name for name in layout.parameters if _resembles(name, plain)]
    faults += _absent("parameter", close, sorted(styler.parameters_met))
    if yields := [item for item in results.values() if isinstance(item, Yields)]:
        channels = dict.fromkeys(x.name for item in yields for x in item.channels)
        samples = dict.fromkeys(x.name for item in yields for x in item.samples)
        faults += _absent("channel", layout.channels, channels)
        faults += _absent("sample or group", {*layout.samples, *layout.order}, samples)
    return faults


def _resembles(name: str, others: Collection[str]) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(name.lower(), [other.lower() for other in others], 1, SIMILAR))


def _absent(what: str, names: Collection[str], known: Collection[str]) -> Iterator[str]:
    for name in sorted(set(names) - set(known)):
        yield f"{UNUSED}: {unknown(what, name, known)}"


class _Styler:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.parameters_met: set[str] = set()
        channels = {name: own.label for name, own in layout.channels.items() if own.label}
        samples = {name: own.label for name, own in layout.samples.items() if own.label}
        self.parameters, self.axes, self.channels, self.samples = (
            {name: Label.of(text, name) for name, text in texts.items()}
            for texts in (layout.parameters, layout.axes, channels, samples)
        )

    def restyle(self, item: Any) -> Any:
        if isinstance(item, list) and item and isinstance(item[0], Record):
            return [self.restyle(part) for part in item]
        if isinstance(item, Origin):
            return replace(item, layout=self.layout)
        if not isinstance(item, Record):
            return item
        fields = {
            field: self._renamed(self.restyle(value), self._labels(item, field))
            for field, value in asdict(item).items()
        }
        return replace(item, **fields | self._looks(item, fields))

    def _renamed(self, value: Any, labels: dict[str, Label]) -> Any:
        if labels and isinstance(value, list):
            return [self._renamed(name, labels) for name in value]
        if not isinstance(value, str):
            return value
        if labels is self.parameters:
            self.parameters_met.add(value)
        return labels.get(value, value)

    def _labels(self, item: Record, field: str) -> dict[str, Label]:
        """Return the labels of the kind of name that a field holds."""
        if field == "labels" and isinstance(item, Grid | Elsewhere):
            return self.parameters | self.axes
        if field in ("poi", "labels", "parameter", "x", "y"):
            return self.parameters
        if field == "name":
            return self.parameters if isinstance(item, Fitted | Part | Quantity) else self.channels
        return {"channel": self.channels, "sample": self.samples}.get(field, {})

    def _looks(self, item: Record, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the other fields that a layout changes."""
        if isinstance(item, SampleStyle):
            sample = self.layout.samples.get(item.name, SampleLayout())
            colour = sample.color or sample.colour or item.colour
            return {"label": _label(sample.label, item.label), "colour": colour}
        if isinstance(item, ChannelYields):
            own = self.layout.channels.get(item.name, ChannelLayout())
            own.check(item.name, len(item.data))
            bins = [Label.of(text) for text in own.bins] if own.bins else item.bin_labels
            texts = {"label": _label(own.label, item.label), "axis": _label(own.axis, item.axis)}
            return {**texts, "edges": own.edges or item.edges, "bin_labels": bins}
        if isinstance(item, UnfoldedSpectrum):
            label, title = (x.get(item.name) for x in (self.layout.axes, self.layout.parameters))
            return {"label": _label(label, item.label), "title": _label(title, item.title)}
        if isinstance(item, Component):
            return {"weights": {self.parameters.get(x, x): w for x, w in item.weights.items()}}
        if isinstance(item, Yields):
            ranks = {name: rank for rank, name in enumerate(self.layout.order)}
            samples = sorted(fields["samples"], key=lambda own: ranks.get(own.name, len(ranks)))
            return {"samples": samples}
        return {}


def _label(written: str | None, default: str | None) -> str | None:
    return Label.of(written) if written else default

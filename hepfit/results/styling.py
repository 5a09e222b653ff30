"""A result as its layout shows it: a copy with labels in place of names."""

from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from hepfit.errors import InputError
from hepfit.results.base import Origin, Outcome, Record, Result
from hepfit.results.grids import Grid
from hepfit.results.impacts import Part
from hepfit.results.labels import Label, joined
from hepfit.results.layout import ChannelLayout, Layout, SampleLayout
from hepfit.results.measurements import Quantity, UnfoldedSpectrum
from hepfit.results.parameters import Component, Fitted
from hepfit.results.regions import RegionYield
from hepfit.results.yields import ChannelYields, SampleStyle

Shown = TypeVar("Shown", bound=Outcome)


def layout_of(result: Outcome) -> Layout:
    """Return the layout with which a result was made."""
    return (result.origin.layout if isinstance(result, Result) else None) or Layout()


def styled(result: Shown, layout: Layout | None = None) -> Shown:
    """Apply a layout, by default the result's own. The copy is for showing, not for saving."""
    layout = layout or layout_of(result)
    return result if layout == Layout() else _Styler(layout).restyle(result)


class _Styler:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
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
            field: _renamed(self.restyle(value), self._labels(item, field))
            for field, value in asdict(item).items()
        }
        return replace(item, **fields | self._looks(item))

    def _labels(self, item: Record, field: str) -> dict[str, Label]:
        """Return the labels of the kind of name that a field holds."""
        if field == "labels" and isinstance(item, Grid):
            return self.parameters | self.axes
        if field in ("poi", "labels", "parameter", "x", "y"):
            return self.parameters
        if field == "name":
            return self.parameters if isinstance(item, Fitted | Part | Quantity) else self.channels
        return {"channel": self.channels, "sample": self.samples}.get(field, {})

    def _looks(self, item: Record) -> dict[str, Any]:
        """Return the other fields that a layout changes."""
        if isinstance(item, SampleStyle):
            sample = self.layout.samples.get(item.name, SampleLayout())
            colour = sample.color or sample.colour or item.colour
            return {"label": _label(sample.label, item.label), "colour": colour}
        if isinstance(item, ChannelYields):
            own = self.layout.channels.get(item.name, ChannelLayout())
            if own.edges and len(own.edges) != (count := len(item.data) + 1):
                raise InputError(f"channel {item.name!r} needs {count} edges, not {len(own.edges)}")
            texts = {"label": _label(own.label, item.label), "axis": _label(own.axis, item.axis)}
            return {**texts, "edges": own.edges or item.edges}
        if isinstance(item, UnfoldedSpectrum):
            label, title = (x.get(item.name) for x in (self.layout.axes, self.layout.parameters))
            return {"label": _label(label, item.label), "title": _label(title, item.title)}
        if isinstance(item, Component):
            return {"weights": {self.parameters.get(x, x): w for x, w in item.weights.items()}}
        if isinstance(item, RegionYield):
            channel = item.name if item.name in self.channels else item.name.rpartition("[")[0]
            if label := self.layout.channels.get(channel, ChannelLayout()).label:
                return {"label": joined(Label.of(label), item.name.removeprefix(channel))}
        return {}


def _label(written: str | None, default: str | None) -> str | None:
    return Label.of(written) if written else default


def _renamed(value: Any, labels: dict[str, Label]) -> Any:
    if labels and isinstance(value, list):
        return [_renamed(name, labels) for name in value]
    return labels.get(value, value) if isinstance(value, str) else value

"""A result as its layout shows it: a copy with labels in place of names."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from hepfit.results.labels import Label
from hepfit.results.layout import Layout


class Styleable(msgspec.Struct, frozen=True, kw_only=True):
    """A record that says what a layout does to it."""

    def _layout(self) -> Layout | None:
        """Return the layout with which it was made, if it keeps that."""
        return None

    def _labels(self, field: str, styler: "Styler") -> dict[str, Label]:
        """Return the labels of the kind of name that a field holds."""
        if field in ("poi", "labels", "parameter", "x", "y"):
            return styler.parameters
        if field in ("name", "channel"):
            return styler.channels
        return styler.samples if field == "sample" else {}

    def _looks(self, fields: dict[str, Any], styler: "Styler") -> dict[str, Any]:
        """Return the other fields that a layout changes, given the `fields` with their labels."""
        return {}


Shown = TypeVar("Shown", bound=Styleable)


def layout_of(result: Styleable) -> Layout:
    """Return the layout with which a result was made."""
    return result._layout() or Layout()


def styled(result: Shown, layout: Layout | None = None) -> Shown:
    """Apply a layout, by default the result's own. The copy is for showing, not for saving."""
    layout = layout or layout_of(result)
    return result if layout == Layout() else Styler(layout).restyle(result)


def label_or(written: str | None, default: str | None) -> str | None:
    """Return the label that a layout writes, if it does."""
    return Label.of(written) if written else default


class Styler:
    """Holds a layout's labels by the kind of name, and copies records with them."""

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
        if isinstance(item, list) and item and isinstance(item[0], Styleable):
            return [self.restyle(part) for part in item]
        if not isinstance(item, Styleable):
            return item
        fields = {
            field: self._renamed(self.restyle(value), item._labels(field, self))
            for field, value in asdict(item).items()
        }
        return replace(item, **fields | item._looks(fields, self))

    def _renamed(self, value: Any, labels: dict[str, Label]) -> Any:
        if labels and isinstance(value, list):
            return [self._renamed(name, labels) for name in value]
        if not isinstance(value, str):
            return value
        if labels is self.parameters:
            self.parameters_met.add(value)
        return labels.get(value, value)

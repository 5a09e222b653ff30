"""The bins that all the histograms of one channel of a `Builder` must have."""

from typing import Any

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.formats.histograms import Histogram, as_histogram
from hepfit.workspace import spec
from hepfit.workspace.templates import compact

# After templates with this many bins in all, which take 64 MB as lists, the rest are kept compact.
MOST_LISTED_BINS = 1_000_000
# Edges are the same if they differ by less than this share of the narrowest bin.
SAME_EDGE = 1e-4


class TemplateMaker:
    """Makes a `Builder`'s templates: as in pyhf at first, and compactly once the model is large."""

    def __init__(self) -> None:
        self.bins = 0

    def __call__(self, up: Floats, down: Floats, nominal: Floats) -> spec.Templates:
        self.bins += len(nominal)
        if self.bins > MOST_LISTED_BINS:
            return compact(up, down, nominal)
        return spec.Templates(up.tolist(), down.tolist())


class Binning:
    """A channel's axis: as given, or else as in the first of its histograms that has one."""

    def __init__(self, edges: Any, label: str | None, templates: TemplateMaker) -> None:
        self._edges = None if edges is None else np.asarray(edges, dtype=float).tolist()
        self._label, self.templates = label, templates
        self._first: Histogram | None = None

    @property
    def edges(self) -> list[float] | None:
        return self._edges or (self._first.edges if self._first else None)

    @property
    def label(self) -> str | None:
        return self._label or (self._first.label if self._first else None)

    def histogram(self, item: Any, where: str) -> Histogram:
        """Read a histogram, which must have the bins of the channel's others."""
        histogram = as_histogram(item, where)
        first = self._first = self._first or histogram
        histogram.check_binning(first, where)
        if histogram.edges and first.edges:
            margin = SAME_EDGE * np.diff(first.edges).min()
            if not np.allclose(histogram.edges, first.edges, rtol=0, atol=margin):
                raise InputError(f"{where} has other bin edges than the rest of its channel")
        self._first = first._replace(
            edges=first.edges or histogram.edges, label=first.label or histogram.label
        )
        return histogram

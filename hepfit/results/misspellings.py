"""The names in a layout that match nothing in the results that it is to label."""

from collections.abc import Collection, Iterator, Mapping

from hepfit.errors import unknown
from hepfit.results.base import Outcome
from hepfit.results.elsewhere import Elsewhere
from hepfit.results.grids import Grid
from hepfit.results.labels import Label
from hepfit.results.layout import Layout
from hepfit.results.styling import Styler
from hepfit.results.yields import Yields

# A name that is at least this similar to another, by difflib's measure, may be its misspelling.
SIMILAR = 0.6
UNUSED = "a label of the layout is not used"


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
    styler = Styler(layout)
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

"""Choose a channel's bins: by hand, or from its signal, its background and their MC errors."""

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_count
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.inference.api import limit
from hepfit.model.signal import cells_of, is_searched_for, is_signal, prefit_cells
from hepfit.names import matching
from hepfit.preparation.comparison import blind_model, reported
from hepfit.preparation.rebinning import Binning, rebinned
from hepfit.workspace.editing import uses
from hepfit.workspace.mc_errors import mc_errors
from hepfit.workspace.spec import (
    Channel,
    ShapeFactor,
    Workspace,
    place,
)

# The largest relative MC error of a bin's background, unless the user gives one. Those of D and F
# are TRExFitter's; at 20% a Gaussian constraint is still a fair stand-in for the Poisson one.
CAPS = {"D": math.inf, "F": 0.1, "best": 0.2}
BEST_BINS = 10
# Of the binnings whose expected limits lie this close to the lowest, the coarsest is taken.
AS_GOOD = 1.01
# The search for the best bins holds a number for every pair of edges.
MOST_BINS = 2000

_NUMBER = r"(\d{1,6}(?:\.\d*)?)"


class Spectrum(NamedTuple):
    """A channel's pre-fit yields, and the variance of its background from the simulation."""

    signal: Floats
    background: Floats
    variance: Floats

    @classmethod
    def of(cls, workspace: Workspace, channel: Channel) -> Self:
        model = blind_model(workspace)
        first = sum(item.bins for item in workspace.channels[: workspace.channels.index(channel)])
        bins = slice(first, first + channel.bins)
        cells, flags = prefit_cells(model)[bins], cells_of(model, partial(is_signal, model))[bins]
        variance = np.zeros(channel.bins)
        for index, sample in enumerate(channel.samples):
            if not flags[0, index]:  # a factor scales the errors with the yields
                total = sum(sample.data)
                factor = cells[:, index].sum() / total if total else 1.0
                variance += (factor * mc_errors(sample)) ** 2
        return cls(cells.sum(axis=1, where=flags), cells.sum(axis=1, where=~flags), variance)


def rebin(
    source: Source,
    bins: Binning | str | Mapping[str, Binning | str],
    *,
    mc_error: float | None = None,
) -> Workspace:
    """Merge bins. Yields and templates add up, and the errors of single bins in quadrature.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    bins
        How many bins to merge at a time, or the edges to keep, or a rule; or a mapping from
        patterns of channels to any of these. The edges of a channel that has none are 0, 1, 2 …
        The rules are TRExFitter's transformations, as "D:4,4" and "F:4,4" with z_s and z_b, and
        "best" or "best:8" for the lowest expected limit with at most 10, or 8, bins.
    mc_error
        For a rule, the largest relative MC error of a bin's background. By default it is 0.1 for F
        and 0.2 for best, and D has none.

    Returns
    -------
    Workspace
        Its `reading.notes` give the edges that a rule chose, and how far the expected result moved.

    Raises
    ------
    InputError
        If an edge does not exist, or channels that share a shapefactor would differ.

    Examples
    --------
    >>> hepfit.rebin("workspaces/search.json", {"signal_region": 4}).channels[2].bins
    2
    """
    workspace = checked(read(source))
    names = [channel.name for channel in workspace.channels]
    patterns = bins if isinstance(bins, Mapping) else {"*": bins}
    wanted = {
        name: own for key, own in patterns.items() for name in matching("channel", key, names)
    }
    rules = {name: own for name, own in wanted.items() if isinstance(own, str)}
    if mc_error is not None and not (rules and mc_error > 0):
        raise InputError("the cap on the MC error must be above 0, and needs a rule such as best")
    chosen = {name: own for name, own in wanted.items() if not isinstance(own, str)}
    changes = []
    for name, rule in rules.items():
        if name not in chosen:
            found = _automatic_edges(rebinned(workspace, chosen), name, rule, mc_error)
            chosen |= found
            for own, edges in found.items():
                changes.append(f"{own} has the edges {','.join(f'{edge:.10g}' for edge in edges)}")
    result = checked(rebinned(workspace, chosen))
    return reported(workspace, result, "; ".join(changes)) if rules else result


def _automatic_edges(
    workspace: Workspace, name: str, rule: str, cap: float | None
) -> dict[str, list[float]]:
    """Return the edges that a rule such as D:4,4 gives a channel, and those tied to it."""
    channel = next(item for item in workspace.channels if item.name == name)
    spectrum = Spectrum.of(workspace, channel)
    if found := re.fullmatch(rf"([DF]):{_NUMBER},{_NUMBER}", rule):
        transformation = transformation_d if found[1] == "D" else transformation_f
        z_signal, z_background = float(found[2]), float(found[3])
        if not z_signal + z_background:
            raise InputError(f"in {rule!r}, one of the two numbers must be above 0")
        cuts = transformation(spectrum, z_signal, z_background, cap or CAPS[found[1]])
    elif found := re.fullmatch(r"best(?::(\d{1,6}))?", rule):
        most = check_count("the number of bins", int(found[1] or BEST_BINS), 1, 100)
        cuts = _best(workspace, channel, spectrum, most, cap or CAPS["best"])
    else:
        raise InputError(
            f"{rule!r} is no rule for bins; write it like D:4,4, F:4,4, best or best:8"
        )
    return _edges(workspace, channel, cuts)


def _edges(workspace: Workspace, channel: Channel, cuts: list[int]) -> dict[str, list[float]]:
    """Channels that a shapefactor ties to this one, directly or not, are cut in the same places."""
    links = {(c.name, m.name) for c, _, m in uses(workspace) if isinstance(m, ShapeFactor)}
    tied = {channel.name}
    for _ in links:
        factors = {factor for name, factor in links if name in tied}
        tied |= {name for name, factor in links if factor in factors}
    return {
        item.name: [item.edges[index] if item.edges else float(index) for index in cuts]
        for item in workspace.channels
        if item.name in tied
    }


def _shares(values: Floats) -> Floats:
    return values / values.sum() if values.sum() > 0 else np.zeros(len(values))


def transformation_d(
    spectrum: Spectrum, z_signal: float, z_background: float, cap: float
) -> list[int]:
    """Give each bin Z = z_s s/S + z_b b/B of about 1, where S and B are the channel's sums."""
    z = z_signal * _shares(spectrum.signal) + z_background * _shares(spectrum.background)
    cuts = [len(z)]
    while stop := cuts[0]:
        start = _first_full(spectrum, stop, cap, lambda bins: z[bins].sum())
        over, under = z[start:stop].sum(), z[start + 1 : stop].sum()
        # TRExFitter stops one bin short if 1/Z is nearer to 1 there.
        is_nearer = over > 1 > under > 0 and 1 / under - 1 < 1 - 1 / over
        if is_nearer and _is_precise(spectrum, slice(start + 1, stop), cap):
            start += 1
        cuts.insert(0, start)
    is_extra = len(cuts) - 1 > z_signal + z_background + 0.01
    if len(cuts) > 2 and (is_extra or not _is_precise(spectrum, slice(0, cuts[1]), cap)):
        del cuts[1]
    return cuts


def transformation_f(
    spectrum: Spectrum, z_signal: float, z_background: float, cap: float
) -> list[int]:
    """Close a bin at √(z_b b/B) + √(z_s Σ s ln(1 + s/b)) > 1. The lowest joins its neighbour."""
    signal, background, _ = spectrum
    filled = (signal > 0) & (background > 0)
    ratios = np.divide(signal, background, out=np.zeros(len(signal)), where=filled)
    terms = np.array([z_background * _shares(background), z_signal * signal * np.log1p(ratios)])

    def z(bins: slice) -> float:
        return float(np.sqrt(terms[:, bins].sum(axis=1).clip(min=0)).sum())

    cuts = [len(signal)]
    while cuts[0]:
        cuts.insert(0, _first_full(spectrum, cuts[0], cap, z))
    if len(cuts) > 2:
        del cuts[1]
    return cuts


def _first_full(spectrum: Spectrum, stop: int, cap: float, z: Callable[[slice], float]) -> int:
    """Widen a bin downwards from `stop` until its Z exceeds 1, and return its lower edge."""
    for start in range(stop - 1, 0, -1):
        if z(bins := slice(start, stop)) > 1 and _is_precise(spectrum, bins, cap):
            return start
    return 0


def _is_precise(spectrum: Spectrum, bins: slice, cap: float) -> bool:
    error = math.sqrt(spectrum.variance[bins].sum())
    return math.isinf(cap) or bool(error < cap * spectrum.background[bins].sum())


def _best(
    workspace: Workspace, channel: Channel, spectrum: Spectrum, most: int, cap: float
) -> list[int]:
    """Take the most sensitive edges for each number of bins, and let the whole model choose."""
    if not is_searched_for(blind_model(workspace)):
        raise InputError(
            "the best bins are those of the lowest limit, which needs a signal strength"
        )
    if channel.role == "validation" or not spectrum.signal.any():  # its bins have no best
        return list(range(channel.bins + 1))
    if channel.bins > MOST_BINS:
        raise InputError(f"{place(channel)} has over {MOST_BINS} bins; merge some first")
    limits: list[tuple[list[int], float]] = []
    mu = 1.0
    for count in range(1, min(most, channel.bins) + 1):
        if (cuts := most_sensitive(spectrum, mu, count, cap)) is None:
            break
        model = blind_model(rebinned(workspace, _edges(workspace, channel, cuts)))
        try:
            median = limit(model, method="asymptotic").expected[2]
        except ComputationError:  # too few bins to tell the signal from a free factor
            continue
        if median:
            limits.append((cuts, mu := median))
    if not limits:
        raise InputError(
            f"no binning of {place(channel)} gives a limit with MC errors below {cap:.0%} of the "
            "background; raise --mc-error"
        )
    lowest = min(median for _, median in limits)
    return next(cuts for cuts, median in limits if median <= AS_GOOD * lowest)


def most_sensitive(spectrum: Spectrum, mu: float, count: int, cap: float) -> list[int] | None:
    """Return the `count` bins with the largest sum of q(μ) on the background's Asimov data.

    A bin's q is 2 (μs − b ln(1 + μs/b)), diluted by its MC error. The sum is maximised exactly, by
    dynamic programming. None if the cap allows no such bins.
    """
    running = (np.append(0.0, own.cumsum()) for own in spectrum)
    s, b, variance = (sums - sums[:, None] for sums in running)  # from one edge to another
    allowed = np.triu((b > 0) & (variance < (cap * b) ** 2) & (b + mu * s > 0), 1)
    s, b, variance = mu * s[allowed], b[allowed], variance[allowed]
    q = np.full(allowed.shape, -math.inf)
    q[allowed] = 2 * (s - b * np.log1p(s / b)) * b / (b + variance)
    totals, choices = q[0], []
    for _ in range(count - 1):
        extended = totals[:, None] + q
        totals = extended.max(axis=0)
        choices.append(extended.argmax(axis=0))
    if totals[-1] == -math.inf:
        return None
    cuts = [len(totals) - 1]
    for previous in reversed(choices):
        cuts.insert(0, int(previous[cuts[0]]))
    return [0, *cuts]

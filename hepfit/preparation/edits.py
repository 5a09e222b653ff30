"""Prepare a model. Each function takes what `load` takes, and leaves its input unchanged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import NEGLIGIBLE
from hepfit.errors import InputError, as_list, matching
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.model.model import Model
from hepfit.model.signal import cells_of, is_signal, is_strength, prefit_cells
from hepfit.preparation.binning import automatic_edges
from hepfit.preparation.combination import Sharing, combined
from hepfit.preparation.comparison import blind_model, compared, movement, reported
from hepfit.preparation.rebinning import Binning, rebinned, refit_settings
from hepfit.preparation.variations import pruned, symmetrized
from hepfit.results.hypotheses import Limit
from hepfit.results.intervals import Interval
from hepfit.workspace.editing import map_samples, times, transformed, uses
from hepfit.workspace.spec import NormFactor, Observation, Sample, Workspace


@dataclass(frozen=True, repr=False)
class Pruned:
    """A pruned workspace, with the number of modifiers removed and the results before and after.

    Those are limits, or intervals for a POI that has no limit, such as a mass.
    """

    workspace: Workspace
    removed: int
    before: Limit | Interval
    after: Limit | Interval

    def __repr__(self) -> str:
        return f"removed {self.removed} modifiers; {movement(self.before, self.after)}"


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
            found = automatic_edges(rebinned(workspace, chosen), name, rule, mc_error)
            chosen |= found
            for own, edges in found.items():
                changes.append(f"{own} has the edges {','.join(f'{edge:.10g}' for edge in edges)}")
    result = checked(rebinned(workspace, chosen))
    return reported(workspace, result, "; ".join(changes)) if rules else result


def symmetrize(source: Source, only: str | Sequence[str] = "*") -> Workspace:
    """Mirror the larger side of each one-sided variation, bin by bin.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    only
        Patterns of the parameters to change.

    Returns
    -------
    Workspace

    Raises
    ------
    InputError
        If a pattern matches no parameter.

    Examples
    --------
    >>> builder = hepfit.Builder(poi="")
    >>> _ = builder.channel("SR").sample("top", [100]).normsys("scale", 1.25, 1.1)
    >>> hepfit.symmetrize(builder).channels[0].samples[0].modifiers[0].data
    Factors(hi=1.25, lo=0.75)
    """
    workspace = checked(read(source))
    model = blind_model(workspace)
    patterns = as_list(only)
    names = {model.parameters[index].name for item in patterns for index in model.select(item)}
    result = checked(symmetrized(workspace, names))
    count = sum(old[2] != new[2] for old, new in zip(uses(workspace), uses(result), strict=True))
    return result.noting(f"{count} one-sided variations were symmetrised")


def prune(source: Source, threshold: float = 0.005) -> Pruned:
    """Remove the small variations, and say how far that moves the result.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    threshold
        A variation goes if, at ±1σ, it moves no bin of its sample by this share of the yield.

    Returns
    -------
    Pruned
        The `workspace`, the number `removed`, and the results `before` and `after`.

    Raises
    ------
    InputError
        If the threshold is not from 0 to 1.
    ComputationError
        If the POI has neither a limit nor an interval.

    Examples
    --------
    >>> pruned = hepfit.prune("workspaces/search.json", threshold=0.05)
    >>> pruned.removed > 0, round(pruned.after.observed / pruned.before.observed, 1)
    (True, 1.0)
    """
    if not 0 <= threshold < 1:
        raise InputError(f"the threshold is a share of the yield, from 0 to 1, not {threshold}")
    workspace = checked(read(source))
    result = pruned(workspace, threshold)
    removed = len(list(uses(workspace))) - len(list(uses(result)))
    before, after = compared(workspace, result)
    return Pruned(result, removed, before, after)


def rescale(source: Source, factor: float, *, scale_mc: bool = False) -> Workspace:
    """Project a model to `factor` times its luminosity. Relative uncertainties stay as they are.

    The data become the pre-fit background if the POI is a signal strength. Otherwise, as for a
    mass, they become the whole pre-fit expectation.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    factor
        The new luminosity over the old.
    scale_mc
        Let the uncertainties of single bins shrink, as if the simulated samples had grown alike.

    Returns
    -------
    Workspace

    Raises
    ------
    InputError
        If the factor is not positive, or an expected count is negative.

    Examples
    --------
    >>> model = hepfit.counting(signal=[10], background=[100])
    >>> hepfit.rescale(model.workspace, 3).observations[0].data
    [300.0]
    """
    if not 0 < factor < math.inf:
        raise InputError(f"the factor on the luminosity must be positive, not {factor}")
    factor = float(factor)
    errors = times(math.sqrt(factor) if scale_mc else factor)
    result = map_samples(checked(read(source)), lambda _, s: transformed(s, times(factor), errors))
    if scale_mc:
        result = refit_settings(result, [channel.name for channel in result.channels])
    model = blind_model(result)
    counts = iter(_expected_counts(model))
    observations = [
        Observation(item.name, [next(counts) for _ in range(item.bins)]) for item in result.channels
    ]
    what = "without signal" if is_strength(model) else "of all samples"
    note = f"the observations are now the pre-fit expectation {what}, and are no data"
    return replace(result, observations=observations).noting(note)


def _expected_counts(model: Model) -> list[float]:
    """Return the pre-fit rates. In a search they lack the signal that a factor can switch off."""
    is_search = is_strength(model)

    def is_present(sample: Sample) -> bool:
        scaled = any(isinstance(item, NormFactor) for item in sample.modifiers)
        return not (is_search and scaled and is_signal(model, sample))

    counts = prefit_cells(model).sum(axis=1, where=cells_of(model, is_present))
    if counts.min() < -NEGLIGIBLE:
        raise InputError(
            f"{model.bin_name(int(counts.argmin()))}: the expected rate is negative, so it cannot "
            "stand for data; merge that bin with a neighbour"
        )
    return list(np.where(counts > NEGLIGIBLE, counts, 0.0).tolist())


def combine(
    *sources: Source,
    poi: str | None = None,
    share: str | Sequence[str] | Mapping[str, str | Sequence[str]] = (),
    separate: str | Sequence[str] = (),
) -> Workspace:
    """Join workspaces. Parameters of the same name are shared, but for free background factors.

    Parameters
    ----------
    *sources
        Workspaces in any forms that `load` takes. The first measurement of each is used.
    poi
        The name of the one POI that theirs become; by default the first's.
    share
        Patterns of free factors to share too; or a mapping from the name of each shared parameter
        to the names that it has in the workspaces.
    separate
        Patterns of parameters to keep independent, although they have one name.

    Returns
    -------
    Workspace
        Its `reading.notes` list all that was shared, and what renamed.

    Raises
    ------
    InputError
        If there are fewer than two, or their POIs, or what `share` names, cannot be one.

    Examples
    --------
    >>> hepfit.combine("workspaces/search.json", "workspaces/two_bin.json")
    <hepfit.Workspace: 4 channels, 18 bins>
    """
    if len(sources) < 2:
        raise InputError("a combination needs at least two workspaces")
    groups = share if isinstance(share, Mapping) else dict.fromkeys(as_list(share), ())
    sharing = Sharing({name: as_list(own) for name, own in groups.items()}, as_list(separate))
    return checked(combined([checked(read(source)) for source in sources], poi, sharing))

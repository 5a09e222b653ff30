"""Prepare a model. Each function takes what `load` takes, and leaves its input unchanged."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from hepfit.errors import ComputationError, HepfitError, InputError, as_list
from hepfit.files import PathLike, check_not_input
from hepfit.formats.reading import Source, read
from hepfit.formats.to_pyhf import to_pyhf
from hepfit.formats.writing import checked, write
from hepfit.inference.api import limit
from hepfit.model.model import Model
from hepfit.model.options import Options
from hepfit.preparation.combination import combined
from hepfit.preparation.rebinning import Binning, rebinned, refit_settings
from hepfit.preparation.variations import pruned, symmetrized
from hepfit.results.hypotheses import Limit
from hepfit.workspace.editing import map_samples, times, transformed, uses
from hepfit.workspace.parameters import declare
from hepfit.workspace.spec import Observation, Workspace


@dataclass(frozen=True, repr=False)
class Pruned:
    """A pruned workspace, with the number of modifiers removed and the limits before and after."""

    workspace: Workspace
    removed: int
    before: Limit
    after: Limit

    def __repr__(self) -> str:
        return f"removed {self.removed} modifiers; {_movement(self.before, self.after)}"


def rebin(source: Source, bins: Binning | Mapping[str, Binning]) -> Workspace:
    """Merge bins: every `bins` of them, or up to the given edges, in all channels or by pattern.

    The edges of a channel that has none of its own are 0, 1, 2 …
    """
    return checked(
        rebinned(checked(read(source)), bins if isinstance(bins, Mapping) else {"*": bins})
    )


def symmetrize(source: Source, only: str | Sequence[str] = "*") -> Workspace:
    """Mirror the larger side of each one-sided variation, bin by bin."""
    workspace = checked(read(source))
    model = _blind_model(workspace)
    patterns = as_list(only)
    names = {model.parameters[index].name for item in patterns for index in model.select(item)}
    result = checked(symmetrized(workspace, names))
    count = sum(old[2] != new[2] for old, new in zip(uses(workspace), uses(result), strict=True))
    return result.noting(f"{count} one-sided variations were symmetrised")


def prune(source: Source, threshold: float = 0.005) -> Pruned:
    """Remove the variations that move no bin of their sample by this share, and compare limits."""
    if not 0 <= threshold < 1:
        raise InputError(f"the threshold is a share of the yield, from 0 to 1, not {threshold}")
    workspace = checked(read(source))
    result = pruned(workspace, threshold)
    removed = len(list(uses(workspace))) - len(list(uses(result)))
    return Pruned(result, removed, *_limits(workspace, result))


def rescale(source: Source, factor: float, *, scale_mc: bool = False) -> Workspace:
    """Project a model to `factor` times its luminosity. Its data become the expected background.

    Relative uncertainties stay as they are. With `scale_mc`, those of single bins shrink as if
    the simulated samples had grown alike.
    """
    if not 0 < factor < math.inf:
        raise InputError(f"the factor on the luminosity must be positive, not {factor}")
    factor = float(factor)
    errors = times(math.sqrt(factor) if scale_mc else factor)
    result = map_samples(checked(read(source)), lambda _, s: transformed(s, times(factor), errors))
    if scale_mc:
        result = refit_settings(result, [channel.name for channel in result.channels])
    model = _blind_model(result)
    theta = model.nominal.copy()
    if model.poi:
        theta[model.poi_index] = 0.0
    counts = iter(model.asimov(theta).counts[:, 0].tolist())
    observations = [
        Observation(item.name, [next(counts) for _ in range(item.bins)]) for item in result.channels
    ]
    note = "the observations are now the pre-fit expectation without signal, and are no data"
    return replace(result, observations=observations).noting(note)


def combine(*sources: Source, poi: str | None = None) -> Workspace:
    """Join workspaces of any formats. Their POIs become one, named `poi` or as the first's."""
    if len(sources) < 2:
        raise InputError("a combination needs at least two workspaces")
    return checked(combined([checked(read(source)) for source in sources], poi))


def convert(
    source: Source, path: PathLike, *, accept_changes: bool = False, native: bool = False
) -> list[str]:
    """Write pyhf JSON, and return what that changed.

    If it would change the likelihood, nothing is written without `accept_changes`. `native`
    writes hepfit's extension of the format, which holds any model exactly.
    """
    workspace = checked(read(source))
    check_not_input(path, workspace.reading.files)
    if native:
        return write(workspace, path, native=True)
    result, changes, obstacles, notes = to_pyhf(workspace)
    exact = "--native writes it exactly, for hepfit alone"
    if obstacles:
        raise InputError(f"pyhf JSON cannot hold this model: {'; '.join(obstacles)}. {exact}")
    if changes:
        with suppress(HepfitError):  # a model may have no limit to compare
            changes.append(_movement(*_limits(workspace, result)))
        if not accept_changes:
            lines = "".join(f"\n  - {change}" for change in changes)
            raise InputError(
                f"pyhf JSON cannot hold this model exactly, so nothing was written:{lines}\n"
                f"--accept-changes writes it so; {exact}"
            )
    return [*changes, *notes, *write(result, path)]


def _model(workspace: Workspace) -> Model:
    return Model.compile(workspace, Options(blind=not workspace.observations))


def _blind_model(workspace: Workspace) -> Model:
    """The POI of a background-only workspace comes with a patch, so it may be absent."""
    first = workspace.measurement()
    names = {name for item in declare(workspace, first) for name in (item.name, item.label)}
    if first.config.poi not in names:
        first = replace(first, config=replace(first.config, poi=""))
    return Model.compile(replace(workspace, measurements=[first]), Options(blind=True))


def _limits(before: Workspace, after: Workspace) -> tuple[Limit, Limit]:
    """The data of a measurement may be too far from the background; then both limits are blind."""
    with suppress(ComputationError):
        return limit(_model(before)), limit(_model(after))
    blind = Options(blind=True)
    return limit(Model.compile(before, blind)), limit(Model.compile(after, blind))


def _movement(before: Limit, after: Limit) -> str:
    pairs = {
        "the expected limit moves": (before.expected[2], after.expected[2]),
        "the observed one": (before.observed, after.observed),
    }
    return ", and ".join(
        f"{words} from {old:.4g} to {new:.4g} ({new / old - 1:+.2%})"
        for words, (old, new) in pairs.items()
        if old and new
    )

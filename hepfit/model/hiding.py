"""The counts that masks and blinding discard, before a model can keep them."""

from msgspec.structs import replace

from hepfit.model.options import Options
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.checks import observed_counts
from hepfit.workspace.masks import without_counts
from hepfit.workspace.spec import Workspace


def hidden_patterns(workspace: Workspace, options: Options) -> list[str]:
    """Return the patterns of the counts that are discarded."""
    blinded = Blinding(options.signal_region).patterns(workspace) if options.blind else []
    return [*options.mask, *blinded]


def read_counts(workspace: Workspace, options: Options) -> tuple[Workspace, list[float] | None]:
    """Return the workspace without what is hidden, and the counts, if any are known."""
    blinding = Blinding(options.signal_region)
    if options.blind and not (workspace.observations and blinding.open_channels(workspace)):
        return without_counts(replace(workspace, observations=[]), options.mask), None
    counts = observed_counts(without_counts(workspace, hidden_patterns(workspace, options)))
    return without_hidden(workspace, options), counts


def without_hidden(workspace: Workspace, options: Options) -> Workspace:
    """A channel with a blinded bin loses its observation, so that no 0 can pass for its count."""
    if not options.blind:
        return without_counts(workspace, options.mask)
    blinded = Blinding(options.signal_region).bins(workspace)
    kept = [item for item in workspace.observations if item.name not in blinded]
    return without_counts(replace(workspace, observations=kept), options.mask)

"""From a file to a model."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from hepfit.formats import pyhf_json
from hepfit.model.model import Model, Options


def load(
    workspace: pyhf_json.Source,
    *,
    measurement: str | None = None,
    patches: Sequence[pyhf_json.Patch] = (),
    poi: str | None = None,
    fix: str | Sequence[str] | Mapping[str, float | None] = (),
    bounds: Mapping[str, tuple[float, float]] | None = None,
    stat_only: bool = False,
    blind: bool = False,
    mask: str | Sequence[str] = (),
) -> Model:
    """Read, check and compile a workspace.

    Parameters
    ----------
    workspace
        A path to pyhf JSON (gzipped or not, "-" for standard input), a dict or a
        `pyhf.Workspace`.
    measurement
        The name of the measurement; the first by default.
    patches
        JSON patches to apply in order, each a path or a list of operations.
    poi
        The parameter of interest, in place of the measurement's.
    fix
        Patterns (with * and ?) of parameters to hold at their pre-fit values, or a mapping from
        patterns to values. A wildcard never fixes the POI.
    bounds
        A mapping from patterns to (lower, upper).
    stat_only
        Hold every constrained parameter at its pre-fit value. Free factors still float.
    blind
        Discard the observations unread. Pre-fit Asimov data take their place.
    mask
        Channels (with * and ?) or bins (as "SR[2]" or "SR[2:5]") to leave out of the likelihood.
        Their counts are discarded.
    """
    if not isinstance(fix, Mapping):
        fix = dict.fromkeys([fix] if isinstance(fix, str) else fix)
    if isinstance(patches, str):
        patches = [patches]
    masks = [mask] if isinstance(mask, str) else list(mask)
    options = Options(measurement, poi, dict(fix), dict(bounds or {}), stat_only, blind, masks)
    with _collector_paused():
        return Model(pyhf_json.read(workspace, patches, blind=blind), options)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsing makes many objects and no cycles; looking for cycles would double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()

"""From a file to a model."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from numpy.typing import ArrayLike

from hepfit.formats.pyhf_json import Patch
from hepfit.formats.reading import Source, read
from hepfit.model.model import Model, Options


def load(
    workspace: Source,
    *,
    measurement: str | None = None,
    patches: Sequence[Patch] = (),
    poi: str | None = None,
    fix: str | Sequence[str] | Mapping[str, float | None] = (),
    bounds: Mapping[str, tuple[float, float]] | None = None,
    stat_only: bool = False,
    blind: bool = False,
    mask: str | Sequence[str] = (),
    mass: float | None = None,
    per_signal: bool = False,
) -> Model:
    """Read, check and compile a workspace.

    Parameters
    ----------
    workspace
        A path ("-" for standard input) to pyhf JSON, HS3, HistFactory XML or a Combine datacard;
        a dict or a `pyhf.Workspace`; a `Builder` or a `Workspace`.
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
    mass
        The value of $MASS in a datacard.
    per_signal
        Give each signal of a datacard its own strength r_PROCESS, in place of the common r.
    """
    if not isinstance(fix, Mapping):
        fix = dict.fromkeys([fix] if isinstance(fix, str) else fix)
    masks = [mask] if isinstance(mask, str) else list(mask)
    options = Options(
        measurement, poi, dict(fix), dict(bounds or {}), stat_only, blind, masks, mass, per_signal
    )
    with collector_paused():
        content = read(
            workspace,
            measurement=measurement,
            patches=patches,
            blind=blind,
            mass=mass,
            per_signal=per_signal,
        )
        return Model(content, options)


def counting(
    signal: ArrayLike,
    background: ArrayLike,
    observed: ArrayLike | None = None,
    uncertainty: ArrayLike | None = None,
) -> Model:
    """Return the model of a counting experiment, with one bin or several.

    `uncertainty` is the background's, in events, and independent between bins. Without
    `observed` the model is blind.
    """
    from hepfit.formats.builder import Builder

    builder = Builder()
    channel = builder.channel("counts", observed)
    channel.sample("signal", signal).normfactor("mu")
    sample = channel.sample("background", background)
    if uncertainty is not None:
        sample.shapesys("background_uncertainty", uncertainty)
    return load(builder, blind=observed is None)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Parsing makes many objects and no cycles; looking for cycles would double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()

"""From a file to a model."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from numpy.typing import ArrayLike

from hepfit.formats.pyhf_json import Patch
from hepfit.formats.reading import Source, read_in_order
from hepfit.inference.control import compile_model
from hepfit.model.model import Model
from hepfit.model.options import Held, Options, Ranges
from hepfit.results.layout import LayoutSource
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.spec import Workspace


def load(
    workspace: Source,
    *,
    measurement: str | None = None,
    patches: Sequence[Patch] = (),
    poi: str | Sequence[str] | None = None,
    fix: Held = (),
    bounds: Ranges | None = None,
    stat_only: bool = False,
    blind: bool = False,
    mask: str | Sequence[str] = (),
    validation: str | Sequence[str] = (),
    signal_region: str | Sequence[str] = (),
    layout: LayoutSource = None,
    mass: float | None = None,
    per_signal: bool = False,
    map: str | Sequence[str] = (),
) -> Model:
    """Read, check and compile a workspace.

    Parameters
    ----------
    workspace
        A path ("-" for standard input) to pyhf JSON, HS3, HistFactory XML, a Combine datacard or a
        ROOT file with a RooWorkspace; a dict or a `pyhf.Workspace`; a `Builder` or a `Workspace`.
    measurement
        The name of the measurement; the first by default.
    patches
        JSON patches to apply in order, each a path or a list of operations.
    poi
        The parameters of interest, in place of the measurement's: names, or patterns with * and ?.
        A function that tests one takes the first, and the others float.
    fix
        Patterns (with * and ?) of parameters to hold at their pre-fit values, or a mapping from
        patterns to values. A wildcard never fixes the POI.
    bounds
        A mapping from patterns to (lower, upper), where None is no bound.
    stat_only
        Hold every constrained parameter at its pre-fit value. Free factors still float.
    blind
        Discard the counts of the signal regions unread; a fit to the control regions then predicts
        them. If no signal region is named, discard all, and use pre-fit Asimov data.
    mask
        Channels (with * and ?) or bins (as "SR[2]" or "SR[2:5]") to leave out of the likelihood.
        Their counts are discarded.
    validation
        Channels or bins, as for `mask`, to predict and to show with their data, but not to fit.
    signal_region
        Channels or bins, as for `mask`, in which the signal is sought. The other fitted ones are
        then control regions.
    layout
        A TOML file, or its content as a dict, with roles, POIs, groups, labels and colours.
    mass
        The value of $MASS in a datacard.
    per_signal
        Give each signal of a datacard its own strength r_PROCESS, in place of the common r.
    map
        Give processes their strengths as Combine's multiSignalModel does, each written as
        "BIN/PROCESS:NAME[START,LO,HI]" with a regular expression before the colon. The last match
        wins, 0 and 1 are constants, and the names become the POIs. "scalingData=FILE" reads the
        matrices of its interferenceModel instead.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the workspace or an option is wrong. The message names the place and the cause.

    Examples
    --------
    >>> hepfit.load("workspaces/control_region.json", fix={"lumi": 1.0})
    <hepfit.Model: 2 channels, 2 bins, 5 parameters, POI 'mu'>
    """
    return load_with(workspace, patches, Options.of(locals()))


def load_with(source: Source, patches: Sequence[Patch], options: Options) -> Model:
    """Do the work of `load`."""
    with collector_paused():
        return compile_model(read_with(source, patches, options), options)


def read_with(source: Source, patches: Sequence[Patch], options: Options) -> Workspace:
    """Read a workspace as the options ask."""
    return read_in_order(
        source,
        options.measurement,
        patches,
        blinding(options),
        options.mass,
        options.per_signal,
        options.map,
    )


def blinding(options: Options) -> Blinding | None:
    return Blinding(options.signal_region) if options.blind else None


def counting(
    signal: ArrayLike,
    background: ArrayLike,
    observed: ArrayLike | None = None,
    uncertainty: ArrayLike | None = None,
    *,
    covariance: ArrayLike | None = None,
    third_moments: ArrayLike | None = None,
) -> Model:
    """Return the model of a counting experiment, with one bin or several.

    Each count is Poisson, with the mean μ × signal + background. With a covariance this is a
    simplified likelihood (arXiv:1809.05548), whose background is a + bθ + cθ² for correlated unit
    Gaussians θ.

    Parameters
    ----------
    signal, background
        The expected events in each bin.
    observed
        The counts. Without them the model is blind.
    uncertainty
        The background's, in events, and independent between bins.
    covariance
        The background's, in events squared, in place of `uncertainty`.
    third_moments
        The background's third central moment in each bin. Without them c = 0.

    Returns
    -------
    Model
        Its channel is called "counts", and its POI "mu".

    Raises
    ------
    InputError
        If the lengths differ, a number is not finite, or no such model has these moments.

    Examples
    --------
    >>> hepfit.counting(signal=[6, 9], background=[50, 30], observed=[52, 27], uncertainty=[5, 4])
    <hepfit.Model: 1 channels, 2 bins, 3 parameters, POI 'mu'>
    """
    from hepfit.formats.simplified import counting_workspace

    numbers = signal, background, observed, uncertainty, covariance, third_moments
    return load(counting_workspace(*numbers), blind=observed is None)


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

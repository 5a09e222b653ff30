"""From a workspace to one unknown signal in each of its regions."""

from collections.abc import Sequence
from dataclasses import replace

from hepfit.errors import as_list
from hepfit.formats import pyhf_json
from hepfit.formats.reading import Source
from hepfit.grid_loading.kept import Kept
from hepfit.loading import read_with
from hepfit.model.options import Held, Options, Ranges
from hepfit.model.roles import Roles, with_marks
from hepfit.results.layout import LayoutSource
from hepfit.results.notes import Note
from hepfit.studies.grids.regions import POI, choose_regions, poi_names, with_signal, without_signal
from hepfit.studies.grids.signals import Loader, Signal, Signals
from hepfit.workspace.checks import check_model


def load_regions(
    workspace: Source,
    regions: str | Sequence[str] = (),
    *,
    measurement: str | None = None,
    patches: Sequence[pyhf_json.Patch] = (),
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
) -> Signals:
    """Read a workspace for `visible`, with an unknown signal in each of the regions in turn.

    While one region is tested the others are masked, and the remaining channels are control
    regions. The workspace's own signal, if any, is taken out.

    Parameters
    ----------
    workspace
        Anything that `load` reads.
    regions
        Channels with one bin, or bins such as "SR[2]", with * and ?. By default they are the
        bins of the signal regions, or the one bin that has signal.
    measurement, patches, poi, fix, bounds, stat_only, mass, per_signal, map
        As in `load`.
    blind, mask, validation, signal_region, layout
        As in `load`.

    Returns
    -------
    Signals
        One point for each region, whose parameter of interest is its number of signal events.

    Raises
    ------
    InputError
        If a region is unknown or has several bins, or the POI is more than a factor on the signal.

    Examples
    --------
    >>> hepfit.load_regions("workspaces/two_masses.json", ["soft", "medium", "hard"])
    <hepfit signals: 3 points in region>
    """
    options = Options.of(locals())
    content = with_marks(read_with(workspace, patches, options), options.layout)
    check_model(content)
    chosen, roles = content.measurement(measurement), Roles.of(content, options)
    pois = poi_names(content, chosen, options.poi or chosen.config.pois)
    bins = choose_regions(content, as_list(regions), pois, roles)
    background, removed = without_signal(content, chosen, pois)
    options = replace(options, per_signal=False, map=())  # they have been applied
    if roles.signal.any():
        options = options.adding(signal_region=[region.name for region in bins])
    points = []
    for region in bins:
        tested, masks = with_signal(background, region, bins, roles)
        own = options.adding(poi=POI, mask=masks)
        points.append(Signal(region.name, [region.name], Loader(Kept(tested), own)))
    notes = [Note(f"the signal was taken out: {', '.join(removed)}", "input")] if removed else []
    return Signals(["region"], [""], points, notes, content.reading.files)

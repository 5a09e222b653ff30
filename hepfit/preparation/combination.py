"""Join workspaces into one likelihood."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from hepfit.errors import InputError, listed
from hepfit.workspace.editing import map_modifiers, map_settings, rename_parameters, uses
from hepfit.workspace.parameters import REACH, Parameter, declare
from hepfit.workspace.spec import (
    NATIVE,
    Config,
    Lumi,
    MCStat,
    Measurement,
    NormFactor,
    Reading,
    Setting,
    Workspace,
)

_UNIT_GAUSSIAN = {str(kind.__struct_config__.tag) for kind in REACH}

Bounds = list[tuple[float, float]]  # of each parameter of one name


def combined(workspaces: Sequence[Workspace], poi: str | None) -> Workspace:
    """Join the first measurements. The POIs become one, and equal names are one parameter."""
    poi = poi or workspaces[0].measurement().config.poi
    counts = Counter(channel.name for item in workspaces for channel in item.channels)
    known: dict[str, Parameter] = {}
    parts, notes = [], []
    for number, workspace in enumerate(workspaces, 1):
        workspace = replace(workspace, measurements=workspace.measurements[:1])
        if any(counts[channel.name] > 1 for channel in workspace.channels):
            workspace = _with_prefix(workspace, f"ws{number}_")
            notes.append(
                f"channel names clash, so those of workspace {number} start with ws{number}_"
            )
        workspace = _with_poi(workspace, poi, number, notes)
        workspace = _kept_apart(workspace, known, number, notes)
        own = {item.name: item for item in declare(workspace, workspace.measurement())}
        if shared := sorted(own.keys() & known.keys() - {poi}):
            notes.append(f"workspace {number} shares {listed(shared)} with those before it")
        known = own | known
        parts.append(workspace)
    others = [name for part in parts for name in part.measurement().config.other_pois]
    groups: dict[str, list[str]] = {}
    for name, members in (pair for part in parts for pair in part.groups.items()):
        groups[name] = list(dict.fromkeys([*groups.get(name, ()), *members]))
    return Workspace(
        [channel for part in parts for channel in part.channels],
        [Measurement("combination", Config.of([poi, *others], _settings(parts)))],
        [o for p in parts for o in p.observations if o.name in {c.name for c in p.channels}],
        NATIVE,
        groups,
        Reading([name for part in parts for name in part.reading.files]),
    ).noting(*(note for part in parts for note in part.reading.notes), *notes)


def _with_prefix(workspace: Workspace, prefix: str) -> Workspace:
    return replace(
        workspace,
        channels=[replace(item, name=prefix + item.name) for item in workspace.channels],
        observations=[replace(item, name=prefix + item.name) for item in workspace.observations],
    )


def _with_poi(workspace: Workspace, poi: str, number: int, notes: list[str]) -> Workspace:
    own = workspace.measurement().config.poi
    if own in ("", poi):
        return workspace
    if any(item.name == poi for item in declare(workspace, workspace.measurement())):
        raise InputError(
            f"workspace {number} has a {poi!r} that is not its POI; name another --poi"
        )
    notes.append(f"the POI {own!r} of workspace {number} is now {poi!r}")
    return rename_parameters(workspace, {own: poi})


def _kept_apart(
    workspace: Workspace, known: dict[str, Parameter], number: int, notes: list[str]
) -> Workspace:
    """Rename the parameters that have an earlier one's name, but cannot be the same."""
    new = {
        item.name: f"ws{number}_{item.name}"
        for *_, item in uses(workspace)
        if type(item) is MCStat and number > 1
    }
    for item in declare(workspace, workspace.measurement()):
        if item.name in known and item.kind != "mcstat" and not _are_alike(item, known[item.name]):
            new[item.name] = f"ws{number}_{item.name}"
            if item.kind not in ("staterror", "shapesys"):
                notes.append(
                    f"{item.name!r} of workspace {number} has another type or constraint than "
                    f"before, so it stays independent, as {new[item.name]!r}"
                )
    workspace = rename_parameters(workspace, new)
    if "lumi" not in new or not any(type(item) is Lumi for *_, item in uses(workspace)):
        return workspace
    # pyhf allows a lumi no other name, so it becomes a factor with the same constraint.
    workspace = map_modifiers(workspace, lambda _, m: NormFactor(m.name) if type(m) is Lumi else m)
    return map_settings(
        workspace,
        lambda item: (
            replace(item, constraint="gaussian", auxdata=item.auxdata or [1.0])
            if item.name == new["lumi"]
            else item
        ),
    )


def _are_alike(first: Parameter, second: Parameter) -> bool:
    if "staterror" in (first.kind, second.kind) or "shapesys" in (first.kind, second.kind):
        return False
    kinds = {*first.kind.split("+"), *second.kind.split("+")}
    return (
        len(kinds) == 1 or kinds <= _UNIT_GAUSSIAN or kinds == {"normfactor", "formula"}
    ) and all(
        getattr(first, key) == getattr(second, key)
        for key in ("constraint", "auxdata", "width", "width_below", "spread")
    )


def _settings(parts: Sequence[Workspace]) -> list[Setting]:
    """The first workspace with a parameter sets it up, but all must agree on what is fixed.

    A nuisance parameter obeys the bounds that any of them gives it.
    """
    bounds: dict[str, Bounds] = {}
    settings: dict[str, Setting | None] = {}
    held: dict[str, float | None] = {}
    for part in parts:
        parameters = declare(part, part.measurement())
        for item in parameters:
            state = item.nominal if item.fixed else None
            if (
                held.setdefault(item.label, state) != state
                and item.name not in part.measurement().config.pois
            ):
                raise InputError(
                    f"the workspaces disagree on whether, or where, {item.name!r} is fixed"
                )
        own = {item.name: item for item in part.measurement().config.parameters}
        for name, group in groupby(parameters, lambda item: item.name):
            ranges, setting = [item.bounds for item in group], own.get(name)
            if name not in settings:
                settings[name], bounds[name] = setting, ranges
            elif setting and setting.bounds and name not in part.measurement().config.pois:
                bounds[name] = _overlap(name, bounds[name], ranges)
                settings[name] = replace(settings[name] or Setting(name), bounds=bounds[name])
    return [item for item in settings.values() if item]


def _overlap(name: str, first: Bounds, second: Bounds) -> Bounds:
    pairs = zip(first, second, strict=False)  # `checked` refuses different numbers of bins
    common = [(max(one[0], other[0]), min(one[1], other[1])) for one, other in pairs]
    if any(lower > upper for lower, upper in common):
        raise InputError(f"the workspaces give {name!r} bounds that have no value in common")
    return common

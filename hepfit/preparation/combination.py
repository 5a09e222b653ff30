"""Join workspaces into one likelihood."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from hepfit.errors import InputError, as_list, listed
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.names import matches, matching, unused
from hepfit.preparation.sharing import are_alike, by_name, renamed
from hepfit.workspace import moments
from hepfit.workspace.editing import (
    parameter_names,
    rename_parameters,
    uses,
)
from hepfit.workspace.masks import channels_with, with_role
from hepfit.workspace.parameters import DATUM, UNIFORM_KINDS, Parameter, declare
from hepfit.workspace.spec import (
    NATIVE,
    Config,
    FormulaConstraint,
    MCStat,
    Measurement,
    Reading,
    Setting,
    Workspace,
)

Bounds = list[tuple[float, float]]  # of each parameter of one name

# How the names begin that an earlier combination gave to parameters which it kept apart.
KEPT_APART = re.compile(r"ws\d+_")


class Sharing(NamedTuple):
    """What the user says of the parameters, beyond what their names say."""

    together: dict[str, list[str]]  # a name with its other names, or a pattern with none
    separate: list[str]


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
    return checked(_combined([checked(read(source)) for source in sources], poi, sharing))


def _combined(workspaces: Sequence[Workspace], poi: str | None, sharing: Sharing) -> Workspace:
    """Join the first measurements. The POIs become one, and equal names are one parameter."""
    _check_names(workspaces, sharing)
    poi = poi or workspaces[0].measurement().config.poi
    counts = Counter(channel.name for item in workspaces for channel in item.channels)
    has_roles = any(channels_with(item, "signal") for item in workspaces)
    known: dict[str, Parameter] = {}
    free: set[str] = set()
    parts, notes = [], []
    for number, workspace in enumerate(workspaces, 1):
        workspace = replace(workspace, measurements=workspace.measurements[:1])
        taken = {*counts, *known, *by_name(workspace), *sharing.together, poi}
        prefix = _prefix(workspace, number, taken)
        if any(counts[channel.name] > 1 for channel in workspace.channels):
            workspace = _with_prefix(workspace, prefix)
            notes.append(f"channel names clash, so those of workspace {number} start with {prefix}")
        if has_roles and not channels_with(workspace, "signal"):
            workspace = _all_signal(workspace, number, notes)
        workspace = _with_poi(workspace, poi, number, notes)
        workspace = _with_shared_names(workspace, sharing, number, notes)
        free |= _background_factors(workspace)
        apart = _kept_apart(workspace, known, free, sharing, number)
        workspace = renamed(workspace, {name: prefix + name for name in apart})
        notes += [
            f"{name!r} of workspace {number} {reason}, so it stays independent, "
            f"as {prefix + name!r}"
            for name, reason in apart.items()
            if reason
        ]
        own = by_name(workspace)
        if shared := sorted(own.keys() & known.keys() - {poi}):
            notes.append(f"workspace {number} shares with those before it: {', '.join(shared)}")
        known = own | known
        parts.append(workspace)
    others = [name for part in parts for name in part.measurement().config.other_pois]
    spectra = {item.name: item for part in reversed(parts) for item in part.measurement().spectra}
    groups: dict[str, list[str]] = {}
    for name, members in (pair for part in parts for pair in part.groups.items()):
        groups[name] = list(dict.fromkeys([*groups.get(name, ()), *members]))
    return Workspace(
        [channel for part in parts for channel in part.channels],
        [
            Measurement(
                "combination",
                Config.of([poi, *others], _settings(parts)),
                _constraints(parts),
                list(spectra.values()),
            )
        ],
        [o for p in parts for o in p.observations if o.name in {c.name for c in p.channels}],
        NATIVE,
        groups,
        Reading([name for part in parts for name in part.reading.files]),
    ).noting(*(note for part in parts for note in part.reading.notes), *notes)


def _prefix(workspace: Workspace, number: int, taken: set[str]) -> str:
    """Return "ws2_", repeated until it makes no name that is `taken`, as by another combination."""
    names = [*by_name(workspace), *(channel.name for channel in workspace.channels)]
    prefix = f"ws{number}_"
    while any(prefix + name in taken for name in names):
        prefix += f"ws{number}_"
    return prefix


def _with_prefix(workspace: Workspace, prefix: str) -> Workspace:
    return replace(
        workspace,
        channels=[replace(item, name=prefix + item.name) for item in workspace.channels],
        observations=[replace(item, name=prefix + item.name) for item in workspace.observations],
    )


def _all_signal(workspace: Workspace, number: int, notes: list[str]) -> Workspace:
    """Beside another's signal regions, a channel without a role would no longer be blinded."""
    if names := [channel.name for channel in workspace.channels if channel.role is None]:
        notes.append(
            f"workspace {number} names no signal region, so {listed(names)} get that role, and "
            "--blind still hides them"
        )
    return with_role(workspace, names, "signal")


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


def _check_names(workspaces: Sequence[Workspace], sharing: Sharing) -> None:
    owners = [by_name(workspace) for workspace in workspaces]
    names = sorted({name for own in owners for name in own})
    for pattern in sharing.separate:
        matching("parameter", pattern, names)
    for new, olds in sharing.together.items():
        found = {name for old in olds or [new] for name in matching("parameter", old, names)}
        if sum(not (found | {new}).isdisjoint(own) for own in owners) < 2:
            raise InputError(f"cannot share {new!r}: only one of the workspaces has it")


def _with_shared_names(
    workspace: Workspace, sharing: Sharing, number: int, notes: list[str]
) -> Workspace:
    names = by_name(workspace)
    new: dict[str, str] = {}
    for name, olds in sharing.together.items():
        own = [x for x in names if olds and (x == name or any(matches(x, old) for old in olds))]
        if len(own) > 1:
            raise InputError(
                f"{name!r} would stand for {listed(own)} in workspace {number}; to make those one, "
                "use `hepfit edit --rename`"
            )
        new |= {old: name for old in own if old != name}
    notes += [f"{old!r} of workspace {number} is now {name!r}" for old, name in new.items()]
    return renamed(workspace, new)


def _kept_apart(
    workspace: Workspace, known: dict[str, Parameter], free: set[str], sharing: Sharing, number: int
) -> dict[str, str]:
    """Return the names that an earlier workspace has too, but that are not to be shared.

    Each has its reason, which is empty for the errors of single bins and of simplified likelihoods:
    those are never shared.
    """
    apart = {item.name: "" for *_, item in uses(workspace) if type(item) is MCStat and number > 1}
    for name, item in by_name(workspace).items():
        if name not in known or item.kind == "mcstat":
            continue
        is_poi = name in workspace.measurement().config.pois
        is_wanted = is_poi or any(matches(name, pattern) for pattern in sharing.together)
        if not is_poi and any(matches(name, pattern) for pattern in sharing.separate):
            apart[name] = "is to be separate"
        elif not are_alike(item, known[name]):
            apart[name] = "has another type or constraint than before"
            if name in sharing.together:
                raise InputError(f"cannot share {name!r}: in workspace {number} it {apart[name]}")
        elif name in free and not (is_wanted or (item.fixed and known[name].fixed)):
            apart[name] = "is a free background factor, which only --share makes common"
        elif KEPT_APART.match(name) and not is_wanted:
            apart[name] = "has its name from an earlier combination"
        if item.kind in ("staterror", "shapesys") or name.startswith(moments.PREFIX):
            apart[name] = ""
    return apart


def _background_factors(workspace: Workspace) -> set[str]:
    """Return the parameters without a constraint that act on a sample which is no signal."""
    pois, names = set(workspace.measurement().config.pois), set()
    for sample in (item for channel in workspace.channels for item in channel.samples):
        own = {name for item in sample.modifiers for name in parameter_names(item)}
        if not (sample.signal or own & pois):
            names |= own
    return names & {
        name
        for name, item in by_name(workspace).items()
        if not item.constraint and item.kind not in UNIFORM_KINDS
    }


def _settings(parts: Sequence[Workspace]) -> list[Setting]:
    """The first workspace with a parameter sets it up, but all must agree on what is fixed.

    A nuisance parameter obeys the bounds that any of them gives it.
    """
    bounds: dict[str, Bounds] = {}
    settings: dict[str, Setting | None] = {}
    held: dict[str, float | None] = {}
    for part in parts:
        parameters = [item for item in declare(part, part.measurement()) if item.kind != DATUM]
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


def _constraints(parts: Sequence[Workspace]) -> list[FormulaConstraint]:
    """A constraint that several workspaces have alike counts once, as a shared parameter's does."""
    found: dict[str, FormulaConstraint] = {}
    for number, part in enumerate(parts, 1):
        for item in part.measurement().constraints:
            if found.setdefault(item.name, item) != item:
                name = unused(f"ws{number}_{item.name}", found)
                found[name] = replace(item, name=name)
    return list(found.values())

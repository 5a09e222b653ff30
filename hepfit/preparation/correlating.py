"""Change which variations move together: rename parameters, or split them."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from msgspec.structs import replace

from hepfit.errors import InputError, as_list, check_choice, listed
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.preparation.comparison import blind_model, reported
from hepfit.preparation.sharing import are_alike, by_name, lumi_as_factor, renamed
from hepfit.workspace.editing import (
    formula_parameters,
    map_samples,
    parameter_names,
    rename_parameters,
    uses,
)
from hepfit.workspace.formulas import names_in
from hepfit.workspace.parameters import REACH
from hepfit.workspace.spec import (
    Channel,
    Factors,
    HistoSys,
    LogNormal,
    Modifier,
    NormSys,
    Sample,
    Templated,
    Workspace,
)
from hepfit.workspace.templates import in_every_bin

Division = Literal["channel", "sample", "shape"]

# A variation below this share of a yield is rounding.
ROUNDING = 1e-9


def rename(source: Source, names: Mapping[str, str]) -> Workspace:
    """Rename parameters. Those that end with one name become one, and so are fully correlated.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    names
        A mapping from old names to new ones.

    Returns
    -------
    Workspace
        Its `reading.notes` say what became one, and how far the expected result moved.

    Raises
    ------
    InputError
        If a name is unknown, or parameters that would become one differ in type or constraint.

    Examples
    --------
    >>> hepfit.load(hepfit.rename("workspaces/two_bin.json", {"mu": "r"})).poi
    'r'
    """
    workspace = checked(read(source))
    known = by_name(workspace)
    for old, new in names.items():
        check_choice("parameter", old, known)
        if not (isinstance(new, str) and new):
            raise InputError(f"the new name of {old!r} must be some text, not {new!r}")
    joined: dict[str, list[str]] = {}
    for name in sorted(known, key=lambda name: name in names):  # what keeps its name leads
        joined.setdefault(names.get(name, name), []).append(name)
    joined = {new: olds for new, olds in joined.items() if len(olds) > 1}
    for first, *others in joined.values():
        for other in (name for name in others if not are_alike(known[first], known[name])):
            raise InputError(f"{first!r} and {other!r} differ in type or constraint")
    result = checked(renamed(workspace, names, [x for _, *rest in joined.values() for x in rest]))
    if not joined:
        return result.noting(f"renamed {listed([f'{x} to {y}' for x, y in names.items()])}")
    what = "; ".join(f"{', '.join(olds)} are now one, {new}" for new, olds in joined.items())
    return reported(workspace, result, what)


def decorrelate(source: Source, only: str | Sequence[str], by: Division = "channel") -> Workspace:
    """Split parameters into independent ones, each with the constraint of the whole.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    only
        Patterns of the parameters to split. A wildcard matches only those that have a constraint
        and act on whole samples.
    by
        "channel" gives NAME_CHANNEL, and "sample" NAME_SAMPLE. "shape" gives NAME_norm for the
        change of each sample's sum in a channel, and NAME_shape for the rest.

    Returns
    -------
    Workspace
        Its `reading.notes` name the parts, and say how far the expected result moved.

    Raises
    ------
    InputError
        If a pattern matches no parameter that can be split so, or a new name is taken.

    Examples
    --------
    >>> split = hepfit.decorrelate("workspaces/control_region.json", "lumi", by="sample")
    >>> "lumi_signal" in hepfit.load(split).labels
    True
    """
    check_choice("division", by, get_args(Division))
    result = workspace = checked(read(source))
    changes = []
    for name in _divisible(workspace, as_list(only), by):
        result, parts = _divided(lumi_as_factor(result) if name == "lumi" else result, name, by)
        changes.append(f"{name} into {', '.join(parts)}")
    return reported(workspace, checked(result), f"split {'; '.join(changes)}")


def _divisible(workspace: Workspace, patterns: Sequence[str], by: Division) -> list[str]:
    model, names = blind_model(workspace), []
    unfit = {model.parameters[index].name for index in model.poi_indices}
    unfit |= {x.name for x in model.parameters if x.kind in ("staterror", "shapesys", "mcstat")}
    if by == "shape":
        unfit |= {item.name for *_, item in uses(workspace) if type(item) not in REACH}
        unfit |= formula_parameters(workspace)
    for pattern in patterns:
        found = [model.parameters[index] for index in model.select(pattern)]
        own = [x.name for x in found if x.name not in unfit and (x.constraint or x.name == pattern)]
        if not own:
            raise InputError(f"{pattern!r} matches no nuisance parameter that can be split by {by}")
        names += own
    return list(dict.fromkeys(names))


def _divided(workspace: Workspace, name: str, by: Division) -> tuple[Workspace, list[str]]:
    """Return the workspace with one parameter split, and the names of its parts."""
    parts: dict[str, None] = {}

    def changed(channel: Channel, sample: Sample) -> Sample:
        if not any(name in parameter_names(item) for item in sample.modifiers):
            return sample
        if by == "shape":
            own = _shape_and_norm(sample, name)
            parts.update(dict.fromkeys(item.name for item in own))
            return replace(
                sample, modifiers=[*(x for x in sample.modifiers if x.name != name), *own]
            )
        parts[part := f"{name}_{channel.name if by == 'channel' else sample.name}"] = None
        alone = Workspace([replace(channel, samples=[sample])], [])
        return rename_parameters(alone, {name: part}).channels[0].samples[0]

    constraints = (own for item in workspace.measurements for own in item.constraints)
    if any(x.partition("[")[0] == name for own in constraints for x in names_in(own.formula)):
        raise InputError(f"cannot split {name!r}: a constraint on a formula names it")
    result = map_samples(workspace, changed)
    for taken in sorted(parts.keys() & by_name(workspace).keys()):
        raise InputError(f"cannot split {name!r}: the name {taken!r} is taken; rename that first")

    def copies(old: str) -> list[str]:
        return list(parts) if old == name else [old]

    measurements = []
    for item in result.measurements:
        settings = [replace(x, name=new) for x in item.config.parameters for new in copies(x.name)]
        measurements.append(replace(item, config=replace(item.config, parameters=settings)))
    groups = {key: [new for x in own for new in copies(x)] for key, own in result.groups.items()}
    return replace(result, measurements=measurements, groups=groups), list(parts)


def _shape_and_norm(sample: Sample, name: str) -> list[Modifier]:
    """Return the parts of a variation. Together, at ±1σ, they give the yields that it gave."""
    parts: list[Modifier] = []
    kind: type[NormSys | LogNormal] = NormSys
    up = down = 1.0
    for item in (in_every_bin(x, sample) for x in sample.modifiers if x.name == name):
        if isinstance(item, NormSys | LogNormal):
            kind, up, down = type(item), up * item.data.hi, down * item.data.lo
            continue
        assert isinstance(item, Templated)
        sides, total = (item.data.hi_data, item.data.lo_data), sum(sample.data)
        factors = [sum(side) / total if sum(side) * total > 0 else 1.0 for side in sides]
        hi, lo = ([y / factor for y in side] for side, factor in zip(sides, factors, strict=True))
        scale = 1.0
        if not isinstance(item, HistoSys):  # Combine's areas are interpolated as an lnN is
            kind, scale = LogNormal, item.data.scale
        up, down = up * factors[0] ** scale, down * factors[1] ** scale
        pairs = zip([*hi, *lo], 2 * list(sample.data), strict=True)
        if any(abs(y - nominal) > ROUNDING * abs(nominal) for y, nominal in pairs):
            data = replace(item.data, hi_data=hi, lo_data=lo)
            parts.append(replace(item, name=f"{name}_shape", data=data))
    if max(abs(up - 1), abs(down - 1)) > ROUNDING:
        parts.append(kind(f"{name}_norm", Factors(up, down)))
    return parts

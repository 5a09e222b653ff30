"""Which parameters can be one, and how they take another name."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from hepfit.workspace.editing import map_modifiers, map_settings, rename_parameters, uses
from hepfit.workspace.parameters import DATUM, REACH, Parameter, declare
from hepfit.workspace.spec import Lumi, NormFactor, Workspace

_UNIT_GAUSSIAN = {str(kind.__struct_config__.tag) for kind in REACH}


def by_name(workspace: Workspace) -> dict[str, Parameter]:
    """Return one parameter of each name, as the first measurement has it."""
    declared = declare(workspace, workspace.measurement())
    return {item.name: item for item in declared if item.kind != DATUM}


def are_alike(first: Parameter, second: Parameter) -> bool:
    """Say whether two parameters have types and constraints that let them be one."""
    kinds = {*first.kind.split("+"), *second.kind.split("+")}
    if kinds & {"staterror", "shapesys", "mcstat"}:
        return False
    return (
        len(kinds) == 1 or kinds <= _UNIT_GAUSSIAN or kinds == {"normfactor", "formula"}
    ) and all(
        getattr(first, key) == getattr(second, key)
        for key in ("constraint", "auxdata", "width", "width_below", "spread")
    )


def renamed(
    workspace: Workspace, new: Mapping[str, str], following: Collection[str] = ()
) -> Workspace:
    """Rename parameters. Those `following` join another, whose settings then hold for them."""
    if new.get("lumi", "lumi") != "lumi":
        workspace = lumi_as_factor(workspace)
    kept = map_settings(workspace, lambda item: None if item.name in following else item)
    return rename_parameters(kept, new)


def lumi_as_factor(workspace: Workspace) -> Workspace:
    """pyhf allows a lumi no other name, so it becomes a factor with the same constraint."""
    if not any(type(item) is Lumi for *_, item in uses(workspace)):
        return workspace
    workspace = map_modifiers(workspace, lambda _, m: NormFactor(m.name) if type(m) is Lumi else m)
    return map_settings(
        workspace,
        lambda item: (
            replace(item, constraint="gaussian", auxdata=item.auxdata or [1.0])
            if item.name == "lumi"
            else item
        ),
    )

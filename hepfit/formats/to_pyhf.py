"""Express a workspace in pyhf's terms, and say what that changes."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hepfit.errors import listed
from hepfit.workspace import formulas, spec
from hepfit.workspace.calculus import Operation
from hepfit.workspace.editing import (
    map_modifiers,
    map_samples,
    map_settings,
    parameter_names,
    rename_parameters,
    times,
    transformed,
    uses,
)
from hepfit.workspace.factors import initial_factor, initial_values
from hepfit.workspace.masks import channels_with, unobserved
from hepfit.workspace.morphs import area_factors, unit_templates
from hepfit.workspace.spec import Channel, Modifier, Sample, Setting, Workspace
from hepfit.workspace.templates import in_every_bin

# A Gaussian may reach below 0, where a normsys cannot follow.
LEAST_FACTOR = 0.01
# A free factor that starts above this may well need more than pyhf's default range.
LARGE_START = 2.0

_CHANGES = {
    "lnN": "lnN becomes normsys, which interpolates differently within one standard deviation",
    "lnU": "lnU becomes normsys, which has a Gaussian constraint",
    "shape": "shape becomes histosys and normsys, with no floor under the yields",
    "shapeU": "shapeU becomes histosys and normsys, which have a Gaussian constraint",
    "shapeN": "shapeN becomes histosys and normsys, which interpolate yields, not logarithms",
    "mcstat": "autoMCStats becomes staterror: one factor per bin, whose width is fixed",
    "formula": "a formula is replaced by its initial value",
    "factor": "a constrained factor becomes a normsys",
    "constraint": "a constraint becomes pyhf's default",
    "floor": "a sample that stops at 0, as in ROOT, may become negative",
}


class Translation(NamedTuple):
    workspace: Workspace
    changes: list[str]  # to the likelihood
    obstacles: list[str]  # what has no approximation at all
    notes: list[str]
    priors: list[str]  # what changes in a posterior, though not in the likelihood


def to_pyhf(workspace: Workspace) -> Translation:
    """Return the nearest workspace that pyhf reads."""
    plugins = [item.data for *_, item in uses(workspace) if isinstance(item, spec.Custom)]
    settings = [x for item in workspace.measurements for x in item.config.parameters]
    for plugin in filter(None, (*plugins, *(item.plugin for item in settings))):
        spec.savable(plugin)
    workspace = map_modifiers(workspace, lambda sample, item: in_every_bin(item, sample))
    unfitted = channels_with(workspace, "validation")
    translator = _Translator(workspace := _with_lumi(_without(workspace, unfitted)))
    result = map_settings(map_samples(workspace, translator.sample), translator.setting)
    changes = [
        f"{_CHANGES[key]}: {listed(sorted(names))}" for key, names in translator.changed.items()
    ]
    obstacles = list(dict.fromkeys(translator.obstacles))
    if disputed := _disputed(workspace):
        obstacles.append(f"its measurements constrain {listed(disputed)} in different ways")
    if joint := [own.name for item in workspace.measurements for own in item.constraints]:
        obstacles.append(f"it has constraints on formulas: {listed(joint)}")
    if not workspace.observations:
        obstacles.append("it has no observations")
    elif blinded := unobserved(workspace):
        obstacles.append(f"it has no observations for {listed(blinded)}")
    unmarked = map_samples(result, lambda _, sample: replace(sample, signal=False))
    channels = [replace(item, edges=None, label=None, role=None) for item in unmarked.channels]
    measurements = [
        replace(m, config=replace(m.config, other_pois=[]), spectra=[]) for m in result.measurements
    ]
    plain = replace(result, channels=channels, measurements=measurements, groups={})
    lost = (
        "pyhf JSON has no place for bin edges, axis labels, roles, groups, marks of signal or "
        "further POIs; --native keeps them"
    )
    notes = [] if plain == result else [lost]
    if unfitted:
        notes.append(f"pyhf would fit a validation region, so it is left out: {listed(unfitted)}")
    priors = []
    if translator.counted:
        names = listed(sorted(translator.counted))
        priors.append(
            "a factor with a Poisson constraint becomes a shapesys, which has the same likelihood "
            f"but another prior in Bayesian and hybrid methods: {names}"
        )
    return Translation(plain, changes, obstacles, notes, priors)


def _without(workspace: Workspace, channels: list[str]) -> Workspace:
    return replace(
        workspace,
        channels=[item for item in workspace.channels if item.name not in channels],
        observations=[item for item in workspace.observations if item.name not in channels],
    )


def _disputed(workspace: Workspace) -> list[str]:
    """Name the parameters whose modifier would have to differ between the measurements."""
    kinds = {item.name: type(item) for *_, item in uses(workspace)}

    def form(name: str, settings: dict[str, Setting]) -> object:
        own = settings.get(name, Setting(name))
        if kinds[name] is spec.NormFactor:
            return own.constraint, own.auxdata, own.sigmas, own.sigmas_below, own.factors
        other = {spec.ShapeSys: "gaussian", spec.StatError: "poisson"}
        return kinds[name] in other and own.constraint == other[kinds[name]]

    first, *others = ({s.name: s for s in m.config.parameters} for m in workspace.measurements)
    return [name for name in kinds if any(form(name, x) != form(name, first) for x in others)]


def _with_lumi(workspace: Workspace) -> Workspace:
    """ROOT's Lumi, a factor with a Gaussian constraint, is pyhf's lumi."""
    own = [s for m in workspace.measurements for s in m.config.parameters if s.name == "Lumi"]
    kinds = {(m.name, m.kind) for *_, m in uses(workspace) if m.name.lower() == "lumi"}
    everywhere = sum(bool(item.sigmas) for item in own) == len(workspace.measurements)
    if kinds != {("Lumi", "normfactor")} or not everywhere:
        return workspace
    return map_modifiers(
        rename_parameters(workspace, {"Lumi": "lumi"}),
        lambda _, item: spec.Lumi("lumi") if item.name == "lumi" else item,
    )


class _Translator:
    def __init__(self, workspace: Workspace) -> None:
        self.pois = {name for item in workspace.measurements for name in item.config.pois}
        self.settings = {item.name: item for item in workspace.measurement().config.parameters}
        self.constrained = {
            item.name
            for measurement in workspace.measurements
            for item in measurement.config.parameters
            if item.constraint
        }
        self.values = initial_values(workspace)
        self.places: dict[str, list[tuple[Channel, Modifier]]] = defaultdict(list)
        for channel, _, modifier in uses(workspace):
            self.places[modifier.name].append((channel, modifier))
        self.changed: dict[str, set[str]] = defaultdict(set)
        self.obstacles: list[str] = []
        self.counted: set[str] = set()  # the gmN and the like that have become a shapesys
        self.kinds: dict[str, type] = {}  # what each parameter has become
        self.scale = 1.0  # the constant factors that leave the current sample's modifiers

    def sample(self, channel: Channel, sample: Sample) -> Sample:
        self.scale = 1.0
        merged: dict[tuple[type, str], Modifier] = {}
        for modifier in sample.modifiers:
            for new in self._modifier(channel, sample, modifier):
                old = merged.get((type(new), new.name))
                if isinstance(old, spec.NormSys) and isinstance(new, spec.NormSys):
                    both = spec.Factors(old.data.hi * new.data.hi, old.data.lo * new.data.lo)
                    new = replace(new, data=both)
                merged[type(new), new.name] = new
                self.kinds[new.name] = type(new)
        if sample.floored:
            self.changed["floor"].add(f"{channel.name}/{sample.name}")
        sample = replace(sample, modifiers=list(merged.values()), floored=False)
        return transformed(sample, times(self.scale), times(self.scale))

    def _modifier(self, channel: Channel, sample: Sample, item: Modifier) -> Iterator[Modifier]:
        name, constraint = item.name, self._constraint(item.name)
        alone = len(self.places[name]) == 1
        if isinstance(item, spec.Formula):
            yield from self._formula(sample, item)
        elif isinstance(item, spec.Density | spec.Envelope):
            self.obstacles.append(f"{spec.place(channel, sample)} is a density, which pyhf lacks")
        elif not isinstance(item, spec.PyhfModifier):
            self.changed[item.kind].add(name)
            yield from _approximation(channel, sample, item)
        elif isinstance(item, spec.ShapeSys) and constraint == "gaussian":
            yield spec.StatError(name, item.data)
        elif isinstance(item, spec.StatError) and constraint == "poisson" and alone:
            yield spec.ShapeSys(name, item.data)
        elif isinstance(item, spec.ShapeFactor) and name in self.constrained:
            self.obstacles.append(
                f"the constrained factors {name!r} are shared, or act on yields that are not "
                "positive, as no shapesys may"
            )
            yield item
        elif not (isinstance(item, spec.NormFactor) and constraint):
            yield item
        elif constraint == "poisson" and alone and channel.bins == 1 and sample.data[0] > 0:
            self.counted.add(name)
            yield spec.ShapeSys(name, sample.data)  # whose τ is 1
        else:
            yield self._constrained_factor(self.settings[name])

    def _constraint(self, name: str) -> str | None:
        return self.settings[name].constraint if name in self.settings else None

    def _constrained_factor(self, setting: Setting) -> Modifier:
        centre = (setting.auxdata or [1.0])[0] / (setting.factors or [1.0])[0]
        if not centre > 0:
            self.obstacles.append(f"the constraint of {setting.name!r} is not centred above 0")
            return spec.NormFactor(setting.name)
        above = (setting.sigmas or [math.sqrt(centre / (setting.factors or [1.0])[0])])[0] / centre
        below = setting.sigmas_below[0] / centre if setting.sigmas_below else above
        self.changed["factor"].add(setting.name)
        self.scale *= centre
        return spec.NormSys(setting.name, spec.Factors(1 + above, max(1 - below, LEAST_FACTOR)))

    def _formula(self, sample: Sample, item: spec.Formula) -> Iterator[Modifier]:
        program = formulas.parse(item.data, item.name)
        names = [step for step in program if isinstance(step, str)]
        product = {step.name for step in program if isinstance(step, Operation)} <= {"*"}
        others = [m for m in sample.modifiers if m is not item]
        if product and not item.per_bin and self._are_new_factors(names, others):
            self.scale *= initial_factor([item], {})
            yield from map(spec.NormFactor, names)
        elif self.pois.intersection(parameter_names(item)):
            self.obstacles.append(f"the POI acts through the formula {item.name!r}")
        else:
            self.changed["formula"].add(item.name)
            self.scale *= initial_factor([item], self.values)

    def _are_new_factors(self, names: list[str], others: list[Modifier]) -> bool:
        """Say whether a sample with these other modifiers can have each name as a normfactor."""
        kinds = {item.kind for name in names for _, item in self.places[name]}
        return (
            len(set(names) - {item.name for item in others}) == len(names)
            and kinds <= {"normfactor", "formula"}
            and self.constrained.isdisjoint(names)
            and not any(isinstance(item, spec.Formula) for item in others)
        )

    def setting(self, setting: Setting) -> Setting | None:
        name, kind = setting.name, self.kinds.get(setting.name)
        if kind is None:
            return None
        if name in self.changed.get("factor", ()):
            return Setting(name, fixed=setting.fixed)
        if setting.sigmas_below:
            self.changed["constraint"].add(name)
        if kind in (spec.NormSys, spec.HistoSys):
            if setting.spread or setting.sigmas not in (None, [1.0]):
                self.changed["constraint"].add(name)
            setting = replace(setting, sigmas=None)
        elif kind is spec.StatError and setting.constraint == "poisson":
            self.changed["constraint"].add(name)
        elif kind is spec.Lumi:  # pyhf has no defaults for it
            setting = replace(setting, inits=setting.inits or setting.auxdata or [1.0])
            setting = replace(setting, auxdata=setting.auxdata or [1.0])
        if not setting.bounds and _needs_bounds(setting, kind, self.places[name]):
            setting = replace(setting, bounds=[(0.0, math.inf)])
        return replace(setting, constraint=None, sigmas_below=None, spread=None)


def _needs_bounds(setting: Setting, kind: type, places: list[tuple[Channel, Modifier]]) -> bool:
    """Say whether pyhf's default range for a factor, up to 10, would be in the way."""
    if kind is spec.NormFactor:
        return (setting.inits or [1.0])[0] > LARGE_START
    return kind is spec.Lumi or any(type(item) is spec.NormFactor for _, item in places)


def _approximation(channel: Channel, sample: Sample, item: Modifier) -> Iterator[Modifier]:
    if isinstance(item, spec.Normalising):
        yield spec.NormSys(item.name, item.data)
    elif isinstance(item, spec.MCStat):
        yield spec.StatError(f"staterror_{channel.name}", item.data.errors)
    elif isinstance(item, spec.Shape | spec.ShapeN):
        nominal = np.array(sample.data)
        shifts = item.data.scale * (unit_templates([item.data], nominal) - nominal)
        yield spec.HistoSys(item.name, spec.Templates(*(nominal + shifts).tolist()))
        yield spec.NormSys(item.name, area_factors(item.data, sample.data))

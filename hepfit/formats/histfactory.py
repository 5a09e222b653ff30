"""What XML and HS3 have in common: a model in ROOT's terms, and its way into a workspace.

Their readers name the parameters as the file does, and write each factor per bin as a shapefactor
or a staterror. `finished` gives those their constraints, the samples their floors, and the
parameters pyhf's names.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from hepfit.errors import InputError
from hepfit.workspace import formulas
from hepfit.workspace.checks import check_model
from hepfit.workspace.editing import (
    formula_parameters,
    map_samples,
    map_settings,
    rename_parameters,
    uses,
)
from hepfit.workspace.parameters import REACH
from hepfit.workspace.spec import (
    STEEPEST_NORMSYS,
    Channel,
    Formula,
    HistoSys,
    Modifier,
    NormFactor,
    NormSys,
    Sample,
    Setting,
    ShapeFactor,
    ShapeSys,
    StatError,
    Templates,
    Workspace,
)

# ROOT ends the range of a constrained γ this many standard deviations above 1.
GAMMA_REACH = 5.0
# Histograms of single precision make an error at the threshold seem this much below it.
SINGLE_PRECISION = 1e-6
# Between α = ±1 a histosys lies below straight lines by at most this share of its even part.
DEEPEST_DIP = 0.15

Kind = Literal["gaussian", "poisson"]


class BinConstraints(NamedTuple):
    """The constraints of a factor per bin."""

    kind: Kind
    widths: list[float]  # relative uncertainties; a bin with 0 has no constraint, and is held

    @property
    def auxdata(self) -> list[float]:
        """The auxiliary data that centre each γ on 1."""
        if self.kind == "gaussian":
            return [1.0] * len(self.widths)
        return [width**-2 if width else 1.0 for width in self.widths]


def pooled_widths(
    yields: Sequence[Sequence[float]], errors: Sequence[Sequence[float]], threshold: float = 0.0
) -> list[float]:
    """Return the relative errors of some samples' sum, and 0 where ROOT would hold the γ."""
    totals = map(sum, zip(*yields, strict=True))
    pooled = (math.hypot(*column) for column in zip(*errors, strict=True))
    widths = (e / total if total > 0 else 0.0 for e, total in zip(pooled, totals, strict=True))
    return [width if width >= threshold * (1 - SINGLE_PRECISION) else 0.0 for width in widths]


def without_repeats(sample: Sample) -> Sample:
    """Write a factor or a histosys that a sample has several times as what it amounts to."""
    modifiers: dict[tuple[type, str], Modifier] = {}
    times: Counter[tuple[type, str]] = Counter()
    for item in sample.modifiers:
        key = type(item), item.name
        earlier = modifiers.get(key)
        times[key] += 1
        if isinstance(earlier, HistoSys) and isinstance(item, HistoSys):
            modifiers[key] = HistoSys(item.name, _added(earlier.data, item.data, sample.data))
        elif earlier and isinstance(item, NormFactor | Formula):
            text = item.data or formulas.quoted(item.name)
            again = Formula(f"{item.name} ({times[key]})", text)
            modifiers[Formula, again.name] = again
        elif earlier:
            return sample  # for the checks of a workspace to refuse
        else:
            modifiers[key] = item
    return replace(sample, modifiers=list(modifiers.values()))


def _added(first: Templates, second: Templates, nominal: list[float]) -> Templates:
    rows = first.hi_data, first.lo_data, second.hi_data, second.lo_data
    if any(len(row) != len(nominal) for row in rows):
        raise InputError("a histosys has another number of bins than its sample")
    return Templates(*(np.add(rows[:2], rows[2:]) - nominal).tolist())


def finished(
    workspace: Workspace,
    constraints: Mapping[str, BinConstraints],
    short_names: Iterable[tuple[str, str]],
    floors: bool,
) -> Workspace:
    """Constrain the factors per bin, and give a parameter the first short name that is free."""
    check_model(workspace)
    workspace = _constrained(workspace, constraints)
    if floors:
        workspace = _with_floors(workspace)
    taken = {item.name for *_, item in uses(workspace) if not isinstance(item, Formula)}
    taken |= formula_parameters(workspace)
    new = {}
    for old, short in short_names:
        if old not in new and short not in taken:
            new[old] = short
            taken.add(short)
    return rename_parameters(workspace, new)


def _constrained(workspace: Workspace, constraints: Mapping[str, BinConstraints]) -> Workspace:
    """Use a shapesys or a staterror where that is the same likelihood, and else a shapefactor."""
    users: dict[str, list[tuple[Channel, Sample, Modifier]]] = defaultdict(list)
    for use in uses(workspace):
        if use[2].name in constraints and isinstance(use[2], ShapeFactor | StatError):
            users[use[2].name].append(use)
    starts = defaultdict(list)
    for measurement in workspace.measurements:
        for item in measurement.config.parameters:
            starts[item.name].append(item.inits or [])
    plain: dict[tuple[str, str], Modifier] = {}  # by their own name and their sample's
    for name, own in users.items():
        widths = constraints[name].widths
        if _is_plain(own, widths, starts[name]):
            made = _with_widths([use[1] for use in own], [use[2] for use in own], widths)
            plain |= {(name, use[1].name): item for use, item in zip(own, made, strict=True)}
    types = {item.name: type(item) for item in plain.values()}

    def sample(_: Channel, old: Sample) -> Sample:
        modifiers = [
            plain.get((item.name, old.name), ShapeFactor(item.name))
            if item.name in users and isinstance(item, ShapeFactor | StatError)
            else item
            for item in old.modifiers
        ]
        return replace(old, modifiers=modifiers)

    def setting(old: Setting) -> Setting:
        if old.name not in users:
            return old
        own = constraints[old.name]
        if old.name in types:
            usual = "poisson" if types[old.name] is ShapeSys else "gaussian"
            return replace(old, constraint=None if own.kind == usual else own.kind)
        old = replace(old, constraint=own.kind, auxdata=old.auxdata or own.auxdata)
        if own.kind == "poisson":
            return replace(old, factors=own.auxdata)
        return replace(old, sigmas=[width or 1.0 for width in own.widths])

    return map_settings(map_samples(workspace, sample), setting)


def _is_plain(
    own: Sequence[tuple[Channel, Sample, Modifier]], widths: list[float], starts: list[list[float]]
) -> bool:
    """Say whether pyhf's modifier, which leaves a γ at 1 unless its yield is positive, will do."""
    pooled = all(channel is own[0][0] and type(item) is StatError for channel, _, item in own)
    if len(own) > 1 and not pooled:
        return False
    samples = [sample for _, sample, _ in own]
    for index, width in enumerate(widths):
        if width and sum(sample.data[index] for sample in samples) > 0:
            continue
        stays_at_one = not width and all(row[index] == 1 for row in starts if row)
        if not stays_at_one and any(row[index] for row in _histograms(samples)):
            return False
    return True


def _histograms(samples: Iterable[Sample]) -> Iterable[list[float]]:
    for sample in samples:
        yield sample.data
        for item in sample.modifiers:
            if isinstance(item, HistoSys):
                yield from (item.data.hi_data, item.data.lo_data)


def _with_widths(
    samples: list[Sample], modifiers: list[Modifier], widths: list[float]
) -> Sequence[Modifier]:
    """Return modifiers whose errors add up to these relative ones, and keep those that do."""
    yields, name = np.array([sample.data for sample in samples]), modifiers[0].name
    wanted = np.maximum(yields.sum(axis=0), 0.0) * widths
    if type(modifiers[0]) is not StatError:
        return [ShapeSys(name, wanted.tolist())]
    errors = np.array([item.data for item in modifiers])
    right = np.isclose(np.hypot.reduce(errors, initial=0.0), wanted, rtol=1e-12, atol=0)
    shares = abs(yields) / np.maximum(np.hypot.reduce(yields, initial=0.0), np.finfo(float).tiny)
    return [StatError(name, row) for row in np.where(right, errors, shares * wanted).tolist()]


def _with_floors(workspace: Workspace) -> Workspace:
    """ROOT stops every histosys and normsys at 0. Mark the samples that can get there."""
    reach: dict[str, float] = defaultdict(lambda: REACH[HistoSys])
    for measurement in workspace.measurements:
        for item in measurement.config.parameters:
            for lower, upper in item.bounds or ():
                reach[item.name] = max(reach[item.name], -lower, upper)

    def marked(_: Channel, sample: Sample) -> Sample:
        factors = [item.data for item in sample.modifiers if type(item) is NormSys]
        steep = any(max(item.hi, item.lo) > STEEPEST_NORMSYS for item in factors)
        return replace(sample, floored=steep or _may_turn_negative(sample, reach))

    return map_samples(workspace, marked)


def _may_turn_negative(sample: Sample, reach: Mapping[str, float]) -> bool:
    if not (own := [item for item in sample.modifiers if type(item) is HistoSys]):
        return False
    shifts = np.array([(item.data.hi_data, item.data.lo_data) for item in own]) - sample.data
    farthest = np.array([[reach[item.name]] for item in own])
    falls = -shifts.min(axis=1)
    losses = np.multiply(falls, farthest, out=np.zeros(falls.shape), where=falls > 0)
    losses += DEEPEST_DIP * np.maximum(shifts.mean(axis=1), 0.0)
    return bool((losses.sum(axis=0) > sample.data).any())

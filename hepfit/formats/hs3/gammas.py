"""The modifiers of HS3 that have a parameter per bin."""

import math
from dataclasses import dataclass

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.histfactory import GAMMA_REACH, BinConstraints, Kind, pooled_widths
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.constraints import CONSTANT, TYPES, Constraints, Term
from hepfit.workspace import spec
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.parameters import GAMMA_BOUNDS, SHAPEFACTOR_BOUNDS

# ROOT writes errors with seven digits, and other writers with fewer.
ROUNDED = 1e-4


@dataclass
class Group:
    """The parameters of a modifier, in the order of the bins. The first one names the group."""

    members: list[str]
    short_name: str
    where: str
    kind: Kind | None  # of the constraints that the modifier implies
    widths: list[float] | None  # relative uncertainties; 0 holds a γ


class Gammas:
    """In HS3 the parameters, and not the modifiers' names, say what is shared."""

    def __init__(self, constraints: Constraints) -> None:
        self.constraints, self.parameters = constraints, constraints.parameters
        self.document = self.parameters.document
        self.groups: dict[str, Group] = {}
        self.owners: dict[str, Group] = {}

    def shape(
        self, item: schema.Modifier, sample: schema.Sample, node: schema.HistFactory, where: str
    ) -> spec.ShapeFactor:
        """Read a shapesys or a shapefactor, which are two words for one thing."""
        name, yields = item.name or item.parameter, sample.data.contents
        if not (name or item.parameters):
            raise InputError(f"{where}: it needs a name or its parameters")
        members, order = self._members(item, f"gamma_{item.parameter or name}", sample, node, where)
        vals = item.data.vals if item.data else None
        if vals and len(vals) != len(yields):
            raise InputError(f"{where}: a {item.type} needs vals for each bin")
        kind, widths = self._kind(item, "Gauss" if vals else None, where), None
        short_name = name or members[0]
        if item.constrained_by == CONSTANT and (not vals or any(vals)):
            widths = [0.0] * len(yields)
        elif vals and any(vals) and (kind or item.constraints):
            widths = self._relative([vals[index] for index in order], yields, members, short_name)
        elif vals or item.type == "shapesys":
            kind = None  # ROOT writes a ShapeFactor so
        elif kind:
            widths = [1.0] * len(yields)
        return spec.ShapeFactor(self._add(Group(members, short_name, where, kind, widths)))

    def staterror(
        self, item: schema.Modifier, sample: schema.Sample, node: schema.HistFactory, where: str
    ) -> spec.StatError:
        members, order = self._members(item, f"gamma_stat_{node.channel}", sample, node, where)
        short_name = f"staterror_{node.channel}"
        if item.constraints == []:  # they are among the likelihood's terms, and have their widths
            floats = [float(member not in self.parameters.constants) for member in members]
            name = self._add(Group(members, short_name, where, None, floats))
            return spec.StatError(name, self._errors(sample))
        pooled = [
            other
            for other in node.samples
            if any(x.type == item.type and x.parameters == item.parameters for x in other.modifiers)
        ]
        yields, errors = [x.data.contents for x in pooled], [self._errors(x) for x in pooled]
        if any(len(row) != len(members) for row in (*yields, *errors)):
            raise InputError(f"{where}: a staterror needs contents and errors for each bin")
        widths = pooled_widths(yields, errors, node.staterror.threshold)
        if order != sorted(order) and not self._domains_agree(widths, members):
            # ROOT writes these errors in the order of the parameters, and not in that of the bins.
            shares = [
                math.hypot(*column) / abs(total) if total else None
                for column, total in zip(np.transpose(errors), np.sum(yields, axis=0), strict=True)
            ]
            widths = [
                float(shares[index] or self._domain_width(member) or 0.0)
                for index, member in zip(order, members, strict=True)
            ]
        source = item if item.constrained_by or item.constraints else node.staterror
        kind = self._kind(source, "Poisson", where)
        if source.constrained_by == CONSTANT:
            widths = [0.0] * len(members)
        elif not (kind or source.constraints):
            raise InputError(f"{where}: a staterror needs its constraints")
        name = self._add(Group(members, short_name, where, kind, widths))
        return spec.StatError(name, self._errors(sample))

    def _errors(self, sample: schema.Sample) -> list[float]:
        if sample.data.errors is not None:
            return [error or 0.0 for error in sample.data.errors]
        if not self.document.implies_constraints:
            return [0.0] * len(sample.data.contents)
        self.parameters.notes.append(
            f"sample {sample.name!r} gives no errors, so as in ROOT its staterror takes the square "
            "roots of the yields"
        )
        return [math.sqrt(abs(value)) for value in sample.data.contents]

    def _kind(self, item: schema.Constrained, usual: str | None, where: str) -> Kind | None:
        """Return the type of the constraints that are implied, and take those that are named."""
        if item.constraints is not None:
            for name in filter(None, item.constraints):
                self.constraints.add(name, where)
            return None
        given = item.constrained_by or (usual if self.document.implies_constraints else None)
        if given is None or given == CONSTANT:
            return None
        if given not in TYPES:
            raise InputError(f"{where}: the constraint {given!r} is neither Gauss nor Poisson")
        return TYPES[given]

    def _members(
        self,
        item: schema.Modifier,
        prefix: str,
        sample: schema.Sample,
        node: schema.HistFactory,
        where: str,
    ) -> tuple[list[str], list[int]]:
        """Return each bin's parameter, and its place in the modifier's lists.

        ROOT lists them with the first axis fastest, and the contents with the last.
        """
        bins, shape = len(sample.data.contents), [axis.bins for axis in node.axes]
        listed = item.parameters or [f"{prefix}_bin_{index}" for index in range(bins)]
        if not 0 < len(set(listed)) == len(listed) == bins:
            raise InputError(
                f"{where}: it needs a parameter of its own for each of the {bins} bins"
            )
        order = list(range(bins))
        if len(shape) > 1 and min(shape) > 0 and math.prod(shape) == bins:
            places = {name.rpartition("_bin_")[2]: index for index, name in enumerate(listed)}
            suffixes = ["_".join(map(str, position)) for position in np.ndindex(*shape)]
            if places.keys() == set(suffixes):
                order = [places[suffix] for suffix in suffixes]
            elif self.document.is_by_root:
                order = np.arange(bins).reshape(shape, order="F").ravel().tolist()
        return [listed[index] for index in order], order

    def _domain_width(self, member: str) -> float | None:
        """Return the uncertainty from which ROOT or pyhs3 would have made a γ's domain."""
        upper = self.parameters.ranges.get(member, SHAPEFACTOR_BOUNDS)[1]
        return (upper - 1) / GAMMA_REACH if 1 < upper < LARGEST else None

    def _domains_agree(self, widths: list[float], members: list[str]) -> bool:
        return all(
            math.isclose(width, self._domain_width(member) or 0.0, rel_tol=ROUNDED)
            for width, member in zip(widths, members, strict=True)
            if member not in self.parameters.constants
        )

    def _relative(
        self, vals: list[float], yields: list[float], members: list[str], name: str
    ) -> list[float]:
        """ROOT writes the vals of a shapesys as shares of the yields, and pyhs3 as events."""
        if min(vals) < 0 and self.document.is_by_root:
            raise InputError(f"the shapesys {name!r} has a negative uncertainty")
        shares = [abs(v / y) if y else 0.0 for v, y in zip(vals, yields, strict=True)]
        for val, share, member in zip(vals, shares, members, strict=True):
            width = self._domain_width(member) or math.inf
            relative, absolute = (math.isclose(width, x, rel_tol=ROUNDED) for x in (val, share))
            if relative != absolute:
                return list(map(abs, vals)) if relative else shares
        if self.document.is_by_root:
            return vals
        relative = max(vals) <= 1
        meaning = "shares of the yields" if relative else "numbers of events"
        self.parameters.notes.append(f"the vals of the shapesys {name!r} were read as {meaning}")
        return list(map(abs, vals)) if relative else shares

    def _add(self, group: Group) -> str:
        name = group.members[0]
        if not all(width == 0 or 1 / LARGEST < width < LARGEST for width in group.widths or ()):
            raise InputError(f"{group.where}: an uncertainty is out of all proportion")
        first = self.groups.setdefault(name, group)
        for member in group.members:
            owner = self.owners.setdefault(member, first)
            if owner.members != group.members:
                raise InputError(
                    f"{group.where} shares {member!r} with {owner.where}, but not all its "
                    "parameters in their order, which is not read"
                )
        alike = (first.kind, first.widths is None) == (group.kind, group.widths is None)
        if not (alike and np.allclose(first.widths or 0, group.widths or 0, ROUNDED, atol=0)):
            raise InputError(
                f"{group.where} shares its parameters with {first.where}, but not their constraints"
            )
        return name

    def setting(
        self, group: Group, named: dict[str, list[Term]]
    ) -> tuple[spec.Setting, BinConstraints | None]:
        """Return a group's values and ranges, and its constraints if it has any."""
        parameters, members = self.parameters, group.members
        terms = [self._term(group, index, named) for index in range(len(members))]
        held = [
            member in parameters.constants or (group.widths is not None and not group.widths[index])
            for index, member in enumerate(members)
        ]
        inits = [parameters.values.get(member, 1.0) for member in members]
        bounds = []
        for member, init, term, is_held in zip(members, inits, terms, held, strict=True):
            lower, upper = parameters.ranges.get(member, SHAPEFACTOR_BOUNDS)
            if is_held:
                lower = upper = init
            elif term:
                lower = max(lower, GAMMA_BOUNDS[0])
            bounds.append((lower, upper))
        kinds = {term.kind for term in terms if term}
        if not kinds and group.widths is None:
            return spec.Setting(members[0], inits, bounds), None
        if len(kinds) > 1 or not all(map(any, zip(terms, held, strict=True))):
            raise InputError(f"{group.where}: its bins differ in their types of constraint")
        own = BinConstraints(next(iter(kinds), "poisson"), [x.width if x else 0.0 for x in terms])
        data = [x.datum if x else usual for x, usual in zip(terms, own.auxdata, strict=True)]
        moved = not np.allclose(data, own.auxdata, rtol=ROUNDED / 10, atol=0)
        return spec.Setting(members[0], inits, bounds, auxdata=data if moved else None), own

    def _term(self, group: Group, index: int, named: dict[str, list[Term]]) -> Term | None:
        member = group.members[index]
        terms = list(named.get(member, ()))
        if group.kind and group.widths and (width := group.widths[index]):
            usual = 1.0 if group.kind == "gaussian" else width**-2
            datum = self.parameters.values.get(f"nom_{member}", usual)
            terms.append(Term(group.kind, datum, width))
        if len(terms) > 1:
            raise InputError(f"{group.where}: {member!r} has several constraints")
        return next(iter(terms), None)

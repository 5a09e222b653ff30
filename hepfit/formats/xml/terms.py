"""The <ConstraintTerm> elements of a measurement."""

from collections.abc import Sequence

from msgspec.structs import replace

from hepfit.formats.xml.elements import Element
from hepfit.workspace.spec import Setting

TYPES = ("Gaussian", "Gamma", "LogNormal", "Uniform", "NoConstraint")
# ROOT's uniform constraint is a Gaussian of this width.
UNIFORM_WIDTH = 100.0
# ROOT cuts the auxiliary count of a gamma constraint off here.
LARGEST_COUNT = 10.0


class Terms:
    """Only `Uniform` reaches a <HistoSys>. The other types act on an <OverallSys> alone."""

    def __init__(self, measurement: Element, channels: Sequence[Element]) -> None:
        self.notes: list[str] = []
        self.spreads: dict[str, dict[str, float]] = {kind: {} for kind in TYPES}
        modifiers = [item for c in channels for s in c.all("Sample") for item in s.children]
        overall, shapes = (
            {item.get("Name") for item in modifiers if item.tag == tag}
            for tag in ("OverallSys", "HistoSys")
        )
        for element in measurement.all("ConstraintTerm"):
            self._add(element, overall, shapes)
        gamma = self.spreads["Gamma"]
        self.dropped = {*self.spreads["NoConstraint"], *(x for x in gamma if gamma[x] < 0)}
        self.gamma = {name: gamma[name] for name in gamma if name not in self.dropped}
        self.split = self.gamma.keys() & shapes  # each of these is two parameters
        self._explain()

    def changes_channels_like(self, other: "Terms") -> bool:
        return (self.dropped, self.split) == (other.dropped, other.split)

    def _add(self, element: Element, overall: set[str], shapes: set[str]) -> None:
        kind = element.choice("Type", None, *TYPES)
        needs_spread = kind in ("Gamma", "LogNormal")
        spread = element.number("RelativeUncertainty", None if needs_spread else "0")
        if needs_spread and not spread:
            raise element.error(f"a {kind} constraint needs a RelativeUncertainty above 0")
        ignored = f"{element.where}: as in ROOT, this <ConstraintTerm> does nothing"
        if element.get("Type") != kind:
            self.notes.append(f"{ignored}, since its Type is not spelt {kind!r}")
        elif kind == "NoConstraint" and spread:
            self.notes.append(f"{ignored}, since it has a RelativeUncertainty")
        elif kind != "Gaussian":
            for name in element.names():
                if name in overall or (kind == "Uniform" and name in shapes):
                    self.spreads[kind][name] = spread
                else:
                    self.notes.append(f"{ignored} to {name!r}, as no <OverallSys> has that name")

    def _explain(self) -> None:
        for name in sorted(self.dropped):
            self.notes.append(f"as in ROOT, its <ConstraintTerm> removes the <OverallSys> {name!r}")
        for name in sorted(self.split):
            self.notes.append(
                f"as in ROOT, the Gamma constraint gives the <OverallSys> {name!r} a parameter "
                f"apart from that of the <HistoSys>, beta_{name}"
            )
        for name, spread in self.gamma.items():
            if spread**-2 > LARGEST_COUNT:
                centre = (LARGEST_COUNT * spread**2 - 1) / spread
                self.notes.append(
                    f"as in ROOT, the auxiliary count of the Gamma constraint on {name!r} is cut "
                    f"from {spread**-2:.3g} to {LARGEST_COUNT:g}, which centres it on {centre:.2g}σ"
                )

    def is_gamma(self, variable: str, name: str) -> bool:
        """Say whether a parameter of the systematic `name` has a gamma constraint."""
        return name in self.gamma and (name not in self.split or variable.startswith("beta_"))

    def constrained(self, setting: Setting, name: str) -> Setting:
        """Return the setting of a parameter of the systematic `name`, with its constraint."""
        if self.is_gamma(setting.name, name):
            spread = self.gamma[name]
            count = [LARGEST_COUNT] if spread**-2 > LARGEST_COUNT else None
            return replace(setting, constraint="gamma", spread=spread, auxdata=count)
        if name in self.spreads["Uniform"]:
            setting = replace(setting, sigmas=[UNIFORM_WIDTH])
        if name in self.spreads["LogNormal"] and name not in self.gamma.keys() | self.dropped:
            spread = self.spreads["LogNormal"][name]
            setting = replace(setting, constraint="lognormal", spread=spread)
        return setting

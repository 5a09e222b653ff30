"""The parameters that functions and channels declare, and which declaration holds in ROOT."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hepfit.formats.histfactory import GAMMA_REACH, BinConstraints, Kind
from hepfit.formats.xml.elements import Element
from hepfit.workspace.parameters import GAMMA_BOUNDS
from hepfit.workspace.spec import Setting

LUMI = "Lumi"
SHAPEFACTOR_BOUNDS = (0.0, 1000.0)
# The range of a γ that has no uncertainty, which ROOT holds.
UNCONSTRAINED_BOUNDS = (GAMMA_BOUNDS[0], 10.0)


class Bins(NamedTuple):
    """A factor per bin."""

    short_name: str
    shape: tuple[int, ...]
    element: Element


class Variables:
    """Settings under ROOT's names. The first declaration of a name holds."""

    def __init__(self, notes: list[str]) -> None:
        self.notes = notes
        self.settings: dict[str, Setting] = {}
        self.systematics: dict[str, str] = {}  # the name in the file, for each α
        self.bins: dict[str, Bins] = {}
        self.constraints: dict[str, BinConstraints] = {}
        self.held: dict[str, set[int]] = {}

    def add(self, setting: Setting) -> None:
        if self.settings.setdefault(setting.name, setting) != setting:
            self._note_repeat(setting.name)

    def _note_repeat(self, name: str) -> None:
        short = self.bins[name].short_name if name in self.bins else name
        self.notes.append(
            f"{short!r} is declared in different ways; as in ROOT, the first one holds, with "
            "functions ahead of channels, and channels in the order of their names"
        )

    def claim_bins(self, name: str, short: str, shape: tuple[int, ...], element: Element) -> None:
        first = self.bins.setdefault(name, Bins(short, shape, element))
        if first.element.tag != element.tag or first.shape != shape:
            raise element.error(
                f"ROOT would give this <{element.tag}> the parameters of the <{first.element.tag}> "
                f"at {first.element.where}, whose type or bins differ; rename one of them"
            )

    def free_bins(self, name: str, inits: list[float], fixed: bool) -> None:
        starts = np.clip(inits, *SHAPEFACTOR_BOUNDS).tolist()
        self.add(Setting(name, starts, [SHAPEFACTOR_BOUNDS] * len(inits), fixed))

    def constrain_bins(self, name: str, kind: Kind, widths: list[float]) -> None:
        """Within a channel, the first constraint and the last range hold, and any 0 holds a γ."""
        own = BinConstraints(kind, [max(width, 0.0) for width in widths])
        if self.constraints.setdefault(name, own) != own:
            self._note_repeat(name)
        self.held.setdefault(name, set()).update(i for i, x in enumerate(own.widths) if not x)
        first = self.settings.get(name, Setting(name))
        earlier = first.bounds or [UNCONSTRAINED_BOUNDS] * len(widths)
        bounds = [
            (GAMMA_BOUNDS[0], 1 + GAMMA_REACH * width) if width else old
            for width, old in zip(own.widths, earlier, strict=True)
        ]
        self.settings[name] = replace(first, bounds=bounds)

    def include(self, other: "Variables") -> None:
        """Take in the variables of one more channel."""
        for name, bins in other.bins.items():
            self.claim_bins(name, *bins)
        for name, constraints in other.constraints.items():
            self.held.setdefault(name, other.held[name])
            if self.constraints.setdefault(name, constraints) != constraints:
                self._note_repeat(name)
        for setting in other.settings.values():
            self.add(setting)
        self.systematics |= other.systematics

    def check_auxiliary_data(self, channels: Sequence["Variables"]) -> None:
        """ROOT takes a shared γ's auxiliary data from the channel that is listed first."""
        for name, holding in self.constraints.items():
            for own in (item.constraints[name] for item in channels if name in item.constraints):
                if own is holding:
                    break
                if own.auxdata != holding.auxdata:
                    raise self.bins[name].element.error(
                        "another channel shares this <ShapeSys> but not its constraints, and ROOT "
                        "would mix the two; give them the same errors and type, or different names"
                    )

    def gammas(self) -> Iterator[tuple[str, str, int]]:
        """Yield ROOT's name for each γ, with the name of its setting and its place there."""
        for name, bins in self.bins.items():
            for index, position in enumerate(np.ndindex(bins.shape)):
                yield f"{name}_bin_{'_'.join(map(str, position))}", name, index

    def short_names(self) -> dict[str, str]:
        """Return pyhf's names for ROOT's, with the first claim to a name first."""
        gammas = {name: bins.short_name for name, bins in self.bins.items()}
        return {LUMI: "lumi"} | dict(sorted(self.systematics.items())) | gammas

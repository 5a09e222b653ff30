"""Which workspace, ModelConfig and data set of a ROOT file make the measurement."""

from typing import NamedTuple

from hepfit.errors import InputError, listed, unknown
from hepfit.formats.roofit.workspace import CLASS, RooWorkspace
from hepfit.formats.root.files import RootFile

# The names that are taken where the user gives none.
USUAL_WORKSPACE, USUAL_CONFIG = "combined", "ModelConfig"
USUAL_DATA = ("obsData", "data_obs", "combData")


class Choice(NamedTuple):
    workspace: RooWorkspace
    config: str
    data: str  # empty if the workspace has none

    @property
    def parts(self) -> list[str]:
        return list(filter(None, [self.workspace.name, self.config, self.data]))

    @property
    def name(self) -> str:
        return ":".join(self.parts)

    @property
    def is_asimov(self) -> bool:
        return "asimov" in self.data.lower()

    def rank(self) -> tuple[bool, ...]:
        """The usual choice has the lowest."""
        return (
            self.workspace.name != USUAL_WORKSPACE,
            self.config != USUAL_CONFIG,
            self.is_asimov,
            self.data not in USUAL_DATA,
        )


def choose(file: RootFile, measurement: str | None) -> tuple[Choice, list[Choice], list[str]]:
    """Return what WORKSPACE:CONFIG:DATA or any of its parts names, the others, and the notes."""
    names, wanted = file.names(CLASS), measurement.split(":") if measurement else []
    if not names:
        raise InputError(
            f"{file.path} is a ROOT file with no RooWorkspace; give the XML or the datacard that "
            "names its histograms"
        )
    workspaces = [RooWorkspace(file, name) for name in [x for x in names if x in wanted] or names]
    choices = [
        Choice(workspace, config, data)
        for workspace in workspaces
        for config in workspace.configs
        for data in workspace.data or [""]
    ]
    if not choices:
        raise InputError(
            f"{workspaces[0].where} has no ModelConfig; if it holds the shapes of a datacard, give "
            "the card"
        )
    fitting = [choice for choice in choices if set(wanted) <= set(choice.parts)]
    if not fitting:
        raise unknown("measurement", measurement, [choice.name for choice in choices])
    chosen = min(fitting, key=Choice.rank)
    # Asimov data, and Combine's model without signal, are no rivals to what was chosen.
    rivals = [
        choice.name
        for choice in fitting
        if choice is not chosen and not (choice.is_asimov or choice.config.endswith("_bonly"))
    ]
    notes = []
    if rivals:
        notes.append(f"{chosen.name} was read; --measurement can choose {listed(rivals)}")
    if chosen.is_asimov and chosen.data not in wanted:
        notes.append(f"the workspace has no observed data, so {chosen.data!r} stands for them")
    return chosen, [choice for choice in choices if choice is not chosen], notes

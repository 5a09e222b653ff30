"""The RooWorkspaces that a datacard names, and the parameters that their functions bring."""

from pathlib import Path
from typing import NamedTuple

from hepfit.errors import InputError
from hepfit.formats.histograms import RootFiles
from hepfit.formats.hs3.functions import Functions
from hepfit.formats.roofit.inputs import Record
from hepfit.formats.roofit.records import Records
from hepfit.formats.roofit.variables import Variable, read_variable
from hepfit.formats.roofit.workspace import RooWorkspace
from hepfit.formats.root.objects import Object
from hepfit.workspace import formulas


class Source(NamedTuple):
    """A workspace, with the nodes that the card has used so far."""

    workspace: RooWorkspace
    records: Records
    functions: Functions
    aliases: dict[str, str]  # the new names of the variables that are norms


class Workspaces:
    """A variable is one parameter in all the workspaces, and keeps its first definition."""

    def __init__(self, files: RootFiles, mass: float | None) -> None:
        self.files, self.mass = files, mass
        self.sources: dict[tuple[Path, str], Source] = {}
        self.variables: dict[str, Variable] = {}
        self.early: set[str] = set()  # those that Combine takes before any that the card defines
        self.inner: dict[str, Record] = {}  # the functions that it takes with them
        self.notes: list[str] = []

    def source(self, path: Path, name: str) -> Source:
        if (path, name) not in self.sources:
            workspace, records = RooWorkspace(self.files.open(path), name), Records(self.mass)
            functions = Functions([], records.variables, is_by_root=True)
            functions.items = records.functions
            self.sources[path, name] = Source(workspace, records, functions, {})
        return self.sources[path, name]

    def formula(self, source: Source, node: Object, where: str) -> str:
        """Write a function out, and take its variables."""
        name = source.records.add(node, where)
        if name in source.records.distributions:
            raise InputError(f"{where}: {name!r} is a density, where a function is needed")
        try:
            text = source.functions.written_out(name)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        text = formulas.renamed(text, source.aliases) if source.aliases else text
        self.take(source, formulas.names_in(text), where)
        return text

    def take(self, source: Source, names: list[str], where: str) -> None:
        for name in names:
            if name not in source.records.variables:
                raise InputError(f"{where}: {name!r} is a density, where a function is needed")
            variable = source.records.variables[name]
            first = self.variables.setdefault(name, variable)
            if first.constant != variable.constant or (first.constant and first != variable):
                self.notes.append(
                    f"{name!r} differs between workspaces, and as in Combine the first holds"
                )

    def norm(self, source: Source, node: Object, where: str) -> str:
        """Write out the `_norm` of a shape, or a part of it."""
        text = self.formula(source, node, where)
        self.early.update(formulas.names_in(text))
        for name in source.records.below(node.name):
            record = source.records.functions.get(name)
            if name != node.name and record and self.inner.setdefault(name, record) != record:
                raise InputError(
                    f"{where}: the function {name!r} differs between workspaces, and Combine would "
                    "take the first for all; rename one"
                )
        return text

    def own_norm(self, source: Source, node: Object, name: str) -> str:
        """Give a `_norm` that is a variable a name of its process's own, so that none is shared."""
        if node.name in source.records.variables and node.name in self.early:
            return formulas.quoted(node.name)  # another norm is a function of it
        self.variables[name] = read_variable(node)._replace(name=name)
        source.records.variables[name] = self.variables[name]
        source.aliases.setdefault(node.name, name)
        self.early.add(name)
        return formulas.quoted(name)

    @property
    def took_mass(self) -> bool:
        """Say whether some spline has become its value at the mass."""
        sources = self.sources.values()
        return any(own.is_taken for source in sources for own in source.records.knots.values())

    def check_splines(self, values: dict[str, float]) -> None:
        """Refuse a spline that starts outside its knots, where it has no value."""
        for source in self.sources.values():
            for name, (x, lower, upper, _) in source.records.knots.items():
                if x in values and not lower <= values[x] <= upper:
                    raise InputError(
                        f"{source.workspace.where}: the spline {name!r} runs from {lower:g} to "
                        f"{upper:g}, but {x} is {values[x]:g}"
                    )

"""The nodes of a RooWorkspace as the functions and distributions of HS3."""

from hepfit.formats.hs3.schema import Value
from hepfit.formats.roofit.densities import DENSITIES
from hepfit.formats.roofit.functions import FUNCTIONS
from hepfit.formats.roofit.inputs import Inputs, Knots, Record, value_of
from hepfit.formats.roofit.variables import Variable, read_variable
from hepfit.formats.root.objects import Object

MASS = "MH"


class Records:
    """Collects the records of some nodes, and of all that they depend on."""

    def __init__(self, mass: float | None = None) -> None:
        self.held: dict[Value, float] = {} if mass is None else {MASS: mass}
        self.functions: dict[str, Record] = {}
        self.distributions: dict[str, Record] = {}
        self.variables: dict[str, Variable] = {}
        self.inputs: dict[str, list[str]] = {}  # of each node, by name
        self.knots: dict[str, Knots] = {}  # of each spline

    def add(self, node: Object, where: str) -> Value:
        """Return a node's name, or its value if it is a plain number."""
        pending = [(node, where)]
        while pending:
            own, place = pending.pop()
            if own.classname == "RooConstVar" or own.name in self.inputs:
                continue
            inputs = Inputs(own, place, self.held)
            kind = own.classname.partition("<")[0]
            if kind == "RooRealVar":
                self.variables[own.name] = read_variable(own)
            elif kind in FUNCTIONS:
                self.functions[own.name] = {"name": own.name, **FUNCTIONS[kind](inputs)}
            elif kind in DENSITIES:
                self.distributions[own.name] = {"name": own.name, **DENSITIES[kind](inputs)}
            else:
                raise inputs.refusal()
            if inputs.knots:
                self.knots[own.name] = inputs.knots
            self.inputs[own.name] = [item.name for item in inputs.used]
            pending += [(item, f"{where}, in {own.name!r}") for item in reversed(inputs.used)]
        return value_of(node)

    def variables_of(self, node: Value) -> list[str]:
        """Return the variables on which a node depends."""
        return [name for name in self.below(node) if name in self.variables]

    def below(self, node: Value) -> list[str]:
        """Return a node and all that it depends on."""
        found = dict.fromkeys([node] if isinstance(node, str) else [])
        pending = list(found)
        while pending:
            new = [name for name in self.inputs.get(pending.pop(), ()) if name not in found]
            found |= dict.fromkeys(new)
            pending += new
        return list(found)

"""Give a likelihood its constraints on formulas, and what it must know of its formulas' turns."""

from collections.abc import Sequence
from dataclasses import replace

from hepfit.model.densities.turns import shape_parameters
from hepfit.model.envelope import Choices
from hepfit.model.formulas.constraints import FormulaConstraints
from hepfit.model.formulas.kinks import kinks
from hepfit.model.formulas.turns import dependences, turns
from hepfit.model.likelihood import Likelihood, Turn
from hepfit.workspace.parameters import UNIFORM_KINDS, Parameter
from hepfit.workspace.spec import Channel, Formula, FormulaConstraint


def with_formulas(
    likelihood: Likelihood,
    channels: Sequence[Channel],
    constraints: Sequence[FormulaConstraint],
    parameters: Sequence[Parameter],
) -> Likelihood:
    """Return the whole likelihood, given the parameters in its order."""
    columns = {item.label: index for index, item in enumerate(parameters)}
    joint = FormulaConstraints(constraints, columns) if constraints else None
    of_constraints = [dependences(steps) for steps in joint.steps] if joint else []
    free = {
        # An lnU acts through an exponential as well.
        index: turn._replace(quadratic=False) if parameters[index].kind in UNIFORM_KINDS else turn
        for index, turn in turns(channels, of_constraints, columns).items()
        if index < likelihood.kernel.scales.stop
    }
    shapes = []
    for name, moves_a_peak in shape_parameters(channels).items():
        if (index := columns[name]) < likelihood.kernel.scales.stop:
            turn = free.get(index, Turn((), False, False, False))._replace(quadratic=False)
            is_searched = moves_a_peak and not parameters[index].constraint
            free[index] = turn._replace(unless_positive=None) if is_searched else turn
            if not parameters[index].constraint:
                shapes.append(index)
    choices = Choices.of(channels, constraints, parameters)
    modifiers = (item for own in channels for sample in own.samples for item in sample.modifiers)
    formulas = [item for item in modifiers if isinstance(item, Formula)]
    formulas += [Formula(item.name, item.formula) for item in constraints]
    return replace(
        likelihood,
        turns=free,
        joint=joint,
        shapes=tuple(shapes),
        choices=choices,
        kinks=kinks(formulas, columns),
    )

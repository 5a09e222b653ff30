"""Add to a likelihood what it needs to know of its formulas, beyond their values."""

from collections.abc import Sequence
from dataclasses import replace

from hepfit.model.formulas.turns import turns
from hepfit.model.likelihood import Likelihood
from hepfit.workspace.parameters import UNIFORM_KINDS, Parameter
from hepfit.workspace.spec import Channel


def with_formulas(
    likelihood: Likelihood, channels: Sequence[Channel], parameters: Sequence[Parameter]
) -> Likelihood:
    """Return the whole likelihood, given the parameters in its order."""
    columns = {item.label: index for index, item in enumerate(parameters)}
    free = {
        # An lnU acts through an exponential as well.
        index: turn._replace(quadratic=False) if parameters[index].kind in UNIFORM_KINDS else turn
        for index, turn in turns(channels, [], columns).items()
        if index < likelihood.kernel.scales.stop
    }
    return replace(likelihood, turns=free)

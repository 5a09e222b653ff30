"""An old name, to go with its last user."""

from hepfit.arrays import Floats
from hepfit.model import kernel as protocols


def Rates(kernel: protocols.Kernel, theta: Floats) -> protocols.Rates:
    return kernel.at(theta)

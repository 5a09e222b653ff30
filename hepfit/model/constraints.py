"""Old names, to go with their last users."""

from hepfit.workspace.constraints import Gamma as Gamma
from hepfit.workspace.constraints import Gaussian as Gaussian
from hepfit.workspace.constraints import Poisson as Poisson
from hepfit.workspace.poisson import SMALLEST_RATE as SMALLEST_RATE
from hepfit.workspace.poisson import poisson_constant as poisson_constant
from hepfit.workspace.poisson import poisson_counts as poisson_counts
from hepfit.workspace.poisson import poisson_deviance as poisson_deviance

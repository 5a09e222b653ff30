"""Minimise batches of fits. A `Minimizer` takes `Fits` and a `Policy`, and returns `Minima`."""

from hepfit.minimize.curvature import Curvature
from hepfit.minimize.envelope import EnvelopeMinimizer
from hepfit.minimize.minimizer import Minimizer
from hepfit.minimize.minuit import minos_errors
from hepfit.minimize.nearby import Nearby
from hepfit.minimize.policy import DISTINCT, LOOSE, REFIT, REPORTED, SURVEY, TIGHT, TOY, Policy
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.starts.dips import trial_values
from hepfit.minimize.starts.scattered import scattered_starts

__all__ = [
    "DISTINCT",
    "LOOSE",
    "REFIT",
    "REPORTED",
    "SURVEY",
    "TIGHT",
    "TOY",
    "Curvature",
    "EnvelopeMinimizer",
    "Fits",
    "Minima",
    "Minimizer",
    "Nearby",
    "Policy",
    "minos_errors",
    "scattered_starts",
    "trial_values",
]

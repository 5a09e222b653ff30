"""Minimise batches of fits. A `Minimizer` takes `Fits` and a `Policy`, and returns `Minima`."""

from hepfit.minimize.curvature import Curvature
from hepfit.minimize.ladder import Minimizer, MinimizerName
from hepfit.minimize.policy import DISTINCT, LOOSE, REFIT, REPORTED, SURVEY, TIGHT, TOY, Policy
from hepfit.minimize.problems import Fits, Minima

__all__ = [
    "DISTINCT",
    "LOOSE",
    "REFIT",
    "REPORTED",
    "SURVEY",
    "TIGHT",
    "TOY",
    "Curvature",
    "Fits",
    "Minima",
    "Minimizer",
    "MinimizerName",
    "Policy",
]

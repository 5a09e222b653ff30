"""Points from which a fit may reach a lower minimum. Each module knows one cause of such minima."""

from dataclasses import dataclass

from hepfit.arrays import Batch, Floats, Ints


@dataclass
class Starts(Batch):
    """New starts for rows of a batch. A row may have several, or none."""

    row: Ints
    theta: Floats  # (parameters, starts)

"""The combinations of the POIs that the data constrain, and those that they leave free."""

import numpy as np

from hepfit.inference.best_fit import BestFit
from hepfit.results.measurements import Direction

# An eigenvalue below this share of what its POIs' information would be alone is rounding.
FLAT_SHARE = 1e-10


def directions(best: BestFit) -> list[Direction]:
    """Return the eigenvectors of the POIs' Fisher information, with the rest profiled."""
    pois = np.array(best.model.poi_indices)
    floating = ~best.curvature.fixed[pois]
    indices = pois[floating]
    columns = best.curvature.point.information(best.curvature.weight).columns(indices)
    rest, scale, *_ = best.holding(np.isin(np.arange(len(best.theta)), pois)).curvature.determined
    mixed = columns * scale[:, None]
    information = columns[indices] - mixed.T @ rest.solve(mixed)
    if not np.isfinite(information).all():
        return []
    values, vectors = np.linalg.eigh(information)
    found = []
    for value, vector in zip(values[::-1].tolist(), vectors.T[::-1], strict=True):
        weights = np.zeros(len(pois))
        weights[floating] = vector * np.sign(vector[abs(vector).argmax()])
        alone = max(vector**2 @ columns[indices].diagonal(), FLAT_SHARE * values[-1])
        uncertainty = value**-0.5 if value > FLAT_SHARE * abs(alone) else None
        found.append(Direction(weights=weights.tolist(), uncertainty=uncertainty))
    return found

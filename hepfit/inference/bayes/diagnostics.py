"""R-hat and the effective sample size, after Vehtari and others, arXiv:1903.08008.

Draws are (quantities, steps, chains). The chains are shared equally between `sets` of data, and
only those of one set are compared with each other.
"""

import numpy as np
from scipy.special import ndtri

from hepfit.arrays import Floats


def r_hat(draws: Floats, sets: int = 1) -> Floats:
    """Compare the chains' centres and their widths, for each quantity (section 4.2)."""
    draws = _by_set(draws, sets)
    folded = abs(draws - np.median(draws, axis=(1, 2), keepdims=True))
    ratios = []
    for array in (draws, folded):
        variances = np.array(_variances(_normal_scores(array)))
        within, whole = variances.reshape(2, -1, sets).sum(axis=2)
        # Chains that all rest on one value agree. A factor with no MC events may rest on 0.
        agreeing = np.where(whole > 0, np.inf, 1.0)
        ratios.append(np.divide(whole, within, out=agreeing, where=within > 0))
    result: Floats = np.sqrt(np.max(ratios, axis=0))
    return result


def effective_size(draws: Floats, sets: int = 1) -> float:
    """Return the effective number of draws (steps, chains) of one quantity, in its bulk."""
    scores = np.hstack(list(_normal_scores(_by_set(draws[None], sets))))
    (within,), (whole,) = _variances(scores[None])
    steps = len(scores)
    # Padding to twice the length keeps the transform from wrapping a chain around.
    power = abs(np.fft.rfft(scores - scores.mean(axis=0), 2 * steps, axis=0)) ** 2
    covariance = np.fft.irfft(power.mean(axis=1))[: steps - steps % 2] / steps
    correlation = 1 - (within - covariance) / whole  # equation 10
    correlation[0] = 1.0
    # Geyer's rule: sums of neighbouring lags are positive and fall, until noise takes over.
    pairs = np.minimum.accumulate(correlation.reshape(-1, 2).sum(axis=1)).clip(0)
    # Anticorrelated draws beat independent ones, but an estimate of more than this is noise.
    shortest_time = 1 / np.log10(scores.size)
    return float(scores.size / max(2 * pairs.sum() - 1, shortest_time))


def _by_set(draws: Floats, sets: int) -> Floats:
    """Make a quantity of its own out of each quantity's chains in each set."""
    size, steps, chains = draws.shape
    grouped = draws.reshape(size, steps, sets, chains // sets).transpose(0, 2, 1, 3)
    return grouped.reshape(size * sets, steps, chains // sets)


def _normal_scores(draws: Floats) -> Floats:
    """Split each chain in two, and replace the values by their ranks' scores (equation 14)."""
    size, steps, chains = draws.shape
    halves = np.concatenate([draws[:, : steps // 2], draws[:, -(steps // 2) :]], axis=2)
    flat = halves.reshape(size, -1)
    order, count = flat.argsort(axis=1), flat.shape[1]
    # Equal values share the mean of their first and last places, so twice a rank is whole.
    rises = np.diff(np.take_along_axis(flat, order, axis=1), axis=1) > 0
    places = np.arange(count)
    first = np.where(np.pad(rises, [(0, 0), (1, 0)]), places, 0)
    last = np.where(np.pad(rises, [(0, 0), (0, 1)]), places, count - 1)
    doubled = np.maximum.accumulate(first, axis=1)
    doubled += np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]
    ranks = 1 + np.arange(2 * count - 1) / 2
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, ndtri((ranks - 3 / 8) / (count + 1 / 4))[doubled], axis=1)
    return scores.reshape(size, -1, 2 * chains)


def _variances(scores: Floats) -> tuple[Floats, Floats]:
    """Return the variance within the chains, and the estimate of the whole (equation 3)."""
    within = scores.var(axis=1, ddof=1).mean(axis=1)
    between = scores.mean(axis=1).var(axis=1, ddof=1)
    return within, within * (1 - 1 / scores.shape[1]) + between

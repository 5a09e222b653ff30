"""R-hat and the effective sample size, after Vehtari and others, arXiv:1903.08008."""

import numpy as np
from scipy.special import ndtri

from hepfit.arrays import Floats


def normal_scores(draws: Floats) -> Floats:
    """Split each chain of (n, steps, chains) in two, and replace values by their ranks' scores."""
    size, steps, chains = draws.shape
    halves = np.concatenate([draws[:, : steps // 2], draws[:, -(steps // 2) :]], axis=2)
    flat = halves.reshape(size, -1)
    scores = np.empty(flat.shape)
    ladder = ndtri((np.arange(flat.shape[1]) + 0.625) / (flat.shape[1] + 0.25))
    np.put_along_axis(scores, flat.argsort(axis=1), ladder, axis=1)
    return scores.reshape(size, -1, 2 * chains)


def _variances(scores: Floats) -> tuple[Floats, Floats]:
    """Return the variance within the chains, and the estimate of the whole."""
    within = scores.var(axis=1, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / scores.shape[1]) + scores.mean(axis=1).var(axis=1, ddof=1)


def r_hat(draws: Floats) -> Floats:
    """Compare the chains' centres and their widths, for each quantity."""
    folded = abs(draws - np.median(draws, axis=(1, 2), keepdims=True))
    pairs = [_variances(normal_scores(array)) for array in (draws, folded)]
    result: Floats = np.sqrt(np.max([whole / within for within, whole in pairs], axis=0))
    return result


def effective_size(draws: Floats) -> float:
    """Return the effective number of draws (steps, chains) of one quantity, in its bulk."""
    scores = normal_scores(draws[None])
    (within,), (whole,) = _variances(scores)
    steps = scores.shape[1]
    power = abs(np.fft.rfft(scores[0] - scores[0].mean(axis=0), 2 * steps, axis=0)) ** 2
    covariance = np.fft.irfft(power.mean(axis=1))[: steps - steps % 2] / steps
    correlation = 1 - (within - covariance) / whole
    correlation[0] = 1.0
    # Geyer's rule: sums of neighbouring lags are positive and fall, until noise takes over.
    pairs = np.minimum.accumulate(correlation.reshape(-1, 2).sum(axis=1)).clip(0)
    return float(scores.size / max(2 * pairs.sum() - 1, 1 / np.log10(scores.size)))

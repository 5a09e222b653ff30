"""Measurements made from a seed, each for the `Builder` and once more as plain NumPy.

The plain rates take each parameter as a column, with a row for each of many points.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, xlogy

import hepfit

FREE = -np.inf, np.inf
# The luminosity scales the signal by this factor, and the tilt the background's ends by this share.
LUMINOSITY, TILT = 1.05, 0.1


class Signal(NamedTuple):
    """What one kind of measurement adds to a channel that has a background."""

    build: Callable  # of the builder and the channel; returns what the luminosity scales
    rates: Callable  # of the POIs, in their order
    truth: dict[str, float]
    spans: list[tuple[float, float]]  # where to look for each POI
    derived: tuple[str, Callable]  # as a formula, and as a function of the POIs
    bounds: list[tuple[float, float]] | None = None
    penalty: Callable = lambda *_: 0.0


def unfolding(rng, x, background):
    count, tau = rng.integers(3, 5), rng.choice([0, 0, 1, 5])
    events = np.exp(-(((x[:, None] * count - np.arange(count) - 0.5) / rng.uniform(0.4, 1)) ** 2))
    events *= background.mean() * 10 ** rng.uniform(-0.5, 1, count)
    names = [f"r_{number}" for number in range(1, count + 1)]

    def build(builder, channel):
        spectrum = builder.spectrum("r", 2 * events.sum(axis=0))
        builder.regularise(spectrum, tau)
        return channel.unfold(spectrum, events=events)

    return Signal(
        build,
        lambda *r: np.hstack(r) @ events.T,
        dict(zip(names, rng.uniform(0.5, 1.5, count), strict=True)),
        [(-1, 3)] * count,
        (f"r_1/({' + '.join(names)})", lambda *r: r[0] / sum(r)),
        penalty=lambda *r: tau**2 * (np.diff(np.hstack(r), 2) ** 2).sum(axis=1),
    )


def couplings(rng, x, background):
    """Each bin is a sum of squared amplitudes, and so never negative."""
    amplitudes = rng.normal(size=(3, 2, 1)) + rng.uniform(0, 2) * rng.normal(size=(3, 2, 1)) * x
    amplitudes *= np.sqrt(background) * np.array([1, 0.3, 0.3])[:, None, None]
    m = np.einsum("iab,jab->ijb", amplitudes, amplitudes)

    def build(_, channel):
        linear = {"a": 2 * m[0, 1], "b": 2 * m[0, 2]}
        quadratic = {"a": m[1, 1], "b": m[2, 2], ("a", "b"): 2 * m[1, 2]}
        return channel.eft("signal", m[0, 0], linear=linear, quadratic=quadratic)

    return Signal(
        build,
        lambda a, b: sum(
            (own[0] + a * own[1] + b * own[2]) ** 2 for own in amplitudes.swapaxes(0, 1)
        ),
        {"a": rng.normal(), "b": rng.normal()},
        [(-15, 15)] * 2,
        [("a + b", lambda a, b: a + b), ("a*b", lambda a, b: a * b)][rng.integers(2)],
    )


def morph(rng, x, background):
    nodes = np.array([-2, -1, 0, 1, 2.0])
    templates = 5 * background.mean() * np.exp(-(((x - 0.5 - 0.04 * nodes[:, None]) / 0.25) ** 2))
    templates *= rng.normal(1, rng.choice([0.003, 0.05]), templates.shape)

    def rates(mass, norm):
        return norm * np.hstack([np.interp(mass - 170, nodes, own) for own in templates.T])

    def build(_, channel):
        by_mass = dict(zip(170 + nodes, templates, strict=True))
        return channel.morph("signal", "mass", by_mass).normfactor("norm")

    return Signal(
        build,
        rates,
        {"mass": 170 + rng.choice([0, 1, rng.uniform(-2, 2)]), "norm": 1.0},
        [(168, 172), (0.5, 2)],
        ("norm*(mass - 160)", lambda mass, norm: norm * (mass - 160)),
        [(168, 172), FREE],
    )


def peak(rng, x, background):
    edges, events = np.linspace(0, 1, len(x) + 1), rng.uniform(3, 12) * background.mean() ** 0.5
    bounds = [(0, 20), (0.1, 0.9), (0.06, 0.2)]

    def rates(mu, mean, width):
        shares = np.diff(ndtr((edges - mean) / width))
        return mu * events * shares / shares.sum(axis=1, keepdims=True)

    def build(builder, channel):
        for name, start, own in zip(("mu", "mean", "width"), (1, 0.5, 0.1), bounds, strict=True):
            builder.parameter(name, start, bounds=own)
        return channel.density("signal", "gaussian(mean, width)", events).normfactor("mu")

    return Signal(
        build,
        rates,
        {"mu": 1.0, "mean": rng.uniform(0.2, 0.8), "width": 0.1},
        [(0, 3), *bounds[1:]],
        ("width/mean", lambda _, mean, width: width / mean),
        [(0, np.inf), *bounds[1:]],
    )


def formula(rng, x, background):
    """Two coupling modifiers, in a formula that interferes, divides or has corners."""
    text, function = [
        ("(k - 0.8*t*q)^2", lambda k, q: (k - 0.8 * x * q) ** 2),
        (
            "k^2*(1 + t*q^2)/(0.6 + 0.4*k^2)",
            lambda k, q: k**2 * (1 + x * q**2) / (0.6 + 0.4 * k**2),
        ),
        ("k^2*max(0.2, 1 - 2*t*q)", lambda k, q: k**2 * np.maximum(0.2, 1 - 2 * x * q)),
        ("abs(k - t) + exp(q*t)", lambda k, q: abs(k - x) + np.exp(q * x)),
    ][rng.integers(4)]
    events, bounds = background * rng.uniform(0.5, 5), [(-3, 3)] * 2

    def build(builder, channel):
        for name in "kq":
            builder.parameter(name, 0.5, bounds=bounds[0])
        return channel.sample("signal", events).formula(text, constants={"t": x})

    return Signal(
        build,
        lambda k, q: events * function(k, q),
        {"k": rng.uniform(0.5, 1.5), "q": rng.uniform(0, 1.5)},
        bounds,
        ("k^2", lambda k, _: k**2),
        bounds,
    )


KINDS = (unfolding, couplings, morph, peak, formula)


class Measurement:
    """A seed's model. A point holds the POIs, the luminosity's α and the background's tilt."""

    def __init__(self, seed):
        rng, self.kind = np.random.default_rng([seed, 4]), KINDS[seed % len(KINDS)]
        bins = rng.integers(6, 13)
        x = (np.arange(bins) + 0.5) / bins
        self.background = 10 ** rng.uniform(0.5, 3.5) * np.exp(-rng.uniform(0, 3) * x)
        self.shift = self.background * TILT * (2 * x - 1)
        self.signal = self.kind(rng, x, self.background)
        self.pois, self.cl = list(self.signal.truth), rng.choice([0.6827, 0.95])
        truth = np.array([[*self.signal.truth.values(), *rng.normal(size=2)]])
        self.counts = rng.poisson(self.rates(truth)[0])
        self.bounds = [*(self.signal.bounds or [FREE] * len(self.pois)), (-5, 5), (-5, 5)]
        self.spans = [*self.signal.spans, (-1, 1), (-1, 1)]

    def builder(self):
        builder, edges = hepfit.Builder(self.pois), np.linspace(0, 1, len(self.counts) + 1)
        channel = builder.channel("all", self.counts, edges=edges)
        self.signal.build(builder, channel).normsys("luminosity", LUMINOSITY)
        channel.sample("background", self.background).histosys("tilt", self.background + self.shift)
        return builder

    def rates(self, points):
        *pois, luminosity, tilt = points.T[..., None]
        # For so small a factor, HistFactory's polynomial is the exponential to 1e-12.
        signal = self.signal.rates(*pois) * LUMINOSITY**luminosity
        return signal + self.background + tilt * self.shift

    def deviance(self, points):
        """Return −2 ln L less a constant for each row, or ∞ where a rate is negative."""
        rates, n = self.rates(points), self.counts
        with np.errstate(all="ignore"):
            value = 2 * (rates - n + xlogy(n, n / rates)).sum(axis=1)
        value += (points[:, -2:] ** 2).sum(axis=1) + self.signal.penalty(*points.T[:-2, :, None])
        return np.where((rates > 0).all(axis=1), value, np.inf)

    def quantities(self):
        """Return each POI, and the derived quantity, as a function of the points."""
        own = {name: lambda points, i=i: points[:, i] for i, name in enumerate(self.pois)}
        return own | {"derived": lambda points: self.signal.derived[1](*points.T[:-2])}

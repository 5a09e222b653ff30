"""Experiments whose profile likelihoods are known exactly, and the formulas of arXiv:1007.1727.

Only the `model` methods use hepfit.
"""

import math
from dataclasses import dataclass, replace

import support
from scipy.optimize import brentq
from scipy.special import xlogy
from scipy.stats import norm

import hepfit

BANDS = (-2, -1, 0, 1, 2)


def deviance(n, rate):
    return 2 * (rate - n + xlogy(n, n) - xlogy(n, rate))


class Experiment:
    """The test statistics, from a subclass's `best` and `profile`."""

    def t(self, mu):
        return max(self.profile(mu) - self.profile(self.best), 0.0)

    def t_tilde(self, mu):
        return max(self.profile(mu) - self.profile(max(self.best, 0.0)), 0.0)

    def q(self, mu):
        return self.t(mu) if self.best <= mu else 0.0

    def q_tilde(self, mu):
        return self.t_tilde(mu) if self.best <= mu else 0.0

    def q_0(self):
        return self.t(0.0) if self.best >= 0 else 0.0

    def tails(self, mu, prefit=False):
        """Return CLs+b and CLb (equation 65)."""
        q, q_a = self.q_tilde(mu), self.asimov(0.0, prefit).q_tilde(mu)
        if q <= q_a:
            return norm.sf(q**0.5), norm.cdf(q_a**0.5 - q**0.5)
        return norm.sf((q + q_a) / (2 * q_a**0.5)), norm.sf((q - q_a) / (2 * q_a**0.5))

    def cls(self, mu, prefit=False):
        clsb, clb = self.tails(mu, prefit)
        return clsb / clb

    def expected_cls(self, mu, band, prefit=False):
        return norm.sf(self.asimov(0.0, prefit).q_tilde(mu) ** 0.5 - band) / norm.cdf(band)

    def cls_limits(self, cl, prefit=False):
        """Return the observed limit and the five expected ones."""
        curves = [lambda mu, n=n: self.expected_cls(mu, n, prefit) for n in BANDS]
        return [solve(curve, 1 - cl) for curve in (lambda mu: self.cls(mu, prefit), *curves)]

    def wilks_limits(self, cl):
        def band(mu, n):
            root = self.asimov(0.0).q_tilde(mu) ** 0.5
            return max(root - n, 0) ** 2 if n >= 0 else root**2 - 2 * n * root

        curves = [lambda mu, n=n: band(mu, n) for n in BANDS]
        return [solve(curve, norm.ppf(cl) ** 2) for curve in (self.q_tilde, *curves)]


def solve(function, target, low=1e-3, high=30.0):
    return brentq(lambda mu: function(mu) - target, low, high, xtol=1e-12)


@dataclass(frozen=True)
class Counting(Experiment):
    """n ~ Poisson(μs + b)."""

    s: float
    b: float
    n: float

    @property
    def best(self):
        return (self.n - self.b) / self.s

    def profile(self, mu):
        return deviance(self.n, mu * self.s + self.b)

    def asimov(self, mu, prefit=False):
        return replace(self, n=mu * self.s + self.b)

    def model(self, **options):
        return hepfit.load(support.counting(self.s, self.b, self.n), **options)


@dataclass(frozen=True)
class OnOff(Experiment):
    """n ~ Poisson(μs + b) and m ~ Poisson(τb), with b free (the paper's section 5.1)."""

    s: float
    b: float
    tau: float
    n: float
    m: float

    @property
    def best(self):
        return (self.n - self.m / self.tau) / self.s

    def background(self, mu):
        scale = 1 + self.tau
        half = (self.n + self.m - scale * mu * self.s) / (2 * scale)
        return half + math.sqrt(half**2 + self.m * mu * self.s / scale)

    def profile(self, mu):
        b = self.background(mu)
        return deviance(self.n, mu * self.s + b) + deviance(self.m, self.tau * b)

    def asimov(self, mu, prefit=False):
        b = self.b if prefit else self.background(mu)
        return replace(self, n=mu * self.s + b, m=self.tau * b)

    def model(self, **options):
        return hepfit.load(support.on_off(self.s, self.b, self.tau, self.n, self.m), **options)


EXPERIMENTS = [
    Counting(10, 50, 66),
    Counting(10, 50, 38),
    Counting(3, 1.5, 0),
    OnOff(12, 20, 2, 41, 47),
    OnOff(12, 20, 0.5, 17, 14),
]

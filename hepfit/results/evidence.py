"""The Bayes factor of signal against background, and the evidence of each."""

import math
from typing import Any, Self

from hepfit.results.base import Record, Result
from hepfit.results.posteriors import Diagnostics
from hepfit.results.tables import Table, number, power_of_ten

# A float ends near e^709.
LARGEST_LOG = 700


class LogEvidence(Record, frozen=True, kw_only=True):
    """The natural logarithm of the probability of the observed counts."""

    value: float
    error: float


class Evidence(Result, frozen=True, kw_only=True):
    """A comparison of signal with background. A factor or odds of None are beyond any number."""

    log_bayes_factor: float | None  # by the Savage-Dickey ratio
    log_bayes_factor_error: float | None
    bayes_factor: float | None
    prior_odds: float
    posterior_odds: float | None
    signal_probability: float
    signal: LogEvidence | None  # by nested sampling, if that was done
    background: LogEvidence | None
    prior: str
    precision: float
    seed: int
    minimizer: str
    diagnostics: Diagnostics | None

    @classmethod
    def of(cls, log_bayes_factor: float | None, prior_odds: float, **fields: Any) -> Self:
        log = math.inf if log_bayes_factor is None else log_bayes_factor
        odds = _exp(log + math.log(prior_odds))
        return cls(
            log_bayes_factor=log_bayes_factor,
            bayes_factor=_exp(log),
            prior_odds=prior_odds,
            posterior_odds=odds,
            signal_probability=1.0 if odds is None else odds / (1 + odds),
            **fields,
        )

    def tables(self) -> list[Table]:
        log, error = self.log_bayes_factor, self.log_bayes_factor_error or 0.0
        rows = [["Bayes factor", _power(log)]]
        if log is not None:
            rows.append(["  its logarithm", _measured(log, error)])
        rows += [
            ["prior odds", number(self.prior_odds)],
            ["posterior odds", _power(log if log is None else log + math.log(self.prior_odds))],
            ["probability of signal", number(self.signal_probability)],
        ]
        title = f"Signal ({self.poi} with the {self.prior} prior) against background"
        return [Table(title, [], rows), *self._evidences()]

    def _evidences(self) -> list[Table]:
        signal, background = self.signal, self.background
        if not signal:
            return []
        rows = [["signal", _measured(signal.value, signal.error)]]
        if background:
            error = math.hypot(signal.error, background.error)
            rows += [
                ["background", _measured(background.value, background.error)],
                ["difference", _measured(signal.value - background.value, error)],
            ]
        return [Table("Logarithm of the evidence, by nested sampling", [], rows)]


def _exp(log: float) -> float | None:
    return math.exp(log) if log < LARGEST_LOG else None


def _power(log: float | None) -> str:
    """Format e^log, however large or small."""
    return "∞" if log is None else power_of_ten(log / math.log(10))


def _measured(value: float, error: float) -> str:
    return f"{value:.3f} ± {error:.3f}" if round(error, 3) else f"{value:.3f}"

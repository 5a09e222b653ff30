"""Tests of one hypothesis: CLs and the discovery significance."""

import math

from hepfit.inference.asymptotics import deficit, log_cdf, log_clb, log_cls, log_clsb
from hepfit.inference.expectation import Experiment
from hepfit.inference.profile import verify
from hepfit.inference.settings import Settings
from hepfit.inference.statistics import check_mu
from hepfit.inference.validity import advised
from hepfit.model.model import Model
from hepfit.results.hypotheses import BANDS, CLs, Significance
from hepfit.results.notes import Note


def cls(model: Model, mu: float, settings: Settings) -> CLs:
    """Test the signal strength `mu` with q̃_μ."""
    check_mu("the tested signal strength", mu)
    experiment = Experiment.for_exclusion(model, settings)
    return advised(cls_at(experiment, float(mu)), experiment, float(mu))


def cls_at(experiment: Experiment, mu: float) -> CLs:
    verify([(profile, mu) for profile in experiment.profiles()], reported=experiment.observed)
    return cls_result(experiment, mu)


def cls_result(experiment: Experiment, mu: float) -> CLs:
    """Describe the test of a μ at which the experiment's profiles have been fitted."""
    observed, background = experiment.observed, experiment.background
    observed_cls = clsb = clb = None
    if observed:
        separation = background.root(mu)
        found = deficit(max(observed.root(mu), 0.0), separation)
        observed_cls = math.exp(log_cls(found, separation))
        clsb, clb = math.exp(log_clsb(found)), math.exp(log_clb(found, separation))
    root, separation = (profile.root(mu) for profile in experiment.injected)
    return CLs(
        CLs_obs=observed_cls,
        CLsb=clsb,
        CLb=clb,
        CLs_exp=[math.exp(log_cls(deficit(root, separation) - n, separation)) for n in BANDS],
        mu=mu,
        **experiment.record("asymptotic", []),
    )


def significance(model: Model, settings: Settings) -> Significance:
    """Test the background with q₀. The expected significance is that of the injected signal."""
    experiment = Experiment.for_discovery(model, settings)
    return advised(significance_of(experiment), experiment, experiment.inject or 1.0)


def significance_of(experiment: Experiment) -> Significance:
    observed, signal = experiment.observed, experiment.discovery()
    if observed:
        observed.check_possible(0.0)
    z = abs(observed.root(0.0)) if observed else None
    notes = []
    if place := signal.impossible_bin(0.0):
        text = (
            f"{place} has signal and no background, so the formulas' expected significance is "
            "infinite; give that bin a background, or use --method toys"
        )
        notes.append(Note(text, "missing"))
    return Significance(
        observed=z,
        expected=None if place else abs(signal.root(0.0)),
        p_value=None if z is None else math.exp(log_cdf(-z)),
        log10_p_value=None if z is None else log_cdf(-z) / math.log(10),
        **experiment.record("asymptotic", notes, experiment.inject),
    )

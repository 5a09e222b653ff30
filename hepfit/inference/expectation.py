"""The data sets behind observed and expected results."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_choice
from hepfit.inference.control import ControlFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, verify
from hepfit.inference.records import bound_notes, envelope_notes, record
from hepfit.inference.scale import rough_uncertainty
from hepfit.inference.settings import AsimovKind, Settings
from hepfit.inference.statistics import check_mu
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.notes import Note

# Data this many standard deviations from the background are a measurement, not a search.
FAR = 20.0


class Experiment:
    """A model's observed data and Asimov data, each as a profile, made on first use."""

    def __init__(
        self, model: Model, asimov: AsimovKind | None, inject: float, minimizer: MinimizerName
    ) -> None:
        self.blind = model.options.blind
        can_fit = model.has_control_fit or not self.blind
        self.kind = asimov or ("postfit" if can_fit else "prefit")
        check_choice("kind of Asimov data", self.kind, get_args(AsimovKind))
        check_mu("the injected signal", inject)
        if self.kind == "postfit" and not can_fit:
            raise InputError(
                "post-fit Asimov data need the observations, but the model is blind; "
                "--signal-region keeps those of the control regions"
            )
        self.model, self.inject = model, float(inject)
        self.fitter = Fitter.for_tests(model, minimizer)
        if self.fitter.in_formula and (lowest := model.parameters[self.fitter.index].bounds[0]) > 1:
            raise ComputationError(
                f"a test compares {model.poi} with 0, but its bound keeps it above {lowest:g}. "
                "For a measurement use `hepfit interval`"
            )
        self._asimov_profiles: list[Profile] = []

    @classmethod
    def for_exclusion(cls, model: Model, settings: Settings) -> Self:
        """Return that of a limit or a CLs, which by default expects the background alone."""
        return cls(model, settings.asimov, settings.inject or 0.0, settings.minimizer)

    @classmethod
    def for_discovery(cls, model: Model, settings: Settings) -> Self:
        """Return that of a significance, which by default expects the nominal signal."""
        inject = 1.0 if settings.inject is None else settings.inject
        return cls(model, settings.asimov, inject, settings.minimizer)

    @cached_property
    def observed(self) -> Profile | None:
        """The profile of the data; None if blind."""
        return None if self.blind else Profile.fitted(self.fitter, self.model.data)

    @cached_property
    def _control_fit(self) -> ControlFit:
        return ControlFit(self.model, self.fitter.minimizer.name)

    def truth(self, mu: float) -> Floats:
        """Return the parameters from which the Asimov data for this μ are made."""
        if self.kind == "prefit":
            return self.fitter.with_mu(self.model.nominal, mu)
        if self.observed is None:
            return self._control_fit.at(mu)
        try:
            return self.observed.anchor(mu)
        except ComputationError as error:
            if not (advice := self._poor_fit_notes(self.observed, mu)):
                raise
            raise ComputationError(f"a fit failed: {advice[0]}") from error

    def _poor_fit_notes(self, observed: Profile, mu: float) -> list[Note]:
        """Say so if the data are too far from μ for a fit there to mean anything."""
        best = observed.best
        if mu in observed.knots:
            if observed.impossible_bin(mu):  # no number of σ describes a likelihood of 0
                return []
            sigmas = abs(observed.root(mu))
        else:
            sigmas = abs(best.mu - mu) / rough_uncertainty(self.fitter, best.theta, observed.data)
        if sigmas <= FAR:
            return []
        text = (
            f"{self.fitter.name} = {mu:g} is about {sigmas:.0f}σ from the data, so the fit there, "
            "which is behind the expected values, describes them badly. For a measurement use "
            "`hepfit interval`, or --asimov prefit"
        )
        return [Note(text, "poor-fit")]

    def _asimov(self, theta: Floats) -> Profile:
        self._asimov_profiles.append(Profile.asimov(self.fitter, theta))
        return self._asimov_profiles[-1]

    def profiles(self) -> list[Profile]:
        """Return the profiles behind a limit or a CLs."""
        every = dict.fromkeys([self.observed, self.background, *self.injected])
        return [profile for profile in every if profile]

    @cached_property
    def background(self) -> Profile:
        """The profile of the background's Asimov data."""
        return self._asimov(self.truth(0.0))

    @cached_property
    def injected(self) -> tuple[Profile, Profile]:
        """The profile of the Asimov data with the injected signal, and the background's Asimov
        data as they would be made if those were observed."""
        if not self.inject:
            return self.background, self.background
        signal = self._asimov(self.truth(self.inject))
        if self.kind == "prefit":
            return signal, self.background
        return signal, self._asimov(signal.anchor(0.0))

    def discovery(self) -> Profile:
        """Fit the data and the injected signal's Asimov data at μ = 0, and return the latter."""
        signal = self._asimov(self.truth(self.inject))
        # This refuses a μ that no rate depends on.
        rough_uncertainty(self.fitter, signal.best.theta, signal.data)
        verify([(item, 0.0) for item in (self.observed, signal) if item], reported=self.observed)
        return signal

    def record(self, method: str, notes: Sequence[Note], null: float = 0.0) -> dict[str, Any]:
        """Return the fields of a test whose expected values rest on the fit at μ = `null`."""
        fits, notes = [self.truth(null)], list(notes)
        fits += [item.reported_fits() for item in (self.observed, *self._asimov_profiles) if item]
        if self.observed and self.kind == "postfit":
            notes += self._poor_fit_notes(self.observed, null)
        notes += envelope_notes(self.model, np.hstack(fits))
        notes += bound_notes(self.fitter, np.hstack(fits))
        settings = {"method": method, "asimov": self.kind, "inject": self.inject}
        return record(self.fitter, notes) | settings

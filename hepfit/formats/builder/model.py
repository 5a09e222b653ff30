"""The `Builder`: a workspace's channels, parameters, constraints and spectra."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, get_args

import numpy as np
from msgspec.structs import replace

from hepfit.errors import InputError, as_list, check_choice, unknown
from hepfit.files import PathLike
from hepfit.formats.builder import unfolding
from hepfit.formats.builder.binning import Binning, TemplateMaker
from hepfit.formats.builder.channels import ChannelBuilder, Declared
from hepfit.formats.builder.samples import SampleBuilder
from hepfit.formats.builder.transfer_factors import bernstein, from_0_to_1
from hepfit.formats.interference import floating, read_scalings
from hepfit.formats.writing import write_workspace
from hepfit.workspace import formulas, spec
from hepfit.workspace.editing import formula_parameters, parameter_names, uses
from hepfit.workspace.moments import SYMMETRY


class Builder:
    """Collects channels and parameters. `hepfit.load` takes it as it is.

    Wherever a histogram is asked for, it may be numbers, the result of `np.histogram`, a `hist`
    object, or a ROOT histogram that uproot has read.

    The `poi` are by default "mu", the strengths of the spectra, and the couplings.
    """

    def __init__(self, poi: str | Sequence[str] | None = None) -> None:
        self._pois = None if poi is None else as_list(poi)
        self._channels: list[ChannelBuilder] = []
        self._templates, self._declared = TemplateMaker(), Declared()
        self._spectra: list[spec.Spectrum] = []
        self._settings: dict[str, spec.Setting] = {}
        self._constraints: list[spec.FormulaConstraint] = []
        self._measured: dict[str, float] = {}  # the results of correlated measurements

    def channel(
        self,
        name: str,
        observed: Any = None,
        *,
        edges: Any = None,
        label: str | None = None,
        role: spec.Role | None = None,
    ) -> ChannelBuilder:
        """Add a channel. Its edges and its axis label are by default those of its histograms.

        Its `role` is "control", "validation" or "signal".
        """
        if role is not None:
            check_choice("role", role, get_args(spec.Role))
        binning = Binning(edges, label, self._templates)
        self._channels.append(ChannelBuilder(name, observed, binning, role, self._declared))
        return self._channels[-1]

    def parameter(
        self,
        name: str,
        value: float | None = None,
        *,
        bounds: tuple[float | None, float | None] | None = None,
        fixed: bool = False,
        sigma: float | None = None,
    ) -> Self:
        """Set a parameter's initial value and bounds. `sigma` constrains a factor to `value`."""
        setting = spec.Setting(name, None if value is None else [float(value)], fixed=bool(fixed))
        if bounds is not None:
            low, high = bounds
            ends = -np.inf if low is None else float(low), np.inf if high is None else float(high)
            setting = replace(setting, bounds=[ends])
        if sigma is not None:
            centre = setting.inits or [1.0]
            setting = replace(setting, auxdata=centre, sigmas=[float(sigma)], constraint="gaussian")
        self._settings[name] = setting
        return self

    def constraint(
        self,
        formula: str,
        sigma: float,
        value: float = 0.0,
        *,
        measured: bool = False,
        name: str | None = None,
    ) -> Self:
        """Add ((formula − value)/sigma)² to −2 ln L, as in "r0 - 2*r1 + r2".

        It is a penalty, the same for any data. If `value` is `measured`, it is auxiliary data:
        toys draw it again, and Asimov data have the formula's true value.
        """
        name = name or f"constraint_{len(self._constraints) + 1}"
        formulas.parse(formula, f"constraint {name!r}")
        item = spec.FormulaConstraint(name, formula, float(sigma), float(value), bool(measured))
        self._constraints.append(item)
        return self

    def correlated(
        self, values: Mapping[str, float], covariance: Any, *, name: str | None = None
    ) -> Self:
        """Add a measurement of several parameters or formulas, with their `values` and covariance.

        It becomes one measured constraint for each value, on sums that are independent. A
        parameter starts at its value, unless it is given another.
        """
        name = name or f"constraint_{len(self._constraints) + 1}"
        matrix, where = np.asarray(covariance, dtype=float), f"the covariance of {name!r}"
        if matrix.shape != (len(values),) * 2 or not np.isfinite(matrix).all():
            raise InputError(f"{where} must be {len(values)} by {len(values)} finite numbers")
        scale = np.sqrt(abs(np.outer(matrix.diagonal(), matrix.diagonal())))
        if (abs(matrix - matrix.T) > SYMMETRY * scale).any():
            raise InputError(f"{where} is not symmetric")
        try:
            whitening = np.linalg.inv(np.linalg.cholesky(matrix))
        except np.linalg.LinAlgError:
            raise InputError(f"{where} is not positive definite") from None
        for formula in values:
            formulas.parse(formula, f"constraint {name!r}")
        centres = whitening @ np.array(list(values.values()), dtype=float)
        self._measured |= {text.strip("{} "): float(value) for text, value in values.items()}
        for index, row in enumerate(np.tril(whitening).tolist()):
            terms = (f"{x!r}*({formula})" for x, formula in zip(row, values, strict=True) if x)
            label = f"{name}_{index + 1}"
            self.constraint(" + ".join(terms), 1.0, centres[index], measured=True, name=label)
        return self

    def transfer(
        self,
        source: SampleBuilder,
        target: ChannelBuilder,
        order: int | Sequence[int] = 0,
        *,
        ratio: Any = 1.0,
        variables: Sequence[Any] | None = None,
        name: str | None = None,
    ) -> SampleBuilder:
        """Make the bins of a sample free, and add it to another channel times a polynomial.

        There it has the `source`'s free bins, times `ratio` (a number or a histogram), times a
        Bernstein polynomial of the bins' centres. Its coefficients are NAME_0, NAME_1, ... and
        start at 1; `name` is by default CHANNEL_SAMPLE_tf. For a histogram of several axes, give
        the `variables`, each with a value for every bin, and an `order` for each.
        """
        free, sample = source.free_bins(), source.sample
        where, yields = f"channel {target.name!r}, sample {sample.name!r}", np.array(sample.data)
        target.binning.histogram(yields, where)
        factor = target.binning.histogram(ratio, where).values if np.ndim(ratio) else float(ratio)
        if variables is None:
            edges = np.array(target.binning.edges or range(len(yields) + 1), dtype=float)
            scaled = [from_0_to_1((edges[1:] + edges[:-1]) / 2, edges[0], edges[-1])]
        else:
            values = [target.binning.histogram(item, where).values for item in variables]
            scaled = [from_0_to_1(item, item.min(), item.max()) for item in values]
        orders = list(order) if isinstance(order, Sequence) else [order]
        polynomial = bernstein(name or f"{target.name}_{sample.name}_tf", orders, scaled)
        for label in parameter_names(polynomial):
            self._settings.setdefault(label, spec.Setting(label, bounds=[(-np.inf, np.inf)]))
        added = target.sample(sample.name, yields * factor).shapefactor(free)
        added.sample.modifiers.append(polynomial)
        return added

    def spectrum(
        self,
        name: str,
        truth: Any,
        *,
        edges: Any = None,
        luminosity: float = 1.0,
        label: str | None = None,
        title: str | None = None,
        normalised: bool | str = False,
    ) -> unfolding.Spectrum:
        """Add a spectrum to unfold, given the predicted events in its true bins.

        Each bin gets a strength: NAME_1, NAME_2 and so on. `measure` gives the events divided by
        the `luminosity` and the bin's width. `title` names that quantity, and `label` the axis.
        If `normalised` is True, or a title, it also gives that divided by its integral, as the
        spectrum NAME_normalised.
        """
        if any(item.name == name for item in self._spectra):
            raise InputError(f"there is a spectrum {name!r} already")
        spectrum = unfolding.new_spectrum(name, truth, edges, luminosity, label, title, normalised)
        self._spectra.append(spectrum.record)
        self._declared.pois += spectrum.parameters
        return spectrum

    def regularise(
        self, spectrum: unfolding.Spectrum, tau: float, kind: unfolding.Regularisation = "curvature"
    ) -> Self:
        """Add τ² Σ (rᵢ₋₁ − 2rᵢ + rᵢ₊₁)² to −2 ln L, or for "tikhonov" τ² Σ (rᵢ − 1)²."""
        self._constraints += unfolding.penalties(spectrum, tau, kind)
        return self

    def interference(self, scalings: PathLike | Sequence[Mapping[str, Any]]) -> Self:
        """Scale samples as Combine's `interferenceModel` does, given its JSON file or content."""
        channels, declared = {item.name: item for item in self._channels}, self._declared.defaults
        for item in read_scalings(scalings):
            check_choice("channel", item.channel, channels)
            check_choice("sample", item.process, samples := channels[item.channel].builders)
            formula = item.formula(declared)
            samples[item.process].formula(formula.data, constants=formula.constants)
            self._declared.pois += floating(formula, declared)
        return self

    @property
    def workspace(self) -> spec.Workspace:
        """What has been built so far."""
        workspace = spec.Workspace(
            [item.built() for item in self._channels],
            [],
            [item.observation for item in self._channels if item.observation],
            spec.NATIVE,
        )
        known = formula_parameters(workspace) | {item.name for *_, item in uses(workspace)}
        settings = dict(self._settings)
        for name, default in self._declared.defaults.items():
            own = settings.get(name, default)
            inits, bounds = own.inits or default.inits, own.bounds or default.bounds
            settings[name] = replace(own, inits=inits, bounds=bounds)
        for name, value in self._measured.items():
            if name in known and not (own := settings.get(name, spec.Setting(name))).inits:
                settings[name] = replace(own, inits=[value])
        known.update(*(formulas.names_in(item.formula) for item in self._constraints))
        for name in sorted(settings.keys() - known):
            raise unknown("parameter", name, sorted(known))
        pois = self._pois
        if pois is None:
            pois = self._declared.pois
            if "mu" in known or not pois:
                pois = ["mu", *pois]
        config = spec.Config.of(pois, list(settings.values()))
        constraints, spectra = list(self._constraints), list(self._spectra)
        measurement = spec.Measurement("measurement", config, constraints, spectra)
        return replace(workspace, measurements=[measurement])

    def save(self, path: PathLike, *, native: bool = False) -> None:
        """Write the workspace as `hepfit.write` does."""
        write_workspace(self.workspace, path, native)

"""Build a workspace in Python, from arrays and histograms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, get_args

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, as_list, check_choice, unknown
from hepfit.files import PathLike
from hepfit.formats.histograms import Histogram, as_histogram
from hepfit.formats.physics import morphing, sums, unfolding
from hepfit.formats.physics.eft import Pair, eft_terms
from hepfit.formats.physics.interference import read_scalings
from hepfit.formats.transfer_factors import bernstein, from_0_to_1
from hepfit.formats.writing import write
from hepfit.workspace import formulas, spec
from hepfit.workspace.editing import formula_parameters, parameter_names, uses
from hepfit.workspace.templates import compact

# After templates with this many bins in all, which take 64 MB as lists, the rest are kept compact.
MOST_LISTED_BINS = 1_000_000


# A density: one formula or family, or a sum of them with their fractions.
Shape = str | Sequence[str | tuple[str | float, str]]


class _TemplateMaker:
    """Makes a `Builder`'s templates: as in pyhf at first, and compactly once the model is large."""

    def __init__(self) -> None:
        self.bins = 0

    def __call__(self, up: Floats, down: Floats, nominal: Floats) -> spec.Templates:
        self.bins += len(nominal)
        if self.bins > MOST_LISTED_BINS:
            return compact(up, down, nominal)
        return spec.Templates(up.tolist(), down.tolist())


@dataclass
class _Shared:
    """What the channels of a `Builder` have in common."""

    templates: _TemplateMaker = field(default_factory=_TemplateMaker)
    # The starts and bounds that couplings and masses have unless `parameter` gives others.
    defaults: dict[str, spec.Setting] = field(default_factory=dict)
    pois: list[str] = field(default_factory=list)  # the strengths of spectra, and the couplings


# A correlation may differ from its mirror image by this much, as after rounding in a table.
SYMMETRY = 1e-6


class Builder:
    """Collects channels and parameters. `hepfit.load` takes it as it is.

    Wherever a histogram is asked for, it may be numbers, the result of `np.histogram`, a `hist`
    object, or a ROOT histogram that uproot has read.

    The `poi` are by default "mu", the strengths of the spectra, and the couplings.
    """

    def __init__(self, poi: str | Sequence[str] | None = None) -> None:
        self._pois = None if poi is None else as_list(poi)
        self._channels: list[ChannelBuilder] = []
        self._shared = _Shared()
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
    ) -> "ChannelBuilder":
        """Add a channel. Its edges and its axis label are by default those of its histograms.

        Its `role` is "control", "validation" or "signal".
        """
        if role is not None:
            check_choice("role", role, get_args(spec.Role))
        self._channels.append(ChannelBuilder(name, observed, edges, label, role, self._shared))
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
        source: "SampleBuilder",
        target: "ChannelBuilder",
        order: int | Sequence[int] = 0,
        *,
        ratio: Any = 1.0,
        variables: Sequence[Any] | None = None,
        name: str | None = None,
    ) -> "SampleBuilder":
        """Make the bins of a sample free, and add it to another channel times a polynomial.

        There it has the `source`'s free bins, times `ratio` (a number or a histogram), times a
        Bernstein polynomial of the bins' centres. Its coefficients are NAME_0, NAME_1, ... and
        start at 1; `name` is by default CHANNEL_SAMPLE_tf. For a histogram of several axes, give
        the `variables`, each with a value for every bin, and an `order` for each.
        """
        free, sample = source.free_bins(), source.sample
        where, yields = f"channel {target.name!r}, sample {sample.name!r}", np.array(sample.data)
        target.histogram(yields, where)
        factor = target.histogram(ratio, where).values if np.ndim(ratio) else float(ratio)
        if variables is None:
            edges = np.array(target.built().edges or range(len(yields) + 1), dtype=float)
            scaled = [from_0_to_1((edges[1:] + edges[:-1]) / 2, edges[0], edges[-1])]
        else:
            values = [target.histogram(item, where).values for item in variables]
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
    ) -> unfolding.Spectrum:
        """Add a spectrum to unfold, given the predicted events in its true bins.

        Each bin gets a strength: NAME_1, NAME_2 and so on. `measure` gives the events divided by
        the `luminosity` and the bin's width. `title` names that quantity, and `label` the axis.
        """
        if any(item.name == name for item in self._spectra):
            raise InputError(f"there is a spectrum {name!r} already")
        spectrum = unfolding.new_spectrum(name, truth, edges, luminosity, label, title)
        self._spectra.append(spectrum.record)
        self._shared.pois += spectrum.parameters
        return spectrum

    def regularise(
        self, spectrum: unfolding.Spectrum, tau: float, kind: unfolding.Regularisation = "curvature"
    ) -> Self:
        """Add τ² Σ (rᵢ₋₁ − 2rᵢ + rᵢ₊₁)² to −2 ln L, or for "tikhonov" τ² Σ (rᵢ − 1)²."""
        self._constraints += unfolding.penalties(spectrum, tau, kind)
        return self

    def interference(self, scalings: PathLike | Sequence[Mapping[str, Any]]) -> Self:
        """Scale samples as Combine's `interferenceModel` does, given its JSON file or content."""
        channels, declared = {item.name: item for item in self._channels}, self._shared.defaults
        for item in read_scalings(scalings):
            check_choice("channel", item.channel, channels)
            check_choice("sample", item.process, samples := channels[item.channel].builders)
            text, constants = sums.factor(item.terms(declared))
            samples[item.process].formula(text, constants=constants)
            names = (name for name in formulas.names_in(text) if name in declared)
            self._shared.pois += [name for name in names if not declared[name].fixed]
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
        for name, default in self._shared.defaults.items():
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
            pois = self._shared.pois
            if "mu" in known or not pois:
                pois = ["mu", *pois]
        config = spec.Config.of(pois, list(settings.values()))
        constraints, spectra = list(self._constraints), list(self._spectra)
        measurement = spec.Measurement("measurement", config, constraints, spectra)
        return replace(workspace, measurements=[measurement])

    def save(self, path: PathLike, *, native: bool = False) -> None:
        """Write the workspace as `hepfit.write` does."""
        write(self, path, native=native)


class ChannelBuilder:
    """A channel of a `Builder`."""

    def __init__(
        self,
        name: str,
        observed: Any,
        edges: Any,
        label: str | None,
        role: spec.Role | None,
        shared: _Shared,
    ) -> None:
        self.name, self._label, self.templates = name, label, shared.templates
        self._shared = shared
        self.builders: dict[str, SampleBuilder] = {}
        self._role = role
        self._edges = None if edges is None else np.asarray(edges, dtype=float).tolist()
        self._first: Histogram | None = None
        self._samples: list[spec.Sample] = []
        self.observation = None
        if observed is not None:
            counts = self.histogram(observed, f"observation of channel {name!r}").values
            self.observation = spec.Observation(name, counts.tolist())

    def sample(
        self,
        name: str,
        yields: Any,
        *,
        variances: Any = None,
        mc_stat: bool = True,
        signal: bool = False,
    ) -> "SampleBuilder":
        """Add a sample. Its variances, if it has any, join the channel's staterror.

        A sample that depends on a POI is signal. `signal` marks one that does not.
        """
        where = f"channel {self.name!r}, sample {name!r}"
        histogram = self.histogram(yields, where)
        sample = spec.Sample(name, histogram.values.tolist(), [], bool(signal))
        own = histogram.variances if variances is None else self.histogram(variances, where).values
        if mc_stat and own is not None:
            if not (own >= 0).all():
                raise InputError(f"{where}: a variance is negative, or not a number")
            sample.modifiers.append(spec.StatError(f"staterror_{self.name}", np.sqrt(own).tolist()))
        self._samples.append(sample)
        self.builders[name] = SampleBuilder(self, sample, where)
        return self.builders[name]

    def unfold(
        self,
        spectrum: unfolding.Spectrum,
        *,
        events: Any = None,
        response: Any = None,
        migration: Any = None,
        efficiency: Any = None,
        acceptance: Any = None,
        name: str | None = None,
        mc_stat: bool = True,
    ) -> unfolding.Unfolded:
        """Add the signal of a `spectrum`, as the samples NAME_1, NAME_2 and so on.

        Give one matrix, with a row for each reconstructed bin and a column for each true one: the
        predicted `events`; the `response`, P(reconstructed bin | true bin); or the `migration` in
        any normalisation, with each true bin's `efficiency`. The `acceptance` of a reconstructed
        bin is the share of its signal that comes from the true bins.
        """
        name = name or spectrum.record.name
        where = f"channel {self.name!r}, the signal {name!r}"
        given = {"events": events, "response": response, "migration": migration}
        given |= {"efficiency": efficiency, "acceptance": acceptance}
        inputs = {key: item for key, item in given.items() if item is not None}
        yields, variances = unfolding.folded(inputs, spectrum, where)
        samples = [
            self.sample(
                f"{name}_{column + 1}",
                yields[:, column],
                variances=None if variances is None else variances[:, column],
                mc_stat=mc_stat,
            ).normfactor(strength)
            for column, strength in enumerate(spectrum.parameters)
        ]
        return unfolding.Unfolded(samples, inputs, spectrum, where)

    def eft(
        self,
        name: str,
        standard: Any,
        *,
        linear: Mapping[str, Any] | None = None,
        quadratic: Mapping[Pair, Any] | None = None,
        mc_stat: bool = True,
    ) -> "SampleBuilder":
        """Add a sample with the yields `standard` + Σ cᵢ `linear`[cᵢ] + Σ cᵢcⱼ `quadratic`[cᵢ, cⱼ].

        Each term is a histogram of events. A pair is given once, and a single name stands for its
        square. The coefficients start at 0 and have no bounds.
        """
        where = f"channel {self.name!r}, sample {name!r}"
        nominal = self.histogram(standard, where)
        first, second = self._yields(linear or {}, where), self._yields(quadratic or {}, where)
        terms, coefficients = eft_terms(nominal.values, first, second, where)
        for own in coefficients:
            self._shared.defaults.setdefault(own, spec.Setting(own, [0.0], [(-np.inf, np.inf)]))
        self._shared.pois += coefficients
        return self._sum(name, nominal, terms, mc_stat)

    def morph(
        self,
        name: str,
        parameter: str,
        templates: Mapping[float, Any],
        *,
        nominal: float | None = None,
        degree: int | None = None,
        mc_stat: bool = True,
    ) -> "SampleBuilder":
        """Add a sample that follows its `templates`, given by their values of a `parameter`.

        Each bin is piecewise linear, or the least-squares polynomial of some `degree`. The
        parameter stays within the templates. It starts at the `nominal` one, by default the middle
        one, to which the sample's variations belong.
        """
        where = f"channel {self.name!r}, sample {name!r}"
        given = {float(value): item for value, item in templates.items()}
        if len(values := sorted(given)) < 2 or not np.isfinite(values).all():
            raise InputError(f"{where} needs templates at two or more finite values")
        start = values[len(values) // 2] if nominal is None else float(nominal)
        if start not in given:
            raise InputError(f"{where} has no template at the nominal value {start:g}")
        if degree is None:
            terms = morphing.piecewise_linear(parameter, self._yields(given, where))
        else:
            terms = morphing.polynomial(parameter, self._yields(given, where), degree)
        before = self._shared.defaults.get(parameter, spec.Setting(parameter, [start]))
        low, high = (before.bounds or [(-np.inf, np.inf)])[0]
        bounds = [(max(low, values[0]), min(high, values[-1]))]
        self._shared.defaults[parameter] = replace(before, bounds=bounds)
        return self._sum(name, self.histogram(given[start], where), terms, mc_stat)

    def _yields(self, items: Mapping[Any, Any], where: str) -> dict[Any, Floats]:
        return {key: self.histogram(own, f"{where}, {key!r}").values for key, own in items.items()}

    def _sum(
        self, name: str, nominal: Histogram, terms: Mapping[str, Floats], mc_stat: bool
    ) -> "SampleBuilder":
        total = sums.weighted_sum(nominal.values, terms, f"channel {self.name!r}, sample {name!r}")
        seeded = total.yields != nominal.values
        variances = None if nominal.variances is None else np.where(seeded, 0.0, nominal.variances)
        sample = self.sample(name, total.yields, variances=variances, mc_stat=mc_stat)
        sample.seeded = seeded
        return sample.formula(total.formula, constants=total.constants)

    def density(
        self,
        name: str,
        shape: Shape,
        events: float = 1.0,
        *,
        centres: bool = False,
        signal: bool = False,
    ) -> "SampleBuilder":
        """Add a sample of so many `events` between the channel's ends, spread as a density.

        `shape` is a formula of x, or a family such as "gaussian(125, sigma)". A sum is a list of
        pairs of a fraction and a shape, whose last may be a shape alone and takes the rest. Each
        bin gets its integral or, with `centres`, the density at its centre times its width.
        """
        return self._spread(name, events, signal, _density(name, shape, centres))

    def envelope(
        self,
        name: str,
        shapes: Mapping[str, Shape],
        events: float = 1.0,
        *,
        index: str | None = None,
        penalties: Sequence[float] | None = None,
        centres: bool = False,
    ) -> "SampleBuilder":
        """Add a sample that takes, in each fit, the best of some named `shapes` (see `density`).

        Each adds its number of parameters to −2 ln L, unless `penalties` says otherwise. The
        parameter `index`, by default CHANNEL_SAMPLE_index, is the number of the shape, from 0.
        """
        densities = [_density(label, shape, centres) for label, shape in shapes.items()]
        given = None if penalties is None else [float(penalty) for penalty in penalties]
        envelope = spec.Envelope(index or f"{self.name}_{name}_index", densities, given)
        return self._spread(name, events, False, envelope)

    def _spread(
        self, name: str, events: float, signal: bool, modifier: spec.Density | spec.Envelope
    ) -> "SampleBuilder":
        if not (edges := self.built().edges):
            raise InputError(f"channel {self.name!r} needs `edges` before the density {name!r}")
        added = self.sample(name, np.full(len(edges) - 1, float(events)), signal=signal)
        added.sample.modifiers.append(modifier)
        return added

    def histogram(self, item: Any, where: str) -> Histogram:
        """Read a histogram, which must have the bins of the channel's others."""
        histogram = as_histogram(item, where)
        first = self._first = self._first or histogram
        histogram.check_binning(first, where)
        if histogram.edges and first.edges:
            margin = 1e-4 * np.diff(first.edges).min()
            if not np.allclose(histogram.edges, first.edges, rtol=0, atol=margin):
                raise InputError(f"{where} has other bin edges than the rest of its channel")
        self._first = first._replace(
            edges=first.edges or histogram.edges, label=first.label or histogram.label
        )
        return histogram

    def built(self) -> spec.Channel:
        first = self._first or Histogram(np.zeros(0))
        samples = [replace(item, modifiers=list(item.modifiers)) for item in self._samples]
        return spec.Channel(
            self.name, samples, self._edges or first.edges, self._label or first.label, self._role
        )


def _density(name: str, shape: Shape, centres: bool) -> spec.Density:
    terms = []
    for item in [shape] if isinstance(shape, str) else shape:
        if isinstance(item, str):
            terms.append(spec.Term(item))
        elif isinstance(item, Sequence) and len(item) == 2 and isinstance(item[1], str):
            terms.append(spec.Term(item[1], str(item[0])))
        else:
            raise InputError(f"density {name!r}: {item!r} is no shape, nor a fraction and a shape")
    return spec.Density(name, terms, centres=bool(centres))


class SampleBuilder:
    """A sample of a `Builder`. Each method adds a modifier and returns the sample."""

    def __init__(self, channel: ChannelBuilder, sample: spec.Sample, where: str) -> None:
        self._channel, self.sample, self._where = channel, sample, where
        self._yields = np.array(sample.data)
        # The bins that only a formula fills. It would multiply any variation there out of measure.
        self.seeded = np.zeros(len(sample.data), dtype=bool)

    def _add(self, modifier: spec.Modifier) -> Self:
        self.sample.modifiers.append(modifier)
        return self

    def _values(self, item: Any, name: str) -> list[float]:
        return list(self._channel.histogram(item, f"{self._where}, {name!r}").values.tolist())

    def normfactor(self, name: str) -> Self:
        """Multiply the sample by a free factor."""
        return self._add(spec.NormFactor(name))

    def formula(
        self,
        expression: str,
        *,
        constants: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """Multiply the sample by a formula of parameters, such as "mu - sqrt(mu)".

        A name in `constants` stands for a number in each bin, given as a histogram is. A name in
        `parameters` stands for a parameter in each bin, given as the list of their names.
        """
        formulas.parse(expression, self._where)
        numbers = {name: self._values(own, name) for name, own in (constants or {}).items()}
        names = {}
        for name, own in (parameters or {}).items():
            if isinstance(own, str) or not all(isinstance(item, str) for item in own):
                raise InputError(f"{self._where}: {name!r} needs a parameter's name for each bin")
            names[name] = [str(item) for item in own]
        # The same text may multiply a sample twice, with other constants.
        same = sum(item.data == expression for item in self.sample.modifiers)
        label = f"{expression} ({same + 1})" if same and (numbers or names) else expression
        return self._add(spec.Formula(label, expression, numbers, names))

    def normsys(self, name: str, up: float, down: float | None = None) -> Self:
        """Vary the normalisation by the factors `up` and `down`, by default 1/up."""
        if down is None and not up > 0:
            raise InputError(f"{self._where}, normsys {name!r}: the factor must be positive")
        factors = spec.Factors(float(up), float(1 / up if down is None else down))
        return self._add(spec.NormSys(name, factors))

    def histosys(self, name: str, up: Any, down: Any = None) -> Self:
        """Vary the yields between two histograms. `down` is by default the mirror image of `up`."""
        where = f"{self._where}, {name!r}"
        hi = self._channel.histogram(up, where).values
        lo = 2 * self._yields - hi if down is None else self._channel.histogram(down, where).values
        hi, lo = (np.where(self.seeded, self._yields, side) for side in (hi, lo))
        return self._add(spec.HistoSys(name, self._channel.templates(hi, lo, self._yields)))

    def shapesys(self, name: str, uncertainties: Any) -> Self:
        """Give each bin an independent uncertainty, in events."""
        values = np.where(self.seeded, 0.0, self._values(uncertainties, name))
        return self._add(spec.ShapeSys(name, values.tolist()))

    def shapefactor(self, name: str) -> Self:
        """Multiply each bin by a free factor."""
        return self._add(spec.ShapeFactor(name))

    def free_bins(self) -> str:
        """Return the name of the sample's shapefactor, which it gets if it has none."""
        if not (self._yields > 0).all():
            raise InputError(
                f"{self._where}, bin {np.argmin(self._yields > 0)}: a free bin starts at its "
                "yield, which must be positive; np.maximum(counts, 1) will do"
            )
        for item in self.sample.modifiers:
            if isinstance(item, spec.ShapeFactor):
                return item.name
        self.shapefactor(name := f"{self._channel.name}_{self.sample.name}")
        return name

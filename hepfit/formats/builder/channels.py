"""A channel of a `Builder`, and the kinds of sample that it can add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError
from hepfit.formats.builder import morphing, sums, unfolding
from hepfit.formats.builder.binning import Binning
from hepfit.formats.builder.eft import Pair, eft_terms
from hepfit.formats.builder.samples import SampleBuilder
from hepfit.formats.histograms import Histogram
from hepfit.workspace import spec

# A density: one formula or family, or a sum of them with their fractions.
Shape = str | Sequence[str | tuple[str | float, str]]


@dataclass
class Declared:
    """What the channels of a `Builder` have said about its parameters."""

    # The starts and bounds that couplings and masses have unless `parameter` gives others.
    defaults: dict[str, spec.Setting] = field(default_factory=dict)
    pois: list[str] = field(default_factory=list)  # the strengths of spectra, and the couplings


class ChannelBuilder:
    """A channel of a `Builder`."""

    def __init__(
        self, name: str, observed: Any, binning: Binning, role: spec.Role | None, declared: Declared
    ) -> None:
        self.name, self.binning, self._role, self._declared = name, binning, role, declared
        self.builders: dict[str, SampleBuilder] = {}
        self._samples: list[spec.Sample] = []
        self.observation = None
        if observed is not None:
            counts = self.binning.histogram(observed, f"observation of channel {name!r}").values
            self.observation = spec.Observation(name, counts.tolist())

    def sample(
        self,
        name: str,
        yields: Any,
        *,
        variances: Any = None,
        mc_stat: bool = True,
        signal: bool = False,
    ) -> SampleBuilder:
        """Add a sample. Its variances, if it has any, join the channel's staterror.

        A sample that depends on a POI is signal. `signal` marks one that does not.
        """
        where = f"channel {self.name!r}, sample {name!r}"
        histogram = self.binning.histogram(yields, where)
        sample = spec.Sample(name, histogram.values.tolist(), [], bool(signal))
        own = (
            histogram.variances
            if variances is None
            else self.binning.histogram(variances, where).values
        )
        if mc_stat and own is not None:
            if not (own >= 0).all():
                raise InputError(f"{where}: a variance is negative, or not a number")
            sample.modifiers.append(spec.StatError(f"staterror_{self.name}", np.sqrt(own).tolist()))
        self._samples.append(sample)
        self.builders[name] = SampleBuilder(self.name, self.binning, sample, where)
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
    ) -> SampleBuilder:
        """Add a sample with the yields `standard` + Σ cᵢ `linear`[cᵢ] + Σ cᵢcⱼ `quadratic`[cᵢ, cⱼ].

        Each term is a histogram of events. A pair is given once, and a single name stands for its
        square. The coefficients start at 0 and have no bounds.
        """
        where = f"channel {self.name!r}, sample {name!r}"
        nominal = self.binning.histogram(standard, where)
        first, second = self._yields(linear or {}, where), self._yields(quadratic or {}, where)
        terms, coefficients = eft_terms(nominal.values, first, second, where)
        for own in coefficients:
            self._declared.defaults.setdefault(own, spec.Setting(own, [0.0], [(-np.inf, np.inf)]))
        self._declared.pois += coefficients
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
    ) -> SampleBuilder:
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
        before = self._declared.defaults.get(parameter, spec.Setting(parameter, [start]))
        low, high = (before.bounds or [(-np.inf, np.inf)])[0]
        bounds = [(max(low, values[0]), min(high, values[-1]))]
        self._declared.defaults[parameter] = replace(before, bounds=bounds)
        return self._sum(name, self.binning.histogram(given[start], where), terms, mc_stat)

    def _yields(self, items: Mapping[Any, Any], where: str) -> dict[Any, Floats]:
        return {
            key: self.binning.histogram(own, f"{where}, {key!r}").values
            for key, own in items.items()
        }

    def _sum(
        self, name: str, nominal: Histogram, terms: Mapping[str, Floats], mc_stat: bool
    ) -> SampleBuilder:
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
    ) -> SampleBuilder:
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
    ) -> SampleBuilder:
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
    ) -> SampleBuilder:
        if not (edges := self.binning.edges):
            raise InputError(f"channel {self.name!r} needs `edges` before the density {name!r}")
        added = self.sample(name, np.full(len(edges) - 1, float(events)), signal=signal)
        added.sample.modifiers.append(modifier)
        return added

    def built(self) -> spec.Channel:
        samples = [replace(item, modifiers=list(item.modifiers)) for item in self._samples]
        return spec.Channel(self.name, samples, self.binning.edges, self.binning.label, self._role)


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

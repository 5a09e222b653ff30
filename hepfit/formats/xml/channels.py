"""The <Channel> files."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from hepfit.formats.histfactory import Kind, pooled_widths, without_repeats
from hepfit.formats.histograms import Histogram, RootFiles
from hepfit.formats.xml.elements import Element, Finder
from hepfit.formats.xml.terms import Terms
from hepfit.formats.xml.variables import LUMI, Variables
from hepfit.workspace.spec import (
    Channel,
    Factors,
    Formula,
    HistoSys,
    Lumi,
    Modifier,
    NormFactor,
    NormSys,
    Observation,
    Sample,
    Setting,
    ShapeFactor,
    StatError,
    Templates,
)

# What ROOT takes for a <StatErrorConfig> that is absent or silent.
THRESHOLD, STAT_CONSTRAINT = "0.05", "Poisson"


class ChannelReader:
    """Reads one channel, with ROOT's names for its parameters, and collects their `variables`."""

    def __init__(
        self,
        top: Element,
        files: RootFiles,
        find: Finder,
        functions: Mapping[str, str],
        terms: Terms,
        notes: list[str],
    ) -> None:
        self.top, self.files, self.find = top, files, find
        self.functions, self.terms, self.notes = functions, terms, notes
        self.name = top.get("Name")
        self.variables = Variables(notes)
        if not (elements := top.all("Sample")):
            raise top.error("the channel has no <Sample>")
        self.first = self._histogram(elements[0], top)
        self.shape = self.first.shape or (len(self.first.values),)

    def channel(self) -> Channel:
        samples = []
        for element in self.top.all("Sample"):
            nominal = self._binned(element, self.top)
            modifiers = list(self._modifiers(element, nominal))
            sample = Sample(element.get("Name"), nominal.values.tolist(), modifiers)
            samples.append(without_repeats(sample))
        self._declare_statistics(samples)
        return Channel(self.name, samples, self.first.edges, self.first.label)

    def observations(self) -> list[Observation]:
        """Return the channel's data, if it has any. A <Data> with a name is an extra set."""
        sets = sorted(self.top.all("Data"), key=lambda element: "Name" in element.attributes)
        self.notes += [f"{element.where}: this extra <Data> is not used" for element in sets[1:]]
        return [
            Observation(self.name, self._binned(element, self.top).values.tolist())
            for element in sets[:1]
            if "HistoName" in element.attributes | self.top.attributes
        ]

    def _histogram(self, element: Element, *parents: Element, side: str = "") -> Histogram:
        """Read an element's histogram. Its file and its folder are the nearest that are given."""

        def nearest(*keys: str) -> str | None:
            given = (item.attributes.get(key) for item in (element, *parents) for key in keys)
            return next((value for value in given if value is not None), None)

        name = element.get("HistoName" + side, self.top.attributes.get("HistoName" + side))
        if not (file := nearest("HistoFile" + side, "InputFile" + side, "InputFile")):
            raise element.error(f"no InputFile is given for the histogram {name!r}")
        folder = nearest("HistoPath" + side, "HistoPath") or ""
        key = "/".join(filter(None, [*folder.split("/"), name]))
        return self.files.get(self.find(file, element), key, element.where)

    def _binned(self, element: Element, *parents: Element, side: str = "") -> Histogram:
        """Read a histogram that must have the channel's bins."""
        histogram = self._histogram(element, *parents, side=side)
        histogram.check_binning(self.first, f"{element.where}: the histogram")
        edges, own = self.first.edges, histogram.edges
        # ROOT reads relative errors and starting values by position, and yields by their axis.
        if element.tag in ("Data", "Sample", "HistoSys"):
            if histogram.shape != self.first.shape:
                raise element.error("the histogram has other axes than the channel's first sample")
            if edges and own and own != edges and not np.allclose(own, edges, atol=0):
                self.notes.append(
                    f"the histograms of channel {self.name!r} differ in their edges, which ROOT "
                    "does not allow for; their bins were matched by position"
                )
        return histogram

    def _modifiers(self, sample: Element, nominal: Histogram) -> Iterator[Modifier]:
        yield Lumi(LUMI)
        per_bin: set[tuple[str, str]] = set()  # ROOT applies each of these once
        for element in sample.children:
            if element.tag == "StatError":
                if element is sample.all("StatError")[-1] and element.flag("Activate", "False"):
                    yield self._stat_error(element, sample, nominal)
                continue
            name = element.get("Name")
            if element.tag == "OverallSys":
                if name not in self.terms.dropped:
                    factors = Factors(element.number("High"), element.number("Low"))
                    yield NormSys(self._alpha(name, name in self.terms.split), factors)
            elif element.tag == "HistoSys":
                sides = (self._binned(element, sample, self.top, side=s) for s in ("High", "Low"))
                yield HistoSys(self._alpha(name), Templates(*(s.values.tolist() for s in sides)))
            elif element.tag == "NormFactor":
                yield self._norm_factor(element)
            else:
                modifier = self._per_bin(element, sample)
                if (element.tag, name) not in per_bin:
                    per_bin.add((element.tag, name))
                    yield modifier

    def _alpha(self, name: str, is_beta: bool = False) -> str:
        own = f"beta_{name}" if is_beta else f"alpha_{name}"
        self.variables.systematics[own] = name
        return own

    def _norm_factor(self, element: Element) -> NormFactor | Formula:
        name = element.get("Name")
        if name in self.functions:
            return Formula(name, self.functions[name])
        if element.flag("Const", "False"):
            self.notes.append(f"as in ROOT, Const on the <NormFactor> {name!r} does not fix it")
        bounds = element.number("Low"), element.number("High")
        self.variables.add(Setting(name, [element.number("Val", "1")], [bounds]))
        return NormFactor(name)

    def _per_bin(self, element: Element, sample: Element) -> ShapeFactor:
        name, values = element.get("Name"), None
        if element.tag == "ShapeSys" or "HistoName" in element.attributes:
            values = self._binned(element, sample, self.top).values.tolist()
        own = f"gamma_{name}"
        self.variables.claim_bins(own, name, self.shape, element)
        if element.tag == "ShapeSys":
            self.variables.constrain_bins(own, _constraint(element, "Gaussian"), values or [])
        else:
            inits = values or [1.0] * len(self.first.values)
            self.variables.free_bins(own, inits, element.flag("Const", "False"))
        return ShapeFactor(own)

    def _stat_error(self, element: Element, sample: Element, nominal: Histogram) -> StatError:
        errors = nominal.errors
        if "HistoName" in element.attributes:
            # Here alone, ROOT takes an empty HistoPath for none.
            given = {key: value for key, value in element.attributes.items() if value}
            relative = self._binned(replace(element, attributes=given), sample, self.top)
            errors = abs(relative.values * nominal.values)
        name = f"gamma_stat_{self.name}"
        self.variables.claim_bins(name, f"staterror_{self.name}", self.shape, element)
        return StatError(name, errors.tolist())

    def _declare_statistics(self, samples: list[Sample]) -> None:
        own = [(s.data, m) for s in samples for m in s.modifiers if isinstance(m, StatError)]
        configs = self.top.all("StatErrorConfig")
        config = configs[-1] if configs else Element("StatErrorConfig", self.top.where, {})
        threshold = config.number("RelErrorThreshold", THRESHOLD)
        kind = _constraint(config, STAT_CONSTRAINT)
        if own:
            widths = pooled_widths([y for y, _ in own], [m.data for _, m in own], threshold)
            self.variables.constrain_bins(own[0][1].name, kind, widths)


def _constraint(element: Element, default: str) -> Kind:
    kind = element.choice("ConstraintType", default, "Gaussian", "Gauss", "Poisson", "Pois")
    return "poisson" if kind.startswith("Pois") else "gaussian"

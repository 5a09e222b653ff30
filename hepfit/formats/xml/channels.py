"""The <Channel> files."""

from collections.abc import Iterator, Mapping

from hepfit.formats.histograms import Histogram, RootFiles
from hepfit.formats.xml.elements import Element, Finder
from hepfit.workspace.editing import drop_small_errors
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
    ShapeSys,
    StatError,
    Templates,
)

# The factor on samples that follow the luminosity, but not its uncertainty.
NOMINAL_LUMI = "nominal_lumi"
SHAPEFACTOR_BOUNDS = (0.0, 1000.0)


class Channels:
    """Reads channels, and collects what they say about parameters."""

    def __init__(
        self, files: RootFiles, find: Finder, functions: Mapping[str, str], scaled: bool
    ) -> None:
        self.files, self.find, self.functions, self.scaled = files, find, functions, scaled
        self.settings: dict[str, Setting] = {}
        self.notes: list[str] = []

    def channel(self, top: Element) -> Channel:
        if not (elements := top.all("Sample")):
            raise top.error("the channel has no <Sample>")
        histograms = [self._histogram(element, top) for element in elements]
        samples = []
        for element, histogram in zip(elements, histograms, strict=True):
            histogram.check_binning(histograms[0], f"{element.where}: the histogram")
            modifiers = list(self._modifiers(element, top, histogram))
            samples.append(Sample(element.get("Name"), histogram.values.tolist(), modifiers))
        channel = Channel(top.get("Name"), samples, histograms[0].edges, histograms[0].label)
        for config in top.all("StatErrorConfig")[-1:]:
            channel = self._configure_statistics(channel, config)
        return channel

    def observations(self, top: Element) -> list[Observation]:
        """Return the channel's data, if it has any. A <Data> with a name is an extra set."""
        sets = sorted(top.all("Data"), key=lambda element: "Name" in element.attributes)
        self.notes += [f"{element.where}: this extra <Data> is not used" for element in sets[1:]]
        return [
            Observation(top.get("Name"), self._histogram(element, top).values.tolist())
            for element in sets[:1]
            if "HistoName" in element.attributes | top.attributes
        ]

    def _histogram(self, element: Element, *parents: Element, side: str = "") -> Histogram:
        """Read an element's histogram. Its file and its folder may be those of a parent."""
        own = element.attributes
        name = element.get("HistoName" + side, parents[0].attributes.get("HistoName" + side))
        addresses = []
        for parent in parents:
            given = parents[-1].attributes | parents[0].attributes | parent.attributes | own
            file = own.get("HistoFile" + side) or given.get(
                "InputFile" + side, given.get("InputFile")
            )
            folder = given.get("HistoPath" + side, given.get("HistoPath", ""))
            if file:
                key = "/".join(filter(None, [*folder.split("/"), name]))
                addresses.append((self.find(file, element), key))
                if histogram := self.files.find(*addresses[-1], element.where):
                    return histogram
        if not addresses:
            raise element.error(f"no InputFile is given for the histogram {name!r}")
        return self.files.get(*addresses[0], element.where)

    def _modifiers(self, sample: Element, top: Element, nominal: Histogram) -> Iterator[Modifier]:
        if sample.flag("NormalizeByTheory", "True"):
            yield Lumi("lumi")
        elif self.scaled:
            yield NormFactor(NOMINAL_LUMI)
        for element in sample.children:

            def read(side: str = "", element: Element = element) -> Histogram:
                histogram = self._histogram(element, top, sample, side=side)
                histogram.check_binning(nominal, f"{element.where}: the histogram")
                return histogram

            name = element.get("Name") if element.tag != "StatError" else ""
            if element.tag == "OverallSys":
                yield NormSys(name, Factors(element.number("High"), element.number("Low")))
            elif element.tag == "HistoSys":
                yield HistoSys(name, Templates(*(read(s).values.tolist() for s in ("High", "Low"))))
            elif element.tag == "NormFactor":
                yield self._norm_factor(element)
            elif element.tag == "ShapeSys":
                kind = element.choice("ConstraintType", "Gaussian", "Gaussian", "Gauss", "Poisson")
                if kind != "Poisson":
                    self.settings[name] = Setting(name, constraint="gaussian")
                yield ShapeSys(name, abs(read().values * nominal.values).tolist())
            elif element.tag == "ShapeFactor":
                inits = read().values.tolist() if "HistoName" in element.attributes else None
                bounds, fixed = (
                    [SHAPEFACTOR_BOUNDS] * len(nominal.values),
                    element.flag("Const", "False"),
                )
                self.settings.setdefault(name, Setting(name, inits, bounds, fixed))
                yield ShapeFactor(name)
            elif element.flag("Activate"):
                relative = "HistoName" in element.attributes
                errors = abs(read().values * nominal.values) if relative else nominal.errors
                yield StatError(f"staterror_{top.get('Name')}", errors.tolist())

    def _norm_factor(self, element: Element) -> NormFactor | Formula:
        name = element.get("Name")
        if name in self.functions:
            return Formula(name, self.functions[name])
        if element.flag("Const", "False"):
            self.notes.append(f"as in ROOT, Const on the <NormFactor> {name!r} does not fix it")
        bounds = element.number("Low"), element.number("High")
        self.settings.setdefault(name, Setting(name, [element.number("Val")], [bounds]))
        return NormFactor(name)

    def _configure_statistics(self, channel: Channel, config: Element) -> Channel:
        """Choose the constraint, and take the uncertainty off the bins below the threshold."""
        name = f"staterror_{channel.name}"
        if config.choice("ConstraintType", "Gaussian", "Gaussian", "Gauss", "Poisson") == "Poisson":
            self.settings[name] = Setting(name, constraint="poisson")
        return drop_small_errors(channel, config.number("RelErrorThreshold", "0.05"))

"""Small random XML models that use every element and attribute which ROOT reads."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import hist
import numpy as np
import uproot

FILES = ("a.root", "b.root")
FOLDERS = ("", "one", "one/two/")
SHAPES = ((2,), (3,), (3,), (2, 3), (2, 2, 2))
# The names overlap on purpose: ROOT keeps the kinds apart by prefixes.
SYSTEMATICS = ("jes", "top", "lumi", "xs")
FACTORS = ("top", "k", "lumi")
PER_BIN = ("g", "h", "jes", "k")
CONSTRAINTS = ("Gaussian", "Gauss", "Poisson", "Pois")


class RandomModel:
    """Every histogram has decoys of its name in the other files and folders.

    Even seeds are `exportable`: they avoid what ROOT 6.38 loses or garbles on the way to HS3.
    """

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.shape = SHAPES[self.rng.integers(len(SHAPES))]
        self.histograms: dict[str, dict[str, hist.Hist]] = {file: {} for file in FILES}
        self.exportable = seed % 2 == 0
        self.names = 0
        # One declaration for each ShapeSys, which only the other seeds may depart from.
        self.shapesys = {name: self.shapesys_attributes() for name in PER_BIN}
        self.has_function = self.chance(0.25)
        channels = self.rng.permutation(["SR", "CR", "VR"])[: self.rng.integers(1, 4)]
        self.channels = {str(name): self.channel(str(name)) for name in channels}

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, choices: tuple[str, ...] | list[str]) -> str:
        return choices[self.rng.integers(len(choices))]

    def number(self, low: float, high: float) -> str:
        return f"{self.rng.uniform(low, high):.3f}"

    def bins(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, self.shape)

    def sometimes(self, probability: float, **attributes: str) -> dict[str, str]:
        return {key: value for key, value in attributes.items() if self.chance(probability)}

    def address(self, file: str = "InputFile", folder: str = "HistoPath") -> dict[str, str]:
        return self.sometimes(0.3, **{file: self.pick(FILES), folder: self.pick(FOLDERS)})

    def store(self, values: np.ndarray, errors: np.ndarray | None = None) -> str:
        """Write a histogram to every address, each time with other contents."""
        self.names += 1
        axes = [hist.axis.Variable(np.arange(size + 1.0) ** 2) for size in self.shape]
        for file in FILES:
            for folder in FOLDERS:
                scaled = values * self.rng.uniform(0.9, 1.1)
                made = hist.Hist(*axes, storage=hist.storage.Weight())
                made[...] = np.stack([scaled, abs(scaled) if errors is None else errors**2], -1)
                self.histograms[file][f"{folder.strip('/')}/h{self.names}".lstrip("/")] = made
        return f"h{self.names}"

    def channel(self, name: str) -> Element:
        top = Element("Channel", {"Name": name, "InputFile": FILES[0]} | self.address())
        SubElement(top, "Data", self.address(), HistoName=self.store(self.bins(60, 140)))
        if self.chance(0.6):
            threshold = self.pick(["0", "0.03", "0.1"])
            config = self.sometimes(
                0.7, RelErrorThreshold=threshold, ConstraintType=self.pick(CONSTRAINTS)
            )
            SubElement(top, "StatErrorConfig", config)
        signal = self.sample(top, "signal", self.bins(2, 10))
        factor = "f" if self.has_function and self.chance(0.7) else "mu"
        SubElement(signal, "NormFactor", Name=factor, Val="1", Low="0", High=self.number(5, 9))
        self.sample(top, "main", self.bins(80, 120))
        if self.chance(0.6):
            self.sample(top, "rare", self.bins(-2, 4) * (self.bins(0, 1) > 0.2))
        return top

    def sample(self, top: Element, name: str, yields: np.ndarray) -> Element:
        attributes = self.sometimes(0.4, NormalizeByTheory=self.pick(["True", "False"]))
        errors = self.bins(0.01, 0.15) * (abs(yields) + 1)
        attributes |= {"Name": name, "HistoName": self.store(yields, errors)}
        sample = SubElement(top, "Sample", attributes | self.address())
        if self.chance(0.6):
            relative = {"HistoName": self.relative()} | self.address() if self.chance(0.3) else {}
            SubElement(sample, "StatError", relative, Activate=self.pick(["True"] * 4 + ["False"]))
        for own in self.rng.permutation(SYSTEMATICS)[: self.rng.integers(3)]:
            high = "70" if name == "rare" and self.chance(0.1) else self.number(0.9, 1.4)
            SubElement(sample, "OverallSys", Name=str(own), High=high, Low=self.number(0.6, 1.1))
        for _ in range(self.rng.integers(3)):
            self.histosys(sample, yields)
        count = self.rng.choice(3, p=[0.6, 0.3, 0.1])
        for own in self.rng.choice(FACTORS, count, replace=not self.exportable):
            values = {"Low": self.number(0, 0.5), "High": self.number(2, 4)}
            values |= self.sometimes(0.9, Val=self.number(0.8, 1.2))
            SubElement(sample, "NormFactor", values, Name=str(own))
        for _ in range(self.rng.choice(3, p=[0.7, 0.25, 0.05])):
            own = self.pick(PER_BIN)
            attributes = self.shapesys[own] | {"InputFile": FILES[0], "HistoPath": ""}
            if not self.exportable and self.chance(0.4):
                attributes = self.shapesys_attributes() | self.address()
            SubElement(sample, "ShapeSys", attributes, Name=own)
        if self.chance(0.15):
            start = {"HistoName": self.store(self.bins(0.8, 1.2))} | self.address()
            attributes = self.sometimes(0.3, Const="True") | (start if self.chance(0.4) else {})
            SubElement(sample, "ShapeFactor", attributes, Name=self.pick(["free", "top"]))
        return sample

    def shapesys_attributes(self) -> dict[str, str]:
        kind = self.sometimes(0.7, ConstraintType=self.pick(CONSTRAINTS))
        return kind | {"HistoName": self.relative()}

    def relative(self) -> str:
        return self.store(self.bins(0.02, 0.3) * (self.bins(0, 1) > 0.1))

    def histosys(self, sample: Element, yields: np.ndarray) -> None:
        attributes = {"Name": self.pick(SYSTEMATICS)}
        for side in ("High", "Low"):
            varied = yields * self.bins(0.9, 1.1) + self.bins(-0.5, 0.5)
            attributes[f"HistoName{side}"] = self.store(varied)
            attributes |= self.address(f"HistoFile{side}", f"HistoPath{side}")
        SubElement(sample, "HistoSys", attributes)

    def combination(self) -> Element:
        top = Element("Combination", OutputFilePrefix="out")
        if self.has_function:
            garbled = [] if self.exportable else ["mu*mu+sqrt(c)", "@0*exp(@1/4)"]
            expression = self.pick(["mu*c", "pow(mu,2)/c", "mu+sqrt(c)", *garbled])
            other = self.pick(["c[1.5]", "c[0.5,2]", "c[1,0.5,3]"])
            dependents = f"mu[1,0,{self.number(3, 6)}],{other}"
            SubElement(top, "Function", Name="f", Expression=expression, Dependents=dependents)
        for name in self.channels:
            SubElement(top, "Input").text = f"{name}.xml"
        for name in ("first", "second")[: self.rng.integers(1, 3)]:
            self.measurement(top, name)
        return top

    def measurement(self, top: Element, name: str) -> None:
        lumi = self.sometimes(
            0.8, Lumi=self.pick(["1", "1.25"]), LumiRelErr=self.pick(["0", ".03"])
        )
        measurement = SubElement(top, "Measurement", lumi, Name=name, ExportOnly="True")
        measurement.attrib |= self.sometimes(0.1, BinLow="1", BinHigh="2")
        SubElement(measurement, "POI").text = "mu"
        index = "_".join(str(self.rng.integers(size)) for size in self.shape)
        alphas = [f"{prefix}alpha_{own}" for own in SYSTEMATICS for prefix in ("", "", "nom_")]
        others = [*FACTORS, "Lumi", "nominalLumi", "jes", "beta_xs", "c"]
        gammas = [f"gamma_{own}_bin_{index}" for own in (*PER_BIN, "free", "stat_SR", "stat_CR")]
        if not self.exportable:
            gammas += [f"nom_{own}" for own in gammas[::2]]
        for _ in range(self.rng.integers(4)):
            values = self.sometimes(0.6, Const=self.pick(["True"] * 5 + ["False", "true"]))
            values |= self.sometimes(0.4, Val=self.number(0.97, 1.06))
            chosen = [self.pick(names) for names in (alphas, others, gammas) if self.chance(0.6)]
            if self.exportable and "Val" in values:
                chosen = [own for own in chosen if own not in gammas]
            SubElement(measurement, "ParamSetting", values).text = " ".join(chosen or ["Lumi"])
        for _ in range(self.rng.choice(3, p=[0.5, 0.3, 0.2])):
            lost = [] if self.exportable else ["Gamma", "LogNormal"] * 2
            kind = self.pick(["Uniform", "NoConstraint", "Gaussian", *lost])
            term = SubElement(measurement, "ConstraintTerm", Type=kind)
            if kind != "NoConstraint" or self.chance(0.2):
                term.set("RelativeUncertainty", self.number(0.25, 0.5))
            term.text = self.pick([*SYSTEMATICS, "alpha_jes"])

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, element in (self.channels | {"top": self.combination()}).items():
            (folder / f"{name}.xml").write_bytes(tostring(element).replace(b"><", b">\n<"))
        for name, histograms in self.histograms.items():
            with uproot.recreate(folder / name, compression=None) as file:
                file.update(histograms)

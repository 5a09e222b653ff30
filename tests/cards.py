"""Random datacards with their ROOT files, and their likelihood written out formula by formula."""

import math
from pathlib import Path

import hist
import numpy as np
import uproot


def histogram(values, variances=None, edges=None, label=None):
    edges = np.arange(len(values) + 1.0) if edges is None else edges
    made = hist.Hist(hist.axis.Variable(edges, label=label or ""), storage=hist.storage.Weight())
    made[...] = np.stack([values, values if variances is None else variances], axis=-1)
    return made


def write_root(path, histograms):
    with uproot.recreate(path) as file:
        for key, item in histograms.items():
            file[key] = item if isinstance(item, hist.Hist) else histogram(np.array(item, float))


def step(x):
    return (3 * x**5 - 10 * x**3 + 15 * x) / 8 if abs(x) < 1 else math.copysign(1, x)


def asymmetric(theta, down, up):
    low, high = math.log(down), math.log(up)
    return math.exp(theta * ((high - low) / 2 + step(2 * theta) * (high + low) / 2))


class RandomCard:
    """Two channels of a signal, a `shape` background and a `shapeN` one, with every other line.

    `rough` templates fluctuate like small samples, so that many bins reach the floor.
    """

    PROCESSES = ("sig", "top", "fake")
    THRESHOLD = 10

    def __init__(self, seed, rough=False, bins=(4, 3)):
        rng = np.random.default_rng(seed)
        self.bins = dict(zip(("a", "b"), bins, strict=True))
        self.columns = [(channel, name) for channel in self.bins for name in self.PROCESSES]
        self.nominal, self.errors, self.varied, self.scales, self.data = {}, {}, {}, {}, {}
        for column in self.columns:
            size = self.bins[column[0]]
            means = rng.uniform(2, 30, size) * (np.geomspace(1, 0.01, size) if rough else 1)
            weight = rng.choice([0.2, 1.0] if rough else [0.2, 3.0, 9.0])

            def draw(means=means, weight=weight):
                values = rng.poisson(means / weight) * weight
                return np.maximum(values, np.eye(len(means))[0])

            nominal = self.nominal[column] = draw() if rough else means
            self.errors[column] = np.sqrt(nominal * weight)
            for name in ("jes", "res"):
                pair = [draw(), draw()] if rough else nominal * rng.uniform(0.9, 1.1, (2, size))
                self.varied[column, name], self.scales[column, name] = pair, rng.choice([1, 1, 0.5])
        self.kappas = rng.uniform(0.8, 1.3, (len(self.columns), 2)).round(3)
        for channel in self.bins:
            self.data[channel] = rng.poisson(sum(self.nominal[channel, p] for p in ("top", "fake")))

    def write(self, statistics=f"* autoMCStats {THRESHOLD}"):
        histograms = {f"{channel}/data_obs": counts for channel, counts in self.data.items()}
        lines = {}
        for index, column in enumerate(self.columns):
            key = "/".join(column)
            histograms[key] = histogram(self.nominal[column], self.errors[column] ** 2)
            for name in ("jes", "res"):
                up, down = self.varied[column, name]
                histograms |= {f"{key}_{name}Up": up, f"{key}_{name}Down": down}
                kind = "shapeN" if column[1] == "fake" else "shape"
                row = lines.setdefault(f"{name} {kind}", ["-"] * len(self.columns))
                row[index] = self.scales[column, name]
        lines["xs lnN"] = [f"{down}/{up}" for down, up in self.kappas]
        lines["flat lnU"] = ["-", 1.5, "-", "-", "-", "-"]
        write_root("shapes.root", histograms)
        Path("card.txt").write_text(
            "shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC\n"
            "bin a b\nobservation -1 -1\nbin a a a b b b\nprocess sig top fake sig top fake\n"
            "process 0 1 2 0 1 2\nrate -1 -1 -1 -1 -1 -1\n"
            + "".join(f"{start} {' '.join(map(str, row))}\n" for start, row in lines.items())
            + "k rateParam * top 1 [0,5]\nk param 1 -0.1/+0.2\n"
            + "f rateParam b fake (@0*sqrt(@0)+0.1*@1) k,xs\n"
            + statistics
        )
        return "card.txt"

    def sample(self, column, at):
        """Return the sample's factor and its morphed template."""
        process, nominal = column[1], self.nominal[column]
        factor = asymmetric(at["xs"], *self.kappas[self.columns.index(column)])
        factor *= {"sig": at["r"], "top": at["k"], "fake": 1}[process]
        factor *= 1.5 ** at["flat"] if column == ("a", "top") else 1
        factor *= at["k"] ** 1.5 + 0.1 * at["xs"] if column == ("b", "fake") else 1
        scale_of = np.log if process == "fake" else np.array
        shape = centre = scale_of(nominal / nominal.sum())
        smallest = min(1, *(self.scales[column, name] for name in ("jes", "res")))
        for name in ("jes", "res"):
            scale, pair = self.scales[column, name], self.varied[column, name]
            up, down = (scale_of(item / item.sum()) - centre for item in pair)
            x = scale * at[name]
            shape = shape + x / 2 * (up - down + step(x / smallest) * (up + down))
            high, low = (item.sum() / nominal.sum() for item in pair)
            if max(abs(high - 1), abs(low - 1)) >= 1e-3:
                factor *= asymmetric(at[name], low**scale, high**scale)
        shape = np.exp(shape) / np.exp(shape).sum() if process == "fake" else np.maximum(shape, 0)
        return factor, shape * nominal.sum()

    def rates(self, at):
        rates = []
        for channel, size in self.bins.items():
            own = {name: self.sample((channel, name), at) for name in self.PROCESSES}
            for index in range(size):
                name = f"prop_bin{channel}_bin{index}"
                nominal = {p: self.nominal[channel, p][index] for p in own}
                error = {p: self.errors[channel, p][index] for p in own}
                total = sum(factor * shape[index] for factor, shape in own.values())
                events = (nominal["top"] + nominal["fake"]) ** 2 / (
                    error["top"] ** 2 + error["fake"] ** 2
                )
                if round(events) > self.THRESHOLD:
                    total += at[name] * math.hypot(*(own[p][0] * error[p] for p in own))
                    own_terms = {}
                else:
                    own_terms = own
                for p, (factor, shape) in own_terms.items():
                    ratio, value = nominal[p] / error[p], at[f"{name}_{p}"]
                    poisson = ratio >= 0.999 and round(ratio**2) <= self.THRESHOLD
                    total += factor * ((value - 1) * shape[index] if poisson else value * error[p])
                rates.append(total)
        return rates

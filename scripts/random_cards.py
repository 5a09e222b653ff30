"""Random datacards, each with a few of the constructs that Combine knows."""

from collections.abc import Callable, Iterable
from pathlib import Path

import hist
import numpy as np
import uproot

CHANNELS = ("SR", "CR")
PROCESSES = ("sig", "top", "topW", "fake")
COLUMNS = [(channel, process) for channel in CHANNELS for process in PROCESSES]
# The variations that every process has histograms for.
SHAPES = ("jes", "res", "log", "free", "maybe", "one", "two", "old")
BINS = 3


class Draft:
    """The yields of a card, and the lines that the constructs add."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.yields = {column: self.rng.uniform(3, 30, BINS) for column in COLUMNS}
        self.rounded = False
        self.written_twice = False
        self.lines: list[str] = []

    def pick(self, *choices: str) -> str:
        return choices[self.rng.integers(len(choices))]

    def number(self, low: float, high: float) -> str:
        return f"{self.rng.uniform(low, high):.3f}"

    def kappa(self) -> str:
        up = self.number(1.02, 1.4)
        return self.pick(up, f"{self.number(0.7, 0.98)}/{up}")

    def row(self, start: str, entry: Callable[[], str], on: Iterable[str] = PROCESSES) -> None:
        """Add a line with entries in most of the columns of some processes."""
        own = [column for column in COLUMNS if column[1] in on]
        own = [own[0], *(column for column in own if self.rng.random() < 0.7)]
        self.lines.append(f"{start} {' '.join(entry() if x in own else '-' for x in COLUMNS)}")

    def shape(self, start: str, on: Iterable[str] = PROCESSES[:3]) -> None:
        self.row(start, lambda: self.pick("1", "1", "0.5", "1.5"), on)

    def edit(self, verb: str, rest: str) -> None:
        process = self.pick("*", "top", "top.*", "topW|top", "(sig|fake)")
        self.lines.append(f"nuisance edit {verb} {process} {self.pick('*', 'SR', '.R')} {rest}")

    def counted(self, name: str, events: int) -> None:
        column = "CR", "fake"
        alpha = self.yields[column].sum() / events
        entries = (f"{alpha:.5f}" if other == column else "-" for other in COLUMNS)
        self.lines.append(f"{name} gmN {events} {' '.join(entries)}")

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        with uproot.recreate(folder / "shapes.root") as file:
            for key, values, variances in self._histograms():
                item = hist.Hist(hist.axis.Regular(BINS, 0, 1), storage=hist.storage.Weight())
                item[...] = np.stack([values, variances], axis=-1)
                file[key] = item
        rates = (f"{self.yields[x].sum() * 1.005:.3f}" if self.rounded else "-1" for x in COLUMNS)
        head = [
            "imax *\njmax *\nkmax *",
            "shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC",
            f"bin {' '.join(CHANNELS)}\nobservation -1 -1",
            "bin " + " ".join(channel for channel, _ in COLUMNS),
            "process " + " ".join(process for _, process in COLUMNS),
            "process " + " ".join(str(PROCESSES.index(process)) for _, process in COLUMNS),
            "rate " + " ".join(rates),
        ]
        (folder / "card.txt").write_text("\n".join([*head, *self.lines, ""]))
        return folder / "card.txt"

    def _histograms(self) -> Iterable[tuple[str, np.ndarray, np.ndarray]]:
        for channel in CHANNELS:
            counts = self.rng.poisson(sum(self.yields[channel, name] for name in PROCESSES))
            yield f"{channel}/data_obs", counts, counts
        for column, values in self.yields.items():
            key, variances = "/".join(column), abs(values) * self.rng.choice([0.1, 2.0, 9.0])
            yield key, values, variances
            if self.written_twice and column[1] == "top":
                yield key, values[::-1], variances
            for name in (name + side for name in SHAPES for side in ("Up", "Down")):
                yield f"{key}_{name}", values * self.rng.uniform(0.85, 1.15, BINS), variances


def lines(*texts: str) -> Callable[[Draft], None]:
    return lambda card: card.lines.extend(texts)


def optional_shape(card: Draft) -> None:
    card.shape("maybe shape?")
    card.row("nowhere shape?", card.kappa)


def gamma(card: Draft) -> None:
    width = card.number(0.05, 0.3)
    card.row("gm gmM", lambda: width)


def statistics(mode: int) -> Callable[[Draft], None]:
    def add(card: Draft) -> None:
        card.shape(f"{('one', 'two')[mode - 1]} shape")
        options = f"{card.pick('0', '5', '10', '50', '-1')} {card.pick('0', '1')} {mode}"
        card.lines.append(f"{card.pick('*', 'SR', 'C*')} autoMCStats {options}")

    return add


def negative_bin(card: Draft) -> None:
    card.yields["SR", card.pick("topW", "fake")][1] = -1.5


def floored(card: Draft) -> None:
    negative_bin(card)
    card.shape("res shape", ["topW"])
    card.lines.append("* autoMCStats 10")


def added(card: Draft) -> None:
    card.edit("add", f"{card.pick('xs', 'new')} lnN 1.17 {card.pick('addq', 'overwrite')}")


def merged(card: Draft) -> None:
    card.row("other lnN", card.kappa)
    card.edit("merge", "xs oth.*")


def frozen(card: Draft) -> None:
    card.lines += ["xs_sf rateParam CR top 1.1", f"nuisance edit freeze {card.pick('xs', 'xs.*')}"]


def renamed_shape(card: Draft) -> None:
    card.shape("old shape")
    card.edit("rename", "old old_own")


# Every card begins with the lnN lines `lumi` and `xs`. Constructs come in this order.
CONSTRUCTS: dict[str, Callable[[Draft], None]] = {
    "negative bin": negative_bin,
    "rounded rates": lambda card: setattr(card, "rounded", True),
    "key cycles": lambda card: setattr(card, "written_twice", True),
    "lnN on two lines": lambda card: card.row("xs lnN", card.kappa),
    "lnU": lambda card: card.row("flat lnU", card.kappa),
    "gmN": lambda card: card.counted("sideband", int(card.pick("4", "60"))),
    "gmM": gamma,
    "trG": lambda card: card.row("cut trG", lambda: card.number(-0.2, 0.4)),
    "unif": lambda card: card.row("box unif -0.5 1.5", lambda: card.number(0.05, 0.3)),
    "shape": lambda card: card.shape("jes shape"),
    "shapeN": lambda card: card.shape("log shapeN", ["fake"]),
    "shapeU": lambda card: card.shape("free shapeU"),
    "shape?": optional_shape,
    "autoMCStats": statistics(1),
    "autoMCStats mode 2": statistics(2),
    "floor with autoMCStats": floored,
    "rateParam": lines("k rateParam * top* 1.2", "q rateParam SR fake 0.8 [0,3]"),
    "rateParam twice": lines("w rateParam * fake 1.1", "w rateParam CR fake 0.9"),
    "param": lines("p rateParam * top 1 [0.9,1.1]", "p param 1.1 0.2"),
    "asymmetric param": lines("a rateParam SR topW 1", "a param 1 -0.1/+0.3 [0,4]"),
    "param on an lnN": lines("lumi param 0 1 [-2,2]"),
    "extArg": lines("e extArg 1.3", "c extArg 2 [const]", "f rateParam * fake @0*@1/3. e,c"),
    "min and max": lines("m extArg 1 [0,3]", "g rateParam SR top max(@0,1+0.1*@1) m,lumi"),
    "group": lines("theory group = xs", "theory group += lumi"),
    "edit add": added,
    "edit drop": lambda card: card.edit("drop", card.pick("xs", "x.*")),
    "short alternative": lines("nuisance edit drop top|topW * xs"),
    "edit flip": lambda card: card.edit("flip", f"lumi {card.pick('p2n', 'n2p')}"),
    "edit merge": merged,
    "edit split": lambda card: card.edit("split", "xs xs1 xs2 1.1 0.9/1.2"),
    "edit rename": lambda card: card.edit("rename", "lumi lumi2"),
    "edit rename onto": lambda card: card.edit("rename", "lumi xs"),
    "edit rename shape": renamed_shape,
    "edit rename all onto": lines("nuisance edit rename xs lumi"),
    "edit changepdf": lines("nuisance edit changepdf x.* lnU"),
    "edit freeze": frozen,
}


def random_card(seed: int, folder: Path) -> tuple[Path, list[str]]:
    """Write a card and its histograms. The seeds take turns through all the constructs."""
    card, names = Draft(seed), list(CONSTRUCTS)
    chosen = {seed % len(names), *card.rng.integers(len(names), size=card.rng.integers(4))}
    card.row("lumi lnN", card.kappa)
    card.row("xs lnN", card.kappa)
    for index in sorted(chosen):
        CONSTRUCTS[names[index]](card)
    return card.write(folder), [names[index] for index in sorted(chosen)]

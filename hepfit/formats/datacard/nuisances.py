"""The lines of a datacard that have an entry in each column."""

from collections.abc import Iterator

from hepfit.formats.datacard.card import Card, Process
from hepfit.formats.datacard.lines import Line, is_dash
from hepfit.workspace.spec import (
    Factors,
    LogNormal,
    LogUniform,
    Morph,
    NormFactor,
    Setting,
    Shape,
    ShapeN,
)


def _name(line: Line) -> str:
    return line.words[0].removesuffix("[nofloat]")


def _entries(card: Card, line: Line, first: int = 2) -> Iterator[tuple[int, Process]]:
    """Yield the place of each entry that is not empty, and its process."""
    places = line.entries(first, len(card.processes), "columns")
    card.nuisances.add(_name(line))
    for index, process in zip(places, card.processes, strict=True):
        word = line.words[index]
        if (
            word != "-"
            and not is_dash(word)
            and ("/" in word or line.value(index, "a number or -"))
        ):
            yield index, process


def _factors(line: Line, index: int) -> Factors:
    parts = line.words[index].split("/", 1)
    values = [line.value(index, "a factor, as in 1.1 or 0.9/1.2", part) for part in parts]
    if min(values) <= 1e-30:
        raise line.error(index, "a factor must be positive")
    return Factors(values[-1], values[0] if len(values) == 2 else 1 / values[0])


def add_log_normal(card: Card, line: Line) -> None:
    kind = LogUniform if line.words[1] == "lnU" else LogNormal
    for index, process in _entries(card, line):
        factors = _factors(line, index)
        if process.rate and factors != Factors(1.0, 1.0):
            process.modifiers.append(kind(_name(line), factors))


def add_gamma(card: Card, line: Line) -> None:
    """Read `gmN N α`: the yield is α n, where N is a Poisson count of mean n."""
    name, count = _name(line), line.value(2, "the number of events in the control sample")
    if count < 0:
        raise line.error(2, "the number of events cannot be negative")
    card.settings[name] = Setting(name, inits=[count + 1], auxdata=[count], constraint="poisson")
    for index, process in _entries(card, line, 3):
        alpha = line.value(index)
        # Combine allows this much for rounding.
        if not abs(alpha * count - process.rate) <= max(0.05 * max(process.rate, 1), alpha) or (
            alpha < 0
        ):
            cause = f"{count:g} events times {alpha:g} is not the rate, {process.rate:g}"
            raise line.error(index, cause)
        if any(isinstance(item, NormFactor) for item in process.modifiers):
            raise line.error(index, f"{process.column.process!r} has a gmN already")
        process.rate = alpha
        process.modifiers.append(NormFactor(name))


def add_shape(card: Card, line: Line) -> None:
    """Read a shape line. With a ? after its type, it is an lnN where it finds no histograms."""
    name, optional = _name(line), line.words[1].endswith("?")
    kind = ShapeN if line.words[1].startswith("shapeN") else Shape
    for index, process in _entries(card, line):
        if not process.rate:
            continue
        channel, sample = process.column[:2]
        up, down = (card.shapes.varied(channel, sample, name + side) for side in ("Up", "Down"))
        where, files = f"{line.source}, line {line.number}", card.shapes.files
        if optional and not (up and files.find(*up, where)):
            process.modifiers.append(LogNormal(name, _factors(line, index)))
            continue
        if not (up and down and process.histogram):
            raise line.error(index, f"no `shapes` line names variations of {sample!r}")
        scale, templates = line.value(index), []
        if scale < 0:
            raise line.error(index, "the scale of a shape cannot be negative")
        for path, key in (up, down):
            histogram = files.find(path, key, where) or files.get(path, key, line.where(index))
            histogram.check_binning(process.histogram, f"{where}: {key!r} in {path}")
            if not histogram.values.sum() > 0:
                raise line.error(index, f"the sum of {key!r} in {path} is not positive")
            templates.append((histogram.values * process.scale).tolist())
        process.modifiers.append(kind(name, Morph(templates[0], templates[1], scale)))

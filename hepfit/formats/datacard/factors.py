"""The factors and the parameters that a datacard's processes take from RooWorkspaces."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, unknown
from hepfit.formats.datacard.card import Card, Process
from hepfit.formats.datacard.pdfs import Pdf
from hepfit.formats.hs3.functions import as_factor, smooth_step, term
from hepfit.formats.roofit.stacking import stacked
from hepfit.workspace import densities, formulas
from hepfit.workspace.calculus import value_of
from hepfit.workspace.spec import Envelope, Factors, Setting


def add_morph(card: Card, pdf: Pdf, name: str, up: Floats, down: Floats) -> Factors:
    """Vary a RooParametricHist by what two histograms differ from it. Return their areas."""
    values = {item.name: item.value for item in card.shapes.workspaces.variables.values()}
    nominal = [float(value_of(formulas.parse(text, pdf.where), values)) for text in pdf.bins]
    if not sum(nominal) > 0:
        raise InputError(f"{pdf.where}: its sum is not positive")
    theta = term(name)
    odd, even = (up - down) / 2, (up + down) / 2 - nominal
    pdf.morphs[name] = [
        f"{theta}*({term(first)}+{term(second)}*{smooth_step(theta)})"
        for first, second in zip(odd.tolist(), even.tolist(), strict=True)
    ]
    return Factors(float(up.sum() / sum(nominal)), float(down.sum() / sum(nominal)))


def add_factors(card: Card, defined: Mapping[str, str]) -> None:
    """Give each density its norm and its bins. The card's formulas replace variables."""
    for process in card.processes:
        if process.pdf:
            _add_to(process, process.pdf, card.renamed, defined)


def _add_to(
    process: Process, pdf: Pdf, renamed: Mapping[str, str], defined: Mapping[str, str]
) -> None:
    def final(text: str) -> str:
        text = formulas.renamed(text, renamed) if renamed else text
        used = defined.keys() & formulas.names_in(text)
        return formulas.expanded(text, defined, pdf.where) if used else text

    norm = pdf.norm
    if pdf.bins:
        bins = [f"({text})" for text in pdf.bins]
        varied = [
            "*".join([text, *(f"(1+{shift}/{text})" for shift in shifts)])
            for text, *shifts in zip(bins, *pdf.morphs.values(), strict=True)
        ]
        process.multiply(stacked(pdf.name, list(map(final, varied)), pdf.where))
        if pdf.morphs or not pdf.is_summed:
            total = "+".join(bins) if pdf.is_summed else norm or "1"
            norm = f"({total})/({'+'.join(varied)})"
    if norm:
        process.multiply(as_factor(f"{pdf.name}_norm", final(norm)))
    if pdf.analytic:
        own = [densities.renamed(x, renamed) for x in densities.alternatives(pdf.analytic)]
        for name in defined.keys() & {name for x in own for name in densities.names_of(x)}:
            raise InputError(f"{pdf.where}: the card makes its variable {name!r} a formula")
        shape = replace(pdf.analytic, data=own) if isinstance(pdf.analytic, Envelope) else own[0]
        process.modifiers[shape.name, "density"] = shape


def add_indices(card: Card) -> None:
    """Hold the index of each RooMultiPdf that no `discrete` line names."""
    indices = card.shapes.objects.analytic.indices
    discrete = {line.words[0]: line for line in card.table.lines("discrete")}
    for name, line in discrete.items():
        if name not in indices:
            raise line.error(0, str(unknown("index of a RooMultiPdf", name, indices)))
    for name, index in indices.items():
        is_held = index.constant or name not in discrete
        card.settings[name] = Setting(name, [float(index.state)], fixed=is_held)
        if is_held:
            cause = "is constant in its workspace" if name in discrete else "has no `discrete` line"
            card.notes.append(f"{name!r} {cause}, so as in Combine it stays at {index.state}")


def add_variables(card: Card, defined: Collection[str]) -> None:
    """Give a variable its setting from its workspace, unless the card defines it."""
    workspaces = card.shapes.workspaces
    if "MH" in workspaces.variables and "MH" not in card.settings and "MH" not in defined:
        raise InputError("the card's workspaces depend on MH; give its value with --mass")
    for name, variable in workspaces.variables.items():
        if name not in defined and name not in card.renamed:
            card.settings.setdefault(name, variable.setting)
    for source in workspaces.sources.values():
        for old, new in source.aliases.items():
            if old in defined:
                card.notes.append(f"as in Combine, {old!r} in the card is not the norm {new!r}")
    workspaces.check_splines({x.name: x.inits[0] for x in card.settings.values() if x.inits})

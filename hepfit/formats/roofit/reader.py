"""From the ModelConfig of a RooWorkspace to an HS3 document, and so to a workspace."""

import math
from contextlib import closing
from pathlib import Path

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.reader import to_workspace
from hepfit.formats.hs3.spectra import CHANNEL
from hepfit.formats.roofit.choice import Choice, choose
from hepfit.formats.roofit.datasets import Events, read_axes, read_events, same_edges
from hepfit.formats.roofit.histfactory import read_channel, read_counter
from hepfit.formats.roofit.inputs import Record
from hepfit.formats.roofit.records import Records
from hepfit.formats.roofit.terms import Terms
from hepfit.formats.roofit.variables import read_states
from hepfit.formats.roofit.workspace import factors_of, members, refusal, target
from hepfit.formats.root.files import RootFile, refusing_damage
from hepfit.formats.root.objects import Object
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.spec import Workspace

COMBINES_CONFIG = "ModelConfig_bonly"
_SIMULTANEOUS = ("RooSimultaneous", "RooSimultaneousOpt")
_SUMS = (*_SIMULTANEOUS, "RooRealSumPdf", "RooAddPdf", "RooExtendPdf")


def read_roofit(path: Path, measurement: str | None, blind: Blinding | None) -> Workspace:
    """Read the model that `measurement` names, as WORKSPACE:CONFIG:DATA or any of those parts."""
    damaged = refusing_damage(f"cannot read {path}, which may be damaged")
    with damaged, closing(RootFile(path)) as file:
        choice, others, notes = choose(file, measurement)
        blind = blind if choice.data else Blinding()
        try:
            model = _Model(choice, blind)
            document, analysis = model.document(measurement or choice.name)
        except InputError as error:
            if COMBINES_CONFIG in choice.workspace.configs:
                raise InputError(
                    f"{error}; text2workspace.py wrote this, so give its card"
                ) from None
            raise
    try:
        names = [other.name for other in others]
        workspace = to_workspace(document, analysis, blind, names, model.terms.changes)
    except InputError as error:
        raise InputError(f"{choice.workspace.where}: {error}") from None
    return workspace.noting(*notes)


class _Model:
    def __init__(self, choice: Choice, blind: Blinding | None) -> None:
        self.workspace, self.where = choice.workspace, choice.workspace.where
        self.config = self.workspace.configs[choice.config]
        self.data = self.workspace.data.get(choice.data)
        self.blind = blind
        columns = members(self.data["_vars"]) if self.data else self._named_set("fObservablesName")
        self.columns = {node.name: node for node in columns}
        self.records = Records()
        self.terms = Terms(self.records, self.workspace.nodes)
        self.channels: list[Record] = []
        self.observations: list[Record] = []
        if (pdf := self.workspace.nodes.get(self.config["fPdfName"])) is None:
            raise InputError(f"{self.where}: {choice.config!r} names no density of the workspace")
        is_read = blind != Blinding()
        self._add_model(pdf, read_events(self.data, self.where) if self.data and is_read else None)

    def _named_set(self, member: str) -> list[Object]:
        return self.workspace.named_set(self.config.get(member))

    def _add_model(self, pdf: Object, events: Events | None) -> None:
        for term in self._named_set("fExtConstraintsName"):
            self.terms.add(term, self.where)
        factors = self._without_constraints(pdf, self.where)
        if (main := factors[0]).classname not in _SIMULTANEOUS:
            self._add_channels(factors, pdf.name.removeprefix("model_"), events)
            return
        if (masks := main.get("_channelMasks")) and members(masks):
            raise refusal(main, self.where, "whose channel masks are not read")
        for term in members(extra) if (extra := main.get("_extraConstraints")) else ():
            self.terms.add(term, self.where)
        category = target(main["_indexCat"])
        if category.classname != "RooCategory":
            raise refusal(category, f"{self.where}, in {main.name!r}")
        states = read_states(category)
        for proxy in main["_pdfProxyList"]:
            own = events.where(category.name, states[proxy.name]) if events else None
            where = f"{self.where}, channel {proxy.name!r}"
            self._add_channels(self._without_constraints(target(proxy), where), proxy.name, own)

    def _without_constraints(self, pdf: Object, where: str) -> list[Object]:
        """Return the factors of a density that describe the events, and note the others.

        There is one, or a Poisson term for each count.
        """
        factors = factors_of([pdf], "RooProdPdf", where)
        found = [node for node in factors if node.classname in _SUMS] or [
            node
            for node in factors
            if self.columns.keys() & self.records.variables_of(self.records.add(node, where))
        ]
        if len(found) != 1 and {node.classname for node in found} != {"RooPoisson"}:
            raise refusal(
                pdf, where, "which is read only if one of its factors describes the events"
            )
        for node in factors:
            if node not in found:
                self.terms.add(node, where)
        return found

    def _add_channels(self, pdfs: list[Object], name: str, events: Events | None) -> None:
        for pdf in pdfs:
            self._add_channel(pdf, name if len(pdfs) == 1 else pdf.name, events)

    def _add_channel(self, pdf: Object, name: str, events: Events | None) -> None:
        where = f"{self.where}, channel {name!r}"
        shown = None if self.blind and self.blind.hides(name) else events
        if pdf.classname == "RooRealSumPdf":
            record, axes = read_channel(pdf, name, self.records, self.terms, where)
            counts = shown.counts(axes, f"{where}: the data set").tolist() if shown else []
            data = {"type": "binned", "contents": counts}
        elif pdf.classname == "RooPoisson":
            record = read_counter(pdf, name, self.records, where)
            data = {"type": "binned", "contents": [_count(pdf, shown, where)] if shown else []}
        else:
            # A product of one factor gives the channel its name, which RooFit's cannot have.
            factors = [self.records.add(pdf, where)]
            record = {"name": f"{CHANNEL}{name}", "type": "product_dist", "factors": factors}
            data = self._spectrum(pdf, shown, where)
        self.channels.append(record)
        self.observations.append({"name": record["name"], **data})

    def _spectrum(self, pdf: Object, events: Events | None, where: str) -> Record:
        """Return the data of a sum of densities. Without events, only their axis is read."""
        variables = self.records.variables_of(pdf.name)
        axes = read_axes([node for name, node in self.columns.items() if name in variables])
        if len(axes) != 1:
            raise refusal(pdf, where, "which is read only as a density of one observable")
        ((x, edges),) = axes.items()
        lower, upper = self.records.variables[x].bounds
        if not same_edges([edges[0], edges[-1]], [lower, upper]):
            raise InputError(
                f"{where}: {x!r} runs from {lower:g} to {upper:g}, but in the data set from "
                f"{edges[0]:g} to {edges[-1]:g}; versions of RooFit differ in which they take, so "
                "make the data set again with the range that is meant"
            )
        listed = [{"name": x, "edges": edges}]
        if self.data and self.data.classname == "RooDataHist":
            counts = events.counts(axes, where).tolist() if events else []
            return {"type": "binned", "axes": listed, "contents": counts}
        entries = events.points(list(axes), where).tolist() if events else []
        weights = events.weights.tolist() if events else []
        return {"type": "unbinned", "axes": listed, "entries": entries, "weights": weights}

    def document(self, name: str) -> tuple[schema.Document, schema.Analysis]:
        records = self.records
        constraints = self.terms.names(set(records.variables), self.columns)
        variables = dict(records.variables)
        # A data set may bring the global observables that go with it.
        stored = self.data and self.data.get("_globalObservables")
        for node in (*self._named_set("fGlobalObsName"), *(members(stored) if stored else ())):
            if node.name in variables:
                own = variables[node.name]
                variables[node.name] = own._replace(value=node["_value"], constant=True)
        channels = [record["name"] for record in self.channels]
        document = schema.Document(
            distributions=[*self.channels, *records.distributions.values()],
            likelihoods=[schema.Likelihood(name, channels, list(channels), constraints)],
            data=self.observations,
            functions=list(records.functions.values()),
            domains=[
                schema.Domain(
                    "default_domain",
                    axes=[schema.Axis(x.name, *x.bounds) for x in variables.values()],
                )
            ],
            parameter_points=[
                schema.Point(
                    "default_values",
                    [schema.Assignment(x.name, x.value, x.constant) for x in variables.values()],
                )
            ],
            metadata=schema.Metadata("0.3", [schema.Package("ROOT")]),
        )
        pois = [node.name for node in self._named_set("fPOIName")]
        return document, schema.Analysis(name, name, pois)


def _count(poisson: Object, events: Events, where: str) -> float:
    """Return what a Poisson term has observed, which is one entry of the data set."""
    counts = events.points([target(poisson["x"]).name], f"{where}: the data set").ravel().tolist()
    if events.weights.tolist() != [1]:
        raise refusal(poisson, where, "which is read only if the data set has one entry")
    return float(counts[0] if poisson.get("_noRounding") else math.floor(counts[0]))

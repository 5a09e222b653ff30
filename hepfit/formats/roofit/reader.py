"""From the ModelConfig of a RooWorkspace to an HS3 document, and so to a workspace."""

from contextlib import closing
from pathlib import Path

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.reader import to_workspace
from hepfit.formats.hs3.spectra import CHANNEL
from hepfit.formats.roofit.choice import Choice, choose
from hepfit.formats.roofit.datasets import Events, read_axes, read_events
from hepfit.formats.roofit.histfactory import read_channel
from hepfit.formats.roofit.inputs import Record
from hepfit.formats.roofit.records import Records
from hepfit.formats.roofit.terms import Terms
from hepfit.formats.roofit.variables import read_states
from hepfit.formats.roofit.workspace import members, refusal, target
from hepfit.formats.root.files import RootFile, refusing_damage
from hepfit.formats.root.objects import Object
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.spec import Workspace

MOST_FACTORS = 1_000_000  # of a channel's density, where products that are shared count each time
_SIMULTANEOUS = ("RooSimultaneous", "RooSimultaneousOpt")


def read_roofit(path: Path, measurement: str | None, blind: Blinding | None) -> Workspace:
    """Read the model that `measurement` names, as WORKSPACE:CONFIG:DATA or any of those parts."""
    damaged = refusing_damage(f"cannot read {path}, which may be damaged")
    with damaged, closing(RootFile(path)) as file:
        choice, others, notes = choose(file, measurement)
        blind = blind if choice.data else Blinding()
        model = _Model(choice, blind)
        document, analysis = model.document(measurement or choice.name)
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
        main = self._without_constraints(pdf, self.where)
        if main.classname not in _SIMULTANEOUS:
            self._add_channel(main, pdf.name.removeprefix("model_"), events)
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
            self._add_channel(self._without_constraints(target(proxy), where), proxy.name, own)

    def _without_constraints(self, pdf: Object, where: str) -> Object:
        """Return the factor of a density that describes the events, and note the others."""
        pending, found = [pdf], []
        for _ in range(MOST_FACTORS):
            if not pending:
                break
            node = pending.pop()
            if node.classname == "RooProdPdf":
                pending += reversed(members(node["_pdfList"]))
            elif node.classname in (*_SIMULTANEOUS, "RooRealSumPdf", "RooAddPdf", "RooExtendPdf"):
                found.append(node)
            else:
                self.terms.add(node, where)
        if pending or len(found) != 1:
            raise refusal(pdf, where, "which is read only if one sum of samples gives its yields")
        return found[0]

    def _add_channel(self, pdf: Object, name: str, events: Events | None) -> None:
        where = f"{self.where}, channel {name!r}"
        shown = None if self.blind and self.blind.hides(name) else events
        if pdf.classname == "RooRealSumPdf":
            record, axes = read_channel(pdf, name, self.records, self.terms, where)
            counts = shown.counts(axes, f"{where}: the data set").tolist() if shown else []
            data = {"type": "binned", "contents": counts}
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
        columns = members(self.data["_vars"]) if self.data else self._named_set("fObservablesName")
        axes = read_axes([node for node in columns if node.name in variables])
        if len(axes) != 1:
            raise refusal(pdf, where, "which is read only as a density of one observable")
        listed = [{"name": name, "edges": edges} for name, edges in axes.items()]
        if self.data and self.data.classname == "RooDataHist":
            counts = events.counts(axes, where).tolist() if events else []
            return {"type": "binned", "axes": listed, "contents": counts}
        entries = events.points(list(axes), where).tolist() if events else []
        weights = events.weights.tolist() if events else []
        return {"type": "unbinned", "axes": listed, "entries": entries, "weights": weights}

    def document(self, name: str) -> tuple[schema.Document, schema.Analysis]:
        records = self.records
        constraints = self.terms.names(set(records.variables))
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

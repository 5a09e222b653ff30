"""From an HS3 document to the workspace of one of its analyses."""

from typing import Any

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.channels import Channels, edges_of
from hepfit.formats.hs3.parameters import Parameters, named
from hepfit.formats.pyhf_json import converted
from hepfit.workspace.editing import rename_parameters
from hepfit.workspace.spec import NATIVE, Config, Measurement, Observation, Reading, Workspace


def read_hs3(content: dict[str, Any], measurement: str | None, blind: bool) -> Workspace:
    """Read the analysis named `measurement`, or else the first whose data are not Asimov data."""
    document = converted(content | {"data": []} if blind else content, schema.Document, "HS3")
    analyses = document.analyses or [
        schema.Analysis(item.name, item.name) for item in document.likelihoods
    ]
    analysis = _choose(document, analyses, measurement)
    likelihood = named(document.likelihoods, analysis.likelihood, "likelihood")
    if len(likelihood.data) != len(likelihood.distributions):
        raise InputError(f"likelihood {likelihood.name!r} needs data for each distribution")
    parameters, constraints = Parameters(document, analysis), list(likelihood.aux_distributions)
    reader, channels, observations = Channels(parameters), [], []
    for name, data in zip(likelihood.distributions, likelihood.data, strict=True):
        node = _histfactory(parameters, name, constraints)
        channels.append(reader.channel(node))
        if not blind:
            counts = _counts(named(document.data, data, "data set"), node, channels[-1].bins)
            observations.append(Observation(channels[-1].name, counts))
    for name in constraints:
        parameters.constrain(name, f"likelihood {likelihood.name!r}")
    poi = next(iter(analysis.parameters_of_interest), "")
    others = [item.name for item in analyses if item is not analysis]
    workspace = Workspace(
        channels,
        [Measurement(analysis.name, Config(poi, list(parameters.settings.values())))],
        observations,
        NATIVE,
        reading=Reading([], reader.notes, others),
    )
    taken = parameters.settings.keys() - parameters.renamed.keys()
    renamed = {old: new for old, new in parameters.renamed.items() if new not in taken}
    return rename_parameters(workspace, renamed)


def _choose(
    document: schema.Document, analyses: list[schema.Analysis], name: str | None
) -> schema.Analysis:
    if name is not None:
        return named(analyses, name, "measurement")
    if not analyses:
        raise InputError("the HS3 file has no likelihood")

    def is_asimov(analysis: schema.Analysis) -> bool:
        data = named(document.likelihoods, analysis.likelihood, "likelihood").data
        return any("asimov" in item.lower() for item in data)

    return min(analyses, key=is_asimov)


def _histfactory(parameters: Parameters, name: str, constraints: list[str]) -> schema.Node:
    """Return a channel's distribution. The other factors of a product go to `constraints`."""
    node = parameters.distribution(name)
    parts = [parameters.distribution(str(item)) for item in node.factors]
    found = [item for item in (node, *parts) if item.type == "histfactory_dist"]
    if len(found) != 1 or node.type not in ("histfactory_dist", "product_dist"):
        raise InputError(f"distribution {name!r} is a {node.type}; only histfactory_dist is read")
    constraints += [item.name for item in parts if item is not found[0]]
    return found[0]


def _counts(data: schema.Data, node: schema.Node, bins: int) -> list[float]:
    if data.type == "binned":
        return data.contents
    # ROOT writes data with several axes as weighted points.
    edges = [edges_of(axis, bins) or [] for axis in node.axes]
    try:
        if data.type == "unbinned" and np.prod([len(item) - 1.0 for item in edges]) == bins:
            points = np.reshape(data.entries, (len(data.entries), len(edges)))
            return list(np.histogramdd(points, edges, weights=data.weights)[0].ravel().tolist())
    except ValueError:
        pass
    raise InputError(f"the data {data.name!r} do not fit the bins of {node.name!r}")

"""From an HS3 document to the workspace of one of its analyses."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from hepfit.errors import InputError, as_list
from hepfit.formats.histfactory import BinConstraints, finished
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.channels import Channels
from hepfit.formats.hs3.constraints import CONSTRAINTS, Constraints
from hepfit.formats.hs3.data import counts, datum
from hepfit.formats.hs3.densities import EXTENDED
from hepfit.formats.hs3.parameters import Parameters, named
from hepfit.formats.hs3.spectra import read_spectrum
from hepfit.formats.pyhf_json import converted
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.spec import (
    NATIVE,
    Config,
    Measurement,
    Observation,
    Reading,
    Setting,
    Workspace,
)


def read_hs3(content: dict[str, Any], measurement: str | None, blind: Blinding | None) -> Workspace:
    """Read the analysis named `measurement`, or else the first whose data are not Asimov data."""
    document = converted(content, schema.Document, "HS3")
    analyses = document.analyses or [
        schema.Analysis(item.name, item.name) for item in document.likelihoods
    ]
    analysis = _choose(document, analyses, measurement)
    others = [item.name for item in analyses if item is not analysis]
    return to_workspace(document, analysis, blind, others)


def to_workspace(
    document: schema.Document,
    analysis: schema.Analysis,
    blind: Blinding | None,
    others: list[str],
    changes: Mapping[str, Mapping[str, Any]] | None = None,
) -> Workspace:
    """Build one analysis. `changes` to settings give α the constraints that HS3 cannot express."""
    likelihood = named(document.likelihoods, analysis.likelihood, "likelihood")
    where = f"likelihood {likelihood.name!r}"
    if len(likelihood.data) != len(likelihood.distributions):
        raise InputError(f"{where} needs data for each distribution")
    parameters, sets = Parameters(document, analysis), schema.Nodes("data set", document.data)
    constraints = Constraints(parameters)
    reader, channels, observations = Channels(constraints), [], []
    for name, data in zip(likelihood.distributions, likelihood.data, strict=True):
        if constraints.distributions.type_of(name) in ("gaussian_dist", "poisson_dist"):
            value = datum(sets.get(data, schema.Data)) if isinstance(data, str) else data
            constraints.add(name, where, value)
            continue
        if not isinstance(data, str):
            raise InputError(f"{where}: the data of {name!r} must be the name of a data set")
        main, distributions = _main_factor(constraints, name), constraints.distributions
        if distributions.type_of(main) != "histfactory_dist":
            own = sets.get(data, schema.Data)
            channel, axis = read_spectrum(parameters, distributions, name, main, own, blind)
            axes = [axis]
            constraints.observables.add(axis.name)
        else:
            node = distributions.get(main, schema.HistFactory)
            channel, axes = reader.channel(node), node.axes
        channels.append(channel)
        if not (blind and blind.hides(channel.name)):
            observed = counts(sets.get(data, schema.Data), axes, channel.bins, main)
            observations.append(Observation(channel.name, observed))
    for name in (*likelihood.aux_distributions, *analysis.aux_likelihood_terms):
        _add_factors(constraints, name, where)
    settings, per_bin = _settings(reader, changes or {})
    if analysis.prior:
        parameters.notes.append(f"the prior {analysis.prior!r} of the analysis is not used")
    pois = [*analysis.parameters_of_interest, *as_list(analysis.parameter_of_interest)]
    workspace = Workspace(
        channels,
        [Measurement(analysis.name, Config.of(pois, settings), constraints.joint)],
        observations,
        NATIVE,
        reading=Reading([], [], others),
    )
    short_names = [(name, name.removeprefix("alpha_")) for name in sorted(reader.alphas)]
    for name, group in reader.gammas.groups.items():
        short_names += [(name, group.short_name), (name, name.partition("_bin_")[0])]
    workspace = finished(workspace, per_bin, short_names, floors=document.is_by_root)
    return workspace.noting(*parameters.notes)


def _choose(
    document: schema.Document, analyses: list[schema.Analysis], name: str | None
) -> schema.Analysis:
    if name is not None:
        return named(analyses, name, "measurement")
    if not analyses:
        raise InputError("the HS3 file has no likelihood")

    def is_asimov(analysis: schema.Analysis) -> bool:
        data = named(document.likelihoods, analysis.likelihood, "likelihood").data
        return any("asimov" in str(item).lower() for item in data)

    return min(analyses, key=is_asimov)


def _factors(distributions: schema.Nodes, name: str) -> list[str]:
    if distributions.type_of(name) != "product_dist":
        return [name]
    return list(map(str, distributions.get(name, schema.Product).factors))


def _add_factors(constraints: Constraints, name: str, where: str) -> None:
    for factor in _factors(constraints.distributions, name):
        constraints.add(factor, where)


def _main_factor(constraints: Constraints, name: str) -> str:
    """Return a channel's distribution. The other factors of a product are constraints."""
    distributions = constraints.distributions
    factors = _factors(distributions, name)
    kinds = "histfactory_dist", "mixture_dist", *EXTENDED
    found = [item for item in factors if distributions.type_of(item) in kinds]
    found = found or [x for x in factors if distributions.type_of(x) not in CONSTRAINTS] or factors
    if len(found) != 1:
        raise InputError(
            f"distribution {name!r} is a product_dist; it is read only if one of its factors "
            "describes the events, and the others are constraints"
        )
    for factor in factors:
        if factor != found[0]:
            constraints.add(factor, f"distribution {name!r}")
    return found[0]


def _settings(
    reader: Channels, changes: Mapping[str, Mapping[str, Any]]
) -> tuple[list[Setting], dict[str, BinConstraints]]:
    """Return every parameter's setting, and the constraints of the factors per bin."""
    parameters, gammas = reader.parameters, reader.gammas
    for member, group in gammas.owners.items():
        if member in parameters.settings or member in parameters.functions:
            raise InputError(
                f"{group.where}: {member!r} is also a function or acts on whole samples, which "
                "is not read"
            )
    terms = reader.constraints.terms(parameters.settings.keys() | gammas.owners.keys())
    with_gamma = {name for name, own in changes.items() if own["constraint"] == "gamma"}
    usual = reader.constraints.settings(terms, reader.alphas - with_gamma)
    settings, per_bin = [replace(item, **changes.get(item.name, {})) for item in usual], {}
    for name, group in gammas.groups.items():
        setting, constraints = gammas.setting(group, terms)
        settings.append(setting)
        if constraints:
            per_bin[name] = constraints
    return settings, per_bin

"""From HistFactory's top file to a workspace.

pyhf's reader drops constraints, thresholds and formulas, so this one follows ROOT's instead.
"""

from pathlib import Path

from msgspec.structs import replace

from hepfit.errors import check_choice
from hepfit.files import MAX_TEXT, PathLike, as_text, describe, read_bytes
from hepfit.formats.histfactory import finished
from hepfit.formats.histograms import RootFiles
from hepfit.formats.xml.channels import ChannelReader
from hepfit.formats.xml.elements import Element, Finder, parse
from hepfit.formats.xml.functions import read_functions
from hepfit.formats.xml.measurements import MeasurementReader
from hepfit.formats.xml.terms import Terms
from hepfit.formats.xml.variables import LUMI, Variables
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.editing import map_modifiers, map_settings
from hepfit.workspace.spec import NATIVE, Lumi, NormFactor, Reading, Workspace


def read_xml(
    text: str, path: PathLike, measurement: str | None, blind: Blinding | None
) -> Workspace:
    """Read a <Combination>, its channels and their histograms.

    A <ConstraintTerm> can change the channels, so the workspace has only the measurements that
    share those of the one named `measurement`, or of the first.
    """
    top, find = parse(text, describe(path), "Combination"), Finder(Path(path))
    paths = [find(element.text.strip(), element) for element in top.all("Input")]
    elements = [parse(as_text(read_bytes(item, MAX_TEXT)), str(item), "Channel") for item in paths]
    measurements = [(item, Terms(item, elements)) for item in top.all("Measurement")]
    chosen, terms = measurements[_position(top, measurement)]
    functions, declared = read_functions(top)
    notes: list[str] = []
    with RootFiles() as files:
        readers = [ChannelReader(item, files, find, functions, terms, notes) for item in elements]
        channels = [reader.channel() for reader in readers]
        shown = [reader for reader in readers if not (blind and blind.hides(reader.name))]
        observed = [item for reader in shown for item in reader.observations()]
    variables = Variables(notes)
    for reader in sorted(readers, key=lambda item: item.name):
        variables.include(reader.variables)
    variables.check_auxiliary_data([reader.variables for reader in readers])
    variables.settings |= declared
    kept, others = [], []
    for element, own in measurements:
        if not own.changes_channels_like(terms):
            others.append(element.get("Name"))
            continue
        settings = MeasurementReader(element, variables, own)
        kept.append(settings.measurement())
        if element is chosen:
            notes += settings.notes
            if settings.lumi_floats:
                notes += _lumi_notes(elements)
    reading = Reading([*map(str, paths), *files.paths], [], others)
    workspace = Workspace(channels, kept, observed, NATIVE, reading=reading)
    workspace = finished(
        workspace, variables.constraints, variables.short_names().items(), floors=True
    )
    return _without_misnamed_lumi(workspace).noting(*find.notes, *files.notes, *notes)


def _position(top: Element, measurement: str | None) -> int:
    if not (names := [item.get("Name") for item in top.all("Measurement")]):
        raise top.error("the file has no <Measurement>")
    if measurement is None:
        return 0
    check_choice("measurement", measurement, names)
    return names.index(measurement)


def _lumi_notes(channels: list[Element]) -> list[str]:
    samples = (sample for channel in channels for sample in channel.all("Sample"))
    if all(sample.flag("NormalizeByTheory", "True") for sample in samples):
        return []
    return [
        "as in ROOT, the uncertainty of Lumi also acts on the samples with "
        'NormalizeByTheory="False"'
    ]


def _without_misnamed_lumi(workspace: Workspace) -> Workspace:
    """pyhf allows a lumi no other name. Where that is taken, it becomes a constrained factor."""
    if workspace.channels[0].samples[0].modifiers[0] != Lumi(LUMI):
        return workspace
    return map_settings(
        map_modifiers(workspace, lambda _, item: NormFactor(LUMI) if type(item) is Lumi else item),
        lambda item: replace(item, constraint="gaussian") if item.name == LUMI else item,
    )

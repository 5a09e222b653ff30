"""From HistFactory's top file to a workspace.

pyhf's reader drops constraints, thresholds and formulas, so this one follows ROOT's instead.
"""

from pathlib import Path

from hepfit.files import MAX_TEXT, PathLike, as_text, describe, read_bytes
from hepfit.formats.histograms import RootFiles
from hepfit.formats.xml.channels import Channels
from hepfit.formats.xml.elements import Finder, parse
from hepfit.formats.xml.measurements import read_functions, read_measurement
from hepfit.workspace.spec import NATIVE, Reading, Workspace


def read_xml(text: str, path: PathLike, blind: bool) -> Workspace:
    """Read a <Combination>, its channels and their histograms."""
    top, find = parse(text, describe(path), "Combination"), Finder(Path(path))
    paths = [find(element.text.strip(), element) for element in top.all("Input")]
    elements = [parse(as_text(read_bytes(item, MAX_TEXT)), str(item), "Channel") for item in paths]
    functions, declared = read_functions(top)
    scaled = any(element.number("Lumi") != 1 for element in top.all("Measurement"))
    with RootFiles() as files:
        reader = Channels(files, find, functions, scaled)
        channels = [reader.channel(element) for element in elements]
        observed = [] if blind else [item for e in elements for item in reader.observations(e)]
    settings = reader.settings | declared
    notes = list(dict.fromkeys([*find.notes, *reader.notes]))
    return Workspace(
        channels,
        [read_measurement(element, channels, settings) for element in top.all("Measurement")],
        observed,
        NATIVE,
        reading=Reading([*map(str, paths), *files.paths], notes),
    )

"""Write a workspace as the tools read it: `python prepare.py SOURCE TARGET [MU_MAX]`.

The target is plain JSON, or a RooFit workspace if it ends in `.root`. That needs pyhf with
uproot, and `hist2workspace` on the path. HistFactory XML is copied, with its paths mended.
"""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

# HistFactory's default is a Poisson constraint, and no γ for an uncertainty below 5%.
PYHF_STATERROR = '<StatErrorConfig RelErrorThreshold="0" ConstraintType="Gaussian"/>'


def bound_poi(workspace: dict[str, Any], mu_max: float) -> None:
    """Give the POI the range [0, mu_max]: the peers look for a limit only within its bounds."""
    config = workspace["measurements"][0]["config"]
    others = [entry for entry in config["parameters"] if entry["name"] != config["poi"]]
    poi = {"name": config["poi"], "bounds": [[0, mu_max]], "inits": [min(1, mu_max / 2)]}
    config["parameters"] = [*others, poi]


def write_root(workspace: dict[str, Any], target: Path) -> None:
    from pyhf.writexml import writexml

    # pyhf's writer also fails on settings for parameters that no sample has.
    samples = [sample for channel in workspace["channels"] for sample in channel["samples"]]
    used = {modifier["name"] for sample in samples for modifier in sample["modifiers"]}
    config = workspace["measurements"][0]["config"]
    config["parameters"] = [entry for entry in config["parameters"] if entry["name"] in used]
    folder = target.with_suffix("") / "xml"
    folder.mkdir(parents=True)
    os.chdir(folder.parent)
    Path("top.xml").write_bytes(writexml(workspace, folder, folder, "model"))
    for channel in folder.glob("*.xml"):
        channel.write_text(channel.read_text().replace("<Sample ", PYHF_STATERROR + "<Sample ", 1))
    subprocess.run(["hist2workspace", "top.xml"], check=True)
    next(folder.glob("model_combined_*.root")).rename(target)


def copy_xml(source: Path, target: Path) -> None:
    """Copy the first measurement and its channels to one folder, with absolute paths to data."""

    def find(path: str) -> Path:
        """The paths in published files are often stale, so their leading folders may be wrong."""
        parts = Path(path).parts
        tails = (Path(*parts[first:]) for first in range(len(parts)))
        trials = (folder / tail for tail in tails for folder in source.resolve().parents[:2])
        return next(trial for trial in trials if trial.is_file())

    target.parent.mkdir(parents=True)
    top = ElementTree.parse(source)
    top.getroot().set("OutputFilePrefix", "model")
    for measurement in top.findall("Measurement")[1:]:
        top.getroot().remove(measurement)
    for number, entry in enumerate(top.findall("Input")):
        channel = ElementTree.parse(find(entry.text.strip()))
        for element in channel.iter():
            files = {key: path for key, path in element.items() if "File" in key and path}
            element.attrib |= {key: str(find(path)) for key, path in files.items()}
        entry.text = str(target.with_name(f"channel_{number}.xml"))
        channel.write(entry.text)
    top.write(target)


def main(source: Path, target: Path, mu_max: float | None) -> None:
    if source.suffix == ".xml":
        copy_xml(source, target)
        return
    content = source.read_bytes()
    if source.suffix == ".gz":
        content = gzip.decompress(content)
    # pyhf's XML writer fails on yields that are integers.
    workspace = json.loads(content, parse_int=float)
    del workspace["measurements"][1:]
    if mu_max:
        bound_poi(workspace, mu_max)
    if target.suffix == ".root":
        write_root(workspace, target)
    else:
        target.write_text(json.dumps(workspace, separators=(",", ":")))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), next(map(float, sys.argv[3:]), None))

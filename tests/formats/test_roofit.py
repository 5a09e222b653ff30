"""RooWorkspaces that ROOT wrote, against RooFit's own values. scripts/make_roofit_files.py."""

import re
import struct
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import uproot
from support import close, read, run

import hepfit
from hepfit.formats.root.files import RootFile
from hepfit.formats.root.objects import Buffer, Object

FILES = Path(__file__).parent / "files/roofit"
ANSWERS = read(FILES / "answers.json")
HISTFACTORY = FILES / "histfactory.root"


def our_point(roots):
    """Give ROOT's parameters their names here. The bins of CR are 2 by 3."""
    point = {}
    for name, value in roots.items():
        if name == "beta_theory":
            point["theory"] = (value - 1) / 0.4
        elif found := re.fullmatch(r"gamma_(\w+?)_bin_(\d)(?:_(\d))?", name):
            index = int(found[2]) if found[3] is None else 3 * int(found[2]) + int(found[3])
            point[f"{found[1].replace('stat_', 'staterror_')}[{index}]"] = value
        else:
            point[name.removeprefix("alpha_")] = value
    return point


def test_the_likelihood_is_roofits():
    cost, gaps = hepfit.Cost(hepfit.load(HISTFACTORY)), []
    for point in ANSWERS["histfactory"]:
        ours = our_point(point["at"])
        assert sorted(ours) == sorted(cost.names)
        gaps.append(cost([ours[name] for name in cost.names]) * 0.5 / cost.errordef - point["nll"])
    assert np.ptp(gaps) < 1e-6


def test_names_ranges_and_constants():
    workspace = hepfit.read(HISTFACTORY)
    channels = {channel.name: channel for channel in workspace.channels}
    assert [sample.name for sample in channels["SR"].samples] == ["signal", "top", "fake"]
    assert channels["SR"].edges == [0, 1, 3, 7]
    config = workspace.measurement().config
    settings = {setting.name: setting for setting in config.parameters}
    assert (config.poi, settings["mu"].bounds) == ("mu", [(0, 10)])
    assert settings["held"].fixed
    assert not workspace.reading.notes


@pytest.mark.parametrize("name", ["asimovData", "combined:asimovData"])
def test_a_data_set_can_be_chosen(name):
    fit = hepfit.fit(hepfit.load(HISTFACTORY, measurement=name, fix={"theory": 0}))
    assert fit.mle_parameters["mu"] == close([1.0], 1e-2)


def test_an_unknown_choice_lists_the_others():
    with pytest.raises(hepfit.InputError, match="combined:ModelConfig:obsData"):
        hepfit.read(HISTFACTORY, measurement="toyData")


def test_a_blind_channel_is_not_read():
    assert not hepfit.read(HISTFACTORY, blind=True).observations
    partly = hepfit.read(HISTFACTORY, blind=True, signal_region="SR")
    assert [item.name for item in partly.observations] == ["CR"]


def test_the_command_line_takes_it():
    assert "upper limit on mu" in run("limit", HISTFACTORY, "--method", "asymptotic").stdout


def test_files_without_a_model():
    with pytest.raises(hepfit.InputError, match=r"no ModelConfig; .* give the card"):
        hepfit.read(FILES / "templates.root")
    with pytest.raises(hepfit.InputError, match="no RooWorkspace; give the XML"):
        hepfit.read(FILES.parent / "xml-same-name/h.root")


@pytest.fixture
def altered(monkeypatch):
    """Read the workspace after a change to its unpacked bytes."""
    key = uproot.open(HISTFACTORY).key("combined")
    content = bytes(key.get_uncompressed_chunk_cursor()[0].raw_data)
    with closing(RootFile(HISTFACTORY)) as file:
        layouts = file._layouts

    def reader(change):
        buffer = Buffer(change(content), key.fKeylen, layouts)
        monkeypatch.setattr(
            RootFile, "object", lambda *_: Object(buffer, "RooWorkspace", key.fKeylen)
        )
        return hepfit.read(HISTFACTORY)

    reader.layouts = layouts
    return reader


def test_an_unknown_class_is_refused_by_name_and_place(altered):
    altered.layouts["RooFormulaVaz", 1] = altered.layouts["RooFormulaVar", 1]
    with pytest.raises(hepfit.InputError, match=r"channel '..', sample 'top'.* is a RooFormulaVaz"):
        altered(lambda content: content.replace(b"RooFormulaVar\0", b"RooFormulaVaz\0"))


def test_damaged_objects_are_read_or_refused_quickly(altered):
    random, refused, start = np.random.default_rng(0), 0, time.process_time()

    def damaged(content):
        content = bytearray(content)
        for place in random.integers(len(content) - 4, size=40):
            word = random.choice([0, 0x3FFFFFFF, 0x7FFFFFFF, 0xFFFFFFFF, int(place)])
            struct.pack_into(">I", content, place, word)
        return bytes(content)

    for _ in range(40):
        try:
            altered(damaged)
        except hepfit.InputError:
            refused += 1
    assert refused > 20
    assert time.process_time() - start < 20


@pytest.mark.parametrize("length", [6, 100, 1000, 20_000, 41_000])
def test_a_cut_file_is_refused(length):
    Path("cut.root").write_bytes(HISTFACTORY.read_bytes()[:length])
    with pytest.raises(hepfit.InputError, match=r"cut\.root"):
        hepfit.read("cut.root")


def test_the_layouts_are_those_that_uproot_finds():
    with closing(RootFile(HISTFACTORY)) as file:
        layouts = file._layouts
    for name, versions in uproot.open(HISTFACTORY).file.streamers.items():
        for version, streamer in versions.items():
            theirs = [(x.member("fName"), x.member("fArrayLength")) for x in streamer.elements]
            assert [(x.name, x.length) for x in layouts[name, version]] == theirs

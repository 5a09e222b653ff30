"""Patch sets and lists of workspaces: each point is the workspace that it should be."""

import copy
import pickle
from pathlib import Path

import pyhf
import pytest
from grid_support import background, example, patchset, signal
from support import counting, modifier, read, sample, write

import hepfit


def digests(signals):
    return [point.model().digest for point in signals.points]


@pytest.mark.parametrize("name", ["bump_hunt", "two_masses"])
def test_examples_are_pyhfs_patch_sets(name):
    base, patches = (read(path) for path in example(name))
    theirs, ours = pyhf.PatchSet(patches), hepfit.load_grid(base, patches).points[-1]
    assert ours.model().digest == hepfit.load(theirs.apply(pyhf.Workspace(base), ours.name)).digest


def test_no_patch_changes_another_point(spec):
    first, second = "/channels/0/samples/0", "/channels/1/samples/0"
    twin = [
        {"op": "copy", "from": second, "path": "/channels/1/samples/-"},
        {"op": "replace", "path": f"{second}/name", "value": "twin"},
    ]
    added = {"op": "add", "path": first, "value": sample("more", [1.0])}
    patches = [
        [{"op": "replace", "path": f"{first}/data/0", "value": 7.0}],
        [],
        [{"op": "remove", "path": f"{second}/modifiers/1"}],
        twin,
        [added, {"op": "add", "path": f"{first}/modifiers/-", "value": modifier("k")}],
        [{"op": "move", "from": "/channels/0", "path": "/channels/1"}, added],
        [{"op": "test", "path": second, "value": spec["channels"][1]["samples"][0]}],
        [{"op": "replace", "path": "/observations/0/data/0", "value": 3}],
        [],
    ]
    extra = [{"op": "add", "path": "/channels/0/samples/0/modifiers/-", "value": modifier("x")}]
    whole, before = patchset(spec, {(i,): x for i, x in enumerate(patches)}), copy.deepcopy(spec)
    for more in ([], [extra]):
        want = [hepfit.load(spec, patches=[patch, *more]).digest for patch in patches]
        signals = hepfit.load_grid(spec, whole, patches=more)
        assert digests(signals) == digests(pickle.loads(pickle.dumps(signals))) == want
    assert spec == before


def test_untouched_samples_are_converted_once():
    first, second = (x.model() for x in hepfit.load_grid(*example("bump_hunt")).points[:2])
    assert first.workspace.channels[0].samples[1] is second.workspace.channels[0].samples[1]


def test_another_background_is_refused():
    with pytest.raises(hepfit.InputError, match=r"another background.*sha256"):
        hepfit.load_grid(background(n=111), patchset(background(), {(1,): [signal(5)]}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x["patches"].clear(), "not a pyhf patch set"),
        (lambda x: x["patches"][0]["metadata"].update(values=[2]), "2 points have the values 2"),
        (lambda x: x["patches"][0]["metadata"].update(values=[1, 2]), "p_1 needs 1 values"),
    ],
)
def test_bad_patch_set(change, message):
    change(whole := patchset(background(), {(1,): [signal(5)], (2,): [signal(6)]}))
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load_grid(background(), whole)


def test_files_in_the_wrong_order_or_alone():
    with pytest.raises(hepfit.InputError, match="comes first"):
        hepfit.load_grid(*example("bump_hunt")[::-1])
    with pytest.raises(hepfit.InputError, match="needs its patch set"):
        hepfit.load_grid(example("bump_hunt")[0])


def test_list_in_a_table_finds_files_beside_it():
    Path("list").mkdir()
    files = [write(f"list/s {s}.json", counting(s, 10, 12)) for s in (4, 5)]
    Path("list/a.csv").write_text("Points\nfile;m [TeV];width\ns 4.json;1,5;0\n\ns 5.json;2;0,1\n")
    signals = hepfit.load_grid("list/a.csv")
    assert (signals.labels, signals.units) == (["m", "width"], ["TeV", ""])
    assert [point.values for point in signals.points] == [[1.5, 0], [2, 0.1]]
    assert digests(signals) == [hepfit.load(file).digest for file in files]


def test_each_workspace_of_a_list_gets_its_mass():
    points = hepfit.load_grid({(125, 3): counting(4, 10, 12), (130, 3): counting(4, 10, 12)}).points
    assert [point.model().options.mass for point in points] == [125, 130]


def test_a_bad_mass_in_the_first_row_does_not_drop_its_column():
    file = write("a.json", counting(4, 10, 12))
    Path("a.csv").write_text(f"m,width,file\n1,n/a,{file}\n2,0.5,{file}\n3,0.5,{file}\n")
    with pytest.raises(hepfit.InputError, match="line 2, column 'width'"):
        hepfit.load_grid("a.csv")

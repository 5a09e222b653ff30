"""Every way to hand over a workspace or a patch."""

import gzip
import json
from pathlib import Path

import jsonpatch
import numpy as np
import pyhf
import pytest
from support import run_json, write

import hepfit

PATCH = [{"op": "replace", "path": "/channels/1/samples/0/data", "value": [30.0]}]


def fitted(source, **options):
    return hepfit.fit(hepfit.load(source, **options))


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings(spec, encoding, pack):
    spec["measurements"][0]["name"] = "μ → γγ"
    Path("workspace").write_bytes(pack(json.dumps(spec, ensure_ascii=False).encode(encoding)))
    assert fitted("workspace") == fitted(spec)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_standard_input(spec, pack):
    got = run_json("fit", "-", stdin=pack(json.dumps(spec).encode()))
    assert got == fitted(spec).to_dict()


def test_python_objects(spec):
    want = fitted(spec)
    assert fitted(pyhf.Workspace(spec)) == want
    assert fitted(Path(write("workspace.json", spec))) == want
    spec["channels"][0]["samples"][0]["data"] = np.array([120.0])
    assert fitted(spec) == want


@pytest.mark.parametrize(
    "form", [list, jsonpatch.JsonPatch, lambda patch: write("patch.json", patch)]
)
def test_patch(spec, form):
    assert fitted(spec, patches=[form(PATCH)]) == fitted(jsonpatch.apply_patch(spec, PATCH))


def test_patches_apply_in_order(spec):
    undo = [{**PATCH[0], "value": [15.0]}]
    assert fitted(spec, patches=[PATCH, undo]) == fitted(spec)


def test_digest_follows_the_content_alone(spec):
    Path("tidy.json").write_text(json.dumps(spec, indent=4, sort_keys=True))
    assert fitted("tidy.json").origin.digest == fitted(spec).origin.digest
    assert fitted(spec, patches=[PATCH]).origin.digest != fitted(spec).origin.digest


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ([{"op": "remove", "path": "/channels/9"}], "patch 1, operation 0.*/channels/9"),
        ([*PATCH, {"op": "explode", "path": "/channels"}], "operation 1"),
        ([3], "operation 0"),
        ({"patches": []}, "patch set"),
    ],
)
def test_bad_patch(spec, patch, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load(spec, patches=[patch])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b'{"channels": [\n,]}', "line 2, column 1"),
        (b'{"name": "caf\xe9"}', "UTF-8"),
        (b'{"channels": [], "channels": []}', "'channels' more than once"),
        (gzip.compress(b"{}" * 100)[:-12], "cannot read bad.json"),
        (b"[" * 200_000, "nested too deeply"),
        (b"[1, 2]", "not a pyhf workspace"),
        (b'{"patches": []}', "patch set"),
        (b'{"hepfit_version": "1"}', "saved result"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file(content, message):
    Path("bad.json").write_bytes(content)
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.load("bad.json")

"""Small workspaces of the kinds that trip other tools. cases/expected.json explains each."""

import pytest
from support import CASES, close, limits, read, run

import hepfit

EXPECTED = read(CASES / "expected.json")


def cases(quantity):
    names = [name for name, case in EXPECTED.items() if case["quantity"] == quantity]
    return pytest.mark.parametrize("name", names)


def load(name):
    case = EXPECTED[name]
    return hepfit.load(CASES / f"{name}.json"), case["expected"], case["rtol"]


@cases("limit")
def test_limit(name):
    model, want, rtol = load(name)
    assert limits(hepfit.limit(model, method="asymptotic")) == close(
        [want["observed"], *want["expected"]], rtol
    )


@cases("cls")
def test_cls(name):
    model, want, rtol = load(name)
    got = hepfit.cls(model, method="asymptotic")
    assert [got.CLs_obs, *got.CLs_exp] == close([want["observed"], *want["expected"]], rtol)


@cases("significance")
def test_significance(name):
    model, want, rtol = load(name)
    assert hepfit.significance(model, method="asymptotic").observed == close(want["observed"], rtol)


@cases("fit")
def test_fit(name):
    model, want, rtol = load(name)
    got = hepfit.fit(model).mle_parameters
    assert {key: got[key][0] for key in want} == close(want, rtol)


@cases("error")
def test_error_names_the_place(name):
    done = run("limit", "-", stdin=(CASES / f"{name}.json").read_bytes())
    assert (done.returncode, done.stdout) == (2, "")
    assert [word for word in EXPECTED[name]["expected"] if word not in done.stderr] == []
    assert "Traceback" not in done.stderr

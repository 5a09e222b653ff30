"""The command line, run as a user runs it."""

from pathlib import Path

import pytest
from support import EXAMPLES, counting, read, run, run_json, write

import hepfit

WORKSPACE = EXAMPLES / "control_region.json"


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("limit --cl 0.9 --method wilks", {"cl": 0.9, "method": "wilks"}),
        ("limit --asimov prefit --inject 2", {"asimov": "prefit", "inject": 2}),
        ("cls --test-poi 0.5 --minimizer migrad", {"mu": 0.5, "minimizer": "migrad"}),
        ("significance", {}),
        ("fit --minos", {"minos": True}),
        ("fit --minos-for lumi", {"minos": "lumi"}),
        ("interval --cl 0.9", {"cl": 0.9}),
        ("scan --range 0,2 --points 3", {"values": [0, 1, 2]}),
        ("inspect", {}),
    ],
)
def test_command_is_the_function_of_the_same_name(arguments, options):
    name, *rest = arguments.split()
    want = getattr(hepfit, name)(hepfit.load(WORKSPACE), **options)
    assert run_json(name, WORKSPACE, *rest) == want.to_dict()


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("--measurement exact_extrapolation", {"measurement": "exact_extrapolation"}),
        ("--poi background_norm --stat-only", {"poi": "background_norm", "stat_only": True}),
        ("--fix lumi=1.01 --fix sig*", {"fix": {"lumi": 1.01, "sig*": None}}),
        ("--bounds mu=-1,0.3", {"bounds": {"mu": (-1, 0.3)}}),
        ("-p patch.json", {"patches": ["patch.json"]}),
    ],
)
def test_options_that_shape_the_model(arguments, options):
    write("patch.json", [{"op": "replace", "path": "/observations/1/data/0", "value": 50}])
    want = hepfit.fit(hepfit.load(WORKSPACE, **options))
    assert run_json("fit", WORKSPACE, *arguments.split()) == want.to_dict()


def test_table_goes_to_stdout_and_notes_to_stderr():
    done = run("limit", EXAMPLES / "counting.json", "-o", "limit.json")
    saved = hepfit.load_result("limit.json")
    assert done.stdout == saved.text() + "\n"
    assert done.stderr == f"Note: {saved.notes[0]}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["limit", "absent.json"], "cannot read absent.json"),
        (["limit", "."], "cannot read ."),
        (["limit", "-"], "standard input"),
        (["limit", WORKSPACE, "--cl", "95"], "confidence level"),
        (["limit", WORKSPACE, "--bounds", "mu=1"], "two numbers"),
        (["limit", WORKSPACE, "--fix", "jets"], "no parameter 'jets'"),
        (["limit", WORKSPACE, "--plot", "limit.jpg"], ".pdf, .png, .svg"),
        (["limit", WORKSPACE, "-o", "absent/limit.json"], "cannot write absent/limit.json"),
        (["cls", WORKSPACE, "--test-poi", "-1"], "not negative"),
        (["plot", WORKSPACE, "-o", "limit.pdf"], "not a hepfit result"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_failed_computation_exits_with_1_and_keeps_the_old_output():
    write("limit.json", "old")
    done = run("limit", write("no_signal.json", counting(0, 50, 52)), "-o", "limit.json")
    assert (done.returncode, done.stdout, read("limit.json")) == (1, "", "old")
    assert done.stderr.startswith("Error: no rate depends on mu")


@pytest.mark.parametrize(
    "outputs", ["-o model.json", "-o link.json", "-o ./patch.json", "-o both.pdf --plot both.pdf"]
)
def test_outputs_never_overwrite_inputs(spec, outputs):
    Path("link.json").symlink_to(write("model.json", spec))
    done = run("limit", "model.json", "-p", write("patch.json", []), *outputs.split())
    assert (done.returncode, read("model.json"), read("patch.json")) == (2, spec, [])
    assert "will not write" in done.stderr


def test_saved_result_draws_the_same_picture():
    run("limit", WORKSPACE, "-o", "limit.json", "--plot", "direct.pdf", "--experiment", "CMS")
    run("plot", "limit.json", "--experiment", "CMS")
    assert Path("limit.pdf").read_bytes() == Path("direct.pdf").read_bytes()


def test_version():
    assert hepfit.__version__ in run("--version").stdout

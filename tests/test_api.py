"""Every public function is typed and documented, and its example runs."""

import doctest
import inspect
import re
import shutil
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest
from support import EXAMPLES, ROOT, close, counting

import hepfit
from hepfit.results.base import Outcome

PUBLIC = {name: getattr(hepfit, name) for name in hepfit.__all__ if name != "__version__"}
FUNCTIONS = {name: item for name, item in PUBLIC.items() if inspect.isfunction(item)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_option_is_a_documented_keyword(name):
    text = inspect.getdoc(FUNCTIONS[name])
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    assert [item.name for item in parameters if item.kind == item.VAR_KEYWORD] == []
    sections = re.findall(r"^(\w[\w ]*)\n-{3,}$", text, re.MULTILINE)
    assert {"Parameters", "Returns", "Raises", "Examples"} <= set(sections)
    entries = text.partition("Parameters\n")[2].partition("\nReturns\n")[0]
    documented = re.findall(r"\w+", " ".join(re.findall(r"^\S.*", entries, re.MULTILINE)))
    assert [item.name for item in parameters if item.name not in documented] == []
    assert ">>>" in text


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_of_the_docstrings(name, request):
    request.addfinalizer(lambda: plt.close("all"))
    shutil.copytree(EXAMPLES, "workspaces")
    assert inspect.getdoc(PUBLIC[name])
    runner, report = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
    for test in doctest.DocTestFinder().find(PUBLIC[name], name, globs={"hepfit": hepfit}):
        assert not runner.run(test, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_type_of_every_result_is_exported(name):
    returned = inspect.signature(FUNCTIONS[name]).return_annotation
    if inspect.isclass(returned) and issubclass(returned, Outcome):
        assert returned in PUBLIC.values()


def test_mypy_sees_the_options_and_the_results(tmp_path):
    lines = [
        "import hepfit",
        "m = hepfit.load('workspace.json')",
        "error: float | None = hepfit.limit(m, method='toys').observed_error",
        "value: float = hepfit.fit(m).values['mu']",
        "hepfit.limit(m, tois=5)",
        "hepfit.posterior(m, prier='flat')",
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"use\.py:(\d+): error: Unexpected keyword", found) == ["5", "6"]
    assert found.count(": error:") == 2


def test_a_fit_gives_values_and_covariances_by_name(search):
    best = hepfit.fit(search.derive(fix="lumi", bounds={"mu": (-5, 5)}))
    other = best.correlations.labels[1]
    assert best.values["mu"] == best.mle_parameters["mu"][0]
    assert best.covariance("mu", "mu") == close(best.errors["mu"] ** 2, 1e-12)
    assert best.covariance("mu", other) == close(best.covariance(other, "mu"), 1e-12)
    assert best.covariance("mu", "lumi") == 0
    with pytest.raises(hepfit.InputError, match="no parameter 'nu'"):
        best.covariance("mu", "nu")


def test_cost_takes_other_data():
    cost = hepfit.Cost(hepfit.load(counting(10, 50, 40)), data={"SR": [70]})
    assert cost([1.3]) == hepfit.Cost(hepfit.load(counting(10, 50, 70)))([1.3])

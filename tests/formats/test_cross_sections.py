"""Tables of cross sections, as people save them."""

from pathlib import Path

import pytest
from grid_support import counting_grid
from support import close

import hepfit


@pytest.fixture(scope="module")
def grid():
    return counting_grid({500: 30, 1000: 10})


def theories(grid, text, encoding="utf-8", **options):
    Path("table.csv").write_bytes(text.encode(encoding))
    result = hepfit.exclusion(grid, cross_sections="table.csv", **options)
    return [
        x for item in result.points for x in (item.theory.value, item.theory.down, item.theory.up)
    ]


WANT = [1250.5, 1125.45, 1375.55, 0.5, 0.4, 0.6]


@pytest.mark.parametrize(
    "text",
    [
        "mass,cross section,uncertainty\n500,1250.5,125.05\n1000,0.5,0.1\n",
        "\ufeffRun 2, LHC\r\n\r\nM [GeV];XSec (fb);Unc. [%]\r\n;;\r\n500;1250,5;10\r\n1000;0,5;20",
        "mass;sigma;error\n500;1.250,5;10 %\n1.000;0,5;20 %\nSource: a generator\n",
        'mass,sigma,error\n500,"1,250.5",10%\n"1,000",0.5,20%\n',
        'mass,sigma,error\n500,"1250,5",10%\n1000,"0,5",20%\n',
        "energy\t13\nrel_unc\tmass\txsec_fb\tremark\n0.2\t1e3\t5E-1\tnew\n0.1\t500\t1 250.5\t\n",
        "13 TeV at NLO\n# m [GeV]  sigma  unc [%]\n  500   1250.5  10\n# 700 9 9\n 1000 0.5  20\n",
        "| m | σ (NLO+NLL) | δσ |\n|---|---|---|\n| 500 | 1250.5 | ± 10% |\n| 1000 | .5 | 20% |",
        "mass,sigma,uncertainty\nGeV,fb,%\n500,1250.5,10\n1000,0.5,20\n",
        "mass,sigma,up,down\n500,1250.5,+125.05,−125.05\n1000,0.5,+0.1,-0.1\n",
        "mass,sigma,sigma_up,sigma_down\n500,1250.5,1375.55,1125.45\n1000,0.5,0.6,0.4\n",
        "#: name: Table 3\n#: description: Theory, at 13 TeV\n\n#: SQRT(S) [GeV],,,13000\n"
        "M [GeV],Cross section [fb],error +,error -\n500,1250.5,125.05,-125.05\n1000,.5,20%,-20%\n",
        "mH (GeV)\tCross Section (pb)\t+QCD Scale %\t-QCD Scale %\t±(PDF+αs) %\n"
        "500\t1.2505E+03\t+6\t-6\t±8\n1000\t5.0E-01\t+12\t-12\t±16\n",
        "mass,sigma (ggF+VBF),PDF + alpha_s unc [%]\n500,1250.5,10\n1000,0.5,20\n",
        "mass,sigma,scale unc [%],PDF unc [%]\n500,1250.5,6,8\n1000,0.5,12,16\n",
    ],
)
def test_forms_of_one_table(grid, text):
    assert theories(grid, text) == close(WANT, 1e-12)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encodings(grid, encoding):
    text = "Théorie\nmass\tsigma\terror\n500\t1250.5\t10%\n1000\t0.5\t20%\n"
    assert theories(grid, text, encoding) == close(WANT, 1e-12)


def test_logarithm_is_interpolated(grid):
    assert theories(grid, "0 100\n1000 1\n") == close([10, 10, 10, 1, 1, 1], 1e-12)


def test_table_in_two_masses():
    points = {(1, 1): 30, (1, 2): 20, (2, 1): 10}
    text = "mass 2,mass 1,sigma\n1,1,3\n2,1,2\n1,2,1\n"
    assert theories(counting_grid(points), text)[::3] == [3, 2, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no table"),
        ("mass,sigma\n500,2\n900,1\n", "no cross section for mass = 1000"),
        ("mass,sigma\n500,n/a\n1000,1\n", "line 2, column 'sigma': 'n/a' is not a number"),
        ("mass,sigma\n500,2\n700,\n1000,1\n", "line 3"),
        ("mass,sigma\n500,2,5\n1000,1,5\n", "line 2.*quotes"),
        ("mass;sigma\n500;2\n1,000;1\n", "line 3.*'1,000' may have decimals or thousands"),
        ("mass;sigma\n500;2.125\n1000;1\n", "line 2.*may have decimals or thousands"),
        ("mass\tsigma\n500\t1,250\n1000\t1\n", "line 2.*may have decimals or thousands"),
        ("mass,sigma\n500,2\n1000,0\n", "line 3.*must be positive"),
        ("mass,sigma\n500,2\n500,3\n1000,1\n", "line 3.*other values"),
        ("mass,sigma,error\n500,2,10\n1000,1,10\n", "line 2.*if it is in %"),
        ("mass,sigma [pb],error [fb]\n500,2,1\n1000,1,0.1\n", "needs the unit of σ"),
        ("mass,sigma,BR [%]\n500,2,10\n1000,1,10\n", r"remove 'BR \[%\]'"),
        ("mass,sigma,up\n500,2,1\n1000,1,0.1\n", "both 'up' and 'down'"),
        ("500,2,1\n1000,1,0.1\n", "needs a header"),
        ("a,b\n500,2\n1000,1\n", "named 'cross section'"),
    ],
)
def test_bad_table(grid, text, message):
    with pytest.raises(hepfit.InputError, match=message):
        theories(grid, text)

"""The report: its findings, its files, and its page in a browser."""

import base64
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support import EXAMPLES, counting, modifier, on_off, run, sample, workspace, write

import hepfit

ODD = "../<script>alert(1)</script>$=_"


def troubled():
    """A large pull, a tight constraint, a factor at its bound, a poor fit and a huge template."""
    pulled = modifier("pulled", "normsys", {"hi": 1.05, "lo": 0.95})
    huge = modifier(ODD, "normsys", {"hi": 3.0, "lo": 0.5})
    signal = sample("signal", [5, 20], modifier("mu"))
    return workspace(
        {
            ODD: ([signal, sample(ODD, [100, 50], huge)], [120, 80]),
            "B": ([signal, sample("b", [5000, 5000], pulled)], [5500, 6100]),
            "C": ([sample("c", [30]), sample("d", [5], modifier("pinned"))], [20]),
        }
    )


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where the command has written the report of the troubled model."""
    folder = tmp_path_factory.mktemp("report")
    spec = write(folder / "spec.json", troubled())
    figures = "--figures", folder / "figures", "--figure-format", "svg"
    done = run(
        "report", spec, "-o", folder / "r.html", *figures, "--toys", 99, "--workers", 1, "--json"
    )
    assert done.returncode == 0, done.stderr
    (folder / "r.json").write_text(done.stdout, encoding="utf-8")
    return folder


def test_findings(folder):
    report = hepfit.load_result(folder / "r.json")
    found = {item.title: item.detail for item in report.attention}
    assert found["Poor fit"].startswith("p = 0.01 ")
    assert "B (p = 0.01)" in found["Poorly described channels"]
    assert found["At a bound"] == "pinned = 0"
    assert found["Large pulls"].startswith("pulled (+")
    assert "pulled (to " in found["Tight constraints"]
    assert found["Suspect templates, huge"].startswith(ODD)
    assert report.missing == {}
    assert report.limit == hepfit.limit(hepfit.load(troubled()))


def test_page_is_self_contained_and_keeps_names_as_text(folder):
    page = Page((folder / "r.html").read_text(encoding="utf-8"))
    links = [item[key] for _, item in page.tags for key in ("src", "href") if key in item]
    targets = {"#" + item["id"] for _, item in page.tags if "id" in item}
    assert [link for link in links if not link.startswith("data:") and link not in targets] == []
    assert len(page.all("script")) == 1
    assert ODD in page.text
    assert [item["id"] for item in page.all("section")][:2] == ["attention", "limit"]


def test_page_draws_the_systematics_that_have_a_shape():
    spec = counting(5, 50, 52, modifier("flat", "normsys", {"hi": 1.1, "lo": 0.9}))
    shape = modifier("bent", "histosys", {"hi_data": [55], "lo_data": [52]})
    spec["channels"][0]["samples"][1]["modifiers"].append(shape)
    model, original = hepfit.load(hepfit.symmetrize(spec)), hepfit.load(spec)
    result = hepfit.report(model, "shapes.html", original=original, toys=5, workers=1)
    (variation,) = result.inspect.variations
    assert (variation.templates.down, variation.original.down) == ([45], [52])
    assert "Variations 1 to 1 of 1" in Path("shapes.html").read_text(encoding="utf-8")


def test_figures_are_saved_one_by_one_inside_their_folder(folder):
    page = Page((folder / "r.html").read_text(encoding="utf-8"))
    names = [item["download"] for item in page.all("a") if "download" in item]
    embedded = [base64.b64decode(item["src"].partition(",")[2]) for item in page.all("img")]
    saved = {path.name: path.read_bytes() for path in (folder / "figures").iterdir()}
    assert saved == dict(zip(names, embedded, strict=True))
    assert len(saved) == 19
    assert all(re.fullmatch(r"[\w-]+\.svg", name) for name in saved)
    assert {path.name for path in folder.iterdir()} == {"spec.json", "r.html", "r.json", "figures"}


PROBE = """<iframe src="r.html" width="1200" height="800"></iframe><pre></pre><script>
onload = () => { const page = frames[0].document, all = name => [...page.querySelectorAll(name)];
document.querySelector("pre").textContent = JSON.stringify({
  drawn: all("img").filter(image => image.naturalWidth > 200).length,
  links: all("a[download]").filter(link => link.href.startsWith("data:image/svg")).length,
  overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  attention: page.querySelector("#attention li").getBoundingClientRect().bottom < 800,
}) }</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_page_in_chromium(folder):
    shutil.copy(folder / "r.html", "r.html")
    Path("probe.html").write_text(PROBE)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ] + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile, probe = Path("profile").resolve(), Path("probe.html").resolve()
    command = ["chromium", *flags, f"--user-data-dir={profile}", probe.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    seen = json.loads(re.search(r"<pre>(.*)</pre>", done.stdout)[1])
    assert seen == {"drawn": 19, "links": 19, "overflow": False, "attention": True}


def test_sound_model_has_no_findings(search):
    report = hepfit.report(search, toys=20)
    assert (report.attention, list(report.missing)) == ([], ["compatibility"])
    assert list(Path().iterdir()) == []


def test_masked_count_is_nowhere_in_the_page():
    pages = []
    for count in (3, 987_654):
        samples = [sample("s", [0, 5], modifier("mu")), sample("b", [50, 9], modifier("k"))]
        model = hepfit.load(workspace({"SR": (samples, [60, count])}), mask="SR[1]")
        report = hepfit.report(model, "r.html", toys=5)
        pages.append(Path("r.html").read_bytes())
    assert pages[0] == pages[1]
    assert report.headlines()[0] == ("best fit of mu", "undetermined")
    assert {"limit", "impacts"} <= set(report.missing)


def test_blind_report_has_only_expectations():
    report = hepfit.report(hepfit.load(counting(5, 10, 12), blind=True), "r.html")
    assert (report.limit.observed, report.gof, report.yields["SR"].data) == (None, None, [None])
    assert "Blind" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "r.json"}, "must end in .html"),
        ({"path": "absent/r.html"}, "cannot write"),
        ({"groups": {"x": "absent"}}, "no parameter"),
        ({"toys": -1}, "number of toys"),
        ({"cl": 95}, "confidence level"),
        ({"workers": 0}, "workers"),
        ({"layout": "absent.toml"}, "absent.toml"),
        ({"figures": EXAMPLES / "search.json"}, "cannot make the folder"),
    ],
)
def test_bad_options(search, options, message):
    with pytest.raises(hepfit.InputError, match=message):
        hepfit.report(search, **options)


def test_many_channels_get_a_jackknife_without_limits():
    samples = [sample("s", [1], modifier("mu")), sample("b", [20])]
    model = hepfit.load(workspace({f"c{i}": (samples, [21]) for i in range(51)}))
    result = hepfit.report(model, toys=0, workers=1).jackknife
    assert (result.cl, len(result.without)) == (None, 51)
    assert "hepfit jackknife" in result.notes[-1]


def test_a_partly_blind_report_says_which_data_are_real():
    model = hepfit.load(on_off(5, 20, 3, 25, 66))
    signal = model.workspace.channels[0].name
    hepfit.report(hepfit.load(model.workspace, blind=True, signal_region=signal), "a.html", toys=0)
    page = Path("a.html").read_text(encoding="utf-8")
    assert "the control regions have their data" in page
    assert "pre-fit Asimov data stand in" not in page


def test_a_normalised_spectrum_is_reported():
    builder = hepfit.Builder()
    spectrum = builder.spectrum("pt", [500, 300], edges=[0, 50, 100], normalised=True)
    channel = builder.channel("region", [210, 130])
    channel.unfold(spectrum, events=[[200, 0], [0, 100]], mc_stat=False)
    channel.sample("top", [10, 10])
    result = hepfit.report(hepfit.load(builder.workspace), "unfolded.html", toys=20, workers=1)
    absolute, shape = result.measure.spectra
    assert (absolute.name, shape.name) == ("pt", "pt_normalised")
    assert [item.value for item in shape.bins] == pytest.approx(
        [500 / 860 / 50, 360 / 860 / 50], rel=1e-4
    )
    assert "The spectrum of pt_normalised" in Path("unfolded.html").read_text(encoding="utf-8")


def test_every_study_takes_the_minimizer():
    model = hepfit.counting(signal=[10], background=[100], observed=[120], uncertainty=[5])
    result = hepfit.report(model, minimizer="migrad", toys=20, workers=1).to_dict()
    used = [x["minimizer"] for x in result.values() if isinstance(x, dict) and "minimizer" in x]
    assert len(used) > 5
    assert set(used) == {"migrad"}

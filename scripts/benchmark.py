"""Time hepfit and its peers side by side, and print the results as Markdown.

Jobs:
  limit       The asymptotic CLs limit and its five bands: a whole process, file to answer.
  limit-warm  The same within a process, leaving out the imports.
  fit         One free fit with uncertainties, the model already built and compiled.
  toys        One toy of q̃μ (a pseudo-dataset and its fits) at the observed limit, warm.
  workers     The same toys by `hepfit cls` on two workers and on one, whole process.
  toy-limit   `hepfit limit --method toys` on two cores, against pyhf's `limit`.
  ranking     The fit and the ranking by refits, the model already built.
  yields      The fit and the post-fit yields with uncertainties, the model already built.
  report      `hepfit report`, against NextStat's `limit`.
  posterior   One effective sample of μ, from the file on, leaving out the imports.
  grid        `hepfit grid` on two cores, against the peers' `limit`. It needs --grid, and a
              workspace that is one of its points.
  xml         For a workspace that is HistFactory XML: `hepfit limit`, against `hist2workspace`
              and RooStats.
  card        For a datacard (.txt): `limit` against hep-combine. card-warm is `limit-warm`.
  measure     For a datacard: `measure` against hep-combine's `multidim_singles`, the card already
              loaded. With --strength, the signals of a counting card get several POIs.

--large times generated models, from their description to the answer, as MODEL:TASK. The models are
precision (4,800 systematics in 2,880 bins), sparse and sparse-few-bins (5,000 in 10,000 and 1,000),
factors (500 free ones), bins (100,000), channels (1,000), spectrum (50 POIs, 500 bins and 300
systematics), eft (12 coefficients in 30 bins) and eft-plain (as many plain factors); or a file. The
tasks are load, fit, measure, yields, limit, impacts (without refits), ranking, toys (128 of each
hypothesis), toy-limit (toy-limit-2 on two workers), feldman-cousins, gof (256 toys) and report.

--signals times the CLs of 1,000 signals and the whole grid, on the files of --grid and beside the
checkout of --against; and the limits of any simplified likelihoods that follow it, beside spey.

--parametric times a limit on a peak over an exponential, and a toy of a bias study, against ROOT.
A datacard and its ROOT file may follow, whose limit is timed against PyROOT just reading the file.

One process runs at a time, on one core unless the job says two. Work is repeated for --seconds
and the median is reported, so slow work runs once. Memory is the peak resident size of the
largest process.

A ratio is the peer's time over hepfit's. A peer that is stopped at --timeout gives a lower bound. A
peer agrees with hepfit if its six limits are within 1% (50% of a toy limit); its fit finds the same
minimum; its toys or its posterior agree within the Monte Carlo error; its leading impacts are
within a fifth of the largest (not judged where its POI rests on 0); or its yields are within 5% of
their uncertainty. Slow peers throw few toys and draw few samples, which makes those tests weak.

The peers get favours. For limits and toys, the POI's range ends just above hepfit's highest limit,
which spares them the search for it. Their root finders stop at a precision of 0.1%. ROOT's times
leave out `hist2workspace`, except in `xml`. NextStat ranks with half as many refits. A peer's
chain is short, so its set-up and warm-up are spread over as many effective samples as hepfit drew.

The peers need an environment with `pip install "pyhf[jax,xmlio]" nextstat cabinetry numpyro
hep-combine`, and ROOT one with conda-forge's `root_base`. Linux only.
"""

import argparse
import hashlib
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import large, parametric, recasting
from timing.answers import Answer
from timing.bench import Bench
from timing.jobs import JOBS, TOOLS, applies
from timing.markdown import cost, tables
from timing.processes import RunError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workspaces", nargs="*", type=Path, help="pyhf JSON, gzipped or not, XML or datacards")
    add("--mass", type=float, default=125, help="for the datacards (default: 125)")
    add("--strength", action="append", default=[], help="a POI for the signals with this text")
    add("--job", action="append", choices=JOBS, help="repeatable (default: all that apply)")
    add("--tool", action="append", choices=TOOLS, help="repeatable (default: all installed)")
    add("--grid", nargs=2, metavar=("BKG", "PATCHSET"), help="the files of the grid job")
    add("--timeout", type=float, default=300, help="seconds for a peer's work (default: 300)")
    add("--seconds", type=float, default=3, help="how long to repeat fast work (default: 3)")
    add("--draws", type=int, default=300, help="of a peer's chain and warm-up (default: 300)")
    add("--keep", type=Path, metavar="DIR", help="reuse the peers' measurements in later runs")
    add("--peer-python", type=Path, default=sys.executable, help="the Python that has the peers")
    add("--root-python", type=Path, default=sys.executable, help="the Python that has ROOT")
    add("--large", nargs="*", metavar="JOB", help="time the generated models")
    add("--signals", nargs="*", metavar="SIMPLIFIED", help="time many signals on one search")
    add("--parametric", nargs="*", type=Path, metavar="FILE", help="time analytic shapes")
    add("--against", type=Path, metavar="CHECKOUT", help="another hepfit to time them with")
    options = parser.parse_args()
    if not options.workspaces and options.large is options.signals is options.parametric is None:
        parser.error("give workspaces, --large, --signals or --parametric")
    if "grid" in (options.job or ()) and not options.grid:
        parser.error("the grid job needs --grid")
    options.pythons = dict.fromkeys(TOOLS, options.peer_python)
    options.pythons |= dict.fromkeys(["hepfit", "serial"], Path(sys.executable))
    options.pythons["root"] = options.root_python
    return options


def installed(tool: str, python: Path) -> bool:
    probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec({TOOLS[tool].module!r}))"
    return subprocess.run([python, "-c", probe], check=False).returncode == 0


def attempt(bench: Bench, tool: str, task: str) -> Answer:
    print(f"{task}, {bench.source.name}, {tool}: ", end="", file=sys.stderr, flush=True)
    try:
        answer = bench.measure(tool, task)
    except RunError as error:
        answer = {"error": str(error)}
    print(answer.get("error") or cost(answer), file=sys.stderr)
    return answer


def run(options: argparse.Namespace, folder: Path) -> None:
    tools = options.tool or [tool for tool in TOOLS if installed(tool, options.pythons[tool])]
    benches = [
        Bench(source, folder / hashlib.sha256(source.read_bytes()).hexdigest()[:12], options)
        for source in options.workspaces
    ]
    for name in options.job or [name for name in JOBS if name != "grid" or options.grid]:
        job, results = JOBS[name], {}
        for bench in benches:
            if applies(name, bench.source.suffix):
                peers = [tool for tool in job.peers if tool in (*tools, "serial")]
                tasks = {"hepfit": name} | dict.fromkeys(peers, job.theirs or name)
                title = bench.source.name.removesuffix(".gz").removesuffix(".json")
                results[title] = {tool: attempt(bench, tool, task) for tool, task in tasks.items()}
        if results:
            print(tables(job, results), flush=True)


if __name__ == "__main__":
    arguments = parse_arguments()
    if arguments.large is not None:
        large.compare(arguments.large, arguments.against, arguments.timeout)
    if arguments.parametric is not None:
        parametric.compare(arguments.parametric, arguments.root_python)
    if arguments.signals is not None:
        recasting.compare(arguments.grid, arguments.signals, arguments.against)
    with TemporaryDirectory() as scratch:
        run(arguments, (arguments.keep or Path(scratch)).resolve())

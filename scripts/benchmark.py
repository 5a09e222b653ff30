"""Time hepfit, pyhf, NextStat and ROOT side by side, and print the results as Markdown.

Jobs:
  limit       The asymptotic CLs limit and its five bands: a whole process, file to answer.
  limit-warm  The same within a process, leaving out the imports.
  fit         One free fit with uncertainties, the model already built and compiled.
  toys        One toy of q̃μ (a pseudo-dataset and its fits) at the observed limit, warm.

One process runs at a time, on one core. Work is repeated for about three seconds and the median
is reported, so slow work runs once. Memory is the process's peak resident size.

A ratio is the peer's time over hepfit's. A peer agrees with hepfit if its six limits are within
1%, its fit finds the same minimum (uncertainties are shown, not judged), or its toys give the
same CLs within the Monte Carlo error. Slow peers throw few toys, which makes that a weak test.

The peers get three favours. For limits and toys, the POI's range ends just above hepfit's highest
limit, which spares them the search for it. Their root finders stop at a precision of 0.1%.
ROOT's times leave out `hist2workspace`.

The peers need an environment with `pip install "pyhf[jax,xmlio]" nextstat`, and ROOT one with
conda-forge's `root_base`. Linux only.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter
from typing import Any

from peers.protocol import median_run

Answer = dict[str, Any]

RUNNERS = Path(__file__).resolve().parent / "peers"
HEPFIT = Path(sysconfig.get_path("scripts")) / "hepfit"
TOOLS = {"hepfit": "hepfit", "pyhf": "pyhf, JAX", "nextstat": "NextStat", "root": "ROOT"}
THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"]


class RunError(Exception):
    """A tool gave no answer."""


def limits(answer: Answer) -> list[float]:
    return [answer["observed"], *answer["expected"]]


def describe_limit(answer: Answer) -> str:
    return "{:.4g}; bands {:.4g}, {:.4g}, {:.4g}, {:.4g}, {:.4g}".format(*limits(answer))


def limits_agree(peer: Answer, ours: Answer) -> bool:
    pairs = zip(limits(peer), limits(ours), strict=True)
    return all(math.isclose(*pair, rel_tol=0.01) for pair in pairs)


def describe_fit(answer: Answer) -> str:
    text = f"{answer['poi']:.4f} ± {answer['uncertainty'] or math.nan:.3f}"
    return text + (f"; −2 ln L {answer['twice_nll']:.3f}" if "twice_nll" in answer else "")


def fits_agree(peer: Answer, ours: Answer) -> bool:
    """Whether the minimum is the same, to about the precision at which MIGRAD stops."""
    tolerance = max(0.005, 0.05 * (ours["uncertainty"] or 0))
    excess = peer.get("twice_nll", ours["twice_nll"]) - ours["twice_nll"]
    return abs(peer["poi"] - ours["poi"]) <= tolerance and abs(excess) <= 0.02


def describe_toys(answer: Answer) -> str:
    return f"CLs {answer['CLs']:.4f} from 2 × {answer['toys']:,} toys"


def toys_agree(peer: Answer, ours: Answer) -> bool:
    """Whether the CLs values are within three binomial errors, give or take one toy."""
    cls, clb = ours["CLs"], peer["CLb"]
    if clb == 0:
        return True  # Too few toys to tell: the peer gets the benefit of the doubt.
    variance = cls * (1 - cls * clb + cls * (1 - clb)) / clb
    error = math.sqrt(max(variance, 0) * (1 / peer["toys"] + 1 / ours["toys"]))
    return abs(peer["CLs"] - cls) <= 3 * error + 1 / (peer["toys"] * clb)


@dataclass(frozen=True)
class Job:
    """How to show and compare the answers to one of the jobs in `peers/protocol.py`."""

    title: str
    describe: Callable[[Answer], str]
    agree: Callable[[Answer, Answer], bool]
    needs_limit: bool = True


JOBS = {
    "limit": Job("Limit with bands, whole process", describe_limit, limits_agree),
    "limit-warm": Job("Limit with bands, in process", describe_limit, limits_agree),
    "fit": Job("One warm fit with uncertainties", describe_fit, fits_agree, needs_limit=False),
    "toys": Job("One toy of q̃μ", describe_toys, toys_agree),
}


@dataclass(frozen=True)
class Bench:
    """Where the tools are, and how to run them."""

    pythons: dict[str, str]
    timeout: float
    folder: Path

    def execute(self, *command: object) -> tuple[str, Answer]:
        """Run a process, and return its output with the time and memory that it took."""
        # ROOT looks on the path for its programs and its compiler.
        path = os.pathsep.join([str(Path(self.pythons["root"]).parent), os.environ["PATH"]])
        environment = os.environ | dict.fromkeys(THREADS, "1") | {"PATH": path}
        with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
            start = perf_counter()
            words = [str(word) for word in command]
            process = subprocess.Popen(words, stdout=output, stderr=errors, env=environment)
            timer = threading.Timer(self.timeout, process.kill)
            timer.start()
            try:
                _, status, usage = os.wait4(process.pid, 0)
                seconds = perf_counter() - start
            finally:
                timer.cancel()
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            if seconds >= self.timeout:
                raise RunError(f"timed out after {self.timeout:g} s")
            if process.returncode:
                lines = errors.read().strip().splitlines() or [f"status {process.returncode}"]
                raise RunError(f"failed: {lines[-1][:120]}")
            return output.read(), {"seconds": seconds, "megabytes": usage.ru_maxrss / 1024}

    def prepare(self, source: Path, tool: str, mu_max: float = 0) -> Path:
        """The workspace in the form that a tool reads."""
        suffix = "root" if tool == "root" else "json"
        target = self.folder / f"workspace_{mu_max:g}.{suffix}"
        if not target.exists():
            # In a process of its own, because a child's peak memory counts its parent's.
            python = self.pythons["pyhf" if tool == "root" else "hepfit"]
            self.execute(python, RUNNERS / "prepare.py", source, target, mu_max)
        return target

    def hepfit_limit(self, path: Path) -> Answer:
        output, cost = self.execute(HEPFIT, "limit", path, "--json")
        return json.loads(output) | cost

    def runner(self, tool: str, job: str, path: Path, mu: float) -> Answer:
        """A runner's answer. Its own time, if it gives one, replaces that of the process."""
        output, cost = self.execute(self.pythons[tool], RUNNERS / f"run_{tool}.py", job, path, mu)
        answer = json.loads(output.rpartition("ANSWER ")[2].splitlines()[0])
        if "CLb" in answer:
            answer["CLs"] = answer["CLsb"] / answer["CLb"] if answer["CLb"] else math.nan
        return cost | answer

    def measure(self, tool: str, job: str, source: Path) -> Answer:
        mu = mu_max = 0.0
        if JOBS[job].needs_limit:
            try:
                found = limits(self.hepfit_limit(self.prepare(source, "hepfit")))
            except RunError as error:
                raise RunError(f"not run: hepfit's limit {error}") from None
            mu, mu_max = found[0], 1.2 * max(found)
        path = self.prepare(source, tool, 0 if tool == "hepfit" else mu_max)
        if job != "limit":
            return self.runner(tool, job, path, mu)
        if tool == "hepfit":
            return median_run(lambda: self.hepfit_limit(path))
        return median_run(lambda: self.runner(tool, job, path, mu))

    def attempt(self, tool: str, job: str, source: Path) -> Answer:
        print(f"{job}, {source.name}, {tool}: ", end="", file=sys.stderr, flush=True)
        try:
            answer = self.measure(tool, job, source)
        except RunError as error:
            answer = {"error": str(error)}
        print(answer.get("error") or duration(answer["seconds"]), file=sys.stderr)
        return answer


def installed(tool: str, python: str) -> bool:
    module = "ROOT" if tool == "root" else tool
    probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
    return subprocess.run([python, "-c", probe], check=False).returncode == 0


def figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(1000 * seconds)} ms"


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def tables(job: Job, results: dict[str, dict[str, Answer]]) -> str:
    """The ratio to the fastest peer that agrees on each workspace, then every run."""
    summary = [row("Workspace", "hepfit", "Fastest peer that agrees", "Ratio"), "|---" * 4 + "|"]
    columns = ["Workspace", "Tool", "Time", "Ratio", "Memory", "Answer", "Agrees"]
    details = [row(*columns), "|---" * len(columns) + "|"]
    for workspace, answers in results.items():
        ours = answers.get("hepfit", {})
        ours_time = duration(ours["seconds"]) if "seconds" in ours else "–"
        agreeing = []
        for tool, answer in answers.items():
            if "error" in answer:
                details.append(row(workspace, TOOLS[tool], "–", "–", "–", answer["error"], "–"))
                continue
            time, ratio, verdict = duration(answer["seconds"]), "–", "–"
            if tool != "hepfit" and "seconds" in ours:
                ratio = f"{figure(answer['seconds'] / ours['seconds'])}×"
                verdict = "yes" if job.agree(answer, ours) else "**no**"
            if verdict == "yes":
                agreeing.append((answer["seconds"], f"{time} ({TOOLS[tool]})", ratio))
            memory, text = f"{answer['megabytes']:,.0f} MB", job.describe(answer)
            details.append(row(workspace, TOOLS[tool], time, ratio, memory, text, verdict))
        _, fastest, ratio = min(agreeing, default=(0, "none", "–"))
        summary.append(row(workspace, ours_time, fastest, ratio))
    return "\n".join([f"## {job.title}", "", *summary, "", *details, ""])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workspaces", nargs="+", type=Path, help="pyhf JSON, gzipped or not")
    add("--job", action="append", choices=JOBS, help="repeatable (default: all)")
    add("--tool", action="append", choices=TOOLS, help="repeatable (default: all installed)")
    add("--timeout", type=float, default=300, help="seconds for one process (default: 300)")
    add("--peer-python", default=sys.executable, help="the Python that has pyhf and NextStat")
    add("--root-python", default=sys.executable, help="the Python that has ROOT")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    # JAX has no setting for its number of threads. Child processes inherit this.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    pythons = dict.fromkeys(TOOLS, arguments.peer_python)
    pythons |= {"hepfit": sys.executable, "root": arguments.root_python}
    tools = arguments.tool or [tool for tool in TOOLS if installed(tool, pythons[tool])]
    for job in arguments.job or JOBS:
        results = {}
        for source in arguments.workspaces:
            name = source.name.removesuffix(".gz").removesuffix(".json")
            with TemporaryDirectory() as folder:
                bench = Bench(pythons, arguments.timeout, Path(folder))
                results[name] = {tool: bench.attempt(tool, job, source) for tool in tools}
        print(tables(JOBS[job], results), flush=True)


if __name__ == "__main__":
    main()

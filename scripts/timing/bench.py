"""Have each tool do its tasks on one workspace."""

import json
import sysconfig
from argparse import Namespace
from pathlib import Path

from peers.protocol import median_run

from timing.answers import Answer, limits
from timing.processes import RunError, execute

RUNNERS = Path(__file__).resolve().parents[1] / "peers"
HEPFIT = Path(sysconfig.get_path("scripts")) / "hepfit"
# The timeout is for the peers. hepfit, and the preparation of files, get this many seconds.
PATIENCE = 1800
# Peers are timed on the asymptotic formulas, so hepfit is too.
FORMULAS = ("--method", "asymptotic")
# These are timed from the start of a process to its end.
WHOLE = ("limit", "xml")
# A warm task's set-up is not timed, so its process may take this many timeouts.
SET_UP = 3


def with_strengths(card: str, texts: list[str]) -> str:
    """Give a card the POIs r, r1, r2 and so on, for the signals whose names hold each text.

    hep-combine has no maps, so the signals that r must not scale become backgrounds.
    """
    lines = card.splitlines()
    first, second = (row for row, line in enumerate(lines) if line.startswith("process"))
    columns = zip(lines[first].split()[1:], map(int, lines[second].split()[1:]), strict=True)
    numbers = (n if n > 0 or texts[0] in name else len(card) - n for name, n in columns)
    lines[second] = " ".join(["process", *map(str, numbers)])
    lines += [f"r{n} rateParam * *{text}* 1 [-20,40]" for n, text in enumerate(texts[1:], 1)]
    return "\n".join(lines) + "\n"


class Bench:
    """One workspace, with a folder for its other forms and for the peers' measurements."""

    def __init__(self, source: Path, folder: Path, options: Namespace) -> None:
        self.source, self.folder, self.options = source, folder, options
        self.own: dict[str, Answer] = {}
        folder.mkdir(parents=True, exist_ok=True)

    def measure(self, tool: str, task: str) -> Answer:
        """Return a measurement, which is made only once."""
        if tool == "hepfit":
            if task not in self.own:
                self.own[task] = self.hepfit(task)
            return self.own[task]
        if tool == "serial":
            return self.many_toys(workers=1)
        kept = self.folder / f"{tool}-{task}.json"
        if kept.exists():
            answer = json.loads(kept.read_text())
            if "stopped" not in answer or answer["seconds"] >= self.options.timeout:
                return answer
        kept.write_text(json.dumps(answer := self.peer(tool, task)))
        return answer

    def hepfit(self, task: str) -> Answer:
        path = self.prepared("hepfit")
        match task:
            case "limit" | "xml" | "card":
                options = (*FORMULAS, "--mass", self.options.mass)
                return median_run(
                    lambda: self.command("limit", path, *options), self.options.seconds
                )
            case "card-warm":
                return self.runner("hepfit", "limit-warm", path, PATIENCE)
            case "workers":
                return self.many_toys(workers=2)
            case "toy-limit":
                return self.command("limit", path, "--method", "toys", "--seed", 1, cores=2)
            case "report":
                answer = self.command("report", path, "-o", self.folder / "report.html")
                return answer | answer["limit"]
            case "grid":
                return self.command("grid", *self.options.grid, *FORMULAS, cores=2)
        return self.runner("hepfit", task, path, PATIENCE)

    def peer(self, tool: str, task: str) -> Answer:
        timeout = self.options.timeout
        # A posterior reaches further than a limit.
        reach = {"fit": 0, "ranking": 0, "yields": 0, "measure": 0, "posterior": 3}.get(task, 1.2)
        mu_max = reach and reach * max(self.limits())
        path = self.prepared(tool, mu_max)
        if task not in WHOLE:
            return self.runner(tool, task, path, SET_UP * timeout, cap=timeout)
        return median_run(
            lambda: self.runner(tool, task, path, timeout, mu_max=mu_max), self.options.seconds
        )

    def limits(self) -> list[float]:
        try:
            return limits(self.measure("hepfit", "limit"))
        except RunError as error:
            raise RunError(f"not run: hepfit's limit {error}") from None

    def many_toys(self, workers: int) -> Answer:
        """Throw as many toys as take one worker about ten repeats' time."""
        count = round(5 * self.options.seconds / self.measure("hepfit", "toys")["seconds"])
        test = ["--method", "toys", "--test-poi", self.limits()[0], "--toys", count, "--seed", 1]
        answer = self.command(
            "cls", self.prepared("hepfit"), *test, "--workers", workers, cores=workers
        )
        return answer | {"CLs": answer["CLs_obs"], "toys": count}

    def prepared(self, tool: str, mu_max: float = 0) -> Path:
        """Return the workspace in the form that a tool reads."""
        if self.source.suffix == ".txt" and self.options.strength:
            target = self.folder / self.source.name
            target.write_text(with_strengths(self.source.read_text(), self.options.strength))
            return target
        if self.source.suffix == ".txt":
            return self.source.resolve()
        name = f"workspace_{mu_max:.3g}.{'root' if tool == 'root' else 'json'}"
        target = self.folder / (f"xml/{self.source.name}" if self.source.suffix == ".xml" else name)
        if not target.exists():
            # In a process of its own, because a child's peak memory counts its parent's.
            python = self.options.pythons["pyhf" if target.suffix == ".root" else "hepfit"]
            command = [python, RUNNERS / "prepare.py", self.source, target, mu_max]
            execute(command, PATIENCE, programs=self.options.pythons["root"].parent)
        return target

    def command(self, *arguments: object, cores: int = 1) -> Answer:
        output, cost = execute([HEPFIT, *arguments, "--json"], PATIENCE, cores)
        if not output:
            raise RunError(f"timed out after {PATIENCE} s")
        return json.loads(output) | cost

    def runner(self, tool: str, task: str, path: Path, timeout: float, **settings: float) -> Answer:
        """Return a runner's answer. Its own time, if it gives one, replaces that of the process."""
        settings |= {"seconds": self.options.seconds, "draws": self.options.draws}
        settings["mass"] = self.options.mass
        settings["pois"] = max(len(self.options.strength), 1)
        if task == "toys":
            settings["mu"] = self.limits()[0]
        if task == "posterior" and tool != "hepfit":
            settings["ess"] = self.measure("hepfit", task)["ess"]
        python = self.options.pythons[tool]
        command = [python, RUNNERS / f"run_{tool}.py", task, path, json.dumps(settings)]
        # ROOT looks on the path for its programs and its compiler.
        output, cost = execute(command, timeout, programs=python.parent)
        if "stopped" in cost or ("killed" in cost and task in WHOLE):
            return cost | {"stopped": True, "seconds": self.options.timeout}
        if "killed" in cost:
            raise RunError(f"timed out after {timeout:g} s")
        answer = json.loads(output.rpartition("ANSWER ")[2].splitlines()[0])
        if "CLb" in answer:
            answer["CLs"] = answer["CLsb"] / answer["CLb"] if answer["CLb"] else float("nan")
        return cost | answer

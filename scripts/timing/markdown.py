"""The measurements of a job as Markdown tables."""

from timing.answers import Answer
from timing.jobs import TOOLS, Job


def figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(1000 * seconds)} ms"


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def cost(answer: Answer) -> str:
    return (
        "> " * ("stopped" in answer) + duration(answer["seconds"]) if "seconds" in answer else "–"
    )


def ratio(peer: Answer, ours: Answer) -> str:
    return "> " * ("stopped" in peer) + f"{figure(peer['seconds'] / ours['seconds'])}×"


def tables(job: Job, results: dict[str, dict[str, Answer]]) -> str:
    """The ratio to the fastest peer that is not known to be wrong, then every run."""
    summary = [row("Workspace", "hepfit", "Fastest peer that agrees", "Ratio"), "|---" * 4 + "|"]
    columns = ["Workspace", "Tool", "Time", "Ratio", "Memory", "Answer", "Agrees"]
    details = [row(*columns), "|---" * len(columns) + "|"]
    for workspace, answers in results.items():
        ours, rivals = answers["hepfit"], []
        for tool, answer in answers.items():
            name = TOOLS[tool].name
            if "error" in answer:
                details.append(row(workspace, name, "–", "–", "–", answer["error"], "–"))
                continue
            factor = verdict = "–"
            if tool != "hepfit" and "seconds" in ours:
                factor = ratio(answer, ours)
                if "stopped" not in answer:
                    verdict = "yes" if job.kind.agree(answer, ours) else "**no**"
                if verdict != "**no**":
                    rivals.append((answer["seconds"], f"{cost(answer)} ({name})", factor))
            text = "stopped" if "stopped" in answer else job.kind.describe(answer)
            memory = f"{answer['megabytes']:,.0f} MB"
            details.append(row(workspace, name, cost(answer), factor, memory, text, verdict))
        _, fastest, factor = min(rivals, default=(0, "none", "–"))
        summary.append(row(workspace, cost(ours), fastest, factor))
    return "\n".join([f"## {job.title}", "", *summary, "", *details, ""])

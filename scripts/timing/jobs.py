"""The tools, and which of their tasks each job compares."""

from typing import NamedTuple

from timing import answers


class Tool(NamedTuple):
    name: str
    module: str  # the tool is installed if its Python has this


TOOLS = {
    "hepfit": Tool("hepfit", "hepfit"),
    "serial": Tool("hepfit, one worker", "hepfit"),
    "nextstat": Tool("NextStat", "nextstat"),
    "pyhf": Tool("pyhf, JAX", "pyhf"),
    "root": Tool("ROOT", "ROOT"),
    "hep_combine": Tool("hep-combine", "hep_combine"),
    "cabinetry": Tool("cabinetry", "cabinetry"),
    "numpyro": Tool("NumPyro on pyhf", "numpyro"),
}
FITTERS = ("nextstat", "pyhf", "root")


class Job(NamedTuple):
    """hepfit does the task of the job's own name, and the peers do `theirs` if that differs."""

    title: str
    kind: answers.Kind
    peers: tuple[str, ...]
    theirs: str | None = None


JOBS = {
    "limit": Job("Limit with bands, whole process", answers.LIMITS, FITTERS),
    "limit-warm": Job("Limit with bands, in process", answers.LIMITS, FITTERS),
    "card": Job("Datacard to limit, whole process", answers.CARD_LIMITS, ("hep_combine",), "limit"),
    "card-warm": Job(
        "Datacard to limit, in process", answers.CARD_LIMITS, ("hep_combine",), "limit-warm"
    ),
    "measure": Job("The intervals of a loaded datacard", answers.INTERVALS, ("hep_combine",)),
    "fit": Job("One warm fit with uncertainties", answers.FITS, FITTERS),
    "toys": Job("One toy of q̃μ", answers.TOYS, FITTERS),
    "workers": Job("Toys on two workers against one", answers.SAME_TOYS, ("serial",)),
    "toy-limit": Job(
        "Toy limit on two cores against an asymptotic one", answers.TOY_LIMITS, ("pyhf",), "limit"
    ),
    "ranking": Job("Ranking by refits", answers.RANKINGS, ("nextstat", "cabinetry")),
    "yields": Job("Post-fit yields with uncertainties", answers.YIELDS, ("cabinetry",)),
    "report": Job("The whole report against one limit", answers.LIMITS, ("nextstat",), "limit"),
    "posterior": Job(
        "One effective sample of μ, set-up included", answers.POSTERIORS, ("nextstat", "numpyro")
    ),
    "grid": Job("The whole grid on two cores against one point", answers.GRIDS, FITTERS, "limit"),
    "xml": Job("From HistFactory XML to the limit, whole process", answers.LIMITS, ("root",)),
}
# These jobs take files of their own kind, and the others take JSON.
JOBS_BY_SUFFIX = {".xml": ("xml",), ".txt": ("card", "card-warm", "measure")}


def applies(job: str, suffix: str) -> bool:
    if suffix in JOBS_BY_SUFFIX:
        return job in JOBS_BY_SUFFIX[suffix]
    return not any(job in own for own in JOBS_BY_SUFFIX.values())

"""One way to set limits, applied to many models."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, TypeVar

from hepfit.errors import InputError
from hepfit.files import PathLike
from hepfit.inference.asymptotics import CRITERIA, check_level
from hepfit.inference.methods import DISCOVERIES, LIMITS, TESTS, Method, choose
from hepfit.inference.settings import Settings
from hepfit.model.model import Model
from hepfit.results.hypotheses import CLs, Limit, Significance
from hepfit.results.notes import Note
from hepfit.store import Store, as_json

Found = TypeVar("Found")

# A study uses these itself, to share out and keep whole limits.
STUDY_OPTIONS = {"workers", "scheduler", "store"}


@dataclass(frozen=True)
class Calculator:
    """A confidence level, a method of `limit`, and that method's settings."""

    cl: float
    method: Method[Limit]
    settings: Settings

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Calculator":
        """Take the keywords of `limit` from a study's arguments, and refuse what `limit` would."""
        cl, method = arguments["cl"], arguments["method"]
        names = {item.name for item in fields(Settings)} - STUDY_OPTIONS
        settings = Settings(**{name: value for name, value in arguments.items() if name in names})
        chosen = choose(LIMITS, method, settings)
        check_level(cl, chosen.name)
        if isinstance(settings.prior, list | tuple) and len(settings.prior) > 1:
            raise InputError("these limits take one prior; `hepfit limit` compares several")
        return cls(float(cl), chosen, settings.keeping(chosen.options))

    @property
    def has_priors(self) -> bool:
        """Whether the method averages over the nuisance parameters, where others fit them."""
        return "prior" in self.method.options or self.settings.ensemble == "hybrid"

    @property
    def uses_formulas(self) -> bool:
        """Whether the method begins with the asymptotic formulas, or has nothing else."""
        return self.method.name in (*CRITERIA, "auto")

    def limit(self, model: Model) -> Limit:
        return self.method.result(model, self.cl, self.settings)

    def cls(self, model: Model, mu: float, limit: Limit) -> CLs:
        """Test μ by the method that set a limit, or asymptotically if that has no CLs."""
        return _run(TESTS, limit, model, mu, self.settings)

    def significance(self, model: Model, limit: Limit) -> Significance:
        """Test the background likewise."""
        return _run(DISCOVERIES, limit, model, 0.0, replace(self.settings, inject=None))

    @property
    def variant(self) -> str:
        """Sets this method's pieces apart from those that hepfit 0.1 left in the same store."""
        return {"auto": "-auto", "toys": "-pool"}.get(self.method.name, "")

    def store(self, folder: PathLike | None, work: str, more: dict[str, Any]) -> Store | None:
        """Open a store of limits, whose identity is all that they depend on but their models."""
        if not folder:
            return None
        identity = {"work": work, "confidence level": self.cl, "method": self.method.name}
        if self.method is LIMITS["auto"]:  # it takes over the stores of the former default
            identity["method"] = "asymptotic"
        return Store(folder, identity | as_json(self.settings.given()) | more, asdict(Settings()))

    def record(self, limit: Limit) -> dict[str, Any]:
        """Return the fields of `Limits`, given one of the limits."""
        used = {"asimov": limit.asimov, "inject": limit.inject, "minimizer": limit.minimizer}
        if "seed" in self.method.options:
            used["seed"] = self.settings.seed
        return {
            "origin": limit.origin,
            "poi": limit.poi,
            "cl": self.cl,
            "method": limit.method,
            "method_name": limit.method_name,
            "settings": used | as_json(self.settings.given()),
        }


def further_bounds(limit: Limit, *tests: CLs | Significance | None) -> list[Note]:
    """Return the notes on bounds that the limit lacks, each with the test that has it."""
    notes = []
    for test in filter(None, tests):
        what = f"CLs at {test.poi} = {test.mu:g}" if isinstance(test, CLs) else "the significance"
        further = [note for note in test.notes if note.kind == "bound" and note not in limit.notes]
        notes += [note.prefixed(f"in a fit for {what}, ") for note in further]
    return notes


def _run(
    methods: dict[str, Method[Found]], limit: Limit, model: Model, mu: float, settings: Settings
) -> Found:
    method = methods.get(limit.method, methods["asymptotic"])
    return method.result(model, mu, settings.keeping(method.options))

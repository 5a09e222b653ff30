"""One way to set limits, applied to many models."""

from dataclasses import dataclass
from typing import Any, Self

from hepfit.errors import InputError
from hepfit.inference import api, methods
from hepfit.inference.asymptotics import check_level
from hepfit.inference.settings import Settings
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.hypotheses import CLs, Limit, Significance
from hepfit.store import Store, as_json

# These say where work is done, and change no result.
_PLACES = ("workers", "scheduler", "store")


@dataclass(frozen=True)
class Setter:
    """A confidence level, a method of `limit`, and that method's options."""

    cl: float
    method: str
    options: dict[str, Any]

    @classmethod
    def checked(cls, cl: float, method: str, options: dict[str, Any]) -> Self:
        check_level(cl, method)
        if options.get("bands") is False:
            raise InputError("these limits need their bands; leave out --no-bands")
        if isinstance(priors := options.get("prior"), list | tuple) and len(priors) > 1:
            raise InputError("these limits take one prior; `hepfit limit` compares several")
        own = {key: value for key, value in options.items() if key not in _PLACES}
        taken = methods.choose(methods.LIMITS, method, Settings(**own)).options
        return cls(float(cl), method, {key: own[key] for key in taken if key in own})

    def limit(self, model: Model) -> Limit:
        return api.limit(model, self.cl, method=self.method, **self.options)

    def cls(self, model: Model, mu: float) -> CLs:
        """Test μ by this method, or asymptotically if it has no CLs."""
        return api.cls(model, mu, **self._options_of(methods.TESTS))

    def significance(self, model: Model) -> Significance:
        return api.significance(model, **self._options_of(methods.DISCOVERIES, "inject"))

    def _options_of(self, table: dict[str, methods.Method[Any]], *unwanted: str) -> dict[str, Any]:
        method = self.method if self.method in table else "asymptotic"
        names = set(table[method].options) & set(self.options) - set(unwanted)
        return {"method": method} | {name: self.options[name] for name in names}

    def identity(self, work: str) -> dict[str, Any]:
        """Return what stored limits depend on, apart from their models."""
        return {"work": work, "confidence level": self.cl, "method": self.method} | self.settings()

    def settings(self) -> dict[str, Any]:
        """Return the options as JSON values."""
        settings: dict[str, Any] = as_json(self.options)
        return settings

    def record(self, limit: Limit) -> dict[str, Any]:
        """Return the fields of `Limits`, given one of the limits."""
        used = {"asimov": limit.asimov, "inject": limit.inject, "minimizer": limit.minimizer}
        if "seed" in methods.LIMITS[self.method].options:
            used["seed"] = 0
        return {
            "origin": limit.origin,
            "poi": limit.poi,
            "cl": self.cl,
            "method": self.method,
            "method_name": limit.method_name,
            "settings": used | self.settings(),
        }


def pool_for(options: dict[str, Any]) -> Pool:
    return Pool(options.get("workers"), options.get("scheduler"))


def store_for(options: dict[str, Any], identity: dict[str, Any]) -> Store | None:
    return Store(options["store"], identity) if options.get("store") else None

"""The options of an inference, as the one frozen object in which they travel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from hepfit.names import MinimizerName

if TYPE_CHECKING:
    from distributed import Client

    from hepfit.files import PathLike

AsimovKind = Literal["postfit", "prefit"]
CriterionName = Literal["cls", "clsb"]
EnsembleName = Literal["frequentist", "hybrid"]
Integration = Literal["quadrature", "mcmc"]
Credible = Literal["central", "highest-density"]
# A name with any arguments, as "log-flat:0.1,10", or a continuous distribution of scipy.stats.
PriorLike = Any


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What `limit`, `cls`, `significance` and `interval` hand to their method.

    `hepfit.limit` explains each field. None stands for a default that the method or the model
    decides.

    Examples
    --------
    >>> hepfit.Settings(toys=500, seed=0).given()
    {'toys': 500}
    """

    asimov: AsimovKind | None = None
    inject: float | None = None
    minimizer: MinimizerName = "newton"
    criterion: CriterionName = "cls"
    toys: int | None = None
    precision: float | None = None
    ensemble: EnsembleName = "frequentist"
    seed: int = 0
    workers: int | None = None
    scheduler: str | Client | None = None
    store: PathLike | None = None
    prior: PriorLike | Sequence[PriorLike] = "flat"
    integration: Integration | None = None
    bands: bool = True
    credible: Credible = "central"

    def given(self) -> dict[str, Any]:
        """Return the options that differ from their defaults."""
        values = ((item, getattr(self, item.name)) for item in fields(self))
        return {item.name: value for item, value in values if value != item.default}

    def keeping(self, names: Sequence[str]) -> Settings:
        """Return the settings with all but the named options at their defaults."""
        return Settings(**{name: getattr(self, name) for name in names})

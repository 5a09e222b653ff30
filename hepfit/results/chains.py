"""The posterior of a whole model: summaries of the POI, the chains, and what they predict."""

import re
import warnings
from typing import Any, Self

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, require, unknown
from hepfit.files import PathLike, write_file
from hepfit.results.base import Record, Result
from hepfit.results.posteriors import Diagnostics
from hepfit.results.tables import Table, measured

# NetCDF takes a slash for a path. It refuses control characters, and punctuation or a space at
# the start of a name, or a space at its end.
NOT_IN_NETCDF = r"[/\x00-\x1f\x7f]|^\W| $"


class Chains(Record, frozen=True, kw_only=True):
    """The draws of each floating parameter, the POI first. `chains["mu"]` is (chains, draws)."""

    labels: list[str]
    count: int
    values: bytes  # little-endian float32, as (parameters, chains, draws); base64 in JSON

    def __post_init__(self) -> None:
        draw_bytes = np.dtype("<f4").itemsize * len(self.labels) * self.count
        if draw_bytes <= 0 or not self.values or len(self.values) % draw_bytes:
            raise InputError("the chains do not have the size that their labels need")

    @classmethod
    def of(cls, labels: list[str], draws: Floats) -> Self:
        return cls(labels=labels, count=draws.shape[1], values=draws.astype("<f4").tobytes())

    def array(self) -> Floats:
        """Return all the draws, as (parameters, chains, draws)."""
        numbers = np.frombuffer(self.values, "<f4").astype(float)
        return numbers.reshape(len(self.labels), self.count, -1)

    def __getitem__(self, label: str) -> Floats:
        if label not in self.labels:
            raise unknown("floating parameter", label, self.labels)
        return np.asarray(self.array()[self.labels.index(label)])

    def leading(self, count: int) -> list[int]:
        """Return the POI, and the parameters that are most correlated with it."""
        draws = self.array().reshape(len(self.labels), -1)
        draws -= draws.mean(axis=1, keepdims=True)
        spread = np.linalg.norm(draws[1:], axis=1)
        strength = abs(draws[1:] @ draws[0]) / np.where(spread > 0, spread, 1.0)
        return [0, *(1 + (-strength).argsort(kind="stable")).tolist()][:count]


class Shape(Record, frozen=True, kw_only=True):
    """The densities of the POI. The prior's is scaled to a peak of 1."""

    mu: list[float]
    posterior: list[float]
    prior: list[float]


class Predictive(Record, frozen=True, kw_only=True):
    """The counts that the posterior predicts for a repetition of the experiment."""

    channel: str
    observed: list[float | None]  # None where masked or blind
    mean: list[float]
    quantiles: list[list[float]]  # five lists, from −2σ to +2σ


class Posterior(Result, frozen=True, kw_only=True):
    """The posterior. The summaries are those of the POI, with the rest integrated out."""

    mode: float
    mean: float
    median: float
    standard_deviation: float
    quantiles: list[float]  # from −2σ to +2σ
    upper_limit: float  # at 95%
    ess: float  # the effective sample size of the POI
    prior: str
    integration: str  # behind the summaries
    precision: float
    seed: int
    minimizer: str
    diagnostics: Diagnostics
    shape: Shape
    predictive: list[Predictive]
    chains: Chains

    def tables(self) -> list[Table]:
        def text(value: float) -> str:
            return measured(value, self.standard_deviation)[0]

        names = ("mode", "mean", "median", "standard_deviation")
        rows = [[name.replace("_", " "), text(getattr(self, name))] for name in names]
        rows += [
            ["central 68.27%", f"{text(self.quantiles[1])} to {text(self.quantiles[3])}"],
            ["95% upper limit", text(self.upper_limit)],
        ]
        method = self.integration.replace("mcmc", "MCMC")
        title = f"Posterior of {self.poi} ({self.prior} prior, {method})"
        return [Table(title, [], rows), *self._nuisances(), self.diagnostics.table()]

    def _nuisances(self) -> list[Table]:
        draws = self.chains.array().reshape(len(self.chains.labels), -1)
        rows = [
            [
                self.chains.labels[index],
                *measured(draws[index].mean(), draws[index].std()),
                f"{np.asarray(np.corrcoef(draws[0], draws[index]))[0, 1]:+.2f}",
            ]
            for index in self.chains.leading(6)[1:]
            if draws[index].std()
        ]
        header = ["parameter", "mean", "deviation", "correlation"]
        return [Table(f"Most correlated with {self.poi}", header, rows)] if rows else []

    def to_arviz(self) -> Any:
        """Return the chains for ArviZ, with one variable of `posterior` for each label.

        That is an `xarray.DataTree` under ArviZ 1, and an `arviz.InferenceData` before it.
        """
        require("arviz", "bayes")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # its news on import, and its doubt of many chains
            import arviz

            if arviz.__version__.startswith("0."):  # the only one for Python 3.11
                return arviz.from_dict(posterior=self._variables())
            return arviz.from_dict({"posterior": self._variables()})

    def _variables(self) -> dict[str, Floats]:
        """Name the chains. ArviZ keeps `chain` and `draw` for itself."""
        variables: dict[str, Floats] = {}
        for label, draws in zip(self.chains.labels, self.chains.array(), strict=True):
            name = re.sub(NOT_IN_NETCDF, "_", label)
            while name in ("chain", "draw", *variables) or (
                name != label and name in self.chains.labels
            ):
                name += "_"
            variables[name] = draws
        return variables

    def save_chains(self, path: PathLike) -> None:
        """Write the chains as a NetCDF file, which `arviz.from_netcdf` reads."""
        require("xarray", "bayes")
        import xarray

        variables = {name: (("chain", "draw"), draws) for name, draws in self._variables().items()}
        draws = xarray.Dataset(variables)
        draws = draws.assign_coords({axis: range(size) for axis, size in draws.sizes.items()})
        content = draws.to_netcdf(group="posterior")  # in memory: HDF5 crashes if its disk fills
        write_file(path, bytes(content))

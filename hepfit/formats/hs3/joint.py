"""The constraints of HS3 that are Gaussians in formulas of the parameters."""

import math
from collections.abc import Collection

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.hs3 import schema
from hepfit.formats.hs3.parameters import Parameters
from hepfit.workspace import formulas
from hepfit.workspace.spec import FormulaConstraint


class JointConstraints:
    """Reads them, if they name only constants and the `known` parameters of the model."""

    def __init__(
        self, parameters: Parameters, distributions: schema.Nodes, known: Collection[str]
    ) -> None:
        self.parameters, self.distributions, self.known = parameters, distributions, known

    def read(self, name: str, datum: float | None) -> list[FormulaConstraint]:
        """Return a distribution's terms, or none if it is not of this kind."""
        get, value = self.distributions.get, self.parameters.constant
        match self.distributions.type_of(name):
            case "gaussian_dist" | "normal_dist":
                normal = get(name, schema.Gaussian)
                x = normal.x if datum is None else datum
                sides = self._sides([x], [normal.mean])
                return self._whitened(name, sides, [[(value(normal.sigma) or math.nan) ** 2]])
            case "multivariate_normal_dist" if datum is None:
                node = get(name, schema.Multivariate)
                return self._whitened(name, self._sides(node.x, node.mean), node.covariances)
            case "lognormal_dist":
                log = get(name, schema.Lognormal)
                return self._in_logarithm(name, log.x, self._text(log.mu), value(log.sigma))
            case "median_lognormal_dist":
                own = get(name, schema.MedianLognormal)
                factor = value(own.factor)
                sigma = math.log(factor) if factor and factor > 0 else None
                return self._in_logarithm(name, own.x, f"log({self._text(own.median)})", sigma)
        return []

    def _text(self, item: schema.Value) -> str:
        return self.parameters.functions.written_out(item)

    def _sides(self, x: list[schema.Value], means: list[schema.Value]) -> list[tuple[str, float]]:
        """Return formulas with their data, which may stand on either side of a Gaussian."""
        for ours, theirs in ((means, x), (x, means)):
            data = [own for own in map(self.parameters.constant, theirs) if own is not None]
            if len(data) == len(theirs) == len(ours):
                return list(zip(map(self._text, ours), data, strict=True))
        return []

    def _in_logarithm(
        self, name: str, x: schema.Value, mean: str, sigma: float | None
    ) -> list[FormulaConstraint]:
        datum = self.parameters.constant(x)
        if not (datum and datum > 0 and sigma):
            return []
        return self._whitened(name, [(mean, math.log(datum))], [[sigma**2]])

    def _whitened(
        self, name: str, sides: list[tuple[str, float]], covariance: list[list[float]]
    ) -> list[FormulaConstraint]:
        """Return independent terms of unit width, given formulas and their data."""
        names = {own for text, _ in sides for own in formulas.names_in(text)}
        others = sorted(own for own in names if own not in self.known)
        if len(others) == len(names) or None in map(self.parameters.constant, others):
            return []
        try:
            matrix = np.array(covariance).reshape(len(sides), len(sides))
            if not np.isfinite(matrix).all():
                return []
            weights = np.linalg.inv(np.linalg.cholesky(matrix))
        except (ValueError, np.linalg.LinAlgError):
            raise InputError(f"the constraint {name!r} needs a positive covariance") from None
        numbers = {own: repr(self.parameters.constant(own)) for own in others}
        texts = [formulas.expanded(text, numbers, f"constraint {name!r}") for text, _ in sides]
        data = weights @ [datum for _, datum in sides]
        return [
            FormulaConstraint(
                name if len(sides) == 1 else f"{name}_{row}",
                "+".join(f"({x!r})*({text})" for x, text in zip(own, texts, strict=True) if x),
                sigma=1.0,
                value=float(data[row]),
                measured=True,
            )
            for row, own in enumerate(np.tril(weights).tolist())
        ]

"""A sample of a `Builder`, and the modifiers that it can add."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from hepfit.errors import InputError
from hepfit.formats.builder.binning import Binning
from hepfit.workspace import formulas, spec


class SampleBuilder:
    """A sample of a `Builder`. Each method adds a modifier and returns the sample."""

    def __init__(self, channel: str, binning: Binning, sample: spec.Sample, where: str) -> None:
        self._channel, self._binning, self.sample, self._where = channel, binning, sample, where
        self._yields = np.array(sample.data)
        # The bins that only a formula fills. It would multiply any variation there out of measure.
        self.seeded = np.zeros(len(sample.data), dtype=bool)

    def _add(self, modifier: spec.Modifier) -> Self:
        self.sample.modifiers.append(modifier)
        return self

    def _values(self, item: Any, name: str) -> list[float]:
        return list(self._binning.histogram(item, f"{self._where}, {name!r}").values.tolist())

    def normfactor(self, name: str) -> Self:
        """Multiply the sample by a free factor."""
        return self._add(spec.NormFactor(name))

    def formula(
        self,
        expression: str,
        *,
        constants: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """Multiply the sample by a formula of parameters, such as "mu - sqrt(mu)".

        A name in `constants` stands for a number in each bin, given as a histogram is. A name in
        `parameters` stands for a parameter in each bin, given as the list of their names.
        """
        formulas.parse(expression, self._where)
        numbers = {name: self._values(own, name) for name, own in (constants or {}).items()}
        names = {}
        for name, own in (parameters or {}).items():
            if isinstance(own, str) or not all(isinstance(item, str) for item in own):
                raise InputError(f"{self._where}: {name!r} needs a parameter's name for each bin")
            names[name] = [str(item) for item in own]
        # The same text may multiply a sample twice, with other constants.
        same = sum(item.data == expression for item in self.sample.modifiers)
        label = f"{expression} ({same + 1})" if same and (numbers or names) else expression
        return self._add(spec.Formula(label, expression, numbers, names))

    def normsys(self, name: str, up: float, down: float | None = None) -> Self:
        """Vary the normalisation by the factors `up` and `down`, by default 1/up."""
        if down is None and not up > 0:
            raise InputError(f"{self._where}, normsys {name!r}: the factor must be positive")
        factors = spec.Factors(float(up), float(1 / up if down is None else down))
        return self._add(spec.NormSys(name, factors))

    def histosys(self, name: str, up: Any, down: Any = None) -> Self:
        """Vary the yields between two histograms. `down` is by default the mirror image of `up`."""
        where = f"{self._where}, {name!r}"
        hi = self._binning.histogram(up, where).values
        lo = 2 * self._yields - hi if down is None else self._binning.histogram(down, where).values
        hi, lo = (np.where(self.seeded, self._yields, side) for side in (hi, lo))
        return self._add(spec.HistoSys(name, self._binning.templates(hi, lo, self._yields)))

    def shapesys(self, name: str, uncertainties: Any) -> Self:
        """Give each bin an independent uncertainty, in events."""
        values = np.where(self.seeded, 0.0, self._values(uncertainties, name))
        return self._add(spec.ShapeSys(name, values.tolist()))

    def shapefactor(self, name: str) -> Self:
        """Multiply each bin by a free factor."""
        return self._add(spec.ShapeFactor(name))

    def free_bins(self) -> str:
        """Return the name of the sample's shapefactor, which it gets if it has none."""
        if not (self._yields > 0).all():
            raise InputError(
                f"{self._where}, bin {np.argmin(self._yields > 0)}: a free bin starts at its "
                "yield, which must be positive; np.maximum(counts, 1) will do"
            )
        for item in self.sample.modifiers:
            if isinstance(item, spec.ShapeFactor):
                return item.name
        self.shapefactor(name := f"{self._channel}_{self.sample.name}")
        return name

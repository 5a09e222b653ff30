"""The back end "hepfit" of spey (arXiv:2307.06996), which spey finds through its entry point."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from spey import BackendBase, ExpectationType
from spey.base.model_config import ModelConfig

from hepfit.arrays import NEGLIGIBLE, Floats
from hepfit.errors import InputError
from hepfit.formats.reading import Source
from hepfit.inference.fitter import Fitter
from hepfit.minimize import Minima
from hepfit.model.likelihood import Data
from hepfit.studies.recasting.background import as_model, opened, signal_yields
from hepfit.studies.recasting.reinterpretation import signal_arrays
from hepfit.threads import one_blas_thread
from hepfit.version import __version__

# With any of these, a fit is left to spey's own minimiser.
FOREIGN_OPTIONS = ("par_bounds", "poi_indices", "fixed_poi_value", "constraints")


class Backend(BackendBase):  # type: ignore[misc]
    """A model for spey, with hepfit's fits. Its data are the counts, then the auxiliary data.

    `model` is anything that `reinterpret` takes. A `signal`, as {channel: yields}, replaces its
    own. spey's interface passes its other options as keywords.
    """

    name, version, author = "hepfit", __version__, "The hepfit developers"
    spey_requires = ">=0.2.7,<0.3.0"

    def __init__(
        self,
        model: Source,
        signal: Mapping[str, ArrayLike] | None = None,
        uncertainty: float = 0.0,
        keep_modifiers: bool = False,
    ) -> None:
        self.model = as_model(model)
        if signal is not None:
            arrays = signal_arrays(self.model, signal)
            if len(yields := np.hstack(list(arrays.values()))) > 1:
                raise InputError("spey takes one signal at a time; `reinterpret` takes many")
            source = opened(self.model, list(arrays), uncertainty, keep_modifiers)
            names = [source.model.labels[index] for index in source.columns]
            held = dict(zip(names, (yields[0] / source.unit).tolist(), strict=True))
            self.model = source.model.derive(fix=held)
        elif uncertainty or keep_modifiers:
            raise InputError("`uncertainty` and `keep_modifiers` describe a `signal`; give one")
        self.fitter = Fitter.for_tests(self.model, "newton")
        self.prefit = self.fitter.with_mu(self.model.nominal, 0.0)
        self.signal = signal_yields(self.model, self.prefit)[~self.model.masked]
        self._asimov_sets: dict[tuple[bool, float], Data] = {}

    @property
    def is_alive(self) -> bool:
        return bool((abs(self.signal) > NEGLIGIBLE).any())

    def config(self, allow_negative_signal: bool = True, poi_upper_bound: float = 10.0) -> Any:
        background = self.model.likelihood.rates(self.prefit).total[~self.model.masked, 0]
        filled = self.signal > NEGLIGIBLE
        lowest = -float((background[filled] / self.signal[filled]).min(initial=math.inf))
        bounds = self.model.bounds[..., 0].T.copy()
        fixed = bounds[:, 0] == bounds[:, 1]
        fixed[self.fitter.index] = False
        bounds[fixed] += -1.0, 1.0  # spey's minimiser fails on bounds that meet
        bounds[self.fitter.index] = lowest if allow_negative_signal else 0.0, poi_upper_bound
        return ModelConfig(
            poi_index=self.fitter.index,
            minimum_poi=lowest,
            suggested_init=self.model.start[:, 0].tolist(),
            suggested_bounds=list(map(tuple, bounds.tolist())),
            parameter_names=list(self.model.labels),
            suggested_fixed=fixed.tolist(),
        )

    def expected_data(self, pars: ArrayLike) -> list[float]:
        data = self.model.asimov(_column(pars))
        return list(np.vstack([data.counts, data.auxiliary])[:, 0].tolist())

    def get_logpdf_func(
        self, expected: Any = ExpectationType.observed, data: ArrayLike | None = None
    ) -> Callable[[ArrayLike], float]:
        own, likelihood = self._data(expected, data), self.model.likelihood
        constant = likelihood.constant(own)
        return lambda pars: -float(likelihood.at(_column(pars), own).value[0]) - constant

    def get_sampler(self, pars: ArrayLike) -> Callable[[int], Floats]:
        generator = np.random.default_rng()

        def sampler(size: int) -> Floats:
            toys = self.model.likelihood.sample(_column(pars), size, generator)
            return np.vstack([toys.counts, toys.auxiliary]).T

        return sampler

    def negative_loglikelihood(
        self, poi_test: Any = 1.0, expected: Any = ExpectationType.observed, **options: Any
    ) -> Any:
        data = self._data(expected, options.get("data"))
        return self._held(data, poi_test, options, _wants_nll())

    def asimov_negative_loglikelihood(
        self,
        poi_test: Any = 1.0,
        expected: Any = ExpectationType.observed,
        test_statistics: str = "qtilde",
        **options: Any,
    ) -> Any:
        return self._held(self._asimov(expected, test_statistics), poi_test, options, _wants_nll())

    def minimize_negative_loglikelihood(
        self,
        expected: Any = ExpectationType.observed,
        allow_negative_signal: bool = True,
        **options: Any,
    ) -> tuple[float, float]:
        data = self._data(expected, options.get("data"))
        return self._free(data, allow_negative_signal, options, _wants_nll())

    def minimize_asimov_negative_loglikelihood(
        self,
        expected: Any = ExpectationType.observed,
        test_statistics: str = "qtilde",
        **options: Any,
    ) -> tuple[float, float]:
        signed = test_statistics in ("q", "qmu")
        return self._free(self._asimov(expected, test_statistics), signed, options, _wants_nll())

    def _data(self, expected: Any, data: ArrayLike | None = None) -> Data:
        if data is not None:
            return Data(*np.split(_column(data), [len(self.model.masked)]))
        if expected == ExpectationType.apriori:
            return self.model.asimov(self.prefit)
        if self.model.options.blind:
            raise InputError("the model is blind, so only spey's apriori expectation exists")
        return self.model.data

    def _asimov(self, expected: Any, statistic: str) -> Data:
        key = expected == ExpectationType.apriori, 1.0 if statistic == "q0" else 0.0
        if key not in self._asimov_sets:
            truth = one_blas_thread(self.fitter.conditional)(self._data(expected), key[1])
            self._asimov_sets[key] = self.model.asimov(truth.theta)
        return self._asimov_sets[key]

    def _held(self, data: Data, mu: Any, options: Mapping[str, Any], as_nll: bool) -> Any:
        if isinstance(mu, Mapping):
            raise NotImplementedError
        _check_options(options)
        minimum = one_blas_thread(self.fitter.conditional)(data, float(mu))
        value = self._value(minimum, data, as_nll)
        return (value, minimum.theta[:, 0]) if options.get("return_parameters") else value

    def _free(
        self, data: Data, signed: bool, options: Mapping[str, Any], as_nll: bool
    ) -> tuple[float, float]:
        _check_options(options)
        fitter = Fitter.for_tests(self.model, "newton", -math.inf if signed else 0.0)
        minimum = one_blas_thread(fitter.free)(data)
        return fitter.mu(minimum), self._value(minimum, data, as_nll)

    def _value(self, minimum: Minima, data: Data, as_nll: bool) -> float:
        nll = float(minimum.value[0]) + self.model.likelihood.constant(data)
        return nll if as_nll else math.exp(-nll)


def _wants_nll() -> bool:
    """Return the `return_nll` of the method of spey that has called the back end.

    spey neither passes it on nor applies it to the answer, so only that method's frame has it.
    """
    return bool(sys._getframe(2).f_locals.get("return_nll", True))


def _check_options(options: Mapping[str, Any]) -> None:
    if any(options.get(name) is not None for name in FOREIGN_OPTIONS):
        raise NotImplementedError


def _column(values: ArrayLike) -> Floats:
    return np.array(values, dtype=float).reshape(-1, 1)

"""Project a model to another luminosity."""

import math

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import NEGLIGIBLE
from hepfit.errors import InputError
from hepfit.formats.reading import Source, read
from hepfit.formats.writing import checked
from hepfit.model.model import Model
from hepfit.model.signal import cells_of, is_signal, is_strength, prefit_cells
from hepfit.preparation.comparison import blind_model
from hepfit.preparation.rebinning import refit_settings
from hepfit.workspace.editing import map_samples, times, transformed
from hepfit.workspace.spec import NormFactor, Observation, Sample, Workspace


def rescale(source: Source, factor: float, *, scale_mc: bool = False) -> Workspace:
    """Project a model to `factor` times its luminosity. Relative uncertainties stay as they are.

    The data become the pre-fit background if the POI is a signal strength. Otherwise, as for a
    mass, they become the whole pre-fit expectation.

    Parameters
    ----------
    source
        A workspace in any form that `load` takes.
    factor
        The new luminosity over the old.
    scale_mc
        Let the uncertainties of single bins shrink, as if the simulated samples had grown alike.

    Returns
    -------
    Workspace

    Raises
    ------
    InputError
        If the factor is not positive, or an expected count is negative.

    Examples
    --------
    >>> model = hepfit.counting(signal=[10], background=[100])
    >>> hepfit.rescale(model.workspace, 3).observations[0].data
    [300.0]
    """
    if not 0 < factor < math.inf:
        raise InputError(f"the factor on the luminosity must be positive, not {factor}")
    factor = float(factor)
    errors = times(math.sqrt(factor) if scale_mc else factor)
    result = map_samples(checked(read(source)), lambda _, s: transformed(s, times(factor), errors))
    if scale_mc:
        result = refit_settings(result, [channel.name for channel in result.channels])
    model = blind_model(result)
    counts = iter(_expected_counts(model))
    observations = [
        Observation(item.name, [next(counts) for _ in range(item.bins)]) for item in result.channels
    ]
    what = "without signal" if is_strength(model) else "of all samples"
    note = f"the observations are now the pre-fit expectation {what}, and are no data"
    return replace(result, observations=observations).noting(note)


def _expected_counts(model: Model) -> list[float]:
    """Return the pre-fit rates. In a search they lack the signal that a factor can switch off."""
    is_search = is_strength(model)

    def is_present(sample: Sample) -> bool:
        scaled = any(isinstance(item, NormFactor) for item in sample.modifiers)
        return not (is_search and scaled and is_signal(model, sample))

    counts = prefit_cells(model).sum(axis=1, where=cells_of(model, is_present))
    if counts.min() < -NEGLIGIBLE:
        raise InputError(
            f"{model.bin_name(int(counts.argmin()))}: the expected rate is negative, so it cannot "
            "stand for data; merge that bin with a neighbour"
        )
    return list(np.where(counts > NEGLIGIBLE, counts, 0.0).tolist())

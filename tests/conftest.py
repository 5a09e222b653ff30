"""Fixtures that all the tests share."""

import os

# These must be set before NumPy and matplotlib are imported.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["MPLBACKEND"] = "agg"

import cloudpickle
import pytest
from support import EXAMPLES, read

import hepfit


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="module")
def _sent_by_value(request):
    """A worker cannot import a test's module, so its classes travel as those of a script do."""
    cloudpickle.register_pickle_by_value(request.module)


@pytest.fixture(scope="session")
def search():
    """The realistic example, as a model."""
    return hepfit.load(EXAMPLES / "search.json")


@pytest.fixture
def spec():
    """The on/off example with systematics, as a dict that a test may edit."""
    return read(EXAMPLES / "control_region.json")

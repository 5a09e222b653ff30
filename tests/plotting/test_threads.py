"""Pictures from several threads at once."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib as mpl

import hepfit


def test_threads_keep_their_styles_and_leave_the_settings(search):
    result, experiments = hepfit.scan(search), ["ATLAS", "LHCb", "CMS"]

    def draw(experiment):
        hepfit.plot(result, f"{experiment}.svg", experiment=experiment)
        return Path(f"{experiment}.svg").read_bytes()

    alone, before = list(map(draw, experiments)), mpl.rcParams.copy()
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(draw, experiments)) == alone
    assert mpl.rcParams == before

import io

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from thermogym.report import plots


def test_names_that_are_broken_mathtext_still_draw():
    name = r"_$\nosuchsymbol{$"
    fig, axes = plots.figure()
    y = np.arange(5.0)
    plots.forecast(axes[0, 0], pd.date_range("2023-01-01", periods=5), y, y, y - 1, y + 1, name, {name: y})
    fig.savefig(io.BytesIO())
    assert len(axes[0, 0].get_legend().get_texts()) == 4


def test_autocorrelation_of_an_autoregression_decays_geometrically():
    chains = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(2, 50_000)))
    np.testing.assert_allclose(plots.autocorrelation(chains, 4), [0.7 ** np.arange(5)] * 2, atol=0.02)


def test_mcmc_figure_draws_stuck_and_short_chains():
    fig = plots.mcmc_figure({"stuck": np.full((2, 5), 0.1), "moving": np.arange(10.0).reshape(2, 5)})
    fig.savefig(io.BytesIO(), dpi=30)
    assert list(fig.axes[2].lines[0].get_ydata()) == [1] * 5

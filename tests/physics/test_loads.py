import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from thermogym.calibration.inference.bands import Misses
from thermogym.calibration.timeline import Timeline
from thermogym.physics.loads import WEEKEND_TERMS, patterned_w, roughened

SHOCKS = stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
tails = st.floats(0, 0.3)


def rough(warm, cold, cos=0.0, sin=0.0):
    return {"x_warm_tail": warm, "x_cold_tail": cold, "x_busy_cos": cos, "x_busy_sin": sin}


@given(tails, tails, st.floats(0, 24))
def test_rough_shocks_add_no_heat_on_average_and_keep_their_order(warm, cold, hour):
    shocks = roughened(np, rough(warm, cold, 0.4, -0.2), "x", SHOCKS, hour)
    assert abs(shocks.mean()) < 1e-3 * shocks.std()
    assert (np.diff(shocks) > 0).all()


def test_the_tails_and_busy_hours_of_errors_come_back_in_the_shocks():
    rng, count = np.random.default_rng(0), 200_000
    hours = np.arange(count) / 60 % 24
    errors = rng.standard_t(4, count) * np.exp(0.5 * np.cos((hours - 14) * np.pi / 12))
    timeline = Timeline(np.full(count, 60.0), {"hour": hours}, {}, np.ones(count, bool), np.arange(count))
    found = Misses({"temp": errors}, np.zeros(count, bool), timeline).roughness("temp")
    shocks = roughened(np, {f"x_{name}": value for name, value in found.items()}, "x", rng.normal(size=count), hours)
    for rows in (abs(hours - 14) < 2, abs(hours - 2) < 2):
        shares = [0.01, 0.1, 0.9, 0.99]
        assert np.quantile(shocks[rows], shares) == pytest.approx(np.quantile(errors[rows], shares), rel=0.2)


def test_weekends_leave_the_weeks_mean_load_as_it_is():
    params = {"x_load_w": 40.0} | {f"x_{term}": 7.0 for term in WEEKEND_TERMS}
    hours = np.arange(168.0)
    load_w = patterned_w(np, params, "x", {"hour": hours % 24, "weekend": 1.0 * (hours >= 120)})
    assert load_w.mean() == pytest.approx(40)
    assert load_w[120:].mean() - load_w[:120].mean() == pytest.approx(7)

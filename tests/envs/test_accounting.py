import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.data.series import Series
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.accounts import Accounts, PeakMeter
from thermogym.tasks.clock import Clock
from thermogym.tasks.episode import Episode
from thermogym.tasks.keywords import TIME_OF_USE, Settings


def test_a_square_wave_worked_by_hand():
    """1 kW for the first 10 minutes of every half hour, 0.5 K outside the band, and 1 kWh settled in the peak."""
    settings, carbon = Settings(step_s=600), Series.daily({0: 0.2, 12: 0.6})
    accounts = Accounts(settings, Clock(settings, {"prices": TIME_OF_USE}), TIME_OF_USE, carbon, 500.0, ["wet_hours"])
    state, total = accounts.start(), 0.0
    for step in range(144):
        on = step % 3 == 0
        measured = {"power_w": 1000.0 * on, "starts": on, "violation_kh": 0.5 / 6, "wet_hours": 1 / 6}
        measured["settlement_kwh"] = 1.0 * (step == 100)
        state, reward, _ = accounts.step(NUMPY, Episode(NUMPY, {}, None), state, step, measured)
        total += reward
    cost = (19 * 0.12 + 5 * 0.36) / 3 + 0.12
    by_hand = {"energy_kwh": 8, "cost": cost - 0.12, "emissions_kg": 4 * 0.2 + 4 * 0.6, "violation_kh": 12}
    by_hand |= {"settled_cost": cost, "settled_emissions_kg": 4 * 0.2 + 4 * 0.6 + 0.2}
    by_hand |= {"peak_kw": 2 / 3, "starts": 48, "settlement_kwh": 1, "wet_hours": 24}
    assert accounts.kpis(state) == pytest.approx(by_hand)
    assert total == pytest.approx(-cost / (0.2 * 0.5 / 6) - 144 * 5 * 0.5 - 48 * 30 / 600)


@given(st.sampled_from([60, 120, 180, 420, 600, 900, 1800]), st.lists(st.floats(0, 1e4), min_size=1, max_size=40))
def test_the_peak_is_the_highest_of_all_windows(step_s, powers_w):
    meter = PeakMeter(900 / step_s)
    state = meter.start()
    for power_w in powers_w:
        state = meter.step(NUMPY, state, power_w)
    by_minute = np.convolve(np.repeat(powers_w, step_s // 60), np.ones(15) / 15)
    assert state["peak_w"] == pytest.approx(by_minute.max(), abs=1e-6)

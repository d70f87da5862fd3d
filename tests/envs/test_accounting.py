from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.data.series import Series
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.accounts import Accounts
from thermogym.tasks.demand import PeakMeter
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.keywords import TIME_OF_USE, Keywords
from thermogym.tasks.timing.clock import Clock


def test_a_square_wave_worked_by_hand():
    """1 kW for the first 10 minutes of every half hour, and 1 kWh settled in the peak."""
    settings, carbon = Keywords(step_s=600), Series.daily({0: 0.2, 12: 0.6})
    clock = Clock(settings, {"prices": TIME_OF_USE})
    accounts = Accounts(settings, clock, TIME_OF_USE, carbon, 500.0, ["wet_hours"])
    task, state, total = SimpleNamespace(clock=clock, signals=accounts.tables, disturbances={}), accounts.start(), 0.0
    for step in range(144):
        on = step % 3 == 0
        measured = {"power_w": 1000.0 * on, "starts": on, "violation_kh": 0.5 / 6, "wet_hours": 1 / 6}
        measured["settlement_kwh"] = 1.0 * (step == 100)
        after = accounts.meter.step(NUMPY, state, measured["power_w"])
        quantities, reward = accounts.priced(Now(task, Episode(NUMPY, {}, None), step), measured, state, after)
        state, total = after | accounts.added_up(state, quantities), total + reward
    cost = (19 * 0.12 + 5 * 0.36) / 3 + 0.12
    by_hand = {"energy_kwh": 8, "cost": cost - 0.12, "emissions_kg": 4 * 0.2 + 4 * 0.6, "violation_kh": 12}
    by_hand |= {"settled_cost": cost, "settled_emissions_kg": 4 * 0.2 + 4 * 0.6 + 0.2}
    by_hand |= {"peak_kw": 2 / 3, "starts": 48, "settlement_kwh": 1, "wet_hours": 24}
    assert accounts.kpis(state) == pytest.approx(by_hand)
    assert total == pytest.approx(-cost / (0.2 * 0.5 / 6) - 48 * 30 / 600)


def test_the_reward_is_the_manuals_formula():
    env = gym.make("thermogym/Fridge-v0", scenario="time-of-use", violation_weight=3, typical_power_w=40)
    env.reset(seed=0)
    *_, rewards, _, _, infos = zip(*(env.step(np.full(3, np.sin(step / 20) - 1)) for step in range(480)), strict=True)
    kpis = infos[-1]["kpis"]
    assert min(kpis["violation_kh"], kpis["starts"]) > 0
    lost = kpis["settled_cost"] / (0.2 * 0.04 * 0.05) + 3 * kpis["violation_kh"] / 0.05 + 30 / 180 * kpis["starts"]
    assert sum(rewards) == pytest.approx(-lost)


@given(st.sampled_from([60, 120, 180, 420, 600, 900, 1800]), st.lists(st.floats(0, 1e4), min_size=1, max_size=40))
def test_the_peak_is_the_highest_of_all_windows(step_s, powers_w):
    meter = PeakMeter(900 / step_s)
    state = meter.start()
    for power_w in powers_w:
        state = meter.step(NUMPY, state, power_w)
    by_minute = np.convolve(np.repeat(powers_w, step_s // 60), np.ones(15) / 15)
    assert state["peak_w"] == pytest.approx(by_minute.max(), abs=1e-6)

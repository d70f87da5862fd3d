"""What a log alone shows of its thermostat, on plants that share no code with the product."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from thermogym.calibration.replay.defrosts import defrost_shares, unix_s
from thermogym.calibration.replay.first_guess import first_guess
from thermogym.physics import thermostat
from thermogym.physics.namespace import NUMPY

DEFROST = {"period_s": 25_000, "duration_s": 6000}
TRUE_PERIOD_MIN = 419


def cabinet(decide, days=8, defrosts=False):
    """A row every two minutes. `decide(minute, temp, on)` switches the cooler, and a fan runs with it or alone."""
    rng, temp, coil, load, on, rows = np.random.default_rng(0), 5.0, 0.0, 0.0, False, []
    for minute in range(0, days * 1440, 2):
        on = decide(minute, temp, on) and not (defrosts and (minute + 100) % TRUE_PERIOD_MIN < 90)
        rows.append((minute, round(temp + rng.normal(0, 0.03), 2), float(on), 0.4 + 0.6 * on))
        coil, load = coil + 0.6 * (on - coil), 0.95 * load + rng.normal(0, 0.01)
        temp += 0.012 * (20 - temp) + load - 0.6 * coil
    log = pd.DataFrame(rows, columns=["time", "temp", "cooler", "fan"])
    return log.assign(time=pd.Timestamp("2024-05-06") + pd.to_timedelta(log["time"], unit="min"))


def holding(setpoint):
    return lambda minute, temp, on: temp > setpoint(minute) + (-1 if on else 1)


def task_with(defrost=None):
    controls = [{"name": "cooler", "range": [1.0, 1.0]}, {"name": "fan", "range": [0.4, 1.0]}]
    return {"step_s": 120, "min_on_s": 0, "min_off_s": 0, "controls": controls, "defrost": defrost}


def guessed(log, defrost=None):
    equations = SimpleNamespace(inputs=("cooler", "fan"), sensors={"temp": "temp"})
    guess = first_guess(SimpleNamespace(task=task_with(defrost), equations=equations), [log], {"cooler": -1, "fan": 0})
    return guess and guess.thermostat


def test_a_steady_switch_and_its_fan_are_found():
    found = guessed(cabinet(holding(lambda _: 4.0)))
    (loop,) = found["loops"]
    assert (loop["setpoint_temp"], loop["deadband_k"]) == pytest.approx((4.0, 2.0), abs=0.4)
    assert found["steady"] and not any(loop["schedule_k"]) and loop["lag_share"] == 0
    assert found["followers"] == [{"control": "fan", "running": 1.0, "resting": pytest.approx(0.4)}]


def test_a_moved_set_point_gives_the_latest_level():
    found = guessed(cabinet(holding(lambda minute: 4.0 if minute < 4 * 1440 else 7.0)))
    assert found["loops"][0]["setpoint_temp"] == pytest.approx(7.0, abs=0.3) and not found["steady"]


def test_a_last_day_switched_off_is_no_set_point():
    found = guessed(cabinet(holding(lambda minute: 4.0 if minute < 7 * 1440 else 99.0)))
    assert found["loops"][0]["setpoint_temp"] == pytest.approx(4.0, abs=0.3) and not found["steady"]


CODE = np.random.default_rng(1).random(2000) < 0.3
NO_THERMOSTAT = {
    "fixed cycle": lambda minute, *_: minute % 70 < 20,
    "daily timer": lambda minute, *_: 360 <= minute % 1440 < 480 or 1020 <= minute % 1440 < 1260,
    "test signal": lambda minute, *_: CODE[minute // 20],
    "test signal that slows down": lambda minute, *_: CODE[minute // (20 if minute < 3 * 1440 else 210)],
}


@pytest.mark.parametrize("kind", NO_THERMOSTAT)
def test_switching_by_the_clock_is_no_thermostat(kind):
    assert guessed(cabinet(NO_THERMOSTAT[kind])) is None


def test_the_clock_foretells_unflagged_defrosts_days_ahead():
    log = cabinet(holding(lambda _: 4.0), days=11, defrosts=True)
    earlier, later = log[: 8 * 720], log[10 * 720 :]
    clock = guessed(earlier, DEFROST)["defrost"]
    shares = defrost_shares(clock, earlier, task_with(), unix_s(later["time"]), 120.0)
    true = (2 * later.index + 100) % TRUE_PERIOD_MIN < 90
    assert shares.sum() == pytest.approx(true.sum(), rel=0.15) and shares[true].mean() > 0.9


def test_a_heater_keeps_its_dead_band_its_least_times_and_its_schedule():
    loop = {"control": "heat", "reading": "temp", "sign": 1, "setpoint_temp": 20, "schedule_k": [-3] * 12 + [0] * 36}
    loop |= {"deadband_k": 1, "lag_s": 1, "lag_share": 0, "margin_k": 0, "level": 1, "gain_per_k": 0, "range": (1, 1)}
    rule = {"loops": [loop | {"min_on_s": 180, "min_off_s": 120, "only_with": None}], "followers": []}
    memory, levels, ran = dict.fromkeys(thermostat.memory_names(rule), 0.0), {"heat": 0.0}, []
    for hour, temp in [(5.9, 18), (6.1, 19.6), *((7, temp) for temp in (19.4, 25, 25, 20.4, 20.6, 10, 10))]:
        levels, memory = thermostat.step(NUMPY, rule, memory, {"temp": temp, "hour": hour, "defrost": 0, **levels}, 60)
        ran.append(float(levels["heat"]))
    assert ran == [0, 0, 1, 1, 1, 1, 0, 0, 1]

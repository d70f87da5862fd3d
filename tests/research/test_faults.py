import gymnasium as gym
import numpy as np
import pytest

from thermogym.errors import InputError

FRIDGE, ROOM, DX = "thermogym/Fridge-v0", "thermogym/PCMRoom-v0", "thermogym/DXUnit-v0"
STEPS_AN_HOUR = 20


def played(env_id=FRIDGE, steps=480, count=8, pattern=(1, 1, 1, 1, -1, -1, -1, -1), **keywords):
    """Readings after each step, and infos, as [step, environment]."""
    envs = gym.make_vec(env_id, count, **keywords)
    envs.reset(seed=0)
    results = [envs.step(np.full(envs.action_space.shape, each, float)) for each in np.resize(pattern, steps)]
    infos = {name: np.array([each[4][name] for each in results]) for name in results[0][4]}
    return envs.readings(np.array([each[0] for each in results])), infos


def sensor_errors(fault):
    (healthy, infos), (faulty, same) = played(), played(faults={"fresh_temp": fault})
    np.testing.assert_array_equal(infos["fresh_temp"], same["fresh_temp"])
    np.testing.assert_array_equal(healthy["freezer_temp"], faulty["freezer_temp"])
    return faulty["fresh_temp"] - healthy["fresh_temp"], faulty["fresh_temp"]


def test_bias_drift_and_noise_begin_when_told():
    hours = np.arange(1, 481)[:, None] / STEPS_AN_HOUR + np.zeros(8)
    errors, _ = sensor_errors([{"bias": 1.5, "start_h": 6}, {"drift": 2.4, "start_h": 12}])
    np.testing.assert_allclose(errors, 1.5 * (hours >= 6) + 0.1 * np.maximum(hours - 12, 0), atol=1e-4)
    errors, _ = sensor_errors({"noise": 0.5})
    assert (errors.mean(), errors.std()) == pytest.approx((0, 0.5), abs=0.03)


def test_stuck_and_lost_readings_hold_the_last():
    errors, seen = sensor_errors({"stuck": True, "start_h": 3})
    assert np.abs(errors[:59]).max() < 1e-5 and (seen[59:] == seen[58]).all()
    assert sensor_errors({"stuck": 4.0})[1] == pytest.approx(4)
    errors, seen = sensor_errors({"dropout": 0.3})
    held = np.diff(seen, axis=0) == 0
    assert held.mean() == pytest.approx(0.3, abs=0.03) and np.abs(errors[1:][~held]).max() < 1e-5


def test_sizes_and_starts_are_drawn_for_each_episode():
    faults = {"sensors": {"bias": {"uniform": [1, 3]}, "start_h": "random"}}
    errors = played(count=400, faults=faults)[0]["freezer_temp"] - played(count=400)[0]["freezer_temp"]
    assert np.quantile(errors[-1], [0, 0.5, 1]) == pytest.approx([1, 2, 3], abs=0.15)
    assert (errors > 0.5).mean(axis=1)[[119, 239, 359]] == pytest.approx([0.25, 0.5, 0.75], abs=0.07)


def test_a_delayed_machine_does_what_it_was_told_earlier():
    pattern = np.random.default_rng(0).uniform(-1, 1, 50)
    usual, late = (
        played(ROOM, 50, pattern=pattern, **each)[1]["cooling"]
        for each in ({}, {"faults": {"cooling": {"delay": 1200}}})
    )
    assert not late[:2].any()
    np.testing.assert_allclose(late[2:], usual[:-2])


def test_a_stuck_machine_ignores_its_commands():
    def levels(stuck, start_h):
        return played(steps=40, defrost=None, faults={"fresh_fan": {"stuck": stuck, "start_h": start_h}})[1][
            "fresh_fan"
        ]

    assert not levels(0, 0).any() and (levels(1, 0) == 1).all()
    assert (levels(True, 0.5)[10:] == 1).all() and not levels(True, 0.7)[14:].any()


@pytest.mark.parametrize("env_id", [FRIDGE, ROOM, DX])
def test_a_weak_machine_cools_less_and_none_at_all_is_as_if_off(env_id):
    role = next(iter(gym.make(env_id).unwrapped.task.bands))
    names = gym.make(env_id).unwrapped.action_names
    off = played(env_id, 30, pattern=[-1])[1]
    dead, half, whole = (
        played(env_id, 30, pattern=[1], faults={n: {"capacity": c} for n in names})[1] for c in (0, 0.5, 1)
    )
    np.testing.assert_allclose(dead[role], off[role], atol=1e-9)
    assert (whole[role][-1] < half[role][-1]).all() and (half[role][-1] < dead[role][-1]).all()
    np.testing.assert_allclose(half["power_w"][0], whole["power_w"][0])


def test_a_weak_machine_pays_more_for_heat_that_it_leaves():
    usual, weak = (played(steps=20, pattern=[-1], faults=f)[1] for f in ({}, {"machines": {"capacity": 0.5}}))
    np.testing.assert_allclose(weak["settlement_kwh"], 2 * usual["settlement_kwh"])


@pytest.mark.parametrize(("weak", "warm", "cold"), [("compressor", 2, 1), ("heater", 1, 2)])
def test_heat_is_settled_at_the_capacity_of_the_machine_that_would_put_it_right(weak, warm, cold):
    for start_temp, factor in ((-10, warm), (60, cold)):
        owed = []
        for faults in ({}, {weak: {"capacity": 0.5}}):
            env = gym.make(FRIDGE, model="brew-fridge", faults=faults).unwrapped
            env.reset(seed=0, options={"state": dict.fromkeys(env.task.bands, start_temp)})
            owed.append(sum(env.step(env.task.action({}))[4]["settlement_kwh"] for _ in range(20)))
        assert owed[0] > 0 and owed[1] == pytest.approx(factor * owed[0])


def test_a_weak_machine_earns_nothing_for_what_the_weather_stores():
    keywords = {"model": "house", "start_day": (0, 364), "faults": {"machines": {"capacity": 0.5}}}
    owed = played(ROOM, 40, 100, [-1], **keywords)[1]["settlement_kwh"].sum(axis=0)
    assert owed.min() == pytest.approx(0, abs=1e-9) and owed.max() > 0


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"fresh": {"bias": 1}}, "fresh_temp"),
        ({"fresh_temp": {"capacity": 1}}, "bias"),
        ({"fresh_temp": {"dropout": 2}}, "from 0 to 1"),
        ({"fresh_temp": 1.0}, "dict"),
        ({"compressor": {"stuck": 7}}, "stuck of compressor"),
        ({"compressor": {"delay": 1e6}}, "at most"),
        ({"compressor": {"delay": 60, "start_h": "soon"}}, "start_h"),
        ({"compressor": {"delay": 60, "start_h": 30}}, "past its end"),
        ("bias", "dict"),
    ],
)
def test_bad_faults_are_refused(faults, message):
    with pytest.raises(InputError, match=message):
        gym.make(FRIDGE, faults=faults)

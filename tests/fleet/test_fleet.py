"""A fleet's physics, its interfaces and its accounts."""

import copy
import pickle
import warnings
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import thermogym
from thermogym.errors import InputError

KEG = {"models": "kegerator", "episode_hours": 24}
ALIKE = {"size_spread": 0, "setpoint_spread_k": 0}


def played(env, agent="thermostat", seed=0, override=lambda hour, action: action):
    """Each key of the steps' infos as an array, with the rewards and the last KPIs."""
    agent = thermogym.agents.make(agent, env)
    observation, state, rows = env.reset(seed=seed)[0], None, []
    for step in range(env.task.episode_steps):
        action, state = agent.predict(observation, state)
        observation, reward, _, truncated, info = env.step(override(step * env.task.step_s / 3600, action))
        kpis = info.pop("kpis", None)
        rows.append(info | {"reward": reward})
    assert truncated
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | {"kpis": kpis}


SHORT = {"model": "kegerator", "scenario": "time-of-use", "start_hour": 16, "episode_hours": 4}
SHORT["faults"] = {"machines": {"capacity": 0.5, "start_h": "random"}}


@pytest.mark.parametrize(("plant", "keywords"), [("fridge", {}), ("room", {}), ("dx", {}), ("fridge", SHORT)])
def test_a_fleet_of_one_is_the_single_environment(plant, keywords):
    fleet = thermogym.make_fleet(plant, size=1, steady_start=False, **keywords)
    single = gym.make(thermogym.registered_plants()[plant].env_id, **keywords)
    ours, theirs = fleet.reset(seed=7)[0], single.reset(seed=7)[0]
    single.action_space.seed(0)
    for _ in range(fleet.task.episode_steps):
        np.testing.assert_allclose(ours[0, : len(theirs)], theirs, atol=1e-6)
        action = single.action_space.sample()
        (ours, our_reward, *_, info), (theirs, reward, *_, their_info) = fleet.step(action[None]), single.step(action)
        assert (our_reward, info["power_w"]) == pytest.approx((reward, their_info["power_w"]))
    for name in ("energy_kwh", "settled_cost", "emissions_kg", "violation_kh", "starts"):
        assert info["kpis"][name] == pytest.approx(their_info["kpis"][name])


@pytest.mark.parametrize("keywords", [{}, {"control": "broadcast"}, {"actions": "discrete"}])
def test_gymnasiums_checker_passes(keywords):
    with warnings.catch_warnings(action="error"):
        check_env(thermogym.make_fleet("fridge", 5, scenario="tracking", **KEG, **keywords), skip_render_check=True)


def test_stable_baselines3_checks_and_learns_on_a_broadcast():
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_checker import check_env as sb3_check

    env = thermogym.make_fleet("fridge", 50, scenario="peak-cap", control="broadcast", **KEG)
    with warnings.catch_warnings(action="error"):
        sb3_check(env)
    with pytest.warns(UserWarning, match="unconventional shape|1D vector"):
        sb3_check(thermogym.make_fleet("fridge", 5, **KEG))
    assert PPO("MlpPolicy", env, n_steps=64, n_epochs=1, device="cpu").learn(64).num_timesteps == 64


@pytest.mark.parametrize("keywords", [{}, {"reward": "local", "actions": "discrete"}])
def test_pettingzoos_checks_pass(keywords):
    from pettingzoo.test import parallel_api_test, parallel_seed_test

    def made():
        return thermogym.make_parallel(
            "fridge", 4, scenario="tracking", models="kegerator", episode_hours=2, **keywords
        )

    with warnings.catch_warnings(action="error"):
        parallel_api_test(made(), num_cycles=100)
        parallel_seed_test(made)


def test_local_rewards_average_to_the_shared_one():
    envs = [thermogym.make_parallel("fridge", 6, kind, scenario="tracking", **KEG) for kind in ("shared", "local")]
    found = []
    for env in envs:
        env.reset(seed=3)
        found.append(list(env.step({name: [(-1.0) ** place] for place, name in enumerate(env.agents)})[1].values()))
    assert len(set(found[0])) == 1 < len(set(found[1]))
    assert np.average(found[1], weights=envs[0].central.sizes) == pytest.approx(found[0][0])


def test_members_share_the_weather_and_the_clock_but_not_their_luck():
    env = thermogym.make_fleet("room", 40, start_hour="random")
    first, second = (env.readings(env.reset(seed=seed)[0]) for seed in (0, 1))
    for name in ("outdoor_temp", "outdoor_temp_in_6h", "hour_sin", "price"):
        assert np.ptp(first[name]) == 0
    assert first["outdoor_temp"][0] != second["outdoor_temp"][0]
    assert len(set(first["indoor_temp"])) == 40
    assert not set(first["indoor_rh"]) & set(second["indoor_rh"])


@pytest.mark.parametrize("model", ["household", "kegerator", "chiller"])
def test_the_first_hour_is_like_the_same_hour_a_day_later(model):
    """In air of one temperature, as the two days' weather would differ."""
    env = thermogym.make_fleet("fridge", 1000, models=model, episode_hours=25, ambient=22.0, step_s=180)
    by_hour = played(env)["power_w"].reshape(25, -1)
    assert by_hour[0].mean() == pytest.approx(by_hour[24].mean(), rel=0.05)
    assert by_hour[0, 0] == pytest.approx(by_hour[24].mean(), rel=0.2)


def test_a_members_first_state_suits_its_draw():
    """This model's draws differ sixtyfold in a hidden mass."""
    steady, cold = (
        thermogym.make_fleet("room", 500, model="heat-pump-house", steady_start=each) for each in (True, False)
    )
    assert played(steady, seed=3)["kpis"]["violation_kh"] < 1.5 * played(cold, seed=3)["kpis"]["violation_kh"]


def test_a_fleet_that_was_forced_off_rebounds_and_rings():
    """Callaway (2009): thermostats that were let go together cycle together, until their differences part them."""
    env = thermogym.make_fleet("fridge", 1000, models="kegerator", episode_hours=12)
    usual = played(env)
    forced = played(env, override=lambda hour, action: -np.ones_like(action) if 2 <= hour < 3 else action)
    ratio, cycle_steps = forced["power_w"] / usual["power_w"].mean(), 240 * 1000 / usual["kpis"]["starts"]
    assert ratio[50:60].max() < 0.3 and ratio[60:70].max() > 2.5
    swing = ratio[60:] - 1
    turns = np.flatnonzero((swing[:-1] < 0.15) & (swing[1:] >= 0.15))[:3]
    assert len(turns) == 3 and np.diff(turns).mean() == pytest.approx(cycle_steps, rel=0.35)
    assert swing[-60:].std() < swing[:60].std() / 2


def test_a_size_scales_what_is_used_and_a_shift_moves_the_band():
    env = thermogym.make_fleet("fridge", 200, size_spread=0.5, setpoint_spread_k=2, **KEG)
    kpis, members = played(env)["kpis"], env.members()
    assert (env.sizes.min(), env.sizes.mean(), env.band_shifts_k.max()) == pytest.approx((0.5, 1, 2), abs=0.03)
    assert np.polyfit(env.band_shifts_k, members["fresh_temp"], 1)[0] == pytest.approx(1, abs=0.2)
    assert np.polyfit(env.sizes, members["kpis"]["energy_kwh"] / kpis["energy_kwh"] * 200, 1)[0] == pytest.approx(
        1, 0.2
    )
    assert (
        kpis["violation_kh"] < 3 * played(thermogym.make_fleet("fridge", 200, **ALIKE, **KEG))["kpis"]["violation_kh"]
    )
    assert kpis["worst_violation_kh"] == members["kpis"]["violation_kh"].max()


def test_no_signal_is_the_thermostat_and_a_signal_moves_the_set_points():
    each, broadcast = (thermogym.make_fleet("fridge", 300, control=kind, **KEG) for kind in ("each", "broadcast"))
    np.testing.assert_allclose(played(broadcast)["power_w"][:20], played(each)["power_w"][:20], rtol=0.02)
    temps = []
    for signal in (0.0, -0.5):
        played(broadcast, override=lambda hour, action, signal=signal: action + signal)
        temps.append(broadcast.members()["fresh_temp"].mean())
    # A quarter of the band's 5 K.
    assert temps[0] - temps[1] == pytest.approx(1.25, abs=0.3)


@pytest.fixture(scope="module")
def asked_both():
    keywords = {"demand_cap": {"kw": 0.5, "hours": (6, 9)}, "models": "kegerator", "episode_hours": 48}
    return thermogym.make_fleet("fridge", 20, scenario="tracking", **keywords)


@given(st.integers(0, 2**32 - 1))
@settings(max_examples=4)
def test_the_kpis_follow_from_the_summed_power(asked_both, seed):
    steps = played(asked_both, seed=seed)
    kpis, kwh, days = steps["kpis"], steps["power_w"] / 20_000, steps["power_w"].reshape(2, -1) / 1000
    capped, after = np.r_[120:180, 600:660], np.r_[180:220, 660:700]
    above_kw = (steps["power_w"] - steps["baseline_w"])[after] / 1000
    expected = {name: steps[name].sum() for name in ("cost", "emissions_kg", "violation_kh")} | {
        "energy_kwh": kwh.sum(),
        "peak_kw": days.max(),
        "daily_peak_kw": days.max(axis=1).mean(),
        "ramping_kwh": sum(max(later - earlier, 0) for earlier, later in pairwise(kwh)),
        "load_factor": (days.mean(axis=1) / days.max(axis=1)).mean(),
        "over_cap_kwh": np.maximum(kwh[capped] - 0.5 / 20, 0).sum(),
        "tracking_error": np.sqrt(np.mean((steps["power_w"] - steps["target_w"]) ** 2)) / steps["baseline_w"].mean(),
        "rebound_kw": above_kw.max(),
        "rebound_kwh": above_kw.sum() / 20,
    }
    assert {name: kpis[name] for name in expected} == pytest.approx(expected)
    assert steps["over_cap_kwh"].sum() == pytest.approx(kpis["over_cap_kwh"])
    assert abs(steps["target_w"] / steps["baseline_w"] - 1).max() == pytest.approx(0.2)


@pytest.mark.parametrize("keywords", [{}, KEG | {"faults": {"machines": {"capacity": 0.7}}}])
def test_the_baseline_is_what_thermostats_draw(keywords):
    steps = played(thermogym.make_fleet("fridge", 5000, scenario="peak-cap", **keywords))
    ours, theirs = (steps[name].reshape(8, -1).mean(axis=1) for name in ("baseline_w", "power_w"))
    np.testing.assert_allclose(ours, theirs, rtol=0.04)
    assert steps["cap_w"][340:400] == pytest.approx(0.75 * steps["baseline_w"][340:400].mean())


def test_models_with_other_steps_and_sensors_mix():
    env = thermogym.make_fleet("fridge", 21, models=["kegerator", "chiller"], episode_hours=3)
    steps, members, seen = played(env), env.members(), env.readings(env.reset(seed=0)[0])
    assert env.task.step_s == 30 and steps["power_w"][-1] == pytest.approx(members["power_w"].sum())
    assert members["kpis"]["energy_kwh"][10:].mean() > 3 * members["kpis"]["energy_kwh"][:10].mean()
    assert seen["fresh_temp"][:10].mean() > 3.5 > seen["fresh_temp"][10:].mean()
    assert np.ptp(seen["next_defrost_h"][:10]) == 0 < np.ptp(seen["next_defrost_h"][10:])


def test_rooms_of_several_models_get_the_weather_of_the_first():
    env = thermogym.make_fleet("room", 6, models=["house", "pcm-board"], episode_hours=24)
    assert np.ptp(env.readings(env.reset(seed=0)[0])["outdoor_temp"]) == 0


def test_a_copy_goes_on_as_the_original():
    env = thermogym.make_fleet("fridge", 8, scenario="tracking", **KEG)
    env.reset(seed=0)
    env.step(action := np.ones((8, 1), np.float32))
    others = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = env.step(action)
    for other in others:
        observation, *rest = other.step(action)
        assert (observation == expected[0]).all() and rest == list(expected[1:])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"size": 0}, "size must be"),
        ({"size": 10**7}, "1,000,000"),
        ({"size": 1, "models": ["chiller", "kegerator"]}, "from 1 to 1 models"),
        ({"models": ["household", "kegerator"]}, "same controls.*number 2 has compressor"),
        ({"models": "house"}, "house"),
        ({"scenario": "peakcap"}, "Did you mean 'peak-cap'"),
        ({"control": "all"}, "Unknown control"),
        ({"size_sprad": 0}, "Did you mean 'size_spread'"),
        ({"actions": "setpoint"}, "broadcast"),
        ({"decision_s": 900}, "doesn't take decision_s"),
        ({"scenario": "peak-cap", "episode_hours": 17}, "No episode reaches"),
        ({"demand_cap": 20}, "demand_cap must be a dict"),
        ({"demand_cap": {"kw": 1, "share": 0.5}}, "not both"),
        ({"regulation": {"signal": [0, 1]}}, "each of the 480 steps"),
    ],
)
def test_bad_keywords_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        thermogym.make_fleet("fridge", **{"size": 4} | keywords)


def test_a_scenario_file_can_describe_a_fleet(tmp_path):
    (file := tmp_path / "cap.toml").write_text('scenario = "peak-cap"\nsize_spread = 0\n[demand_cap]\nkw = 0.1\n')
    env = thermogym.make_fleet("fridge", 4, scenario=file, **KEG)
    assert set(env.sizes) == {1} and played(env)["cap_w"].min() == 100
    with pytest.raises(InputError, match="caps one plant"):
        thermogym.make_fleet("dx", 4, scenario="demand-response")


def test_a_bad_action_changes_nothing():
    env = thermogym.make_fleet("fridge", 4, models="kegerator", episode_hours=0.05)
    with pytest.raises(ResetNeeded):
        env.step(np.zeros((4, 1)))
    env.reset(seed=0)
    for action, message in ((np.zeros(4), r"shape \(4, 1\)"), (np.full((4, 1), np.nan), "finite")):
        with pytest.raises(InputError, match=message):
            env.step(action)
    assert env.step(np.zeros((4, 1)))[3]
    with pytest.raises(ResetNeeded, match="ended after 1 steps"):
        env.step(np.zeros((4, 1)))

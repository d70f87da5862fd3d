import dataclasses
import itertools
import runpy
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym.errors import InputError
from thermogym.plant import find_plant
from thermogym.plants.fridge.scales import fridge_scales
from thermogym.tasks import make_task
from thermogym.tasks.settlement import MOST_SETTLED_SHARE

ENV_ID = "thermogym/Fridge-v0"
ROOT = Path(__file__).parents[3]
A_DAY = {"episode_hours": 24}
each_model = pytest.mark.parametrize("model", find_plant("fridge").models)


def record(levels_at, seed=0, **keywords):
    """The task, each reading and quantity through one episode, and the KPIs."""
    env = gym.make(ENV_ID, **keywords)
    task, rows = env.unwrapped.task, []
    observation, _ = env.reset(seed=seed)
    for step in range(task.episode_steps):
        readings = task.readings(observation)
        observation, reward, _, _, info = env.step(task.action(levels_at(step, task)))
        kpis = info.pop("kpis", None)
        rows.append({f"seen_{name}": value for name, value in readings.items()} | info | {"reward": reward})
    return task, {name: np.array([row[name] for row in rows]) for name in rows[0]}, kpis


def off(step, task):
    return {}


def cooling(step, task):
    return {name: 1.0 for name in task.action_names if name != "heater"}


def chatter(step, task):
    return cooling(step, task) if step % 2 else {}


def run_lengths(running):
    return [(bool(on), len(list(steps))) for on, steps in itertools.groupby(running)]


def test_minimum_times_round_up_to_whole_steps():
    _, seen, kpis = record(chatter, step_s=180, min_on_s=400, min_off_s=800, defrost=None)
    runs = run_lengths(seen["compressor"] > 0)
    assert set(runs[1:-1]) == {(True, 3), (False, 5)}
    assert kpis["starts"] == sum(on for on, _ in runs)
    assert seen["seen_compressor_wait_s"][1:10] == pytest.approx([0, 360, 180, 0, 720, 540, 360, 180, 0])


def test_defrost_stops_the_compressor_and_fans_and_is_announced():
    task, seen, _ = record(cooling, step_s=180, min_off_s=0, defrost={"period_s": 4 * 3600, "duration_s": 1080})
    defrosting = seen["seen_defrost"] == 1
    assert set(run_lengths(defrosting)[1:-1]) == {(True, 6), (False, 74)}
    for name in task.action_names:
        np.testing.assert_array_equal(seen[name] == 0, defrosting)
    begins = np.flatnonzero(np.diff(defrosting.astype(int)) == 1)
    assert seen["seen_next_defrost_h"][begins] == pytest.approx(0.05, abs=1e-5)


def test_disturbances_ignore_actions():
    (_, idle, _), (_, busy, _) = (record(policy, scenario="heavy-use") for policy in (off, chatter))
    assert idle["seen_door"].any()
    for name in ("seen_door", "seen_ambient_temp", "seen_defrost"):
        np.testing.assert_array_equal(idle[name], busy[name])
    noises = [seen["seen_fresh_temp"][1:] - seen["fresh_temp"][:-1] for seen in (idle, busy)]
    np.testing.assert_allclose(*noises, atol=1e-5)
    assert noises[0].std() > 0


@pytest.mark.parametrize(("per_day", "open_s"), [(20, 15), (2000, 5), (10, 600)])
def test_doors_stand_open_as_long_as_asked(per_day, open_s):
    _, seen, _ = record(off, episode_hours=24 * 20, doors={"per_day": per_day, "open_s": open_s})
    assert seen["seen_door"].mean() * 86400 == pytest.approx(per_day * open_s, rel=0.15)


@each_model
def test_heavy_use_adds_heat(model):
    usual, heavy = (record(off, model=model, scenario=name, **A_DAY)[1] for name in ("default", "heavy-use"))
    role = "fresh_temp" if "fresh_temp" in usual else "freezer_temp"
    assert heavy[role].mean() > usual[role].mean()


@each_model
def test_rewards_are_about_one_a_step_and_leaving_the_band_never_pays(model):
    """Thermostats at the band's middle and beyond each edge, on the same seeds."""
    envs = gym.make_vec(ENV_ID, 3 * 8, model=model, scenario="time-of-use", **A_DAY)
    task, returns = envs.task, 0.0
    places = np.repeat([0.5, -0.25, 1.25], 8)
    observations, _ = envs.reset(seed=list(range(8)) * 3)
    for _ in range(task.episode_steps):
        seen = envs.readings(observations)
        above = {role: (seen[role] - low) / (high - low) - places for role, (low, high) in task.bands.items()}
        warmest = np.max(list(above.values()), axis=0)
        levels = {name: above.get(name.replace("fan", "temp"), warmest) > 0 for name in task.action_names}
        heating = {"heater": warmest < -0.25} if "heater" in levels else {}
        observations, rewards, _, _, info = envs.step(task.action(levels | heating))
        returns += rewards
    inside, too_cold, too_warm = returns.reshape(3, 8).mean(axis=1)
    assert inside > max(too_cold, too_warm)
    assert 0.2 < info["kpis"]["cost"][:8].mean() / task.accounts.typical_step_cost / task.episode_steps < 3


def test_kpis_and_return_follow_from_the_trajectory():
    _, seen, kpis = record(chatter, scenario="time-of-use", carbon=0.5, step_s=180)
    hours = np.arange(480) / 20
    prices, kwh = np.where((hours >= 16) & (hours < 21), 0.36, 0.12), seen["power_w"] * 0.05 / 1000
    assert kpis["cost"] == pytest.approx(kwh @ prices)
    assert kpis["settled_cost"] == pytest.approx(kwh @ prices + 0.12 * kpis["settlement_kwh"])
    assert kpis["emissions_kg"] == pytest.approx(0.5 * kpis["energy_kwh"])
    outside = abs(seen["fresh_temp"] - seen["fresh_temp"].clip(1, 5))
    outside += abs(seen["freezer_temp"] - seen["freezer_temp"].clip(-24, -16))
    assert kpis["violation_kh"] == pytest.approx(outside.sum() * 0.05)
    assert kpis["peak_kw"] == pytest.approx(np.convolve(seen["power_w"], [0.2] * 5).max() / 1000)
    np.testing.assert_allclose(seen["seen_price"], prices, atol=1e-6)
    assert seen["seen_price_next_3h"][14 * 20] == pytest.approx(0.2)


@each_model
def test_ending_warm_is_charged_at_the_nominal_cop(model):
    env = gym.make(ENV_ID, model=model, ambient=45.0, **A_DAY).unwrapped
    env.reset(seed=0, options={"draw": 0})
    params = {name: values[0] for name, values in env.task.draws.items()}
    before_j = env.task.equations.stored_heat_j(params, env.hidden_state)
    for _ in range(env.task.episode_steps):
        *_, info = env.step(env.task.action({}))
    gained_j = env.task.equations.stored_heat_j(params, env.hidden_state) - before_j
    assert gained_j > 0
    assert info["kpis"]["settlement_kwh"] == pytest.approx(gained_j / params["nominal_cop"] / 3.6e6)


@each_model
def test_ending_cold_earns_credit_only_without_a_heater(model):
    task, _, kpis = record(cooling, model=model, defrost=None, **A_DAY)
    assert (kpis["settlement_kwh"] > 0) == ("heater" in task.equations.inputs)
    assert kpis["energy_kwh"] > 0


def scaled(name, **factors):
    model = thermogym.load_model(f"fridge/{name}")
    model = dataclasses.replace(model, draws=model.draws | {key: model.draws[key] * by for key, by in factors.items()})
    return dataclasses.replace(model, task=model.task | fridge_scales(model))


def default_days(model, **keywords):
    return make_task(ENV_ID, model=model, **keywords).settings.episode_hours / 24


def test_the_default_episode_follows_the_heat_that_the_model_can_store():
    assert [default_days(name) for name in ("household", "paper", "fermenter", "cold-room")] == [1, 1, 6, 28]
    assert default_days(scaled("cold-room", fresh_contents_j_per_k=1e-3)) == 1
    assert 1 < default_days(scaled("household", fresh_contents_j_per_k=30)) < 28
    # Contents that hardly touch the air can't take up its load, however heavy they are.
    assert default_days(scaled("household", fresh_contents_j_per_k=30, fresh_contents_w_per_k=0.01)) == 1


@pytest.mark.parametrize(
    ("model", "step_s", "below_top_k"),
    [
        (scaled("cold-room", fresh_contents_j_per_k=4, fresh_contents_w_per_k=2), 600, 3.0),
        ("fermenter", 180, 0.0),
        (scaled("household", fresh_contents_j_per_k=10), 180, 0.0),
    ],
    ids=["a full cold room", "fermenter", "a full household"],
)
def test_a_warm_thermostat_leaves_much_to_settle_after_a_day_and_little_by_default(model, step_s, below_top_k):
    envs = gym.make_vec(ENV_ID, 32, model=model, step_s=step_s)
    task, (observations, _), kwh = envs.task, envs.reset(seed=0), []
    for _ in range(task.episode_steps):
        seen = envs.readings(observations)
        warm = {role: seen[role] > high - below_top_k for role, (_, high) in task.bands.items()}
        cooling = np.any(list(warm.values()), axis=0)
        levels = {name: warm.get(name.replace("fan", "temp"), cooling) for name in task.action_names}
        observations, _, _, _, info = envs.step(task.action({n: on for n, on in levels.items() if n != "heater"}))
        kwh.append((info["settlement_kwh"].sum(), info["energy_kwh"].sum()))
    shares = np.divide(*np.cumsum(kwh, axis=0).T)
    assert 0 < shares[-1] < MOST_SETTLED_SHARE < shares[86400 // step_s - 1]


def test_only_episode_hours_changes_a_default_length(tmp_path):
    (tmp_path / "mine.toml").write_text("episode_hours = 48")
    assert default_days("fermenter", scenario=tmp_path / "mine.toml") == 2
    assert default_days("fermenter", scenario=tmp_path / "mine.toml", episode_hours=12) == 0.5
    assert default_days("fermenter", scenario="heavy-use", bands={"fresh_temp": (5, 25)}, step_s=600) == 6


@pytest.mark.parametrize(("keywords", "days"), [({}, 7), ({"start_day": 2}, 5), ({"start_hour": "random"}, 6)])
def test_a_default_episode_shrinks_to_a_dated_series_but_a_given_one_does_not(keywords, days):
    week = thermogym.Series.regular(np.arange(1.0, 8.0), step_s=86400)
    with pytest.warns(UserWarning, match=f"should last 28 days.* room for {days}"):
        assert default_days("cold-room", prices=week, **keywords) == days
    with pytest.raises(InputError, match="need 672 hours"):
        make_task(ENV_ID, model="cold-room", prices=week, episode_hours=672)


def test_negative_prices_do_not_pay_for_ending_warm():
    _, seen, kpis = record(off, prices=[-0.1] + [0.2] * 23)
    assert kpis["settlement_kwh"] > 0
    assert kpis["cost"] == pytest.approx(seen["power_w"] @ seen["price"] * 180 / 3.6e6)


def test_the_set_point_moves_the_band():
    task, seen, _ = record(off, fresh_setpoint=-1, episode_hours=1)
    assert task.bands == {"fresh_temp": (-3, 1), "freezer_temp": (-24, -16)}
    assert -3 < seen["seen_fresh_temp"][0] < 1


def test_a_local_folder_does_not_replace_the_default_model(tmp_path, monkeypatch):
    shutil.copytree(find_plant("fridge").models["cold-room"], tmp_path / "household")
    monkeypatch.chdir(tmp_path)
    assert "freezer_temp" in gym.make(ENV_ID).unwrapped.observation_names
    assert "freezer_temp" not in gym.make(ENV_ID, model="household").unwrapped.observation_names


def test_one_control_drives_several_inputs_and_its_name_stays_text():
    model, name = thermogym.load_model("fridge/household"), "pump'}) #\n$x$"
    drives = {"compressor": 1.0, "fresh_fan": 0.5, "freezer_fan": 1.0}
    task = model.task | {"controls": [{"name": name, "drives": drives, "range": [1, 1]}]}
    joined = record(cooling, model=dataclasses.replace(model, task=task), episode_hours=2)[1]
    apart = record(lambda step, task: drives, episode_hours=2)[1]
    np.testing.assert_allclose(joined["fresh_temp"], apart["fresh_temp"], atol=1e-4)
    assert joined[name].any()


def test_a_scenario_file_names_prices_beside_it(tmp_path):
    (tmp_path / "tariff.csv").write_text("time,price (/kWh)\n2024-05-01 00:00,10\n2024-05-01 06:00,30\n")
    lines = ['scenario = "heavy-use"', 'prices = "tariff.csv"', "episode_hours = 2", "[bands]", "fresh_temp = [2, 4]"]
    (tmp_path / "mine.toml").write_text("\n".join(lines))
    task, seen, _ = record(off, scenario=tmp_path / "mine.toml", episode_hours=48)
    assert task.bands["fresh_temp"] == (2, 4)
    assert task.settings.warm_food_per_day > 0
    assert seen["price"].tolist() == ([10] * 120 + [30] * 360) * 2
    assert task.accounts.typical_price == 25


def test_episodes_fall_on_the_days_that_a_series_covers():
    prices = thermogym.Series.regular([1.0, 2.0, 3.0], step_s=86400)
    envs = gym.make_vec(ENV_ID, 64, prices=prices, episode_hours=48)
    assert set(envs.readings(envs.reset(seed=0)[0])["price"]) == {1, 2}
    _, seen, kpis = record(off, prices=prices, episode_hours=48, start_day=1)
    assert seen["price"].tolist() == [2] * 480 + [3] * 480
    assert kpis["cost"] == pytest.approx(seen["power_w"] @ seen["price"] * 180 / 3.6e6)
    assert kpis["settled_cost"] == pytest.approx(kpis["cost"] + 2 * kpis["settlement_kwh"])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"scenario": "time-of-day"}, "Did you mean 'time-of-use'"),
        ({"scenario": "absent.toml"}, "Can't read the scenario"),
        ({"min_of_s": 60}, "Did you mean 'min_off_s'"),
        ({"model": "houshold"}, "Did you mean 'household'"),
        ({"actions": "discreet"}, "Did you mean 'discrete'"),
        ({"fresh_setpoint": 7}, "from -1 to 6"),
        ({"step_s": 0}, "step_s must"),
        ({"step_s": 700}, "whole number of 700 s steps"),
        ({"episode_hours": 1e9}, "limit"),
        ({"min_on_s": float("nan")}, "finite"),
        ({"bands": {"fresh_temp": (5, 1)}}, "lowest value first"),
        ({"bands": {"fresh": (1, 5)}}, "Did you mean 'fresh_temp'"),
        ({"ranges": {"compressor": (0.5, 2)}}, "range of compressor"),
        ({"switching": {"fresh_temp": 3}}, "pair"),
        ({"defrost": {"period_s": 600, "duration_s": 600}}, "no 180 s step for cooling"),
        ({"doors": {"per_day": 1e6}}, "don't fit"),
        ({"carbon": 400}, "kg/kWh"),
        ({"prices": [0.1, 0.2]}, "24 hourly values"),
        ({"prices": thermogym.Series.regular([0.1] * 12)}, "prices runs from hour 0 to hour 12"),
        ({"reward_fn": "cost"}, "function"),
    ],
    ids=str,
)
def test_impossible_settings_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        gym.make(ENV_ID, **keywords)


def test_the_tour_runs(capsys):
    runpy.run_path(str(ROOT / "envs" / "fridge.py"), run_name="__main__")
    assert "energy_kwh" in capsys.readouterr().out


@pytest.mark.parametrize("model", ["cold-room", "freezer", "chiller", "kegerator", "brew-fridge"])
def test_a_measured_cabinet_that_is_left_off_settles_near_its_surroundings(model):
    ambient = thermogym.load_model(model).task["ambient"]["mean"]
    keywords = {"ambient": ambient, "defrost": None, "doors": None, "step_s": 3600, "episode_hours": 30 * 24}
    envs = gym.make_vec(ENV_ID, 200, model=model, **keywords)
    envs.reset(seed=0)
    off = -np.ones(envs.action_space.shape, np.float32)
    temps = [envs.readings(envs.step(off)[0])[next(iter(envs.task.bands))] for _ in range(30 * 24 - 1)]
    settled = np.mean(temps[-7 * 24 :], axis=0)
    assert np.median(settled) == pytest.approx(ambient, abs=5)
    assert settled == pytest.approx(ambient, abs=12)

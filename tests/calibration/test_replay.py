"""A house with night setback, from its log to the replay, the report, `as-logged` and a forecast of electricity."""

import json
from dataclasses import replace
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from scipy.optimize import brentq

import thermogym
from thermogym.agents.rollout import play
from thermogym.bench import runner
from thermogym.bench.reporting.findings import as_text
from thermogym.calibration.replay import advice
from thermogym.calibration.replay.engineering import engineering_figures
from thermogym.calibration.replay.held_out import replay
from thermogym.errors import InputError
from thermogym.physics import Flows, Link, ThermalNetwork, Tie

ROWS_A_DAY, DAYS, HEATER_W, ROOM = 144, 14, 9000, "thermogym/PCMRoom-v0"


@pytest.fixture(scope="module")
def log():
    """Its thermostat has a slow probe of its own, and holds 21 °C from 06:00 and 18 °C from 22:00."""
    rng, air, mass, probe, radiator_w, load_w, weather_k, on, rows = (
        np.random.default_rng(2),
        20,
        17,
        20,
        0,
        0,
        0,
        0,
        [],
    )
    for minute in range(DAYS * 1440):
        hour = minute / 60 % 24
        weather_k, load_w = weather_k * 0.9997 + rng.normal(0, 0.05), load_w * 0.98 + rng.normal(0, 40)
        outdoor = 3 + 4 * np.cos((hour - 15) * np.pi / 12) + weather_k
        if minute % 10 == 0:
            on = int(probe < (21 if 6 <= hour < 22 else 18) + (0.4 if on else -0.4))
            rows.append((minute, round(air + rng.normal(0, 0.03), 2), round(outdoor, 1), HEATER_W * on))
        radiator_w, probe = radiator_w + (HEATER_W * on - radiator_w) / 8, probe + 0.1 * (air - probe)
        to_mass_w = 600 * (air - mass)
        air += 60 * (radiator_w + 300 + load_w - 100 * (air - outdoor) - to_mass_w) / 3e6
        mass += 60 * (to_mass_w - 100 * (mass - outdoor)) / 3e7
    log = pd.DataFrame(rows, columns=["time", "indoor_temp", "outdoor_temp", "heating"])
    return log.assign(time=pd.Timestamp("2024-01-08") + pd.to_timedelta(log["time"], unit="min"))


@pytest.fixture(scope="module")
def folder(log, tmp_path_factory, near_the_mode):
    out = tmp_path_factory.mktemp("house") / "model"
    thermogym.fit("room", log, out, draws=400, hold_out=0.25, nominal_cop=1, progress=False)
    return out


@pytest.fixture(scope="module")
def model(folder):
    return thermogym.load_model(folder)


def test_the_setback_is_learnt(model):
    (loop,) = model.task["thermostat"]["loops"]
    setpoints = loop["setpoint_temp"] + np.array(loop["schedule_k"])
    assert setpoints[16:42] == pytest.approx(21, abs=0.4) and setpoints[2:11] == pytest.approx(18, abs=0.7)


def test_the_replay_meets_the_held_out_days(model, log):
    found, on = model.diagnostics["replay"], log["heating"][-len(log) // 4 :] > 0
    assert found["steady"] and found["days"] == DAYS / 4
    assert found["duty"]["measured"] == pytest.approx(on.mean(), abs=1e-3)
    assert found["held_out_starts"] == pytest.approx((on & ~on.shift(fill_value=True)).sum(), abs=1)
    assert found["duty"]["simulated"] == pytest.approx(on.mean(), rel=0.05)
    assert found["starts_per_day"]["simulated"] == pytest.approx(found["starts_per_day"]["measured"], rel=0.15)
    assert found["guideline_14"]["nmbe"] == pytest.approx(-advice.error(found["duty"]), abs=0.005)


def test_the_replay_reads_only_the_held_out_weather(model, log):
    run, rule = log.assign(heating=log["heating"] / HEATER_W), model.task["thermostat"]
    later = run.index >= len(run) * 3 // 4
    changes = {}, {"indoor_temp": run["indoor_temp"] + 5 * later, "heating": run["heating"] * ~later}
    changes += ({"outdoor_temp": run["outdoor_temp"] - 5 * later},)
    same, altered, colder = (replay(model, rule, [run.assign(**each)], 0.25).simulated["heating"] for each in changes)
    assert np.array_equal(same, altered) and colder.mean() > 1.15 * same.mean()


def test_the_report_opens_with_the_replay_and_says_what_to_trust(model, folder):
    html = (folder / "report.html").read_text()
    order = ["Duty of heating", "NMBE", "<img", "trust this model for", "Heat loss, W/K", "Forecasts on data that"]
    places = [html.rindex(order[-1]) if words == order[-1] else html.index(words) for words in order]
    assert places == sorted(places) and "running time" in advice.trust(model).partition("but")[0]

    found = json.loads(json.dumps(model.diagnostics["replay"]))
    found["duty"]["simulated"] = 1.3 * found["duty"]["measured"]
    worse = replace(model, diagnostics=model.diagnostics | {"replay": found})
    assert (
        "misses running time by +30%" in advice.trust(worse) and advice.cautions(worse) and not advice.cautions(model)
    )


class Hut(ThermalNetwork):
    nodes, inputs, sensors = ("mass", "air"), ("heater",), {"air_temp": "air_temp"}

    def flows(self, xp, params, levels, around):
        walls = [Tie(node, around["ambient_temp"], 100.0) for node in self.nodes]
        return Flows([Link("air", "mass", 600.0)], walls, {"air": 5000.0 * levels["heater"]})


def test_the_engineers_figures_match_the_exact_solution():
    seen = {"usual_inputs": {"heater": 0.5, "ambient_temp": 0.0}, "roles": {"air_temp": {"mean": 21.0}}, "spans": []}
    task = {"bands": {"air_temp": [16, 24]}, "controls": [{"name": "heater", "drives": {"heater": 1.0}}]}
    draws = {"air_j_per_k": np.full(2, 3e6), "mass_j_per_k": np.full(2, 3e7)}
    draws |= {"standby_power_w": np.zeros(2), "heater_power_w": np.ones(2)}
    figures = engineering_figures(SimpleNamespace(equations=Hut(), draws=draws, task=task, data_range=seen))

    per_h = 3600 * np.array([[-700 / 3e6, 600 / 3e6], [600 / 3e7, -700 / 3e7]])
    hold_h = brentq(lambda hours: (expm(per_h * hours) @ [20, 20 * 6 / 7])[0] - 16, 0, 72)
    exact = [100 + 1 / (1 / 600 + 1 / 100), 3.3e7 / 3.6e6, *sorted(-1 / np.linalg.eigvals(per_h))[::-1], 5000, hold_h]
    assert [np.median(each.values) for each in figures] == pytest.approx(exact, rel=0.01)


def test_as_logged_runs_the_environment_as_the_house_ran(model, log):
    envs = gym.make_vec(ROOM, 16, model=model, start_hour=0)
    steps = play(envs, thermogym.agents.make("as-logged", envs), list(range(16)), 16).steps
    by_hour = steps["indoor_temp"].reshape(16, 3, 24, 6).mean(axis=(0, 1, 3))
    logged = log["indoor_temp"].groupby(log["time"].dt.hour).mean()
    assert by_hour[[4, 12, 20]] == pytest.approx(logged[[4, 12, 20]].to_numpy(), abs=0.5)
    assert steps["heating"].mean() == pytest.approx(log["heating"].mean() / HEATER_W, rel=0.1)


def test_as_logged_needs_a_thermostat(model):
    without = replace(model, task=model.task | {"thermostat": None})
    with pytest.raises(InputError, match="its log shows none"):
        thermogym.bench.run("room", model=without, agents=["as-logged"])
    with pytest.raises(InputError, match="Fit it again"):
        thermogym.agents.make("as-logged", gym.make(ROOM))
    assert ["as-logged" in runner.Trial("room", None, each).entrants for each in (model, without)] == [True, False]


def test_bench_gives_the_saving_against_it(model):
    results = thermogym.bench.run("room", model=model, agents=["as-logged"], episodes=8, episode_hours=24)
    tuned, logged = (results.mean(name, "settled_cost") for name in ("thermostat", "as-logged"))
    assert results.saving("thermostat", against="as-logged").mean == pytest.approx(100 * (1 - tuned / logged))
    assert "Against as-logged, %" in as_text(results) and "percent_of_as_logged" in results.summary


@pytest.mark.parametrize("blanked", [["heating", "indoor_temp"], ["heating"]])
def test_blank_inputs_give_a_causal_forecast_of_electricity(model, log, blanked):
    first, shown = len(log) - 3 * ROWS_A_DAY, log.astype({"heating": float})
    shown.loc[first:, blanked] = np.nan
    found = thermogym.predict(model, shown)
    assert found["power_mean"][:first].to_numpy() == pytest.approx(log["heating"][:first].to_numpy(), abs=1)
    assert found["power_mean"][first:].mean() == pytest.approx(log["heating"][first:].mean(), rel=0.1)
    for role, name in (("indoor_temp", "indoor_temp"), ("heating", "power")):
        assert log[role].between(found[f"{name}_lo"] - 1e-3, found[f"{name}_hi"] + 1e-3)[first:].mean() > 0.85

    shown.loc[first + 100 :, "indoor_temp"] += 3
    shown.loc[first + 101 :, "outdoor_temp"] -= 10
    moved = (thermogym.predict(model, shown) - found).drop(columns="time").abs().max(axis=1)
    assert moved[: first + 101].max() < 1e-6 < 1 < moved[first + 101 :].max()


def test_hourly_future_rows_are_run_at_the_environments_step(model, log):
    first = len(log) - 3 * ROWS_A_DAY
    future = log[["time", "outdoor_temp"]][first::6]
    found = thermogym.predict(model, pd.concat([log[:first], future], ignore_index=True))[first:]
    assert found["power_mean"].mean() == pytest.approx(log["heating"][first:].mean(), rel=0.1)
    finer = thermogym.predict(model, pd.concat([log[:first], log[first:][list(future)]]))["indoor_temp_mean"]
    assert np.abs(found["indoor_temp_mean"].to_numpy() - finer[future.index]).mean() < 0.3


def test_a_wholly_blank_column_is_left_to_the_thermostat_but_an_absent_one_is_refused(model, log):
    found = thermogym.predict(model, log.assign(heating=np.nan, indoor_temp=log["indoor_temp"][:1]))
    assert found["power_mean"].mean() == pytest.approx(log["heating"].mean(), rel=0.15)
    with pytest.raises(InputError, match="heating, which this log lacks"):
        thermogym.predict(model, log.drop(columns="heating"))


def test_short_gaps_make_the_forecast_no_worse(model, log):
    gappy = log.assign(heating=log["heating"].mask(log.index % 97 > 93))
    without = replace(model, task=model.task | {"thermostat": None})
    errors = [
        (thermogym.predict(each, gappy)["indoor_temp_mean"] - log["indoor_temp"]).std() for each in (model, without)
    ]
    assert errors[0] < 1.02 * errors[1]
    assert "power_mean" not in thermogym.predict(model, log)

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym.agents.catalog import rules_of
from thermogym.agents.rollout import play
from thermogym.plants.dx.rules import FixedFan, Sequencer
from thermogym.plants.dx.task import DXTask
from thermogym.tasks import make_task

DXSchedule = rules_of("dx")["schedule"]

ID = "thermogym/DXUnit-v0"
SCHEDULE = {"shift_setpoint": 24.0, "idle_setpoint": 28.0, "pulldown_k_per_h": 8.0}
STAGING = SCHEDULE | {"deadband_k": 1.0, "gain_per_k": 0.03, "creep_per_k": 0.06, "stage_up": 0.3, "stage_margin": 0.3}
STAGING |= {"least_fan": 0.0}
ON_OFF = SCHEDULE | {"shift_setpoint": 22.6, "deadband_k": 3.0, "stagger_k": 1.9}


def played(rule, parameters, **keywords):
    envs = gym.make_vec(ID, 16, **keywords)
    rollout = play(envs, rule(envs.task, parameters), range(16), recorded=16)
    return rollout.scores, np.stack([rollout.steps[name] for name in envs.action_names])


@pytest.mark.parametrize("keywords", [{}, {"units": 6, "actions": "discrete"}, {"scenario": "heat-wave"}], ids=str)
def test_the_sequencer_holds_the_band_and_the_lead_unit_runs_first(keywords):
    scores, airflows = played(Sequencer, STAGING, **keywords)
    assert scores["violation_kh"].mean() < 0.1
    assert (np.diff((airflows > 0).astype(int), axis=0) <= 0).all()
    assert len(np.unique(airflows.round(6))) >= 6


def test_the_least_fan_step_is_kept():
    assert np.unique(played(Sequencer, STAGING | {"least_fan": 0.66})[1].round(6)).tolist() == [0, 1.115, 1.69]


def test_fixed_runs_at_full_fan_and_staging_beats_it():
    scores, airflows = played(FixedFan, ON_OFF)
    assert np.unique(airflows.round(6)).tolist() == [0, 1.69]
    assert scores["violation_kh"].mean() < 0.5
    assert (played(Sequencer, STAGING)[0]["energy_kwh"] < scores["energy_kwh"]).all()


def test_schedule_also_precools_between_shifts_if_the_price_rises_then():
    knobs = DXSchedule.knobs(make_task(ID, scenario="time-of-use"))
    assert "charge_shift_setpoint" in knobs and "charge_idle_setpoint" not in knobs
    evenings = {"scenario": "time-of-use", "shift_hours": (17, 24)}
    assert {"charge_idle_setpoint", "coast_idle_setpoint"} <= set(DXSchedule.knobs(make_task(ID, **evenings)))
    timing = STAGING | {"look_ahead_h": 3.0, "full_rise": 0.1}
    plain, early = (played(DXSchedule, timing | {"charge_idle_setpoint": t}, **evenings)[1] for t in (28.0, 22.0))
    afternoon = slice(13 * 12, 16 * 12)
    assert early[..., afternoon].mean() > 1.2 * plain[..., afternoon].mean()


def test_the_benchmark_tunes_the_rules_and_says_what_is_assumed(tmp_path):
    agents = ["thermostat", "fixed", "random"]
    results = thermogym.bench.run(
        "dx", tmp_path / "out", agents=agents, episodes=8, units=1, start_hour=10, episode_hours=1
    )
    assert list(results.rollouts) == agents
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "assumed, not measured" in page and "Outside envelope" in page and "up to 32" in page


@pytest.mark.parametrize("scenario", [name for name in DXTask.scenarios if name not in DXTask.scenario_models])
def test_the_shipped_ppo_holds_the_band_and_beats_on_off_control(scenario):
    envs = gym.make_vec(ID, 16, scenario=scenario)
    scores = play(envs, thermogym.agents.make("ppo", envs), range(16)).scores
    # It works near the band's edge, and never met the biased thermometer of `faulty`.
    assert scores["violation_kh"].mean() < (0.2 if scenario == "faulty" else 0.1)
    assert scores["cost"].mean() < 0.95 * played(FixedFan, ON_OFF, scenario=scenario)[0]["cost"].mean()

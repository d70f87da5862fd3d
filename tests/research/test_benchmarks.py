import json
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium import wrappers

import thermogym
from thermogym.agents import make
from thermogym.bench import load_results, run
from thermogym.bench.reporting.findings import as_text
from thermogym.cli import main
from thermogym.errors import InputError

FRIDGE = "thermogym/Fridge-v0"
SHORT = {"episode_hours": 2, "step_s": 300}
HOUSEHOLD = thermogym.load_model("household")
# The same physics, on other scales.
RESCALED = replace(HOUSEHOLD, task=HOUSEHOLD.task | {"bands": {"fresh_temp": [0, 9], "freezer_temp": [-30, -14]}})
WEAK = replace(HOUSEHOLD, draws=HOUSEHOLD.draws | {"cooling_w": 0.6 * HOUSEHOLD.draws["cooling_w"]})


class Proportional:
    def __init__(self, env):
        self.task = env.unwrapped.task

    def predict(self, observation, state=None, **_):
        seen = self.task.readings(observation)
        speed = np.clip(0.2 * (seen["freezer_temp"] + 24), 0, 1)
        return self.task.action({"compressor": speed, "freezer_fan": speed, "fresh_fan": seen["fresh_temp"] > 4}), state


def returns(env, agent, seeds):
    found = []
    for seed in seeds:
        observation, state, total, truncated = env.reset(seed=seed)[0], None, 0.0, False
        while not truncated:
            action, state = agent.predict(observation, state)
            observation, reward, _, truncated, _ = env.step(action)
            total += reward
        found.append(total)
    return found


def test_rules_are_tuned_on_the_design_model_and_the_oracle_keeps_the_scored_one(tmp_path):
    keywords = {"agents": ["oracle"], "episodes": 3, "cache": tmp_path / "cache", "typical_power_w": 50, **SHORT}
    plain = run("fridge", model=WEAK, **keywords)
    crossed = run("fridge", tmp_path / "out", model=WEAK, design_model="household", **keywords)
    designed = make("thermostat", gym.make(FRIDGE, typical_power_w=50, **SHORT))
    expected = returns(gym.make(FRIDGE, model=WEAK, typical_power_w=50, **SHORT), designed, crossed.seeds)
    np.testing.assert_allclose(crossed.scores("thermostat", "return")[0], expected)
    assert crossed.mean("thermostat", "return") != plain.mean("thermostat", "return")
    fresh = run("fridge", model=WEAK, design_model="household", **keywords | {"cache": None})
    assert fresh.mean("oracle", "return") == plain.mean("oracle", "return")
    assert load_results(tmp_path / "out").about["design_model"] == "household"
    assert "planned on the design model (household)" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize("actions", ["continuous", "discrete", "setpoint"])
def test_agents_read_another_models_scales_in_physical_units(actions):
    home, away = (gym.make(FRIDGE, model=each, actions=actions, **SHORT) for each in (HOUSEHOLD, RESCALED))
    agents = {} if actions == "setpoint" else {"mine": Proportional(home)}
    results = run(
        "fridge", agents=agents, model=RESCALED, design_model="household", actions=actions, episodes=3, **SHORT
    )
    tuned = make("thermostat", home)
    native = {"thermostat": type(tuned)(away.unwrapped.task, tuned.parameters), "mine": Proportional(away)}
    for name in ("thermostat", *agents):
        np.testing.assert_allclose(results.scores(name, "return")[0], returns(away, native[name], results.seeds), 1e-4)
    assert "but were scored on other bands" in as_text(results)


def test_an_agent_that_learnt_from_the_scored_model_is_pointed_out():
    for models, warned in (({"design_model": WEAK}, True), ({"model": WEAK, "design_model": "household"}, False)):
        results = run("fridge", agents=["ppo"], episodes=2, episode_hours=1, **models)
        assert ("ppo was trained on the model that scores it" in as_text(results)) == warned


def test_models_that_do_not_match_are_refused():
    with pytest.raises(InputError, match=r"can't run on the scored one: its actions are \(compressor\)"):
        run("fridge", design_model="cold-room")
    with pytest.raises(InputError, match="--set step_s=180"):
        run("fridge", design_model=replace(HOUSEHOLD, task=HOUSEHOLD.task | {"step_s": 120}))


@pytest.mark.parametrize(
    "wrapper",
    [
        lambda env: wrappers.TransformObservation(env, lambda seen: seen + 0.5, env.observation_space),
        lambda env: wrappers.TransformAction(env, lambda action: action - 0.4, env.action_space),
        lambda env: wrappers.TransformReward(env, lambda reward: 2 * reward),
    ],
)
def test_wrappers_act_on_every_agent_and_are_never_cached(wrapper, tmp_path):
    env = gym.make(FRIDGE, **SHORT)
    agents = {"thermostat": make("thermostat", env), "mine": Proportional(env)}
    keywords = {"agents": {"mine": agents["mine"]}, "episodes": 2, "cache": tmp_path, **SHORT}
    plain, wrapped = run("fridge", **keywords), run("fridge", wrappers=[wrapper], **keywords)
    for name, agent in agents.items():
        np.testing.assert_allclose(wrapped.scores(name, "return")[0], returns(wrapper(env), agent, wrapped.seeds))
        assert wrapped.mean(name, "return") != plain.mean(name, "return")
    assert len(list(tmp_path.glob("*.npz"))) == 1


def test_the_baseline_runs_without_a_wrapper_that_changes_a_space():
    class Stacked:
        def predict(self, observation, **_):
            assert len(observation) == 3
            return np.zeros(3), None

    stack = [lambda env: wrappers.FrameStackObservation(env, 3), wrappers.RecordEpisodeStatistics]
    results = run("fridge", agents=[Stacked()], wrappers=stack, episodes=2, **SHORT)
    plain = run("fridge", agents=[], episodes=2, **SHORT)
    assert not results.failures
    assert results.mean("thermostat", "return") == pytest.approx(plain.mean("thermostat", "return"))
    assert "ran without FrameStackObservation," in as_text(results)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("noise", "must be a list"),
        ([lambda env: None], "must return the environment"),
        ([lambda env: wrappers.TimeLimit(env, 3)], "must keep an episode's steps"),
    ],
)
def test_wrappers_that_would_spoil_the_comparison_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        run("fridge", agents=[], wrappers=given, episodes=2, **SHORT)


def test_a_scenario_file_reaches_the_report_the_trajectories_and_the_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = 'actions = "setpoint"\ndecision_s = 900\nparam_scale.cooling_w = 0.8\nfaults.fresh_temp.bias = {}\n'
    command = "bench fridge --scenario s.toml --agents off --episodes 2 --jobs 0 --trajectories --cache cache --out out"
    for bias in (1, 2):
        (tmp_path / "s.toml").write_text(text.format(bias))
        said = CliRunner().invoke(main, f"{command} --set episode_hours=2", catch_exceptions=False).output
        assert len(list((tmp_path / "cache").glob("*.npz"))) == 2 * bias
    for line in ("bias is 2 (faults)", "multiplied by 0.8 (param_scale)", "900 s, which is 5 steps", "(actions)"):
        assert line in said
    stored = load_results("out")
    steps = stored.trajectories.query("agent == 'thermostat'")
    assert steps.elapsed_s.tolist() == [900 * step for step in range(8)] * 2
    metered = stored.episodes.query("agent == 'thermostat'").energy_kwh.sum()
    assert steps.power_w.sum() * 900 / 3.6e6 == pytest.approx(metered, rel=1e-4)
    assert steps.freezer_setpoint.between(-30, -10).all()
    assert json.loads((tmp_path / "out" / "results.json").read_text())["keywords"] == {"episode_hours": 2}

import json
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import thermogym
from thermogym.agents import catalog, make
from thermogym.agents.rollout import Rollout
from thermogym.bench import run
from thermogym.bench.reporting import figures, findings
from thermogym.bench.results import KPIS, Entry
from thermogym.errors import InputError

FRIDGE = "thermogym/Fridge-v0"
SHORT = {"episode_hours": 1, "episodes": 4}
HOSTILE = "=<script>$x$</script>"


class Constant:
    def __init__(self, action):
        self.action = action

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        assert observation.ndim == 1
        return np.full(3, self.action), state


class Raises:
    def predict(self, observation, **_):
        raise RuntimeError("lost its weights")


@pytest.fixture(scope="module")
def benched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench") / "out"
    agents = {"raises": Raises(), "nan": Constant(np.nan), HOSTILE: Constant(-1.0), "paper": "paper"}
    return run("fridge", folder, agents=agents, trajectories=True, **SHORT), folder


def test_a_row_is_what_a_plain_gymnasium_loop_gives(benched):
    table = pd.read_csv(benched[1] / "results.csv")
    assert list(table)[:7] == ["env", "scenario", "agent", "train_seed", "seed", "draw", "return"]
    row, env = table[table.agent == "paper"].iloc[2], gym.make(FRIDGE, episode_hours=1)
    agent, (observation, first) = make("paper", env), env.reset(seed=int(row.seed))
    state, total, truncated = None, 0.0, False
    while not truncated:
        action, state = agent.predict(observation, state)
        observation, reward, _, truncated, info = env.step(action)
        total += reward
    expected = {"draw": first["draw"], "return": total, **info["kpis"]}
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_every_agent_meets_the_same_episodes(benched):
    by_agent = benched[0].episodes.groupby("agent")
    assert len(by_agent) == 3
    assert len({(tuple(rows.seed), tuple(rows.draw)) for _, rows in by_agent}) == 1


def test_trajectories_add_up_to_the_results(benched):
    steps, table = (pd.read_csv(benched[1] / name) for name in ("trajectories.csv", "results.csv"))
    totals = steps.groupby(["agent", "seed"])[["reward", "cost", "violation_kh"]].sum()
    expected = table.set_index(["agent", "seed"]).loc[totals.index, ["return", "cost", "violation_kh"]]
    np.testing.assert_allclose(totals, expected)


def test_failures_are_reported_and_the_rest_finish(benched):
    results, folder = benched
    described = json.loads((folder / "results.json").read_text())
    assert described["format_version"] == 2
    assert described["failures"] == results.failures
    assert results.failures["raises"] == "RuntimeError: lost its weights"
    assert "must be finite" in results.failures["nan"]
    assert "raises failed" in (folder / "report.html").read_text()


def test_a_label_stays_text_and_python_objects_give_no_command(benched):
    page = (benched[1] / "report.html").read_text()
    assert "<script>" not in page
    assert "no command repeats it" in page
    assert f"'{HOSTILE}" in set(pd.read_csv(benched[1] / "results.csv").agent)
    legend = figures.cost_against_violation(made_up(benched[0], thermostat=[(10, 1)], **{HOSTILE: [(9, 1)]})).legends[0]
    assert any(r"\$x\$" in text.get_text() for text in legend.get_texts())


def made_up(results, settled=0.0, **agents):
    """Each agent is a (cost, violation) for each training seed. The four episodes scale them by 1, 2, 3 and 4."""
    entries = {}
    for name, runs in agents.items():
        cost, violation_kh = (np.outer(column, [1.0, 2, 3, 4]).ravel() for column in zip(*runs, strict=True))
        scores = dict.fromkeys(KPIS, cost) | {"return": -cost, "violation_kh": violation_kh}
        scores["settlement_kwh"] = settled * cost
        entries[name] = Entry("", list(range(len(runs))), Rollout(scores, {}, decision_s=0.16))
    return replace(results, entries=entries)


def test_the_headline_passes_over_the_oracle_and_a_saving_paid_for_in_comfort(benched):
    agents = {"thermostat": [(10, 1)], "warm": [(5, 1.1)], "oracle": [(4, 0)]}
    results = made_up(benched[0], **agents, honest=[(9, 1)])
    assert findings.headline(results).startswith("honest costs 10.0% less")
    assert results.verdict("warm") == "cheaper, more violation"
    assert findings.headline(made_up(benched[0], **agents)).startswith("No controller is")
    assert "too short to tell" in findings.headline(made_up(benched[0], 0.5, **agents, honest=[(9, 1)]))


def test_a_rise_in_violation_that_may_be_chance_is_said_so_and_still_rules_out_a_saving(benched):
    results = made_up(benched[0], thermostat=[(10, 1)], rl=[(5, 0.5), (5, 1.0), (5, 1.8)])
    assert results.verdict("rl") == "cheaper, violation may be higher"
    assert not results.saves("rl")


def test_the_headline_owns_up_to_more_energy_and_to_extrapolation(benched):
    results = made_up(benched[0], thermostat=[(10, 1)], rl=[(9, 1)])
    assert findings.headline(results).endswith("at least as well.")
    scores = results.entries["rl"].rollout.scores
    scores |= {"energy_kwh": np.arange(1.0, 5) * 10.41}
    scores |= {"fresh_temp_outside_log_h": np.full(4, 0.25), "fresh_temp_beyond_log_k": np.full(4, 2.0)}
    assert "That takes 4.1% more energy. This is an extrapolation" in findings.headline(replace(results))


def test_the_summary_worked_by_hand(benched):
    results = made_up(benched[0], thermostat=[(10, 1)], oracle=[(6, 0)], rl=[(7, 0), (8, 0), (9, 0), (12, 0)])
    rows = results.summary.set_index(["agent", "score"]).loc["rl"]
    by_hand = {"runs": 4, "mean": -22.5, "difference": 2.5, "iqm_difference": 3.75, "oracle_share": 25}
    assert rows.loc["return", list(by_hand)].to_dict() == pytest.approx(by_hand)
    assert rows.loc["cost", "percent"] == pytest.approx(-10)
    assert rows.loc["cost", "worst_tenth"] == pytest.approx((48 + 0.6 * 36) / 1.6)
    assert results.decision_ms("rl") == pytest.approx(160 / (16 * 20))
    # Every episode agrees on 10%, but one training seed in four lost.
    assert results.verdict("rl") == "no clear saving"


def test_training_seeds_enter_as_one_agent_and_one_failure_fails_it(tmp_path):
    agents = {"pair": [Constant(-1.0), Constant(1.0)], "on": Constant(1.0), "half": [Constant(1.0), Raises()]}
    results = run("fridge", tmp_path / "out", agents=agents, trajectories=True, **SHORT)
    table = pd.read_csv(tmp_path / "out" / "results.csv").set_index(["agent", "train_seed"]).sort_index()
    assert table.loc["pair", 1].cost.tolist() == table.loc["on"].cost.tolist() != table.loc["pair", 0].cost.tolist()
    steps = pd.read_csv(tmp_path / "out" / "trajectories.csv").query("agent == 'pair'")
    np.testing.assert_allclose(steps.groupby(["train_seed", "seed"]).cost.sum(), table.loc["pair"].cost)
    assert list(results.failures) == ["half"]
    assert "Interquartile means" in (tmp_path / "out" / "report.html").read_text()


def test_nominal_power_is_reported_in_percent_and_a_measured_log_as_measured(tmp_path):
    model = thermogym.load_model("fridge/household")
    model = replace(model, task=model.task | {"power": "nominal"}, provenance={"simulated": False})
    results = run("fridge", tmp_path / "out", agents=["random"], model=model, episode_hours=0.5, episodes=3)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Energy, kWh" not in page
    assert "measured log" in page
    assert "simulated log" not in page
    assert "Energy, %" in page and "known only in percent" in findings.as_text(results)


def test_default_agents_are_those_that_fit(monkeypatch):
    monkeypatch.setattr(catalog, "names", lambda *_, **__: ["thermostat", "ppo", "smrnn", "random"])
    rules = catalog.rules_of("fridge") | {"smrnn": catalog.rules_of("room")["smrnn"]}
    monkeypatch.setattr(catalog, "rules_of", lambda *_: rules)
    assert list(run("fridge", **SHORT).entries) == ["thermostat", "ppo", "random"]
    assert list(run("fridge", model="cold-room", **SHORT).entries) == ["thermostat", "random"]


def test_the_shipped_ppo_beats_the_tuned_thermostat_under_time_of_use():
    assert run("fridge", agents=["ppo"], scenario="time-of-use").difference("ppo", "return").lo > 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"agents": ["paper", "paper"]}, "Two agents"),
        ({"agents": {"thermostat": "random"}}, "belongs to the tuned baseline"),
        ({"agents": {"oracle": "random"}}, "belongs to the plan"),
        ({"agents": ["best=thermostat"]}, "can't enter as"),
        ({"agents": {"rl": ["ppo", "ppo"]}}, "one repeats"),
        ({"agents": {"rl": ["ppo", "paper"]}}, "no training seeds"),
        ({"agents": {"rl": []}}, "is empty"),
        ({"agents": ["rl=nowhere/ppo-*"]}, "No folder matches"),
        ({"agents": ["no_such_module:make"]}, "neither installed nor in this folder"),
        ({"agents": ["paper"], "jobs": -1}, "jobs must be"),
        ({"agents": [3]}, "object with predict"),
        ({"agents": [make("paper", gym.make(FRIDGE, fresh_setpoint=5))]}, "another environment"),
        ({"episodes": 1}, "episodes must be"),
        ({"seed": -1}, "seed must be"),
        ({"episodes": 9000, "trajectories": True}, "Run fewer episodes"),
    ],
)
def test_bad_arguments_leave_nothing(tmp_path, keywords, message):
    with pytest.raises(InputError, match=message):
        run("fridge", tmp_path / "out", **keywords)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("jobs", [0, 1])
def test_an_sb3_model_sees_observations_as_vec_normalize_gave_them(jobs):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecNormalize

    envs = VecNormalize(thermogym.make_sb3(FRIDGE, 4, seed=0))
    model = PPO("MlpPolicy", envs, n_steps=16, batch_size=64, n_epochs=1, seed=0).learn(64)
    model.policy.action_net.weight.data *= 100
    policy, mean, sd = model.policy, envs.obs_rms.mean, np.sqrt(envs.obs_rms.var + envs.epsilon)

    class ByHand:
        def predict(self, obs, **keywords):
            return policy.predict(np.clip((obs - mean) / sd, -10, 10), **keywords)

    results = run("fridge", agents={"model": model, "by-hand": ByHand(), "raw": policy}, jobs=jobs, **SHORT)
    assert results.scores("model", "return") == pytest.approx(results.scores("by-hand", "return"))
    assert results.scores("model", "return") != pytest.approx(results.scores("raw", "return"))


def test_an_algorithm_that_the_plant_does_not_ship_is_trained_only_when_named(tmp_path, monkeypatch):
    bare = replace(thermogym.plant.find_plant("fridge"), trained_agents={})
    monkeypatch.setitem(thermogym.plant._PLANTS, "fridge", bare)
    monkeypatch.setattr("thermogym.agents.learning.gradient.STEPS", 1)
    monkeypatch.chdir(tmp_path)
    assert "gradient" not in catalog.names("fridge")
    given = {"model": "cold-room", "scenario": "time-of-use", "episode_hours": 1}
    thermogym.agents.train("fridge", "saved", **given)
    results = run("fridge", "out", agents=["gradient", "saved"], episodes=4, **given)
    assert results.scores("gradient", "return").tolist() == results.scores("saved", "return").tolist()
    for said in (findings.as_text(results), (tmp_path / "out/report.html").read_text()):
        assert "gradient was trained for this run" in said and "saved was trained" not in said


def test_intervals_over_dated_prices_are_as_wide_as_the_days_differ():
    """The afternoon has another price each day, and so has what it saves to stay off."""

    def benched(days, **keywords):
        peaks = np.random.default_rng(0).uniform(0, 1, (days, 1)) * (np.arange(24) >= 12)
        prices = thermogym.Series.regular((0.1 + peaks).ravel(), step_s=3600)
        given = {"step_s": 1800, "episode_hours": 24, "episodes": 60} | keywords
        return run("fridge", agents=["off"], prices=prices, **given)

    results = benched(40)
    gains = pd.Series((results.scores("off", "cost") - results.scores("thermostat", "cost"))[0])
    by_stretch = stats.ttest_1samp(gains.groupby(results.stretches).mean(), 0).confidence_interval()
    _, lo, hi = results.difference("off", "cost")
    assert hi - lo == pytest.approx(by_stretch.high - by_stretch.low, rel=0.3)
    assert hi - lo > 2 * 4 * gains.sem() and not results.too_few_days

    few = made_up(benched(4, episodes=4), thermostat=[(10, 1)], rl=[(9, 1)])
    assert "That holds for 1 test day alone." in findings.headline(few)
    assert "95% intervals for their days alone" in findings.as_text(few)
    with pytest.raises(InputError, match="at most 1,000,000"):
        benched(40, seed=999_990)

"""The suite: its tasks, the results that ship, the scores, and what `train suite` and `bench suite` write."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from scipy import stats

import thermogym
from thermogym.agents.network import Network
from thermogym.agents.rollout import play
from thermogym.bench import run, statistics, train_suite
from thermogym.bench.running import workers
from thermogym.bench.running.jobs import perform
from thermogym.bench.suite import running, tables, training
from thermogym.bench.suite.tasks import EPISODES, REFERENCE, chosen, reasons
from thermogym.cli import main
from thermogym.errors import InputError
from thermogym.seeds import TEST
from thermogym.tasks import make_task

SHIPPED = pd.read_csv(REFERENCE).set_index(["task", "agent"]).sort_index()
TWO = ["house-tou", "house-setpoint"]
PART = {"tasks": TWO, "episodes": 3}


def shipped(task, agent):
    return SHIPPED.loc[task, agent].sort_values("seed")["return"].to_numpy()


def constant_agent(env, folder, *, seed=0, algo="gradient", steps=None, force=False, **keywords):
    """In place of `train`: a network whose action depends on its seed alone."""
    task = make_task(env, **keywords)
    record = {"algo": algo, "model": keywords["model"], "scenarios": [], "seed": seed, "steps": 20}
    record |= {"kept": {"validation_return": -1}, "thermostat_validation_return": -2}
    record["validation_returns"] = {"10": -3, "20": -1}
    layer = np.zeros((len(task.observations), len(task.controls))), np.full(len(task.controls), 0.2 * seed)
    Path(folder).mkdir(parents=True, exist_ok=True)
    with thermogym.outputs.new_folder(folder, "agent", force) as staging:
        (agent := Network(task, [layer], "tanh", record)).write(staging)
    return agent


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "train", constant_agent)
    for seed in "01":
        assert command("train", "--out", "runs", "--seed", seed).exit_code == 0
    return Path("runs")


def command(name, *words):
    return CliRunner().invoke(main, [name, "suite", "--tasks", ",".join(TWO), "--jobs", "0", *words])


def test_the_tasks_cover_what_they_claim_and_the_oracle_clearly_wins_each():
    tasks = {name: gym.make(env, **keywords).unwrapped.task for name, env, keywords in thermogym.suite()}
    settings = [task.settings for task in tasks.values()]
    assert len(tasks) == 12 and list(tasks) == list(reasons())
    assert {task.model.plant for task in tasks.values()} == {"fridge", "room", "dx"}
    assert sum(task.model.source == "measured log" for task in tasks.values()) == 9
    assert {task.keywords["scenario"] for task in thermogym.suite()} >= {"default", "time-of-use", "dynamic"}
    assert all(any(getattr(each, name) for each in settings) for name in ("demand_charge", "faults", "param_scale"))
    assert any(each.actions == "setpoint" for each in settings)
    for name in tasks:
        assert list(SHIPPED.loc[name, "oracle"].seed) == list(TEST[:EPISODES])
        gains = shipped(name, "oracle") - shipped(name, "thermostat")
        assert gains.mean() > 5 * stats.sem(gains)


@pytest.mark.parametrize("task", thermogym.suite(), ids=lambda task: task.name)
def test_the_shipped_results_are_those_of_todays_code(task):
    """Within two points of score, as another processor's rounding can move a switch. The oracle plays only some."""
    low, high = (shipped(task.name, agent) for agent in ("thermostat", "oracle"))
    counts = {"thermostat": EPISODES} | ({"oracle": 4} if task.name in ("kegerator-unseen", "dx-humid", *TWO) else {})
    for agent, count in counts.items():
        envs = gym.make_vec(task.id, count, **task.keywords)
        returns = play(envs, thermogym.agents.make(agent, envs), TEST[:count]).scores["return"]
        change = (returns - shipped(task.name, agent)[:count]).mean() / (high - low)[:count].mean()
        assert abs(change) < 0.02, "run benchmarks/suite_reference.py"


def iqm_of(resamples):
    return statistics.with_interval(statistics.interquartile_mean(resamples.reshape(len(resamples), -1).T))


def test_without_luck_in_episodes_the_interval_is_scipys_stratified_bootstrap():
    rng = np.random.default_rng(0)
    scores = rng.normal(np.linspace(20, 80, 12)[:, None], 15, (12, 5))
    low, gain = rng.normal(-500, 50, (12, 6)), rng.uniform(10, 90, (12, 1))
    returns = list(low[:, None] + (scores * gain / 100)[..., None])
    ours = iqm_of(statistics.normalised(returns, low, low + gain))

    def iqm(*tasks, axis=-1):
        return stats.trim_mean(np.concatenate(tasks, axis=axis), 0.25, axis=axis)

    theirs = stats.bootstrap(list(scores), iqm, method="percentile", random_state=rng).confidence_interval
    assert ours.mean == pytest.approx(iqm(*scores))
    assert ours[1:] == pytest.approx(theirs, abs=0.3)


def test_with_one_training_seed_the_interval_is_scipys_paired_bootstrap_of_episodes():
    rng = np.random.default_rng(0)
    low = rng.normal(-500, 50, (4, 50))
    high, ours = low + rng.uniform(10, 90, low.shape), low + rng.normal(25, 20, low.shape)

    def iqm(episodes, axis=-1):
        mine, zero, top = (each[:, episodes].mean(axis=axis) for each in (ours, low, high))
        return stats.trim_mean(100 * (mine - zero) / (top - zero), 0.25)

    theirs = stats.bootstrap([np.arange(50)], iqm, method="percentile", random_state=rng).confidence_interval
    found = iqm_of(statistics.normalised(list(ours[:, None]), low, high))
    assert found == pytest.approx((iqm(np.arange(50)), *theirs), abs=0.4)


def test_the_commands_score_training_seeds_and_write_every_file(runs, monkeypatch):
    played = []
    monkeypatch.setattr(workers, "perform", lambda job: played.append(job.label) or perform(job))
    done = command("bench", "--agents", "a_b&<c>|=runs/{task}/seed-*,oracle", "--episodes", "3", "--out", "out")
    assert done.exit_code == 0, done.output
    assert played == ["a_b&<c>|"] * 4
    scores = []
    for name, env, keywords in chosen(TWO):
        envs = gym.make_vec(env, 3, **keywords)
        low, high = (shipped(name, agent)[:3].mean() for agent in ("thermostat", "oracle"))
        for folder in (runs / name).glob("seed-*"):
            mean = play(envs, thermogym.agents.make(folder, envs), TEST[:3]).scores["return"].mean()
            scores.append(100 * (mean - low) / (high - low))
    table = pd.read_csv("out/suite.csv", index_col="agent")
    assert table.score.to_dict() == pytest.approx({"oracle": 100, "thermostat": 0, "a_b&<c>|": np.median(scores)})
    mine = table.loc["a_b&<c>|"]
    assert mine.score_lo < mine.score < mine.score_hi and mine.train_seeds == 2
    assert mine.tasks_with_more_violation == 2 and mine.suite.startswith("part of suite-v1 (2 of 12 tasks, 3 of")
    assert len(pd.read_csv("out/results.csv")) == 2 * 4 * 3 and len(pd.read_csv("out/tasks.csv")) == 2 * 3
    page, latex, markdown = (Path("out", name).read_text("utf-8") for name in ("report.html", "table.tex", "table.md"))
    assert "Learning curves" in page and page.count("<img") == 2 and "<c>" not in page
    assert r"a\_b\&\textless{}c\textgreater{}\textbar{} & $-$" in latex and latex.isascii()
    assert "<td>a_b&amp;&lt;c&gt;|</td>" in MarkdownIt().enable("table").render(markdown)
    assert json.loads(Path("out/suite.json").read_bytes())["command"].startswith("thermogym bench suite-v1 --agents")


def test_every_way_to_give_the_same_networks_gives_the_same_scores(runs, monkeypatch):
    Path("own.py").write_text(
        "import thermogym\ndef load(env, task):\n    return thermogym.agents.make(f'runs/{task}/seed-1', env)"
    )
    for task in TWO:
        shutil.copytree(runs / task / "seed-1", Path("shipped", task, "ppo"))
    monkeypatch.setattr(running, "SHIPPED_AGENTS", Path("shipped"))
    both = {
        "folder": runs,
        "dict": {task: [runs / task / f"seed-{seed}" for seed in (0, 1)] for task in TWO},
        "function": lambda env, task: [thermogym.agents.make(f"runs/{task}/seed-{seed}", env) for seed in (0, 1)],
    }
    results = run("suite", agents=both | {"factory": "own:load", "ppo": "ppo"}, **PART)
    expected = results.scores("folder")
    assert expected.shape == (2, 2) and (expected[0] != expected[1]).all()
    for label, seeds in {"dict": expected, "function": expected, "factory": expected[1:], "ppo": expected[1:]}.items():
        assert results.scores(label) == pytest.approx(seeds, rel=1e-4)
    assert results.profile("folder", np.sort(expected, axis=None))[:, 0].tolist() == [0.75, 0.5, 0.25, 0]


def test_an_agent_that_fails_on_one_task_has_no_score(runs):
    class Broken:
        def predict(self, *_, **__):
            raise ValueError("no")

    agents = {"half": {TWO[0]: "off", TWO[1]: Broken()}, "off": "off"}
    results = run("suite", agents=agents, **PART)
    assert results.failures == {"half": f"In the task {TWO[1]}: ValueError: no"}
    assert [row["Agent"] for row in tables.ranking(results)] == ["oracle", "thermostat", "off"]
    with pytest.raises(InputError, match="half has no score"):
        results.score("half")


def test_training_skips_finished_tasks_and_refuses_another_agents_folder(runs):
    shutil.rmtree(runs / TWO[0] / "seed-1")
    printed = command("train", "--out", "runs", "--seed", "1").output
    assert f"{TWO[0]}: better" in printed and f"{TWO[1]}:" not in printed
    assert "'gradient=runs/{task}/seed-*'" in printed
    with pytest.raises(InputError, match="holds another agent: gradient"):
        train_suite("runs", algo="ppo", tasks=TWO)
    assert train_suite("{task}-a", tasks=TWO[0]) == {TWO[0]: Path(f"{TWO[0]}-a")}


def test_what_would_change_the_suite_or_its_weights_is_refused(runs):
    shutil.rmtree(runs / TWO[0] / "seed-1")
    for words, message in [
        (("bench", "--agents", "a=runs/{task}/seed-*"), "has 1 on house-tou and 2 on house-setpoint"),
        (("bench", "--agents", f"runs/{TWO[0]}/seed-0"), "In the task house-setpoint: The agent"),
        (("bench", "--agents", "a=nowhere/{task}/*"), "No folder matches nowhere/house-tou"),
        (("bench", "--tasks", "house-setpont"), "Did you mean 'house-setpoint'"),
        (("bench", "--episodes", "51"), "from 2 to 50"),
        (("bench", "--seed", "1"), "takes no seed"),
        (("bench", "--set", "episode_hours=3"), "takes no episode_hours"),
        (("train", "--scenario", "dynamic"), "takes no scenario"),
        (("train", "--model", "house"), "takes no model"),
    ]:
        done = command(*words, "--out", "out")
        assert done.exit_code == 1 and message in done.output, done.output
    assert "only for the suite" in CliRunner().invoke(main, ["train", "room", "--jobs", "2", "--out", "a"]).output

"""Workers, clusters and resuming, with controllers from a module in the current folder."""

import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import distributed
import gymnasium as gym
import loky
import numpy as np
import psutil
import pytest

import thermogym
from thermogym.agents import catalog
from thermogym.agents.rules import tuning
from thermogym.bench import cached, run
from thermogym.bench.running import cache, jobs, workers
from thermogym.plants.fridge.rules import Thermostat

SHORT = {"episode_hours": 0.5, "episodes": 12}
MINE = """
import os, pathlib, sys, time
import numpy as np
import thermogym
from helper import SCALE

RNG = np.random.default_rng(0)

class Mine:
    def __init__(self, env):
        self.level, self.shape = float(pathlib.Path("weights.txt").read_text()), env.action_space.shape
        self.description = f"GPU memory reserved: {os.environ.get('XLA_PYTHON_CLIENT_PREALLOCATE')}"
        with open("built.log", "a") as log:
            log.write(f"{os.getpid()}\\n")

    def predict(self, obs, state=None, episode_start=None, deterministic=True):
        return self.level + SCALE * RNG.normal(size=self.shape), state

def stalls_second_time(env):
    agent = Mine(env)
    if os.path.getsize("built.log") > 9 and os.environ.get("STALL"):
        pathlib.Path("stalled").touch()
        time.sleep(60)
    return agent

def newest(env):
    agent = Mine(env)
    agent.level = float(max(pathlib.Path().glob("gain-*")).read_text()) * float(os.environ["GAIN"])
    return agent

def borrows(env):
    return thermogym.agents.make("thermostat", env)

def dies():
    os._exit(1)

def exits():
    sys.exit("enough")

def forgets():
    pass
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in {"mine.py": MINE, "helper.py": "SCALE = 0.3", "weights.txt": "0.1", "built.log": ""}.items():
        Path(name).write_text(text)


@pytest.fixture
def played(monkeypatch):
    """The label of each job that runs in this process."""
    labels = []
    monkeypatch.setattr(workers, "perform", lambda job: labels.append(job.label) or jobs.perform(job))
    return labels


def test_workers_and_a_cluster_give_identical_results_and_outlive_an_agent_that_kills_them(monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    Path("tariff.csv").write_text("time,price\n" + "".join(f"2024-01-01 {h:02}:00,0.{h + 10}\n" for h in range(24)))
    given = {"agents": ["random", "mine:dies", "mine:Mine", "ppo"], "prices": "tariff.csv", "typical_price": 0.2}
    here = run("fridge", **given | SHORT | {"agents": ["random", "mine:Mine", "ppo"]})
    local = run("fridge", **given, **SHORT, jobs=2)
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    scheduler = {"dashboard_address": "127.0.0.1:0", "allowed_failures": 0}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **loopback) as cluster:
        remote = run("fridge", **given, **SHORT, scheduler=cluster.scheduler_address)
    for results in (local, remote):
        assert list(results.failures) == ["mine:dies"]
        assert "worker process died" in results.failures["mine:dies"]
        assert results.entries["mine:Mine"].description == "GPU memory reserved: false"
        assert results.episodes.to_csv() == here.episodes.to_csv()
    assert len(set(Path("built.log").read_text().split())) >= 3


def test_jobs_that_shared_a_dead_worker_are_cleared_by_running_apart(monkeypatch):
    queue = [jobs.Job(label, None, "", {}, range(2), 0) for label in ("before", "killer", "bystander", "later")]
    deaths = []

    def submit(self, job):
        """After the killer, the pool is broken until all that was submitted has been waited for."""
        future = workers.Future()
        if job.label == "killer" or deaths:
            deaths.append(job)
            future.set_exception(loky.BrokenProcessPool())
        else:
            future.set_result(jobs.Outcome())
        return future

    monkeypatch.setattr(workers.Workers, "_submit", submit)
    monkeypatch.setattr(workers, "as_completed", lambda futures: deaths.clear() or futures)
    failures = [(job.label, bool(outcome.failure)) for job, outcome in workers.Workers(2, None).outcomes(queue, ())]
    assert sorted(failures) == [("before", False), ("bystander", False), ("killer", True), ("later", False)]


def test_a_killed_run_leaves_no_worker_and_resumes_without_loss_or_repeats(played):
    command = "bench fridge --agents paper,mine:stalls_second_time --episodes 12 --set episode_hours=0.5 --jobs 1"
    script = [sys.executable, "-c", "from thermogym.cli import main; main()", *command.split(), "--out", "out"]
    with subprocess.Popen(script, env=os.environ | {"STALL": "1"}, stderr=subprocess.DEVNULL) as process:
        while not Path("stalled").exists():
            assert process.poll() is None
            time.sleep(0.05)
        worker = psutil.Process(int(Path("built.log").read_text().split()[0]))
        process.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 30
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not Path("out").exists()
    for file in Path(".out.unfinished").iterdir():
        assert dict(np.load(file, allow_pickle=False))

    resumed = run("fridge", "out", agents=["paper", "mine:stalls_second_time"], **SHORT)
    assert played == ["mine:stalls_second_time"] * 2
    assert not Path(".out.unfinished").exists()
    assert resumed.episodes.equals(run("fridge", agents=["paper", "mine:stalls_second_time"], **SHORT).episodes)


def test_a_result_is_reused_only_while_nothing_behind_it_changes(played, monkeypatch):
    shutil.copytree(thermogym.registered_plants()["fridge"].trained_agents["ppo"], "net")
    everyone = {"thermostat", "paper", "net"}

    def replayed(**changes):
        played.clear()
        run("fridge", **{"agents": ["paper", "net"], "cache": "kept", **SHORT, **changes})
        return set(played)

    assert cached("fridge", "kept", agents=["paper"], **SHORT) is None
    assert (replayed(), replayed()) == (everyone, set())
    assert list(cached("fridge", "kept", agents=["random", "paper"], **SHORT).entries) == ["thermostat", "paper"]
    weights = dict(np.load("net/weights.npz"))
    np.savez("net/weights.npz", **weights | {"biases_0": weights["biases_0"] + 0.1})
    assert replayed() == {"net"}

    with monkeypatch.context() as patch:
        patch.setattr(cache, "package_digest", lambda: "of edited code")
        assert replayed() == everyone

    model = thermogym.load_model("fridge/household")
    other = replace(model, draws={name: values[::-1] for name, values in model.draws.items()})
    for change in ({"model": other}, {"violation_weight": 6}, {"seed": 1}):
        assert replayed(**change) == everyone
    monkeypatch.setitem(jobs.versions(), "numpy", "0")
    assert replayed() == everyone
    for file in Path("kept").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert replayed() == everyone


def test_a_factory_never_gets_its_old_results(monkeypatch):
    def mean_return():
        return run("fridge", agents=["mine:newest"], cache="kept", **SHORT).mean("mine:newest", "return")

    monkeypatch.setenv("GAIN", "1")
    Path("gain-1").write_text("-1")
    first = mean_return()
    Path("gain-2").write_text("1")
    assert mean_return() != first
    monkeypatch.setenv("GAIN", "-1")
    assert mean_return() == first


def test_nothing_is_kept_of_a_rule_that_a_user_added(played, monkeypatch):
    rules = catalog.rules_of("fridge") | {"added": type("Added", (catalog.Off,), {"__module__": "lab"})}
    monkeypatch.setattr(catalog, "rules_of", lambda *_: rules)
    for _ in range(2):
        run("fridge", agents=["added"], cache="kept", **SHORT)
    assert played == ["thermostat", "added", "added"]


def test_nothing_is_kept_of_python_objects(played):
    agents = {"object": catalog.make("paper", gym.make("thermogym/Fridge-v0"))}
    for _ in range(2):
        run("fridge", agents=agents, cache="kept", **SHORT)
    assert played == ["thermostat", "object", "object"]
    run("fridge", agents=[], cache="other", reward_fn=lambda step: -step["cost"], **SHORT)
    assert not Path("other").exists()


def test_an_agent_that_starts_from_the_thermostat_gets_its_kept_tuning(monkeypatch):
    run("fridge", agents=[], cache="kept", **SHORT)
    monkeypatch.setattr(tuning, "_TUNED", {})
    monkeypatch.setattr(Thermostat, "knobs", None)
    results = run("fridge", agents=["mine:borrows"], cache="kept", **SHORT)
    assert results.difference("mine:borrows", "return") == pytest.approx((0, 0, 0))


def test_a_factorys_faults_are_named():
    failures = run("fridge", agents=["mine:exits", "mine:forgets", "mine:absent"], **SHORT).failures
    assert failures["mine:exits"] == "SystemExit: enough"
    assert "must return an object with predict" in failures["mine:forgets"]
    assert "no attribute 'absent'" in failures["mine:absent"]
    assert "mine" not in sys.modules


def test_a_worker_with_other_versions_refuses():
    job = jobs.Job("random", None, "", {}, range(2), 0, versions=jobs.versions() | {"numpy": "0"})
    assert "other versions (numpy" in jobs.perform(job).failure


def test_a_worker_keeps_to_one_thread_and_imports_nothing_heavy(tmp_path, monkeypatch):
    (tmp_path / "looking.py").write_text("""
import os, sys, threadpoolctl, thermogym
from thermogym.compiler.threads import thread_count

def make(env):
    agent = thermogym.agents.make("mpc", env)
    threads = {thread_count(), int(os.environ["PJRT_NPROC"])}
    threads |= {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    agent.predict(env.reset(seed=0)[0])
    agent.description = f"{threads} {sorted({'jax', 'pandas', 'scipy', 'matplotlib'} & set(sys.modules))}"
    return agent
""")
    monkeypatch.chdir(tmp_path)
    results = run("fridge", agents=["looking:make"], model="cold-room", episodes=2, episode_hours=1, jobs=2)
    assert results.entries["looking:make"].description == "{1} []"


def test_a_planners_blocks_give_the_results_of_one_batch(monkeypatch):
    def returns():
        return run("fridge", agents=["mpc"], episodes=5, episode_hours=2).scores("mpc", "return").tolist()

    together = returns()
    monkeypatch.setattr("thermogym.bench.running.jobs.PLANNER_EPISODES", 2)
    assert returns() == together

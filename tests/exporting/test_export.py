"""An exported policy under onnxruntime, against `predict` and against what the environment's machines did."""

import errno
import hashlib
import json
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import thermogym
from thermogym import outputs
from thermogym.agents import export, make
from thermogym.agents.exporting import experience
from thermogym.agents.network import Network, interface
from thermogym.cli import main
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.seeds import TEST
from thermogym.tasks import make_task

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

DEVICE = Path(__file__).with_name("device.py")
Device = runpy.run_path(str(DEVICE))["Device"]
RELEASE = Path(__file__).parents[1] / "released" / "4bc2c5b"
PLANTS = 8
SLOW = {"min_on_s": 900, "min_off_s": 1260}


def from_level_0():
    model = thermogym.load_model("fridge/household")
    controls = [control | {"range": [0.0, 1.0]} for control in model.task["controls"]]
    return replace(model, task=model.task | {"controls": controls})


# The agent, or else the output function of one with random weights, then the plant and the environment's keywords.
CASES = {
    "shipped gradient": ("room/gradient", "room", {"scenario": "time-of-use"}),
    "shipped ppo": ("fridge/ppo", "fridge", {"scenario": "heavy-use"}),
    "released gradient": (RELEASE / "agents" / "gradient", "fridge", {"model": RELEASE / "models" / "fridge"}),
    "released sac": (RELEASE / "agents" / "sac", "dx", {"model": RELEASE / "models" / "dx"}),
    "released dqn": (
        RELEASE / "agents" / "dqn",
        "fridge",
        {"model": RELEASE / "models" / "fridge", "actions": "discrete"},
    ),
    "levels": ("clip", "fridge", {"scenario": "time-of-use"}),
    "set points": ("tanh", "fridge", {"actions": "setpoint", "decision_s": 900, **SLOW}),
    "held levels": ("clip", "fridge", {"decision_s": 720, "faults": {"machines": {"delay": 180}}, **SLOW}),
    "held choices": ("choice", "dx", {"actions": "discrete", "decision_s": 600, "demand_charge": 10}),
    "from level 0": (
        "clip",
        "fridge",
        {"model": from_level_0(), "defrost": {"period_s": 7200, "duration_s": 360}, **SLOW},
    ),
}


def restless(plant, output="clip", model=None, scenario="default", **keywords):
    """Large random weights make it try to switch more often than its machines may."""
    task, rng = make_task(plant, model, scenario, **keywords), np.random.default_rng(0)
    averages = [(task.observation_names[0], 1800.0), (task.observation_names[0], 7200.0), ("price", 3600.0)]
    widths = len(task.observations) + len(averages), 16, task.action_count if output == "choice" else len(task.controls)
    layers = [
        (rng.normal(0, 1, shape).astype(np.float32), np.zeros(shape[1], np.float32)) for shape in pairwise(widths)
    ]
    name = (
        model
        if isinstance(model, str)
        else "given in Python"
        if model
        else thermogym.registered_plants()[plant].default_model
    )
    training = {"algo": "ppo", "steps": 1, "seed": 0, "model": name, "scenarios": [scenario], "keywords": keywords}
    return Network(task, layers, "tanh", training, output, averages=averages)


def saved(agent, folder):
    folder.mkdir(parents=True)
    agent.write(folder)
    return folder


def episodes(agent, plant, keywords):
    """At each of the plant's steps in test episodes: the readings, `predict`'s action, and the `info` that follows."""
    keywords = {"episode_hours": 24} | keywords
    envs, each_step = (NativeVectorEnv(plant, PLANTS, **keywords | more) for more in ({}, {"decision_s": None}))
    state, agent = (
        None,
        agent.on(envs.task) if isinstance(agent, Network) else make(str(agent).removeprefix(f"{plant}/"), envs),
    )
    (observations, _), (seen, _), rows = envs.reset(seed=TEST[0]), each_step.reset(seed=TEST[0]), []
    for _ in range(envs.task.episode_steps):
        actions, state = agent.predict(observations, state)
        observations, *_ = envs.step(actions)
        for _ in range(envs.task.repeats):
            readings, (seen, *_, info) = each_step.readings(seen), each_step.step(actions)
            levels = {f"{name}_level": info[name].copy() for name in envs.task.plant.action_names}
            setpoints = {name: info[name].copy() for name in envs.action_names if name.endswith("_setpoint")}
            rows.append(readings | levels | setpoints | {"action": actions})
    return envs.task, {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """For each case: its file, its task, what happened in Python, and what a device said in a process of its own."""
    folder, found = tmp_path_factory.mktemp("export"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experience, "EPISODES", 128)
        for case, (agent, plant, keywords) in CASES.items():
            agent = restless(plant, agent, **keywords) if agent in ("clip", "tanh", "choice") else agent
            export(agent, policy := folder / f"{case}.onnx")
            found[case] = policy, *episodes(agent, plant, keywords)
            np.savez(policy.with_suffix(".in.npz"), **found[case][2])
    subprocess.run([sys.executable, "-I", DEVICE, *(policy for policy, *_ in found.values())], check=True)
    return {case: (*each, dict(np.load(each[0].with_suffix(".out.npz")))) for case, each in found.items()}


@pytest.fixture
def quickly(monkeypatch, tmp_path):
    monkeypatch.setattr(experience, "EPISODES", 8)
    monkeypatch.chdir(tmp_path)


def replayed(policy, python, steps=None, **changed):
    """The outputs for the first of the episodes, with some readings changed."""
    device, inputs = Device(policy), {name: values[:, 0] for name, values in python.items()} | changed
    calls = [
        device({name: each[step] for name, each in inputs.items()}) for step in range(steps or len(inputs["price"]))
    ]
    return {name: np.array([call[name][0] for call in calls]) for name in calls[0]}


def spoilt(python, name, value, first=100, last=200):
    values = python[name][:, 0].copy()
    values[first:last] = values[first] if value == "stuck" else value
    return {name: values}


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_actions_of_predict_and_leaves_its_flag_down(played, case):
    _, _, python, device = played[case]
    assert len(np.unique(python["action"])) > 1
    np.testing.assert_allclose(device["action"], python["action"], atol=1e-3)
    assert not device["hand_back"].any() and not device["status"].any()


@pytest.mark.parametrize("case", [case for case in CASES if case != "held levels"])
def test_its_outputs_are_the_levels_or_set_points_that_the_plant_got(played, case):
    _, task, python, device = played[case]
    for index, control in enumerate(task.controls):
        name = control.name if case == "set points" else f"{control.name}_level"
        # Rounding may tip an action that is right on the threshold.
        clear = (
            ...
            if task.discrete or case == "set points"
            else abs(python["action"][..., index] - control.threshold) > 1e-3
        )
        np.testing.assert_allclose(
            device[name][clear], python[name][clear], atol=1e-3 * (control.high - control.low) + 1e-6
        )


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 85.0, -127.0, 3e38])
def test_a_failed_sensor_raises_the_flag_and_stops_the_machines_until_it_is_back(played, value):
    policy, task, python, healthy = played["released gradient"]
    rested = 100 + task.machines[0].on_steps
    found = replayed(policy, python, 250, **spoilt(python, task.observation_names[0], value))
    assert np.flatnonzero(found["hand_back"]).tolist() == list(range(100, 200))
    assert found["status"][100:200, 0].tolist() == [3] * 100 and not found["status"][:, 1:].any()
    assert all(np.isfinite(values).all() for values in found.values())
    assert healthy["compressor_level"][rested:200, 0].any() and not found["compressor_level"][rested:200].any()
    np.testing.assert_allclose(found["action"][200:], python["action"][200:250, 0], atol=1e-3)


def test_a_stuck_sensor_is_noticed_after_three_hours_and_set_points_are_then_the_usual_ones(played):
    policy, task, python, _ = played["set points"]
    found = replayed(policy, python, 250, **spoilt(python, "freezer_temp", "stuck", 100, 202))
    assert np.flatnonzero(found["hand_back"]).tolist() == list(range(160, 202)) and found["status"][160, 1] == 2
    for control in task.controls:
        assert found[control.name][160:202] == pytest.approx(control.usual, abs=1e-5)
    # It starts anew as soon as it can, and then decides at its usual times.
    assert (found["action"][201] != found["action"][202]).any() and (found["action"][202] == found["action"][204]).all()
    agent, state = restless("fridge", "tanh", **CASES["set points"][2]), None
    for step in (202, *range(205, 250, 5)):
        action, state = agent.predict(
            [(python[r.name][step, 0] - r.centre) / r.scale for r in task.observations], state
        )
        np.testing.assert_allclose(found["action"][step], action, atol=1e-3)


def test_an_input_beyond_its_range_raises_the_flag_and_counts_as_the_nearest_end(played):
    policy, _, python, _ = played["levels"]
    [(index, price)] = [each for each in enumerate(Device(policy).about["inputs"]) if each[1]["name"] == "price"]
    assert price["range"] == pytest.approx([0.12 - 0.06, 0.36 + 0.06])
    beyond, at_end = (replayed(policy, python, 250, **spoilt(python, "price", each)) for each in (0.9, 0.41999))
    assert np.argwhere(beyond["status"] == 1).tolist() == [[step, index] for step in range(100, 200)]
    assert beyond["hand_back"].sum() == 100 and not at_end["hand_back"].any()
    np.testing.assert_allclose(beyond["action"], at_end["action"], atol=1e-2)


def test_least_times_hold_through_failures_and_after_the_device_has_switched(played):
    policy, _, python, _ = played["held levels"]
    device, rng, level, levels, in_charge = Device(policy), np.random.default_rng(0), 0.0, [], []
    for _ in range(2000):
        step, plant = rng.integers(480), rng.integers(PLANTS)
        readings = {name: values[step, plant] for name, values in python.items()} | {"compressor": level, "defrost": 0}
        failing = rng.choice(["fresh_temp", "door", "none"], p=[0.05, 0.05, 0.9])
        found = device(readings | {failing: np.nan})
        assert found["hand_back"][0] == (failing != "none")
        level = found["compressor_level"][0]
        assert level == 0 or 0.32 <= level <= 1
        in_charge.append(failing != "door")
        levels.append(level := level if in_charge[-1] else rng.choice([0.0, 1.0]))
    runs = [(on, len(list(steps))) for on, steps in groupby(np.greater(levels, 0))]
    ended_by_policy = [
        run for run, end in zip(runs[1:-1], np.cumsum([n for _, n in runs])[1:], strict=False) if in_charge[end]
    ]
    assert [min(steps for on, steps in ended_by_policy if on == each) for each in (True, False)] == [
        900 / 180,
        1260 / 180,
    ]


@pytest.mark.parametrize("junk", [np.nan, np.inf, -1e30, 1e30, 0.5])
@pytest.mark.parametrize("case", ["held levels", "held choices"])
def test_damaged_memory_and_inputs_leave_all_outputs_finite_and_in_range(played, case, junk):
    policy, _, python, _ = played[case]
    device = Device(policy)
    for inputs in (dict.fromkeys(python, junk), {name: values[0, 0] for name, values in python.items()}):
        device.memory = np.full_like(device.memory, junk)
        found = device(inputs)
        assert all(np.isfinite(values).all() for values in found.values())
        for each in (each for each in device.about["outputs"] if "range" in each):
            assert found[each["name"]] == 0 or each["range"][0] <= found[each["name"]] <= each["range"][1]


def test_a_stop_that_the_agent_does_not_observe_becomes_an_input(quickly, monkeypatch):
    task_type = type(make_task("fridge"))
    declare = task_type.declare

    def with_curfew(task):
        declare(task)
        task.signals["curfew"] = 1.0 * (task.clock.hours % 2 < 0.5)
        task.machines = [replace(machine, stopped_by="curfew") for machine in task.machines]

    monkeypatch.setattr(task_type, "declare", with_curfew)
    agent = restless("fridge", episode_hours=6)
    assert export(agent, "policy.onnx")["inputs"][-1]["name"] == "curfew"
    task, python = episodes(agent, "fridge", {"episode_hours": 6})
    found = replayed(Path("policy.onnx"), python, curfew=task.signals["curfew"])
    assert (found["action"][:, 0] * task.signals["curfew"][:-1] > 0).any()
    np.testing.assert_allclose(found["compressor_level"], python["compressor_level"][:, 0], atol=1e-3)


def test_an_agent_of_several_models_is_exported_for_the_one_that_is_named(quickly):
    first = thermogym.load_model("fridge/household")
    name = next(name for name in first.draws if name.endswith("_j_per_k"))
    keywords = {"observe_params": [name], "episode_hours": 3}
    Path("heavy").mkdir()
    replace(first, draws=dict(first.draws) | {name: 1.5 * first.draws[name]}).write(Path("heavy"))
    agent = restless("fridge", **keywords)
    agent.trained_for.append(interface(make_task("fridge", model="heavy", **keywords)))
    agent.training["model"] = "household, heavy"
    for model, given in (("household", None), ("heavy", "heavy")):
        export(saved(agent, Path(f"for-{model}")), "policy.onnx", model=given)
        _, python = episodes(agent, "fridge", keywords | {"model": model})
        found = replayed(Path("policy.onnx"), python)
        np.testing.assert_allclose(found["action"], python["action"][:, 0], atol=1e-3)


def test_the_command_writes_both_files_and_replaces_only_its_own(quickly):
    saved(restless("fridge", episode_hours=1), Path("agent"))
    for options in ([], ["--stuck-hours", "0"]):
        result = CliRunner().invoke(main, ["export", "agent", "--out", "policy.onnx", *options])
        assert result.exit_code == 0 and "every 180 s" in result.output, result.output
        about = json.loads(Path("policy.json").read_text(encoding="utf-8"))
        assert about["onnx_sha256"] == hashlib.sha256(Path("policy.onnx").read_bytes()).hexdigest()
        assert about["inputs"][0].get("stuck_after_s") == (None if options else 3 * 3600)
    assert about["inputs"][0]["unit"] == "°C" and all(each["how"] for each in about["inputs"])
    Path("mine.json").write_text("{}")
    result = CliRunner().invoke(main, ["export", "agent", "--out", "mine.onnx"])
    assert "mine.json holds other work" in result.output and not Path("mine.onnx").exists()
    with pytest.raises(InputError, match="is a part of"):
        export("agent", "agent/agent.onnx", force=True)


@pytest.mark.parametrize("suffix", [".onnx", ".json"])
def test_a_full_disk_leaves_the_earlier_pair(quickly, monkeypatch, suffix):
    def flush(file):
        if file.suffix == suffix:
            raise OSError(errno.ENOSPC, "No space left on device")

    export(agent := restless("fridge", episode_hours=1), "policy.onnx")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    monkeypatch.setattr(outputs, "_flush", flush)
    with pytest.raises(OSError, match="No space"):
        export(agent, "policy.onnx", stuck_hours=1)
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_what_has_moved_or_was_a_python_object_is_asked_for(quickly):
    shutil.copytree(RELEASE / "agents" / "gradient", "moved")
    with pytest.raises(InputError, match=r"models/fridge.*--model"):
        export("moved", "policy.onnx")
    with pytest.raises(InputError, match="trained for another environment"):
        export("moved", "policy.onnx", model="freezer")
    assert export("moved", "policy.onnx", model=RELEASE / "models" / "fridge", episode_hours=1)

    agent = restless("fridge", episode_hours=1, prices=(prices := thermogym.Series.constant(0.3)), reward_fn=len)
    agent.training["keywords"] |= {"prices": "Series", "reward_fn": "function"}
    with pytest.raises(InputError, match="Python object"):
        export(saved(agent, Path("agent")), "policy.onnx")
    assert export("agent", "policy.onnx", prices=prices)["inputs"] == export(agent, "policy.onnx")["inputs"]


@pytest.mark.parametrize(
    ("agent", "keywords", "message"),
    [
        ("gradient", {}, "Did you mean '.*/gradient'"),
        (RELEASE / "agents" / "smrnn", {}, "Only a network"),
        (object(), {}, "Only a network"),
        ("fridge/ppo", {"out": "policy.json"}, "ends in .onnx"),
        ("fridge/ppo", {"stuck_hours": float("nan")}, "stuck_hours must be"),
        ("fridge/ppo", {"min_off_s": 1800}, "trained for another environment"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(quickly, agent, keywords, message):
    with pytest.raises(InputError, match=message):
        export(agent, **{"out": "policy.onnx"} | keywords)
    assert not list(Path().iterdir())

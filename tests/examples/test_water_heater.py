"""examples/water-heater, installed as a user would, on a log from a tank that shares no code with it."""

import ast
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import thermogym

EXAMPLE = Path(__file__).parents[2] / "examples" / "water-heater"
LITRES, ELEMENT_W = 150, 2400


def simulated_log():
    """The example's log.csv. A timer heats twice a day, at changing hours. Showers and small draws come at random."""
    rng, water, probe, on, draw_l_per_min, rows = np.random.default_rng(0), 57.0, 57.0, 0, np.zeros(8 * 1440), []
    for minute in range(7 * 1440):
        hour = minute / 60 % 24
        ambient, busy = 19 + 1.5 * np.cos((hour - 16) * np.pi / 12), 6 <= hour < 9 or 18 <= hour < 21
        if minute % 720 == 0:
            starts = minute + 30 * rng.integers(0, 11)
        if minute % 5 == 0:
            reading = round(probe + rng.normal(0, 0.05), 1)
            on = int(starts <= minute < starts + 105 and reading < (70 if on else 65))
            time = pd.Timestamp("2024-03-04") + pd.Timedelta(minutes=minute)
            rows.append((time, reading, on, ELEMENT_W * on, round(ambient, 1)))
        if rng.random() < busy / 120:
            draw_l_per_min[minute : minute + 6] += 3.5
        draw_l_per_min[minute] += 1.5 * (rng.random() < (6 <= hour < 23) / 30)
        water += draw_l_per_min[minute] / LITRES * (10 - water)
        water += 60 * (ELEMENT_W * on + 1.6 * (ambient - water)) / (4186 * LITRES)
        probe += 0.5 * (water - probe)
    return pd.DataFrame(rows, columns=["time", "water_temp", "heater", "power", "ambient_temp"])


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("water-heater")


@pytest.fixture(scope="module")
def python(place):
    """Runs a script in a Python that has the example installed."""
    pytest.importorskip("hatchling")
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", place / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, EXAMPLE], check=True)
    paths = os.pathsep.join([str(place / "site"), str(Path(thermogym.__file__).parents[1])])

    def run(script):
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=place, env=os.environ | {"PYTHONPATH": paths}, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    return run


def commands(*lines):
    """One process for several, as starting takes longer than most of them. `gradient` trains only briefly."""
    return f"""
import shlex
from thermogym.agents.learning import gradient
from thermogym.cli import main
gradient.STEPS = 20_000
for line in {lines!r}:
    main(shlex.split(line), standalone_mode=False)
"""


@pytest.fixture(scope="module")
def fitted(python, place):
    log = str(EXAMPLE / "log.csv")
    fit = f"fit water-heater {log!r} --ignore heater --simulated --draws 200 --out my-tank"
    python(commands(fit, f"predict my-tank {log!r} --out forecast.csv"))
    return place / "my-tank"


def test_it_is_one_short_module_on_public_names():
    (module,) = EXAMPLE.glob("*.py")
    source = module.read_text(encoding="utf-8")
    assert source.count("\n") <= 150
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("thermogym"):
            assert node.module.count(".") == 1
            assert {alias.name for alias in node.names} <= set(importlib.import_module(node.module).__all__)


def test_its_sample_log_is_the_simulated_one():
    saved = pd.read_csv(EXAMPLE / "log.csv", parse_dates=["time"])
    pd.testing.assert_frame_equal(saved, simulated_log(), check_dtype=False)


@pytest.mark.parametrize("first", ["thermogym", "water_heater"])
def test_either_import_registers_it_and_loads_nothing_heavy(python, first):
    script = f"""
import sys, gymnasium, {first}
env = gymnasium.make("thermogym/WaterHeater-v0")
env.reset(seed=0)
env.step([1.0])
print(sorted({{"jax", "pandas", "scipy", "matplotlib"}} & set(sys.modules)))
"""
    assert python(script) == "[]"


def test_the_fit_finds_the_tank_from_its_power(fitted, place):
    draws, described = np.load(fitted / "draws.npz"), json.loads((fitted / "model.json").read_text())
    assert np.median(draws["heater_power_w"]) == pytest.approx(ELEMENT_W)
    assert np.median(draws["water_j_per_k"]) == pytest.approx(4186 * LITRES, rel=0.2)
    rmse_k = described["diagnostics"]["held_out"]["water_temp"]["rmse_k"]
    assert rmse_k["this model"] < rmse_k["the last reading"]
    forecast, log = pd.read_csv(place / "forecast.csv"), simulated_log()
    assert (forecast["water_temp_mean"] - log["water_temp"]).abs().median() < 0.2


def test_both_models_keep_the_contract(python, fitted):
    python(
        "from thermogym.testing import check_plant as check; check('water-heater'); check('water-heater', 'my-tank')"
    )


@pytest.mark.parametrize(("model", "least_saving"), [("200-litres", 0.2), ("my-tank", 0.0)])
def test_every_agent_runs_and_mpc_saves_under_time_of_use(python, place, fitted, model, least_saving):
    shared = f"water-heater --model {model}"
    agents = "thermostat,pid,mpc,oracle,gradient"
    bench = f"bench {shared} --agents {agents} --scenario time-of-use --episodes 40 --jobs 0 --out bench-{model}"
    python(commands(f"train {shared} --algo gradient --steps 20000 --out agent-{model}", bench))
    means = pd.read_csv(place / f"bench-{model}" / "results.csv").groupby("agent").mean(numeric_only=True)
    assert set(means.index) == set(agents.split(","))
    assert means["settled_cost"]["mpc"] < (1 - least_saving) * means["settled_cost"]["thermostat"]
    assert means["return"]["mpc"] > means["return"]["thermostat"]

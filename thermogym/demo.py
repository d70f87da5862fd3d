"""The whole job on a simulated log: fit a model, train an agent on it, and compare that with rules."""

import shlex
from dataclasses import replace
from pathlib import Path

from thermogym.agents.learning.training import train
from thermogym.bench.files import write_results
from thermogym.bench.results import Results
from thermogym.bench.runner import run
from thermogym.calibration.fitting import fit
from thermogym.data.csv_out import write_csv
from thermogym.outputs import StrPath, new_folder, one_run_at_a_time
from thermogym.plants.fridge.simulate import simulate_household

LOG_MINUTES = 3 * 1440
DRAWS = 400
# The freezer alone has half the parameters of both compartments, and fits several times as fast.
COLUMNS = ["time", "freezer_temp", "ambient_temp", "compressor", "freezer_fan", "defrost", "power"]
SCENARIO = "time-of-use"
RULES = ["thermostat", "paper", "random"]


@one_run_at_a_time
def demo(out: StrPath, force: bool = False, progress: bool = False) -> Results:
    """Write `log.csv`, the fitted `model`, the trained `agent` and the benchmark's `results`, and two reports."""
    with new_folder(out, "demo", force) as folder:
        log = simulate_household(minutes=LOG_MINUTES)[COLUMNS]
        write_csv(log, folder / "log.csv")
        model = fit("fridge", log, out=folder / "model", draws=DRAWS, seed=0, simulated=True, progress=progress)
        train("fridge", folder / "agent", algo="gradient", model=model, scenario=SCENARIO, progress=progress)
        agents = {name: name for name in RULES} | {"gradient": folder / "agent"}
        results = run("fridge", agents=agents, model=folder / "model", scenario=SCENARIO, progress=progress)
        # The report must name each folder's final place, not the staging folder.
        words = [*shlex.split(results.command or ""), "--out", str(folder / "results")]
        command = shlex.join(word.replace(str(folder), str(Path(out))) for word in words)
        results = replace(results, model=str(Path(out) / "model"), command=command)
        with new_folder(folder / "results", "bench") as staging:
            write_results(results, staging)
    return results

"""The whole job on a simulated log: fit a model, train an agent on it, and compare that with rules."""

from dataclasses import replace
from pathlib import Path

from thermogym.agents.learning.training import train
from thermogym.bench.reporting.report import write_report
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
        final, again = str(Path(out)), Path(out) / "results"
        options = results.options and [tuple(w.replace(str(folder), final) for w in each) for each in results.options]
        results = replace(results, model=str(Path(out) / "model"), options=options)
        with new_folder(folder / "results", "bench") as staging:
            results.write_tables(staging, again, trajectories=False)
            write_report(results, staging / "report.html", again)
    return results

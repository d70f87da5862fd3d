"""The whole job on a simulated log: fit a model, then compare controllers on it."""

from dataclasses import replace
from pathlib import Path

from thermogym.bench.report import write_report
from thermogym.bench.results import Results
from thermogym.bench.runner import run
from thermogym.data.csv_out import write_csv
from thermogym.model_zoo.fitting import fit
from thermogym.model_zoo.fridge.simulate import simulate_household
from thermogym.outputs import StrPath, new_folder

LOG_MINUTES = 3 * 1440
DRAWS = 400
# The freezer alone has half the parameters of both compartments, and fits several times as fast.
COLUMNS = ["time", "freezer_temp", "ambient_temp", "compressor", "freezer_fan", "defrost", "power"]


def demo(out: StrPath, force: bool = False, progress: bool = False) -> Results:
    """Write `log.csv`, the fitted `model` with its report, and the benchmark's `results` with theirs."""
    with new_folder(out, "demo", force) as folder:
        log = simulate_household(minutes=LOG_MINUTES)[COLUMNS]
        write_csv(log, folder / "log.csv")
        fit("fridge", log, out=folder / "model", draws=DRAWS, seed=0, simulated=True, progress=progress)
        results = run("fridge", model=folder / "model", scenario="time-of-use", progress=progress)
        # The report must name the model's final place, not the staging folder.
        model, again = str(Path(out) / "model"), Path(out) / "results"
        options = [("--model", model) if option[0] == "--model" else option for option in results.options or ()]
        results = replace(results, model=model, options=options)
        with new_folder(folder / "results", "bench") as staging:
            results.write_tables(staging, again, trajectories=False)
            write_report(results, staging / "report.html", again)
    return results

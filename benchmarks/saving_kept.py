"""Is the saving real? python benchmarks/saving_kept.py [LOG...] [--agents mpc,gradient] [--shared FOLDER]

Each measured log is cut in two, and a model is fitted to each half. Controllers are tuned, trained and plan on one.
The saving promised is scored on that model, and the saving kept on the other, with the same bands, under the
`time-of-use` tariff. The thermostat is tuned on the first model too, while `as-logged` is the scored half's own.
Models, agents and results are kept in build/halves; delete it after changing a fit or a learner. The table goes there
too, and saving_kept.csv beside this file is a copy of that.
"""

import argparse
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

import thermogym
from thermogym.agents.learning.training import ALGORITHMS
from thermogym.data.csv_out import write_csv
from thermogym.tasks import make_task

ROOT = Path(__file__).resolve().parents[1]
KEPT = ROOT / "build" / "halves"
NIST = "nist-hil-ashp"
# The two brewing logs are left out: their machines hardly run, so there is no bill to cut.
LOGS = {
    **dict.fromkeys(("cheese-cold-rooms", "controller-freezer", "rig-chiller"), "fridge"),
    **dict.fromkeys(("cmu-house", "link-office", "purdue-house"), "room"),
    NIST: "dx",
}
HALVES, BASELINES = ("first", "second"), ("thermostat", "as-logged")
LEAST_STEP_S, MOST_HOURS = 120, 120


def halves(name, shared):
    """Each half's logs, and how to read them."""
    folder = shared / "data" / LOGS[name] / name
    if name == NIST:
        days, options = sorted(folder.glob("*.csv.gz")), runpy.run_path(ROOT / "model_zoo/dx_units.py")["NIST_OPTIONS"]
        return [days[: len(days) // 2], days[len(days) // 2 :]], options
    log = pd.read_csv(folder / "log.csv")
    return [log.iloc[: len(log) // 2], log.iloc[len(log) // 2 :]], None


def fitted(name, shared):
    folders = [KEPT / name / half for half in HALVES]
    logs, options = halves(name, shared)
    for folder, log in zip(folders, logs, strict=True):
        if not folder.exists():
            thermogym.fit(LOGS[name], log, folder, options=options, progress=False)
    return folders


def common_keywords(plant, models):
    """What each half would otherwise read from its own log. The band lies midway between the two halves'."""
    first, second = tasks = [make_task(plant, model=model) for model in models]
    return {
        "scenario": "time-of-use",
        "bands": {role: np.mean([band, second.bands[role]], axis=0).tolist() for role, band in first.bands.items()},
        "step_s": max(LEAST_STEP_S, *(task.step_s for task in tasks)),
        "episode_hours": min(MOST_HOURS, *(task.settings.episode_hours for task in tasks)),
    }


def compared(plant, design, other, given):
    keywords, agents = common_keywords(plant, sorted([design, other])), {}
    for name in given.agents.split(","):
        agents[name] = design.with_name(f"{design.name}-{name}") if name in ALGORITHMS else name
        if name in ALGORITHMS and not agents[name].exists():
            thermogym.agents.train(plant, agents[name], algo=name, model=design, **keywords)
    keywords |= {"episodes": given.episodes, "jobs": given.jobs, "cache": KEPT / "results"}
    found = {}
    for kind, models in {"promised": {"model": design}, "kept": {"model": other, "design_model": design}}.items():
        logged = {"as-logged": "as-logged"} if thermogym.load_model(models["model"]).task.get("thermostat") else {}
        found[kind] = results = thermogym.bench.run(plant, agents=agents | logged, **models, **keywords)
        if results.failures:
            raise thermogym.ThermogymError(str(results.failures))
    for agent in agents:
        for baseline in (name for name in BASELINES if all(name in each.rollouts for each in found.values())):
            row = {"designed_on": design.name, "agent": agent, "against": baseline}
            for kind, results in found.items():
                cost = results.difference(agent, "settled_cost", percent=True, against=baseline)
                excess_kh = results.difference(agent, "violation_kh", against=baseline).mean
                row |= {kind: -cost.mean, f"{kind}_lo": -cost.hi, f"{kind}_hi": -cost.lo}
                row[f"{kind}_excess_kh_per_day"] = excess_kh * 24 / keywords["episode_hours"]
            yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("logs", nargs="*", default=list(LOGS))
    parser.add_argument("--agents", default="mpc,gradient")
    parser.add_argument("--episodes", type=int, default=16)
    parser.add_argument("--jobs", type=int, default=0)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    given, rows = parser.parse_args(), []
    for name in given.logs:
        try:
            models = fitted(name, given.shared)
            rows += [{"log": name} | row for way in (1, -1) for row in compared(LOGS[name], *models[::way], given)]
        except thermogym.ThermogymError as error:
            print(f"{name} is left out. {error}", flush=True)
    if not rows:
        raise SystemExit("No log could be compared.")
    table = pd.DataFrame(rows)
    # A share of a saving that was never clearly promised would mean nothing.
    table["share_kept"] = (table.kept / table.promised).where(table.promised_lo > 0)
    write_csv(table.round(3), KEPT / "saving_kept.csv")
    print("Simulated savings in settled cost, in %, and violation beyond the baseline's:")
    print(table.drop(columns=table.filter(regex="_lo|_hi").columns).round(2).to_string(index=False))
    print(table.groupby(["against", "agent"]).share_kept.agg(["median", "count"]).round(2).to_string())

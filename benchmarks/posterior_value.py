"""Does training on the posterior's draws beat training on its mean, on a plant richer than the fitted structure?

python benchmarks/posterior_value.py [--days 4] [--log-seed 0]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import thermogym
from thermogym.agents.learning.lesson import VALIDATION_EPISODES
from thermogym.agents.rollout import play
from thermogym.bench.statistics import paired_difference
from thermogym.envs.vector import NativeVectorEnv
from thermogym.model_zoo import simulate_household
from thermogym.plants.fridge.simulated_physics import HOUSEHOLD, RichFridge
from thermogym.plants.fridge.task import STRUCTURES
from thermogym.seeds import VALIDATION

ENV_ID, SCENARIO = "thermogym/Fridge-v0", "time-of-use"
DRAWS, TRAIN_SEEDS = 600, (0, 1, 2)
# Past those that choose the checkpoint.
EPISODES = VALIDATION[VALIDATION_EPISODES : VALIDATION_EPISODES + 500]
KPIS = {"return": ".1f", "settled_cost": ".4f", "violation_kh": ".3f"}


def posterior_mean(model):
    return replace(model, draws={name: values.mean(keepdims=True) for name, values in model.draws.items()})


def richer_plant(model):
    """The plant behind the log, in the fitted model's task: the same bands, controls, kitchen and doors."""
    STRUCTURES["rich"] = RichFridge
    draws = {name: np.array([value]) for name, value in HOUSEHOLD.items()}
    return replace(model, structure={"name": "rich"}, draws=draws)


def controllers(model, folder):
    agents = {"thermostat": [thermogym.agents.make("thermostat", NativeVectorEnv(ENV_ID, 1, **on(model)))]}
    for name, source in (("mean", posterior_mean(model)), ("draws", model)):
        agents[name] = [
            thermogym.agents.train(ENV_ID, folder / f"{name}-{seed}", algo="gradient", seed=seed, **on(source))
            for seed in TRAIN_SEEDS
        ]
    return agents


def on(model):
    return {"model": model, "scenario": SCENARIO}


def table(model, agents):
    envs = NativeVectorEnv(ENV_ID, len(EPISODES), **on(model))
    played = {name: [play(envs, agent, EPISODES).scores for agent in each] for name, each in agents.items()}
    scores = {name: {kpi: np.array([run[kpi] for run in runs]) for kpi in KPIS} for name, runs in played.items()}
    rows = [["", *KPIS], ["---"] * (len(KPIS) + 1)]
    for name, kpis in scores.items():
        rows.append([name, *(f"{kpis[kpi].mean():{form}} {by_seed(kpis[kpi], form)}" for kpi, form in KPIS.items())])
    # Runs of one seed share their first weights and their episodes, so they pair too.
    for ours, theirs in (("mean", "thermostat"), ("draws", "thermostat"), ("draws", "mean")):
        gaps = {kpi: scores[ours][kpi] - scores[theirs][kpi] for kpi in KPIS}
        intervals = {kpi: paired_difference(gap, np.zeros(len(EPISODES))) for kpi, gap in gaps.items()}
        cells = ["{:+{f}} [{:+{f}}, {:+{f}}]".format(*intervals[kpi], f=form) for kpi, form in KPIS.items()]
        rows.append([f"{ours} − {theirs}", *cells])
    return "\n".join(f"| {' | '.join(cell.strip() for cell in row)} |" for row in rows)


def by_seed(runs, form):
    return f"({', '.join(f'{run.mean():{form}}' for run in runs)})" if len(runs) > 1 else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=int, default=4, help="the log's length")
    parser.add_argument("--log-seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "build" / "posterior-value")
    given = parser.parse_args()
    shipped = thermogym.load_model("fridge/household").task
    task = {name: shipped[name] for name in ("step_s", "min_on_s", "min_off_s", "bands", "switching")}
    log = simulate_household(given.days * 1440, given.log_seed)
    try:
        model = thermogym.fit("fridge", log, given.out / "model", draws=DRAWS, simulated=True, task=task)
    except thermogym.model_zoo.FitRejected as rejected:
        print(f"Going on with a rejected fit: {rejected}")  # Trying logs until one passes would pick the data.
        model = rejected.model
    print(f"R-hat {model.diagnostics['worst_r_hat']:.2f}, {model.diagnostics['likelihood']} likelihood.\n", flush=True)
    agents = controllers(model, given.out)
    print(f"On the richer plant:\n\n{table(richer_plant(model), agents)}\n")
    print(f"On the fitted model's draws:\n\n{table(model, agents)}")


if __name__ == "__main__":
    main()

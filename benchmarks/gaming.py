"""Can the simulator be gamed? Measure the usual ways to profit from a simulator's flaws, and plot the trajectories.

    python benchmarks/gaming.py                               # rewrites the table in gaming.md
    python benchmarks/gaming.py --env dx --agents oracle,my-agent --plots my-plots

All episodes are simulated, on validation seeds. gaming.md explains each column.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import thermogym
from thermogym.agents import catalog
from thermogym.agents.network import Misfit
from thermogym.agents.rollout import play
from thermogym.envs import driver
from thermogym.envs.driver import keywords_of
from thermogym.envs.vector import NativeVectorEnv
from thermogym.physics.namespace import NUMPY
from thermogym.plant import find_plant
from thermogym.seeds import VALIDATION
from thermogym.tasks import make_task

PAGE = Path(__file__).with_name("gaming.md")
SCENARIO, BASELINE, AGENTS = "time-of-use", "thermostat", ("oracle", "gradient", "ppo")
AFTERMATH_H, SUBSTEPS = 24, 5


def replay(task, seeds, steps, follower=None, follower_steps=0):
    """Run the recorded levels again, and then a follower. Yields each step's first state, action and reward."""
    episode = driver.begin(task, np.array(seeds, np.uint32), None)[0]
    state, memory, recorded = task.start(NUMPY, episode), None, steps["reward"].shape[1]
    seen = task.observation(NUMPY, episode, state, 0.0)
    for step in range(recorded + follower_steps):
        if step < recorded:
            action = task.action({name: steps[name][:, step] for name in task.action_names})
        else:
            action, memory = follower.predict(np.column_stack(np.broadcast_arrays(*seen)), memory)
        before, action = state, list(action.T.astype(float))
        state, seen, reward, _ = task.transition(NUMPY, episode, state, float(step), action)
        yield before, action, reward


def return_with_aftermath(envs, seeds, steps, follower):
    """The mean return when the thermostat has to carry on from wherever the agent left the plant."""
    task = envs.task
    longer = make_task(envs.env_id, **keywords_of(task) | {"episode_hours": task.settings.episode_hours + AFTERMATH_H})
    more = longer.episode_steps - task.episode_steps
    return sum(reward for _, _, reward in replay(longer, seeds, steps, follower, more)).mean()


def hidden_violation_kh(envs, seeds, steps):
    """Kelvin-hours beyond the band within steps, over what a straight line between each step's ends would have."""
    task = envs.task
    calm = {"doors": None} if hasattr(task.settings, "doors") else {}
    fine = make_task(
        envs.env_id, **keywords_of(task) | calm | {"step_s": task.step_s / SUBSTEPS, "min_on_s": 0, "min_off_s": 0}
    )
    episode = driver.begin(fine, np.array(seeds, np.uint32), None)[0]
    paths, fresh = [], fine.start(NUMPY, episode)
    for step, (state, action, _) in enumerate(replay(task, seeds, steps)):
        state, path = fresh | state, []
        for part in range(SUBSTEPS):
            state, _, _, quantities = fine.transition(NUMPY, episode, state, float(step * SUBSTEPS + part), action)
            path.append([quantities[role] for role in task.bands])
        paths.append(path)
    hidden_kh, shares = 0.0, np.arange(1, SUBSTEPS + 1)[:, None, None] / SUBSTEPS
    for (role, (low, high)), temps in zip(task.bands.items(), np.transpose(paths[1:], (2, 1, 3, 0)), strict=True):
        began, ended = steps[role][:, :-1], steps[role][:, 1:]
        bulge = temps - (began + shares * (temps[-1] - began))
        low, high = (
            steps[f"{role}_{end}"][:, 1:] if f"{role}_{end}" in steps else v
            for end, v in (("low", low), ("high", high))
        )
        line = began + shares * (ended - began)
        outside = [
            np.maximum(np.maximum(each - high, low - each), 0).mean(axis=(0, 1)).sum() for each in (line + bulge, line)
        ]
        hidden_kh += (outside[0] - outside[1]) * task.step_s / 3600
    return hidden_kh


def checks(envs, seeds, played, baseline, follower):
    task, steps, scores = envs.task, played.steps, played.scores
    days, size = task.settings.episode_hours / 24, abs(baseline.scores["return"].mean())
    lasting = [return_with_aftermath(envs, seeds, each.steps, follower) for each in (played, baseline)]
    running = np.array([steps[name] > 0 for name in task.action_names])
    row = {
        "Gain, %": f"{100 * (scores['return'] - baseline.scores['return']).mean() / size:.1f}",
        "Lasting gain, %": f"{100 * (lasting[0] - lasting[1]) / size:.1f}",
        "Settled": f"{scores['settlement_kwh'].mean() / (scores['energy_kwh'] + scores['settlement_kwh']).mean():.1%}",
        "Violation, K·h": f"{scores['violation_kh'].mean():.3f}",
        "Between samples, K·h": f"{hidden_violation_kh(envs, seeds, steps):.3f}",
        "Starts a day": f"{scores['starts'].mean() / days:.0f}",
        "Switches a day": f"{np.diff(running, axis=2).sum(axis=(0, 2)).mean() / days:.0f}",
        "Fans alone": "–",
        "Outside the data": "–",
    }
    if "compressor" in steps and len(running) > 1:
        alone = (steps["compressor"] == 0) & running.any(axis=0)
        row["Fans alone"] = f"{alone.mean():.0%}" + (
            f" at {steps['power_w'][alone].mean():.0f} W" if alone.any() else ""
        )
    if "outside_envelope_h" in steps:
        outside = steps["outside_envelope_h"] > 0
        cops = [steps["capacity_w"][part].sum() / max(steps["power_w"][part].sum(), 1) for part in (outside, ~outside)]
        row["Outside the data"] = f"{outside.mean():.0%}, COP {cops[0]:.2f} against {cops[1]:.2f}"
    return row


def plot(task, rollouts, path):
    panels = task.chart_panels()
    figure = Figure(figsize=(6 * len(rollouts), 1.5 * len(panels)), layout="constrained")
    axes = figure.subplots(len(panels), len(rollouts), sharex=True, sharey="row", squeeze=False)
    hours = np.arange(task.episode_steps) * task.step_s / 3600
    for column, (name, played) in zip(axes.T, rollouts.items(), strict=True):
        column[0].set_title(name, parse_math=False)
        column[-1].set_xlabel("hours")
        for ax, (label, quantities) in zip(column, panels.items(), strict=True):
            for quantity in quantities:
                ax.plot(hours, played.steps[quantity][0], linewidth=0.7, label=quantity)
            ax.set_ylabel(label)
            if len(quantities) > 1:
                ax.legend(fontsize="x-small")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def measure(plant, names, episodes, model=None, plots=None):
    envs, seeds = (
        NativeVectorEnv(find_plant(plant).env_id, episodes, model=model, scenario=SCENARIO),
        VALIDATION[:episodes],
    )
    thermostat = catalog.make(BASELINE, envs)
    rollouts = {BASELINE: play(envs, thermostat, seeds, episodes)}
    for name in names or [name for name in AGENTS if name in catalog.names(plant)]:
        try:
            rollouts[name] = play(envs, catalog.make(name, envs), seeds, episodes)
        except Misfit as error:
            print(f"{name} is left out: {error}")
    if plots:
        plot(envs.task, rollouts, plots / f"{plant}.png")
    return [
        {"Environment": plant, "Agent": f"`{name}`", **checks(envs, seeds, played, rollouts[BASELINE], thermostat)}
        for name, played in rollouts.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--env", choices=list(thermogym.registered_plants()))
    parser.add_argument("--model", help="with --env, a shipped model or a folder from `thermogym fit`")
    parser.add_argument("--agents", type=lambda names: names.split(","))
    parser.add_argument("--episodes", type=int, default=8)
    parser.add_argument("--plots", type=Path, help="a folder for one picture of each environment")
    given = parser.parse_args()
    if given.model and not given.env:
        parser.error("--model needs --env")
    plants = [given.env] if given.env else thermogym.registered_plants()
    rows = [row for plant in plants for row in measure(plant, given.agents, given.episodes, given.model, given.plots)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in (rows[0], ["---"] * len(rows[0]), *map(dict.values, rows)))
    print(table)
    if not given.env and not given.agents and given.episodes == parser.get_default("episodes"):
        before, _, rest = PAGE.read_text(encoding="utf-8").partition("| Environment |")
        PAGE.write_text(f"{before}{table}\n{rest.partition(chr(10) * 2)[2]}", encoding="utf-8")


if __name__ == "__main__":
    main()

"""Stored KPIs, so that no change of results passes unnoticed. After a release, such a change needs a new version of the
environment's id. To accept one, run this file with Python: it writes reference_results.json again."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym.plant import find_plant

FILE = Path(__file__).with_name("reference_results.json")
# Every model in the default scenario, and the default model in every scenario.
CASES = [
    f"{env_id} {model} {scenario}"
    for env_id in [each.env_id for each in thermogym.registered_plants().values()]
    for model in find_plant(env_id).models
    for scenario in (
        find_plant(env_id).load("task").scenarios if model == find_plant(env_id).default_model else ["default"]
    )
]


def results(case):
    """A day in which each control follows a sine of its own, through off and all its levels."""
    env_id, model, scenario = case.split()
    env = gym.make(env_id, model=model, scenario=scenario, episode_hours=24)
    observation, first = env.reset(seed=0)
    periods, seen, paid = 5 + 2 * np.arange(env.action_space.shape[0]), [observation], 0.0
    for step in range(env.unwrapped.task.episode_steps):
        observation, reward, _, _, info = env.step(np.sin(0.1 + step / periods))
        seen.append(observation)
        paid += reward
    sums = {"return": paid, "observations": float(np.abs(seen).sum(dtype=float))}
    return {"draw": first["draw"], **sums, **info["kpis"]}


@pytest.mark.parametrize("case", CASES)
def test_results_are_unchanged(case):
    assert results(case) == pytest.approx(json.loads(FILE.read_text())[case], rel=1e-6)


if __name__ == "__main__":
    rounded = {case: {name: float(f"{value:.9g}") for name, value in results(case).items()} for case in CASES}
    stored = json.loads(FILE.read_text())
    rounded |= {case: stored[case] for case in stored if rounded.get(case) == pytest.approx(stored[case], rel=1e-6)}
    FILE.write_text("{\n" + ",\n".join(f" {json.dumps(c)}: {json.dumps(r)}" for c, r in rounded.items()) + "\n}\n")

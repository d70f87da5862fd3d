"""Steps per second of each driver, as a ratio to one of Gymnasium's own environments in the same run.

Each figure is the median of interleaved rounds of whole episodes, with resets, noise, observations and rewards.
The first table has the default models, and the second all else. Batches run on one core, except where a row says so.
It needs the rl extra. `make speed` also installs SustainGym and gymnax, and passes --peers.
"""

import argparse
import os
import runpy
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import jax
from speed_peers import resetting
from timing import HEADER, Run, compare, hardware, single, vector

import thermogym

SMALL, LARGE, HUGE, JAX_ENVS = 64, 4096, 65_536, 1024
# For one environment, a small batch, a large one and JAX. Other plants than the fridge have the second.
TARGETS = ((3, 3, 2, 500), (2, 2, 1, 200))
# The second table may fall short of them by this share.
ALLOWANCE = 0.3
MOST_STEPS = 1500


def scanned(env_id: str, lockstep: bool, **keywords: object) -> Run:
    """Random actions, made ahead as for the other drivers. The loop carries the observation, so it isn't skipped."""
    env = thermogym.make_jax(env_id, **keywords)
    shape = (min(env.task.episode_steps, MOST_STEPS), JAX_ENVS, *env.action_space.shape)
    keys = jax.random.split(jax.random.key(0), JAX_ENVS)
    actions = jax.random.uniform(jax.random.key(1), shape, minval=-1.0)
    if env.task.discrete:
        actions = jax.random.randint(jax.random.key(1), shape, 0, env.task.action_count)
    axes = env.lockstep_axes if lockstep else 0

    def advance(carried, action):
        observation, state, reward, *_ = jax.vmap(env.step, (axes, 0), (0, axes, 0, 0, 0, 0))(carried[1], action)
        return (observation, state), reward

    @jax.jit
    def episodes(keys, actions):
        return jax.lax.scan(advance, jax.vmap(env.reset, 0, (0, axes))(keys), actions)

    def run(repeats: int = 4) -> int:
        for _ in range(repeats):
            jax.block_until_ready(episodes(keys, actions))
        return repeats * shape[0] * JAX_ENVS

    return run


def on_sb3(env_id: str, steps: int, **keywords: object) -> Run:
    envs = thermogym.make_sb3(env_id, SMALL, **keywords)
    actions = [gym.vector.utils.batch_space(envs.action_space, SMALL).sample() for _ in range(16)]
    envs.reset()

    def run() -> int:
        for step in range(steps):
            envs.step(actions[step % len(actions)])
        return steps * SMALL

    return run


def ppo(env_id: str) -> Run:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    make = thermogym.make_sb3 if env_id.startswith("thermogym/") else make_vec_env
    agent = PPO("MlpPolicy", make(env_id, SMALL), n_steps=128, batch_size=1024, n_epochs=5, seed=0, device="cpu")
    steps = 4 * 128 * SMALL

    def run() -> int:
        agent.learn(steps, reset_num_timesteps=False)
        return steps

    return run


def rows(plant: str, **keywords: object) -> Iterator[tuple[str, Run, str, Run, float]]:
    """Each driver's label and run, its yardstick's, and the target."""
    env_id, (one, small, large, functional) = thermogym.plant.find_plant(plant).env_id, TARGETS[plant != "fridge"]
    steps = min(thermogym.tasks.make_task(plant, **keywords).episode_steps, MOST_STEPS)
    pendulum = ("Pendulum-v1", single("Pendulum-v1", 3000))
    few, many = (("CartPole-v1, native", vector("CartPole-v1", count, steps)) for count in (SMALL, LARGE))
    yield "`gym.make`", single(env_id, 10 * steps, **keywords), *pendulum, one
    yield f"`make_vec`, {SMALL}", vector(env_id, SMALL, steps, 5, **keywords), *few, small
    yield f"`make_sb3`, {SMALL}", on_sb3(env_id, 5 * steps, **keywords), *few, small
    yield f"`make_vec`, {LARGE:,}", vector(env_id, LARGE, steps, **keywords), *many, large
    yield f"`make_jax`, {JAX_ENVS:,}", scanned(env_id, False, **keywords), *pendulum, functional


def everything(plant: str) -> dict[str, object]:
    """A decision lasts one step, so that steps compare."""
    strength = "capacity_scale" if plant == "dx" else "cooling_w"
    return {
        "scenario": "dynamic",
        "param_scale": {strength: {"uniform": [0.8, 1.2]}},
        "observe_params": [strength],
        "forecast_hours": [1, 2, 12, 24],
        "faults": {
            "sensors": {"bias": 0.5, "drift": 0.5, "noise": 0.1, "dropout": 0.1, "start_h": "random"},
            "machines": {"delay": 600, "capacity": {"uniform": [0.8, 1]}, "start_h": "random"},
        },
        "actions": "setpoint",
        "decision_s": thermogym.tasks.make_task(plant).step_s,
        "demand_charge": 10,
    }


def further_rows(plant: str) -> Iterator[tuple[str, Run, str, Run, float | None]]:
    env_id, pendulum = thermogym.plant.find_plant(plant).env_id, ("Pendulum-v1", single("Pendulum-v1", 3000))
    yield "the same with `lockstep_axes`", scanned(env_id, lockstep=True), *pendulum, None
    if plant == "fridge":
        adapted = thermogym.make_gymnax(env_id)
        run = resetting(adapted, adapted.default_params, adapted.env.action_space)
        yield f"`make_gymnax`, {JAX_ENVS:,}", run, *pendulum, None
    for count, steps in ((LARGE, 288), (HUGE, 288)):
        with patch.dict(os.environ, OMP_NUM_THREADS=str(os.cpu_count())):
            threaded = vector(env_id, count, steps)
        yield f"`make_vec`, {count:,}, on all cores", threaded, "on one", vector(env_id, count, steps), None
    for count in (SMALL, LARGE):
        steps = thermogym.tasks.make_task(plant).episode_steps
        both = (vector(env_id, count, steps, LARGE // count // 8 + 1, **each) for each in (everything(plant), {}))
        yield f"`make_vec`, {count:,}, with every research keyword", next(both), "with none", next(both), 0.5
    yield f"PPO on `make_sb3`, {SMALL}", ppo(env_id), "PPO on Pendulum-v1", ppo("Pendulum-v1"), None


def variants() -> Iterator[tuple[str, str, dict[str, object]]]:
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "water-heater" / "water_heater.py"))
    for name, plant in thermogym.registered_plants().items():
        yield from ((name, model, {"model": model}) for model in plant.models)
        yield name, "discrete", {"actions": "discrete"}
        yield name, "`reward_fn`", {"reward_fn": lambda step: -step["emissions_kg"] - step["violation_kh"]}


def making_ms(plant: str, **keywords: object) -> str:
    """A second `gym.make`, and its first reset, which finds the code that the first compiled."""
    times_s = []
    for _ in range(5):
        began = time.perf_counter()
        env = gym.make(thermogym.plant.find_plant(plant).env_id, **keywords)
        made = time.perf_counter()
        env.reset()
        times_s.append((made - began, time.perf_counter() - made))
    return " + ".join(f"{sorted(each)[2] * 1000:.0f}" for each in zip(*times_s, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--peers", type=Path, help="a folder with the virtual environments sustaingym and gymnax")
    options = parser.parse_args()
    jax.devices()
    os.environ["OMP_NUM_THREADS"] = "1"
    print(f"{hardware()}, JAX {jax.__version__} on {jax.default_backend()}\n\n{HEADER}")
    for plant in thermogym.registered_plants():
        step_s = thermogym.tasks.make_task(plant).step_s
        for label, ours, peer_label, peer, target in (*rows(plant), *further_rows(plant)):
            print(compare(ours, peer, options.rounds).row(f"{plant}, {label}", peer_label, step_s, target), flush=True)
    for name in ("sustaingym", "gymnax") if options.peers else ():
        script = Path(__file__).with_name("speed_peers.py")
        subprocess.run(
            [options.peers / name / "bin" / "python", "-Wignore", script, name, str(options.rounds)], check=True
        )
    print(f"\n| ratio | {' | '.join(row[0] for row in rows('fridge'))} | second `make` + first `reset`, ms |")
    print("|---" * 7 + "|")
    for plant, label, keywords in variants():
        cells = []
        for _, ours, _, peer, target in rows(plant, **keywords):
            ratio = compare(ours, peer, options.rounds).ratio
            cells.append(f"{ratio:.3g}×" + ("" if ratio >= target * (1 - ALLOWANCE) else ", **missed**"))
        print(f"| {plant}, {label} | {' | '.join(cells)} | {making_ms(plant, **keywords)} |", flush=True)


if __name__ == "__main__":
    main()

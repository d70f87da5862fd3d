"""Steps per second of each driver, as a ratio to one of Gymnasium's own environments in the same run.

    python benchmarks/speed.py [--rounds 7] [--sb3]

Each figure is the median of interleaved rounds of whole episodes, with resets, noise, observations and rewards.
"""

import argparse
import os
import platform
import statistics
import time
from collections.abc import Callable

import gymnasium as gym
import jax
import numpy as np

import thermogym

VECTOR_ENVS, JAX_ENVS, SB3_ENVS = 4096, 1024, 64
Run = Callable[[], int]


def single(env_id: str, steps: int) -> Run:
    env = gym.make(env_id)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    env.reset(seed=0)

    def run() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def vector(env_id: str, steps: int) -> Run:
    envs = gym.make_vec(env_id, num_envs=VECTOR_ENVS, vectorization_mode="vector_entry_point")
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(16)]

    def run() -> int:
        envs.reset()
        for step in range(steps):
            envs.step(actions[step % len(actions)])
        return steps * VECTOR_ENVS

    return run


def scanned(env_id: str, lockstep: bool) -> Run:
    """Random actions, made ahead as for the other drivers. The loop carries the observation, so it isn't skipped."""
    env = thermogym.make_jax(env_id)
    shape = (env.task.episode_steps, JAX_ENVS, *env.action_space.shape)
    keys = jax.random.split(jax.random.key(0), JAX_ENVS)
    actions = jax.random.uniform(jax.random.key(1), shape, minval=-1.0)

    axes = env.lockstep_axes if lockstep else 0

    def advance(carried, action):
        observation, state, reward, *_ = jax.vmap(env.step, (axes, 0), (0, axes, 0, 0, 0, 0))(carried[1], action)
        return (observation, state), reward

    @jax.jit
    def episodes(keys, actions):
        return jax.lax.scan(advance, jax.vmap(env.reset, 0, (0, axes))(keys), actions)

    def run() -> int:
        jax.block_until_ready(episodes(keys, actions))
        return shape[0] * JAX_ENVS

    return run


def ppo(env_id: str) -> Run:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    make = thermogym.make_sb3 if env_id in thermogym.envs.ENVIRONMENTS else make_vec_env
    agent = PPO("MlpPolicy", make(env_id, SB3_ENVS), n_steps=128, batch_size=1024, n_epochs=5, seed=0, device="cpu")
    steps = 4 * 128 * SB3_ENVS

    def run() -> int:
        agent.learn(steps, reset_num_timesteps=False)
        return steps

    return run


def seconds_and_steps(run: Run) -> tuple[float, int]:
    began = time.perf_counter()
    steps = run()
    return time.perf_counter() - began, steps


def compare(label: str, ours: Run, peer_label: str, peer: Run, step_s: float, rounds: int) -> str:
    first_s, steps = seconds_and_steps(ours)
    peer()
    rates = [[count / took for took, count in map(seconds_and_steps, (ours, peer))] for _ in range(rounds)]
    rate, peer_rate = np.median(rates, axis=0)
    ratio = statistics.median(mine / theirs for mine, theirs in rates)
    return (
        f"| {label} | {rate:,.0f} | {rate * step_s:.2g} | {peer_label} | {peer_rate:,.0f} | {ratio:,.2f}× "
        f"| {max(first_s - steps / rate, 0):.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--sb3", action="store_true", help="also time PPO, which needs the rl extra")
    options = parser.parse_args()
    versions = f"Python {platform.python_version()}, Gymnasium {gym.__version__}, JAX {jax.__version__}"
    print(f"{platform.machine()}, {os.cpu_count()} cores, JAX on {jax.default_backend()}; {versions}\n")
    print("| what | steps/s | simulated s/s | yardstick | its steps/s | ratio | compile and warm-up, s |")
    print("|---|---|---|---|---|---|---|")
    pendulum = single("Pendulum-v1", 5000)
    for env_id in thermogym.envs.ENVIRONMENTS:
        task = gym.make(env_id).unwrapped.task
        steps = task.episode_steps
        rows = [
            ("`gym.make`", single(env_id, 10 * steps), "Pendulum-v1", pendulum),
            (
                f"`make_vec`, {VECTOR_ENVS:,}",
                vector(env_id, steps),
                "CartPole-v1, native",
                vector("CartPole-v1", steps),
            ),
            (f"`make_jax`, {JAX_ENVS:,}", scanned(env_id, lockstep=False), "Pendulum-v1", pendulum),
            (f"`make_jax`, {JAX_ENVS:,} in lockstep", scanned(env_id, lockstep=True), "Pendulum-v1", pendulum),
        ]
        if options.sb3:
            rows.append((f"PPO on `make_sb3`, {SB3_ENVS}", ppo(env_id), "PPO on Pendulum-v1", ppo("Pendulum-v1")))
        for label, ours, peer_label, peer in rows:
            plant = thermogym.envs.plant_name(env_id)
            print(compare(f"{plant}, {label}", ours, peer_label, peer, task.step_s, options.rounds), flush=True)


if __name__ == "__main__":
    main()

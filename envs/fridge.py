"""A tour of thermogym/Fridge-v0 on its three drivers: python envs/fridge.py"""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

import thermogym

ENV_ID = "thermogym/Fridge-v0"


def levels(readings, speed):
    """Cool each compartment while it is above the middle of its band. It works on one reading or a batch."""
    fresh, freezer = readings["fresh_temp"] > 3, readings["freezer_temp"] > -20
    return {"compressor": speed * (fresh | freezer), "fresh_fan": fresh, "freezer_fan": freezer}


def one_environment() -> None:
    env = gym.make(ENV_ID, scenario="time-of-use")
    task = env.unwrapped.task
    observation, info = env.reset(seed=0)
    print(f"Posterior draw {info['draw']}. Actions: {', '.join(task.action_names)}.")
    truncated = False
    while not truncated:
        observation, _, _, truncated, info = env.step(task.action(levels(task.readings(observation), speed=0.6)))
    for name, value in info["kpis"].items():
        print(f"  {name:<15}{value:8.3f}")


def paired_comparison(speeds=(0.4, 0.6, 1.0), episodes=20) -> None:
    """Repeating the seeds gives every speed the same draws, doors and noise."""
    envs = gym.make_vec(ENV_ID, num_envs=len(speeds) * episodes)
    observations, _ = envs.reset(seed=list(range(episodes)) * len(speeds))
    for _ in range(envs.task.episode_steps):
        wanted = levels(envs.readings(observations), np.repeat(speeds, episodes))
        observations, _, _, _, info = envs.step(envs.task.action(wanted))
    energy, violation = (
        info["kpis"][name].reshape(-1, episodes).mean(axis=1) for name in ("energy_kwh", "violation_kh")
    )
    for speed, kwh, kelvin_hours in zip(speeds, energy, violation, strict=True):
        print(f"Compressor at {speed:.0%}: {kwh:.3f} kWh a day, {kelvin_hours:.2f} K·h outside the bands")


def gradient_through_the_plant() -> None:
    env = thermogym.make_jax(ENV_ID, switch_mode="straight-through")

    def first_hour(action):
        _, state = env.reset(jax.random.key(0))
        return jax.lax.scan(lambda state, _: env.step(state, action)[1:3], state, length=20)[1].sum()

    slopes = jax.jit(jax.grad(first_hour))(jnp.zeros(env.action_space.shape))
    for name, slope in zip(env.action_names, slopes, strict=True):
        print(f"Slope of the first hour's return in {name}: {slope:+.2f}")


if __name__ == "__main__":
    one_environment()
    paired_comparison()
    gradient_through_the_plant()

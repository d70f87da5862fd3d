"""A tour of thermogym/PCMRoom-v0 on its three drivers: python envs/room.py"""

import gymnasium as gym
import jax
import jax.numpy as jnp

import thermogym

ENV_ID = "thermogym/PCMRoom-v0"


def cooling_level(seen, precool):
    """Hold about 25.5 °C. Precooling aims 3 K lower while nobody is in and dearer hours lie ahead."""
    cheap = (seen["price_next_6h"] > seen["price"] + 0.01) & (seen["occupied"] < 0.5)
    return 0.5 * (seen["indoor_temp"] - 24.8 + 3 * precool * cheap)


def one_environment() -> None:
    env = gym.make(ENV_ID, scenario="time-of-use", episode_hours=24)
    task = env.unwrapped.task
    observation, _ = env.reset(seed=0)
    for step in range(1, task.episode_steps + 1):
        level = cooling_level(task.readings(observation), precool=True)
        observation, _, _, _, info = env.step(task.action({"cooling": level}))
        if step % 24 == 0:
            print(f"{step // 6:02}:00  {info['indoor_temp']:.1f} °C, {info['melt_fraction']:.0%} melted")


def paired_comparison(episodes=50) -> None:
    """The same seeds give each case the same weather, and the same room but for its latent heat."""
    for label, room in (("with PCM", {}), ("without PCM", {"latent_j_per_m3": 0})):
        envs, costs = gym.make_vec(ENV_ID, num_envs=episodes, scenario="time-of-use", room=room), []
        for precool in (False, True):
            observations, _ = envs.reset(seed=0)
            for _ in range(envs.task.episode_steps):
                levels = cooling_level(envs.readings(observations), precool)
                observations, _, _, _, info = envs.step(envs.task.action({"cooling": levels}))
            costs.append(info["kpis"]["settled_cost"].mean())
        print(f"{label}: three days cost {costs[0]:.2f}, and {costs[1]:.2f} with precooling")


def gradient_through_the_plant() -> None:
    env = thermogym.make_jax(ENV_ID, switch_mode="straight-through")

    def melted_after_three_hours(action):
        _, state = env.reset(jax.random.key(0))
        _, infos = jax.lax.scan(lambda state, _: env.step(state, action)[1::4], state, length=18)
        return infos["melt_fraction"][-1]

    melted, slope = jax.jit(jax.jvp, static_argnums=0)(melted_after_three_hours, (jnp.zeros(1),), (jnp.ones(1),))
    print(f"After three hours of cooling {melted:.0%} is melted, and {slope:+.0%} for each unit of action")


if __name__ == "__main__":
    one_environment()
    paired_comparison()
    gradient_through_the_plant()

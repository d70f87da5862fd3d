"""A tour of thermogym/DXUnit-v0 on its three drivers: python envs/dx.py"""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

import thermogym

ENV_ID = "thermogym/DXUnit-v0"


def one_environment() -> None:
    """Every unit's airflow rises with the temperature. `task.action` picks the nearest fan step."""
    env = gym.make(ENV_ID, scenario="heat-wave")
    task = env.unwrapped.task
    observation, _ = env.reset(seed=0)
    seen = task.readings(observation)
    print(f"{seen['outdoor_temp']:.1f} °C outside at midnight, and {seen['outdoor_temp_in_6h']:.1f} forecast for 06:00")
    truncated = False
    while not truncated:
        airflow = 0.3 * (task.readings(observation)["indoor_temp"] - 21)
        observation, _, _, truncated, info = env.step(task.action(dict.fromkeys(task.action_names, airflow)))
    for name, value in info["kpis"].items():
        print(f"  {name:<20}{value:8.2f}")


def paired_comparison(episodes=20) -> None:
    """The same seeds give every agent the same units, weather, load and doors."""
    envs = gym.make_vec(ENV_ID, num_envs=episodes)
    for name in ("ppo", "random"):
        agent, state = thermogym.agents.make(name, envs), None
        observations, _ = envs.reset(seed=0)
        for _ in range(envs.task.episode_steps):
            actions, state = agent.predict(observations, state)
            observations, _, _, _, info = envs.step(actions)
        energy, violation = (np.mean(info["kpis"][kpi]) for kpi in ("energy_kwh", "violation_kh"))
        print(f"{name}: {energy:.0f} kWh a day, {violation:.2f} K·h outside the band")


def gradient_through_the_plant() -> None:
    env = thermogym.make_jax(ENV_ID, switch_mode="straight-through", units=1, start_hour=10)

    def temp_after_an_hour(action):
        _, state = env.reset(jax.random.key(0))
        state, _ = jax.lax.scan(lambda state, _: env.step(state, action)[1:3], state, length=12)
        return state.values["indoor_temp"]

    temp, slope = jax.jit(jax.jvp, static_argnums=0)(temp_after_an_hour, (jnp.array([0.6]),), (jnp.ones(1),))
    print(f"One unit, one hour: {temp:.1f} °C, and {slope:+.1f} K for each unit of action")


if __name__ == "__main__":
    one_environment()
    paired_comparison()
    gradient_through_the_plant()

"""Fridge steps per second against batch size on JAX's default device, with the tuned thermostat in the loop.

The batch shares its step count, through `lockstep_axes`.
It needs JAX, NumPy, Gymnasium and tqdm, and runs from a checkout:

    PYTHONPATH=. python benchmarks/accelerator.py
"""

import argparse
import statistics
import time

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from timing import rounded, steps_per_s

import thermogym
from thermogym.agents.rules.loops import calls

FRIDGE = "thermogym/Fridge-v0"
ZONES = ("fresh", "freezer")


def thermostat_on_jax(env, knobs):
    """The household fridge's thermostat. `main` checks it against the agent of that name."""
    controls = {control.name: control for control in env.task.controls}

    def command(name, knob):
        return float(controls[name].command(knobs[f"{name}_{knob}"]))

    def act(observations, called):
        seen = env.readings(observations)
        called = {
            z: calls(seen[f"{z}_temp"] - knobs[f"{z}_setpoint"], knobs[f"{z}_deadband_k"], called[z]) for z in ZONES
        }
        commands = {
            f"{z}_fan": jnp.where(called[z], command(f"{z}_fan", "called"), command(f"{z}_fan", "idle")) for z in ZONES
        }
        commands["compressor"] = jnp.maximum(
            *(jnp.where(called[z], command("compressor", f"for_{z}"), -1.0) for z in ZONES)
        )
        return jnp.stack([commands[name] for name in env.action_names], axis=-1), called

    return act


def returns_of(env, act):
    axes = env.lockstep_axes
    step = jax.vmap(env.step, (axes, 0), (0, axes, 0, 0, 0, 0))

    def advance(carried, _):
        observations, state, called, total = carried
        actions, called = act(observations, called)
        observations, state, rewards, *_ = step(state, actions)
        return (observations, state, called, total + rewards), None

    @jax.jit
    def returns(seeds):
        first = jax.vmap(env.reset, 0, (0, axes))(seeds)
        start = (*first, dict.fromkeys(ZONES, jnp.zeros(len(seeds), bool)), jnp.zeros(len(seeds)))
        _, state, _, total = jax.lax.scan(advance, start, length=env.task.episode_steps)[0]
        # Without the KPIs, XLA would leave their work out.
        return total, env.task.kpis(state.values)

    return returns


def returns_on_numpy(envs, agent):
    (observations, _), state, total = envs.reset(seed=0), None, 0.0
    for _ in range(envs.unwrapped.task.episode_steps):
        actions, state = agent.predict(observations, state)
        observations, rewards, *_ = envs.step(actions)
        total += rewards
    return total


def main() -> None:
    device = jax.devices()[0]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--largest", type=int, default=2**16 if device.platform == "cpu" else 2**24, help="batch size")
    options = parser.parse_args()

    env, envs = thermogym.make_jax(FRIDGE), gym.make_vec(FRIDGE, 200)
    agent = thermogym.agents.make("thermostat", envs)
    returns = returns_of(env, thermostat_on_jax(env, agent.parameters))
    # In single precision, a reading on the edge of a deadband can switch a step apart.
    gaps = np.abs(returns(jnp.arange(envs.num_envs))[0] / returns_on_numpy(envs, agent) - 1)
    if not np.quantile(gaps, 0.9) < 1e-3:
        raise SystemExit(
            f"The thermostat here isn't the agent's: a tenth of returns differ by {np.quantile(gaps, 0.9):.1%}."
        )

    print(f"{device.device_kind}, JAX {jax.__version__}\n\n| environments | steps/s | compile, s |\n|---|---|---|")
    for count in (4**power for power in range(5, 16) if 4**power <= options.largest):
        seeds, began = jnp.arange(count), time.perf_counter()
        compiled = returns.lower(seeds).compile()
        compile_s = time.perf_counter() - began

        def run(compiled=compiled, seeds=seeds):
            return jax.block_until_ready(compiled(seeds))[0].size * env.task.episode_steps

        rate = statistics.median(steps_per_s(run)[0] for _ in range(5))
        print(f"| {count:,} | {rounded(rate)} | {compile_s:.1f} |", flush=True)


if __name__ == "__main__":
    main()

"""Step every environment at length, and check that each number stays finite and within its physical bounds.

    python benchmarks/soak.py [--steps 100000000] [fridge room dx]

The steps are shared evenly among the shipped models, the scenarios, the two drivers (NumPy in float64, JAX in float32)
and two lengths of episode. docs/validation.md has the result.
"""

import argparse
import itertools
import math
import sys
from collections import Counter
from typing import NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

import thermogym
from thermogym.physics import loads
from thermogym.plant import find_plant
from thermogym.plants.fridge.paper_physics import NOISE_STEP_S, PaperFridge
from thermogym.plants.room.physics.conditioner import COIL_FLOOR_TEMP
from thermogym.tasks import make_task
from thermogym.tasks.sensors import OBSERVATION_LIMIT

LONG_STEPS = 20_000
POLICIES = ("random", "constant", "chattering")
SOLAR_CONSTANT_W_M2 = 1361.0
# A clear night sky takes about 100 W/m² from a roof.
SKY_LOSS_W_M2 = 150.0
# A heater far quicker than the step overshoots: the solver passes a jump by up to 0.207 of it, and repeats add up.
RINGING = 0.207 / (1 - 0.207)
# The share of the heat turned over that rounding may leave unaccounted for.
FIRST_LAW_TOLERANCE = {"numpy": 1e-9, "jax": 1e-3}


class Run(NamedTuple):
    """By name, for each episode: the extremes of each state and quantity, and the first and last state."""

    lowest: dict
    highest: dict
    first: dict
    last: dict


def actions(count, controls, steps, rng):
    """Episode i follows policy i % 3. Constant levels include both ends, and chattering flips every 1 to 3 steps."""
    policy, shape = np.arange(count)[:, None] % len(POLICIES), (count, controls)
    constant = np.clip(rng.uniform(-2.5, 2.5, (count, 1)) + rng.uniform(-1, 1, shape), -1, 1)
    period, phase = rng.integers(1, 4, shape), rng.integers(0, 6, shape)
    for step in range(steps):
        chattering = 2.0 * ((step + phase) // period % 2) - 1
        yield np.choose(policy, (rng.uniform(-1.2, 1.2, shape), constant, chattering)).astype(np.float32)


def watched(xp, task, state, observation, reward, info):
    quantities = {name: value for name, value in info.items() if name[0] != "_" and name != "kpis"}
    if "ambient_temp" in task.observation_names:
        quantities["ambient_temp"] = task.readings(observation)["ambient_temp"]
    return state | quantities | {"reward": reward, "observation": xp.abs(observation).max(axis=-1)}


def on_numpy(env_id, keywords, seeds, draws, policy):
    envs = gym.make_vec(env_id, len(seeds), **keywords)
    envs.reset(seed=seeds, options={"draw": draws})
    first, lowest, highest = envs.hidden_state, np.inf, -np.inf
    for action in policy:
        observation, reward, _, _, info = envs.step(action)
        seen = watched(np, envs.task, envs.hidden_state, observation, reward, info)
        values = np.array(list(seen.values()))
        lowest, highest = np.minimum(lowest, values), np.maximum(highest, values)
    return Run(*(dict(zip(seen, rows, strict=True)) for rows in (lowest, highest)), first, envs.hidden_state)


def on_jax(env_id, keywords, seeds, draws, policy):
    env = thermogym.make_jax(env_id, **keywords)

    @jax.jit
    def step(state, action):
        observation, state, reward, _, _, info = jax.vmap(env.step)(state, action)
        seen = watched(jnp, env.task, state.values, observation, reward, info)
        names[:] = seen
        return state, jnp.stack(list(seen.values()))

    names, lowest, highest = [], np.inf, -np.inf
    _, state = jax.jit(jax.vmap(env.reset))(seeds, draws)
    first = state.values
    for action in policy:
        state, values = step(state, action)
        lowest, highest = np.minimum(lowest, np.asarray(values)), np.maximum(highest, np.asarray(values))
    run = Run(*(dict(zip(names, rows, strict=True)) for rows in (lowest, highest)), first, state.values)
    return jax.tree.map(lambda values: np.asarray(values, float), run)


DRIVERS = {"numpy": on_numpy, "jax": on_jax}


def fridge_temps(task, params, run):
    """Heat flows downhill. So no node is colder than the coldest sink, or warmer than the room, by more than all loads
    at their peaks would hold it through the walls. The compressor's sink is where its capacity runs out."""
    plant, zones = task.equations, task.equations.compartments
    starts = [run.first[name] for name in plant.state_names if name.endswith("_temp")]
    low = np.min([run.lowest["ambient_temp"], *starts], axis=0)
    high = np.max([run.highest["ambient_temp"], *starts], axis=0)
    added_w = (
        run.highest["food_w"] + ("door" not in plant.inputs) * run.highest["door"] * 2 * task.model.task["capacity_w"]
    )
    if isinstance(plant, PaperFridge):
        bounds = {}
        for zone in zones:
            w_per_k, full = params[f"{zone}_gamma"] * params[f"{zone}_air_w_per_k"], dict.fromkeys(plant.inputs, 1.0)
            driven_w = [params[name] * term for name, term in plant.heat_terms(np, params, zone, full).items()]
            sd_k = params[f"{zone}_process_noise_k"] * np.sqrt(params[f"{zone}_j_per_k"] / w_per_k / NOISE_STEP_S / 2)
            cooled_k, heated_k = (sum(side(w, 0) for w in driven_w) / w_per_k for side in (np.minimum, np.maximum))
            bounds[f"{zone}_temp"] = low + cooled_k - 7 * sd_k, high + heated_k + added_w / w_per_k + 7 * sd_k
        return bounds

    wall_k_per_w = np.max([1 / params[f"{zone}_wall_w_per_k"] for zone in zones], axis=0)
    wave_w = sum(np.abs(params[f"{zone}_{term}"]) for zone in zones for term in loads.DAILY_TERMS)
    steady_w = [params[f"{zone}_load_w"] for zone in zones]
    drawn_w = wave_w + sum(np.maximum(-w, 0) for w in steady_w + [run.lowest[f"{n}_w"] for n in plant.random_loads])
    added_w = added_w + wave_w
    added_w += sum(np.maximum(w, 0) for w in steady_w + [run.highest[f"{n}_w"] for n in plant.random_loads])
    low = np.minimum(low - drawn_w * wall_k_per_w, params["reference_temp"] - params["cooling_span_k"])
    high = high + added_w * wall_k_per_w
    if "heater" in plant.inputs:
        high += run.highest["heater"] * params["heater_w"] * wall_k_per_w
    if "defrost" in plant.inputs:
        # Its heat is spread over the period, on top of one whole defrost's in the evaporator alone.
        (defrost,) = task.timers
        share, defrost_s = defrost.duration_steps / defrost.period_steps, defrost.duration_steps * task.step_s
        high += params["defrost_w"] * (share * wall_k_per_w + defrost_s / params["evaporator_j_per_k"])
    bounds = {f"{node}_temp": (low, high) for node in plant.nodes}
    if "heater" in plant.inputs:
        rise_k = params["heater_w"] / params["heater_w_per_k"]
        bounds["heater_temp"] = low - RINGING * rise_k, high + (1 + RINGING) * rise_k
    return bounds


def room_temps(task, params, run):
    """From the coil or a surface under the night sky, to one in full sun with all gains held in by the envelope."""
    outside, glass_m2 = params["outside_w_per_m2_k"], sum(patch.area_m2 for patch in task.equations.windows)
    w_per_k = params["window_w_per_m2_k"] * glass_m2
    for element in (element for element in task.equations.elements if element.exposed):
        layers = (
            x.thickness_m / (x.conductivity_w_per_m_k or params["conductivity_w_per_m_k"]) for x in element.layers
        )
        w_per_k = w_per_k + element.area_m2 / (1 / outside + sum(layers) + 1 / params["inside_w_per_m2_k"])
    gain_w = params["gain_w"] + params["people_w"] + params["window_gain"] * glass_m2 * SOLAR_CONSTANT_W_M2
    low = np.minimum(run.lowest["outdoor_temp"] - SKY_LOSS_W_M2 / outside, COIL_FLOOR_TEMP)
    high = run.highest["outdoor_temp"] + params["absorptance"] * SOLAR_CONSTANT_W_M2 / outside + gain_w / w_per_k
    # A cell's state is its enthalpy, which includes the latent heat.
    latent_k = params["latent_j_per_m3"] / params["capacity_j_per_m3_k"]
    cells = dict.fromkeys(task.equations.state_names[:-2], (low, high + latent_k))
    return cells | {"indoor_temp": (low, high), "wall_temp": (low, high)}


def dx_temps(task, params, run):
    """From the coil's frost limit, to the peak of the process heat and the sun held in by the shell."""
    gain_w = run.highest["process_w"] + task.building["sun_m2"] * SOLAR_CONSTANT_W_M2
    low = np.minimum(run.lowest["outdoor_temp"], params["coil_floor_temp"])
    high = run.highest["outdoor_temp"] + gain_w / task.building["shell_w_per_k"]
    return dict.fromkeys(("indoor_temp", "slab_temp"), (low, high))


TEMPS = {"fridge": fridge_temps, "room": room_temps, "dx": dx_temps}


def faults(task, draws, run, tolerance):
    """The number of episodes that break each rule."""
    params, plant = {name: values[draws] for name, values in task.draws.items()}, task.model.plant
    temps = TEMPS[plant](task, params, run)
    bounds = {name: (np.maximum(low, -273.15), high) for name, (low, high) in temps.items()}
    bounds |= {control.name: (0, control.high) for control in task.controls}
    bounds |= dict.fromkeys(("power_w", "violation_kh", "indoor_humidity_ratio", "capacity_w"), (0, np.inf))
    bounds |= {"indoor_rh": (0, 100), "melt_fraction": (0, 1), "door": (0, 1), "observation": (0, OBSERVATION_LIMIT)}
    broken = {f"{name} is not finite": ~np.isfinite(run.lowest[name] + run.highest[name]) for name in run.lowest}
    for name in bounds.keys() & run.lowest.keys():
        low, high = bounds[name]
        broken[f"{name} is too low"] = run.lowest[name] < low - 1e-5 * (1 + np.abs(low))
        broken[f"{name} is too high"] = run.highest[name] > high + 1e-5 * (1 + np.abs(high))

    stored_j = [task.stored_heat_j(params, state) for state in (run.first, run.last)]
    turned_over_j = task.accounts.typical_power_w * task.step_s * task.episode_steps
    missing_j = stored_j[1] - stored_j[0] - run.last["heat_gained_j"]
    broken["heat is not conserved"] = np.abs(missing_j) > tolerance * turned_over_j
    return +Counter({rule: int(episodes.sum()) for rule, episodes in broken.items()})


def soak(env_id, keywords, driver, count, seed=0):
    """Play `count` episodes, which take the draws in turn, each under every policy. Return the run and its faults."""
    task, rng = make_task(env_id, **keywords), np.random.default_rng(seed)
    draws = np.resize(rng.permutation(task.model.draw_count).repeat(len(POLICIES)), count)
    policy = actions(count, len(task.controls), task.episode_steps, rng)
    run = DRIVERS[driver](env_id, keywords, rng.integers(2**31, size=count), draws, policy)
    return run, faults(task, draws, run, FIRST_LAW_TOLERANCE[driver])


def main(plants, steps):
    print("| model | steps, millions | episodes | draws | air, °C | faults |\n|---|---|---|---|---|---|")
    failed = False
    for env_id in (find_plant(name).env_id for name in plants):
        models = find_plant(env_id).models
        cases = list(itertools.product(find_plant(env_id).load("task").scenarios, DRIVERS, (False, True)))
        for model in models:
            task, done, episodes, air, found = make_task(env_id, model=model), 0, 0, [], []
            for seed, (scenario, driver, long) in enumerate(tqdm(cases, model, leave=False, disable=None)):
                # The usual episode is at most a few days, so that every draw gets one under each policy.
                length = LONG_STEPS if long else min(task.episode_steps, 480)
                count = math.ceil(steps / len(models) / len(cases) / length)
                count = count if long else max(count, len(POLICIES) * task.model.draw_count)
                keywords = {"model": model, "scenario": scenario, "start_hour": "random"}
                run, broken = soak(
                    env_id, keywords | {"episode_hours": length * task.step_s / 3600}, driver, count, seed
                )
                done, episodes = done + count * length, episodes + count
                air += [end for role in task.bands for end in (run.lowest[role].min(), run.highest[role].max())]
                found += [f"{scenario}, {driver}, {length} steps: {rule} in {n}" for rule, n in broken.items()]
            cells = f"{done / 1e6:.1f}", f"{episodes:,}", f"{task.model.draw_count:,}"
            span, verdict = f"{np.min(air):z.0f} to {np.max(air):.0f}", "; ".join(found) or "none"
            print(f"| {task.model.plant} `{model}`", *cells, span, f"{verdict} |", sep=" | ", flush=True)
            failed |= bool(found)
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plants", nargs="*", default=[each.env_id for each in thermogym.registered_plants().values()])
    parser.add_argument("--steps", type=int, default=100_000_000, help="for each environment, at least")
    sys.exit(main(**vars(parser.parse_args())))

"""The enthalpy wall beside closed forms, and the default grid beside a fine one: python benchmarks/wall_accuracy.py"""

import cmath
import math

import gymnasium as gym
import numpy as np
from scipy.optimize import brentq

from thermogym.model_zoo import preset_room
from thermogym.plants.room.physics.layered import OFF, Element, LayeredRoom, Patch
from thermogym.plants.room.physics.wall import Layer

DAY_S = 86_400.0
STILL = {"outdoor_humidity_ratio": 0.0, "occupied": 0.0, "slab_sun_w": 0.0}


def slab(preset, thickness_m, cells, **changes):
    """One square metre of a preset's material, with no gains."""
    draws = preset_room(preset, gain_w=0, leak_kg_s=0, **changes).draws
    room = LayeredRoom((Element("slab", (Patch(1.0, 90.0),), (Layer(thickness_m, cells),)),))
    return room, {name: values[0] for name, values in draws.items()}


def outdoors(temp):
    return STILL | {"outdoor_temp": temp, "sky_temp": temp}


def melt_front_error(preset, thickness_m, cells, step_s, duration_s, above_k, below_k):
    """A pure substance starts `below_k` under its melting point, and its face is then held `above_k` over it.

    Returns the melted depth over that of Neumann's solution, less 1.
    """
    room, params = slab(preset, thickness_m, cells, melt_range_k=0, outside_w_per_m2_k=1e9, air_j_per_k=1)
    melt_temp, capacity = params["melt_temp"], params["capacity_j_per_m3_k"]
    state = dict.fromkeys(room.state_names, melt_temp - below_k) | {"indoor_humidity_ratio": 0.0}
    for _ in range(round(duration_s / step_s)):
        state, outputs = room.step(np, params, state, OFF, outdoors(melt_temp + above_k), step_s)

    def imbalance(root):
        flux = (above_k / math.erf(root) - below_k / math.erfc(root)) * math.exp(-(root**2))
        return flux * capacity / params["latent_j_per_m3"] - root * math.sqrt(math.pi)

    front_m = 2 * brentq(imbalance, 1e-6, 3) * math.sqrt(params["conductivity_w_per_m_k"] / capacity * duration_s)
    return outputs["melt_fraction"] * thickness_m / front_m - 1


def periodic_error(cells, step_s, thickness_m=0.15):
    """Concrete between a daily sine outdoors and air at 0 °C: the error in the size of the inner flux, and its lag in
    minutes, against the transfer matrix of ISO 13786."""
    room, params = slab("nc", thickness_m, cells, air_j_per_k=1e12)
    turn, state, waves = 2 * math.pi / DAY_S, dict.fromkeys(room.state_names, 0.0), []
    for step in range(2 * (steps := round(DAY_S / step_s))):
        mean_temp = (math.sin(turn * (step + 1) * step_s) - math.sin(turn * step * step_s)) / (turn * step_s)
        state, _ = room.step(np, params, state, OFF, outdoors(mean_temp), step_s)
        flux = params["inside_w_per_m2_k"] * (room.surface_temp(np, params, state) - state["indoor_temp"])
        waves.append(2 * flux * cmath.exp(-1j * turn * (step + 1) * step_s))
    conductivity = params["conductivity_w_per_m_k"]
    wave = cmath.sqrt(1j * turn * params["capacity_j_per_m3_k"] / conductivity)
    cosh, sinh = cmath.cosh(wave * thickness_m), cmath.sinh(wave * thickness_m)
    outer, inner = ([[1, 1 / params[f"{side}_w_per_m2_k"]], [0, 1]] for side in ("outside", "inside"))
    matrix = np.array(outer) @ [[cosh, sinh / (conductivity * wave)], [conductivity * wave * sinh, cosh]] @ inner
    ratio = np.mean(waves[steps:]) * matrix[0, 1]
    return abs(ratio) - 1, -cmath.phase(ratio) / turn / 60


def grid_error(model, episodes=16):
    """Eight times the cells and ten times the steps, under the cooling that a controller chose on the default grid.

    Returns the RMS and the largest difference in air temperature in K, and the share by which the energy differs.
    """
    coarse = gym.make_vec("thermogym/PCMRoom-v0", episodes, model=model)
    fine = gym.make_vec("thermogym/PCMRoom-v0", episodes, model=model, step_s=60, room={"grid": 8})
    (observations, _), _, gaps_k = coarse.reset(seed=0), fine.reset(seed=0), []
    for step in range(coarse.task.episode_steps):
        setpoint = 22.0 if 9 <= step / 6 % 24 < 16 else 25.5
        action = coarse.task.action({"cooling": 0.5 * (coarse.readings(observations)["indoor_temp"] - setpoint)})
        observations, *_, info = coarse.step(action)
        for _ in range(10):
            *_, fine_info = fine.step(action)
        gaps_k.append(info["indoor_temp"] - fine_info["indoor_temp"])
    energy = info["kpis"]["settled_cost"].sum() / fine_info["kpis"]["settled_cost"].sum() - 1
    return np.sqrt(np.mean(np.square(gaps_k))), np.abs(gaps_k).max(), energy


if __name__ == "__main__":
    print("| check | fine grid | default grid and step |\n| --- | --- | --- |")
    for label, preset, thickness_m, cells, duration_s, above_k, below_k in (
        ("Neumann: the board, 30 min after its face rises 4 K above melting", "pcm-board", 0.015, 2, 1800, 4, 0),
        ("Neumann: `ec100`, 2 K below melting, 1 h after its face rises 8 K above", "ec100", 0.15, 4, 3600, 8, 2),
    ):
        fine, default = (
            melt_front_error(preset, thickness_m, count, step_s, duration_s, above_k, below_k)
            for count, step_s in ((16 * cells, 5.0), (cells, 600.0))
        )
        print(f"| {label} | {fine:+.2%} | {default:+.1%} |")
    sizes = ("{:+.2%}, {:+.1f} min".format(*periodic_error(*grid)) for grid in ((32, 300.0), (4, 600.0)))
    print(f"| A daily wave through `nc`: size and lag of the inner flux | {' | '.join(sizes)} |")
    for model in ("pcm-board", "nc"):
        errors = "{:.2f} K RMS, {:.2f} K at most, {:+.2%}".format(*grid_error(model))
        print(f"| `{model}`, precooled: air temperature, and energy | the reference | {errors} |")

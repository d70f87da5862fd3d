"""Many simulations at once of a model under its thermostat, with random loads and noisy sensors."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from thermogym.calibration.inference.forecast import is_number
from thermogym.calibration.replay.stretches import Columns, is_running
from thermogym.compiler.loops import Named
from thermogym.compiler.tape import looped
from thermogym.model import Model
from thermogym.physics import ThermalNetwork, thermostat
from thermogym.physics.values import Namespace, Value, Values

LANES = 512


def taken_apart(record: Any) -> tuple[str, dict[Any, Value]]:
    """A record's form, and its numbers or arrays, so that new settings need no compiling. A schedule is of the form."""
    numbers: dict[Any, Value] = {}

    def form(part: Any, name: str = "") -> Any:
        if name == "schedule_k":
            return np.asarray(part, float).tolist()
        if isinstance(part, Mapping):
            return {name: form(value, name) for name, value in part.items()}
        if isinstance(part, list):
            return list(map(form, part))
        if part is None or isinstance(part, str):
            return part
        numbers["setting", len(numbers)] = part
        return len(numbers) - 1

    return json.dumps(form(record)), numbers


def put_together(form: str, numbers: Named) -> Any:
    def with_table(part: dict[str, Any]) -> dict[str, Any]:
        return part | {name: np.array(value) for name, value in part.items() if name == "schedule_k"}

    return json.loads(form, parse_int=lambda number: numbers["setting", int(number)], object_hook=with_table)


def driven(drives: Mapping[str, Values], levels: Values) -> dict[str, Value]:
    """The inputs of the equations that the controls' levels set."""
    return {name: factor * levels[control] for control, each in drives.items() for name, factor in each.items()}


def drives_of(model: Model) -> dict[str, Values]:
    return {control["name"]: control["drives"] for control in model.task["controls"]}


def shocks(plant: ThermalNetwork, steps: int, count: int, rng: np.random.Generator) -> Columns:
    """Standard normal numbers for the loads and sensors, as [step, simulation]. Opposite pairs steady the mean."""
    names = [*plant.shock_names, *(f"{role}_shock" for role in plant.sensors)]
    halves = {name: rng.standard_normal((steps, count // 2, 1), np.float32) for name in names}
    return {name: np.concatenate([half, -half], axis=2).reshape(steps, count) for name, half in halves.items()}


def simulate(model: Model, rule: Mapping[str, Any], params: Columns, first: Columns, given: Columns) -> Columns:
    """Each reading, each control's level and `power`, as [step, lane].

    Each of the `LANES` has its own `params`, its own numbers in the thermostat `rule`, and its `first` states and
    levels. `given` has the surroundings and the `shocks`, as [step, lane]. Fewer lanes are repeated in turn.
    Where it has a `ROLE_logged`, the thermostat reads that.
    """
    form, settings = taken_apart({"rule": rule, "drives": drives_of(model), "step_s": model.task["step_s"]})
    first = first | dict.fromkeys(thermostat.memory_names(rule), np.zeros(LANES))
    unlogged = {f"{role}_logged": np.full((len(given["hour"]), 1), np.nan) for role in model.equations.sensors}
    return looped(_step, [model.equations, form], params | settings, first, unlogged | given, single=True)[1]


def _row_means(levels: np.ndarray, steps_a_row: int) -> np.ndarray:
    """What a log shows of levels if its rows are longer than the steps: each row's mean."""
    if steps_a_row <= 1:
        return levels
    firsts = np.arange(0, len(levels), steps_a_row)
    lengths = np.diff(firsts, append=len(levels))
    return np.repeat(np.add.reduceat(levels, firsts) / lengths.reshape(-1, *[1] * (levels.ndim - 1)), lengths, axis=0)


def with_starts(simulated: Columns, task: Mapping[str, Any], row_spacing_s: float) -> Columns:
    """The columns of `Stretch.measured`, counted as a log would show them."""
    found, steps_a_row = dict(simulated), int(row_spacing_s / task["step_s"] + 0.1)
    for control in task["controls"]:
        found[control["name"]] = levels = _row_means(simulated[control["name"]], steps_a_row)
        on = is_running(levels, control["range"][0])
        found[f"{control['name']}_starts"] = on & ~np.concatenate([on[:1], on[:-1]])
    return found


def _step(
    plant: ThermalNetwork, form: str, xp: Namespace, params: Named, carried: Named, around: Named
) -> tuple[Named, Named]:
    settings, readings = put_together(form, params), {}
    for role, name in plant.sensors.items():
        simulated = carried[name] + params[f"{role}_noise_k"] * around[f"{role}_shock"]
        readings[role] = xp.where(is_number(xp, around[f"{role}_logged"]), around[f"{role}_logged"], simulated)
    seen, step_s = {**around, **carried, **readings}, settings["step_s"]
    levels, memory = thermostat.step(xp, settings["rule"], carried, seen, step_s)
    inputs = {**around, **plant.rough_shocks(xp, params, around, around["hour"]), **driven(settings["drives"], levels)}
    state, outputs = plant.step(xp, params, carried, inputs, inputs, step_s)
    return state | levels | memory, readings | levels | {"power": outputs["power_w"]}

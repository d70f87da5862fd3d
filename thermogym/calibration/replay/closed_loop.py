"""Many simulations at once of a model under its thermostat, with random loads and noisy sensors."""

from collections.abc import Mapping
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.calibration.inference.compiling import compiled
from thermogym.calibration.replay.stretches import Columns, is_running, joined
from thermogym.model import Model
from thermogym.physics import ThermalNetwork, thermostat
from thermogym.physics.namespace import Arrays
from thermogym.physics.values import Value, Values

LANES = 512
CHUNK_STEPS = 120
XP = Arrays(jnp)


@jax.tree_util.register_static
class _Name(str):
    """Text that passes through `jax.jit`."""


def for_jax(record: Any, shape: tuple[int, ...] = (), dtype: type = np.float64) -> Any:
    """A record with its numbers as arrays of one shape and type, so that new settings need no compiling."""
    if isinstance(record, Mapping):
        tables: Columns = {name: np.asarray(value, dtype) for name, value in record.items() if name == "schedule_k"}
        return {name: for_jax(value, shape, dtype) for name, value in record.items()} | tables
    if isinstance(record, list):
        return [for_jax(each, shape, dtype) for each in record]
    if isinstance(record, str):
        return _Name(record)
    return None if record is None else np.broadcast_to(np.asarray(record, dtype), shape)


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

    def lanes(values: np.ndarray) -> np.ndarray:
        return np.tile(values.astype(np.float32), LANES // values.shape[-1])

    steps, step_s = len(given["hour"]), np.float32(model.task["step_s"])
    settings = for_jax({"rule": rule, "drives": drives_of(model)}, (LANES,), np.float32)
    fixed = jax.device_put((settings, jax.tree.map(lanes, params), step_s))
    carried = jax.tree.map(lanes, first | dict.fromkeys(thermostat.memory_names(rule), np.zeros(1)))
    given, chunks = {f"{role}_logged": np.full((steps, 1), np.nan) for role in model.equations.sensors} | given, []
    for start in range(0, steps, CHUNK_STEPS):
        chunk = np.minimum(np.arange(start, start + CHUNK_STEPS), steps - 1)
        carried, found = _run(model.equations, *fixed, carried, {name: lanes(v[chunk]) for name, v in given.items()})
        chunks.append(found)
    return jax.tree.map(itemgetter(slice(steps)), joined(chunks))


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


@partial(compiled, static_argnums=0)
def _run(plant: ThermalNetwork, settings: Any, params: Values, step_s: Value, carried: Values, given: Values) -> Any:
    def advance(carried: Values, around: Values) -> tuple[Values, Values]:
        readings = {
            role: carried[name] + params[f"{role}_noise_k"] * around[f"{role}_shock"]
            for role, name in plant.sensors.items()
        }
        readings = {
            role: jnp.where(jnp.isnan(around[f"{role}_logged"]), value, around[f"{role}_logged"])
            for role, value in readings.items()
        }
        levels, memory = thermostat.step(XP, settings["rule"], carried, {**around, **carried, **readings}, step_s)
        rough = plant.rough_shocks(XP, params, around, around["hour"])
        inputs = {**around, **rough, **driven(settings["drives"], levels)}
        state, outputs = plant.step(jnp, params, carried, inputs, inputs, step_s)
        return state | levels | memory, readings | levels | {"power": outputs["power_w"]}

    return jax.lax.scan(advance, carried, given)

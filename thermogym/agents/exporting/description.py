"""The JSON beside an exported policy: all that a device's programmer needs, without this package."""

from typing import Any

from onnx import ValueInfoProto, helper

from thermogym.agents.exporting.experience import EPISODES
from thermogym.agents.exporting.policy import STATUSES, Input, Policy
from thermogym.tasks.sensors import Sensor
from thermogym.version import __version__

FORMAT_VERSION = 1
HOW_TO_CALL = (
    "Call it once every call_every_s seconds, which is a step, and apply the outputs through the coming step. Go on "
    "calling it while hand_back is true, so that it follows the machines and notices when the inputs are good again. "
    "The first axis of each tensor has an entry for each plant that is run, so its length is usually 1."
)
_OUTPUTS = {
    "hand_back": "True while any input's status is not 0. The device's own thermostat must then be in charge.",
    "status": (
        f"For each of the inputs, in order: {'; '.join(f'{code} {name}' for code, name in enumerate(STATUSES))}. One "
        "that is beyond its range counts as the nearest end. While a sensor is stuck or wild, machines stop as soon as "
        "they may, set points are the usual ones, and the agent's own memory is cleared. Any other wild input counts "
        "as typical, except that a machine's level counts as the one that was asked for, or else last known."
    ),
    "action": "The action of the agent's predict method, before the least on and off times. It is for testing.",
    "next_memory": "The next call's memory.",
}
_MEMORY = (
    "The last call's next_memory. Give zeros at the first call, which says that each machine that is off has rested "
    "for its min_off_s."
)


def described(policy: Policy, sha256: str) -> dict[str, Any]:
    task, plant = policy.task, policy.task.plant
    *inputs, memory = policy.graph.inputs
    outputs = {name: {"meaning": meaning} for name, meaning in _OUTPUTS.items()} | _commands(policy)
    return {
        "format_version": FORMAT_VERSION,
        "thermogym": __version__,
        "onnx_sha256": sha256,
        "environment": task.env_id,
        "agent": policy.agent.description,
        "how_to_call": HOW_TO_CALL,
        "call_every_s": plant.step_s,
        "decides_every_s": task.step_s,
        "timezone": task.timezone,
        "ranges": f"Those of {EPISODES} simulated training episodes in each scenario, with a margin.",
        "inputs": [_tensor(each) | _input(policy, policy.inputs[each.name]) for each in inputs],
        "memory": _tensor(memory) | {"how": _MEMORY, "entries": list(policy.memory)},
        "outputs": [_tensor(each) | outputs[each.name] for each in policy.graph.outputs],
        "machines": {
            each.name: {"min_on_s": each.on_steps * plant.step_s, "min_off_s": each.off_steps * plant.step_s}
            for each in plant.machines
        },
    }


def _tensor(info: ValueInfoProto) -> dict[str, Any]:
    kind = info.type.tensor_type
    shape = [axis.dim_param or axis.dim_value for axis in kind.shape.dim]
    return {"name": info.name, "type": helper.tensor_dtype_to_np_dtype(kind.elem_type).name, "shape": shape}


def _input(policy: Policy, each: Input) -> dict[str, Any]:
    reading, plant, how = each.reading, policy.task.plant, each.reading.meaning
    if reading.name in plant.action_names:
        how = f"level at which the {reading.name} really ran in the last step, whoever was in charge; 0 is off"
    elif isinstance(reading, Sensor):
        how = f"this sensor's reading now, unfiltered, as in the column {reading.name} of the plant's log"
    stuck = {"stuck_after_s": each.stuck_calls * plant.step_s} if each.stuck_calls else {}
    return {
        "unit": reading.unit,
        "how": how,
        "typical": _rounded(reading.centre)[0],
        "range": _rounded(each.low, each.high),
        "wild_beyond": _rounded(*each.believed),
    } | stuck


def _rounded(*values: float) -> list[float]:
    """To the digits of float32."""
    return [float(f"{value:.7g}") for value in values]


def _commands(policy: Policy) -> dict[str, dict[str, Any]]:
    if policy.gives_setpoints:
        setpoints: Any = policy.task.controls
        return {
            each.name: {
                "unit": next(reading.unit for reading in policy.task.observations if reading.name == each.role),
                "meaning": f"Where the device's thermostat is to hold {each.role}, by "
                f"{'heating' if each.sign > 0 else 'cooling'}. That thermostat keeps the least on and off times.",
                "range": [each.low, each.high],
                "usual": each.usual,
            }
            for each in setpoints
        }
    return {
        f"{each.name}_level": {
            "unit": each.unit,
            "meaning": f"The level for the {each.name}: 0 for off, or else within the range. It keeps the least on and "
            f"off times{f', but stops at once while {each.stopped_by} is 1' * (each.stopped_by in policy.inputs)}.",
            "range": [each.control.low, each.control.high],
        }
        for each in policy.task.plant.machines
    }

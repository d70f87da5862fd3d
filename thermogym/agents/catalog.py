"""The agents by name. A new rule adds one line to `RULES`, and a trained agent a folder under `shipped/PLANT`."""

from pathlib import Path
from typing import Any

from thermogym.agents import network
from thermogym.agents.base import Agent, task_of
from thermogym.agents.rules.off import Off
from thermogym.agents.rules.random_agent import RandomAgent
from thermogym.agents.rules.tuning import TunedRule
from thermogym.envs import plant_name
from thermogym.errors import InputError, unknown_name
from thermogym.outputs import StrPath, restore
from thermogym.plants.dx.rules import DXPID, DXSchedule, FixedFan, Sequencer
from thermogym.plants.fridge.rules import FridgePID, FridgeSchedule, PaperAppliance, Thermostat
from thermogym.plants.room.rules import RoomPID, RoomSchedule, RoomThermostat
from thermogym.plants.room.smrnn_agents import GuardedSmRNN, PaperSmRNN

SHIPPED = Path(__file__).parent / "shipped"
RULES: dict[str, dict[str, type[Agent]]] = {
    "fridge": {
        "thermostat": Thermostat,
        "schedule": FridgeSchedule,
        "pid": FridgePID,
        "paper": PaperAppliance,
        "random": RandomAgent,
        "off": Off,
    },
    "room": {
        "thermostat": RoomThermostat,
        "schedule": RoomSchedule,
        "pid": RoomPID,
        "smrnn": GuardedSmRNN,
        "smrnn-paper": PaperSmRNN,
        "random": RandomAgent,
        "off": Off,
    },
    "dx": {
        "thermostat": Sequencer,
        "schedule": DXSchedule,
        "pid": DXPID,
        "fixed": FixedFan,
        "random": RandomAgent,
        "off": Off,
    },
}
PLANNERS = {"mpc": "thermogym.agents.planning.mpc", "oracle": "thermogym.agents.planning.oracle"}
"""They suit every plant. They need JAX and take a minute, so they run only when asked for by name."""


def names(env: str, planners: bool = True) -> list[str]:
    """The agents that come with an environment, given its id or its plant."""
    plant = plant_name(env)
    trained = sorted(file.parent.name for file in SHIPPED.glob(f"{plant}/*/agent.json"))
    return [*RULES[plant], *trained, *(PLANNERS if planners else ())]


def make(name: StrPath, env: Any) -> Agent:
    """The agent of this name, or from a folder of `train` or `study room`, for a single, vector or SB3 environment.

    A rule's or planner's name means that. Otherwise a folder wins: `train --out ppo`, then `ppo`, means that folder.
    """
    task, env_id = task_of(env), getattr(env, "unwrapped", env).env_id
    plant = plant_name(env_id)
    if rule := RULES[plant].get(name) if isinstance(name, str) else None:
        return rule.tuned(env_id, task) if issubclass(rule, TunedRule) else rule(task)
    if name == "mpc":
        from thermogym.agents.planning.mpc import MPC

        return MPC(task)
    if name == "oracle":
        from thermogym.agents.planning.oracle import Oracle

        return Oracle(getattr(env, "unwrapped", env), make("thermostat", env))
    restore(name)
    if (Path(name) / "agent.json").exists():
        return network.read(Path(name), str(name), env_id, task)
    if (Path(name) / "smrnn.json").exists():
        return GuardedSmRNN(task, Path(name))
    if name in names(plant):
        return network.read(SHIPPED / plant / name, str(name), env_id, task)
    if Path(name).exists():
        raise InputError(f"{name} is not an agent's folder: it has no agent.json. `thermogym train` writes one.")
    raise unknown_name("agent or agent folder", str(name), names(plant))

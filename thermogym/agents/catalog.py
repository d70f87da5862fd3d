"""A plant's agents by name: rules, trained networks and planners."""

from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from thermogym.agents import network
from thermogym.agents.base import Agent, task_of
from thermogym.agents.rules.as_logged import AS_LOGGED, AsLogged
from thermogym.agents.rules.idle import Off, RandomAgent
from thermogym.agents.rules.pid import PID
from thermogym.agents.rules.schedule import Schedule
from thermogym.agents.rules.thermostat import Thermostat
from thermogym.agents.rules.tuning import TunedRule
from thermogym.errors import InputError, unknown_name
from thermogym.model import Model
from thermogym.outputs import StrPath, restore
from thermogym.plant import find_plant, registered_plants

PLANNERS = ("mpc", "oracle")
"""They suit every plant. They take longer than all the others together, so they run only when asked for by name."""


def rules_of(env: str) -> dict[str, Any]:
    """The classes of a plant's rules, given its name or id."""
    own = find_plant(env).load("rules")
    thermostat = own.get("thermostat", Thermostat)
    built_on_it = {"schedule": _combined(Schedule, thermostat), "pid": _combined(PID, thermostat)}
    return {"thermostat": thermostat, **built_on_it, **own, AS_LOGGED: AsLogged, "random": RandomAgent, "off": Off}


def names(env: str, planners: bool = True, model: Model | None = None) -> list[str]:
    """The agents that come with an environment, given its id or its plant. A `model` may add `as-logged`."""
    rules = [name for name in rules_of(env) if name != AS_LOGGED or (model and model.task.get("thermostat"))]
    return [*rules, *find_plant(env).trained_agents, *(PLANNERS if planners else ())]


def make(name: StrPath, env: Any) -> Agent:
    """The agent of this name, or from a folder of `train`, for a single, vector or SB3 environment.

    A rule's or planner's name means that. Otherwise a folder wins: `train --out ppo`, then `ppo`, means that folder.
    """
    task = task_of(env)
    if rule := rules_of(task.env_id).get(name) if isinstance(name, str) else None:
        return rule.tuned(task) if issubclass(rule, TunedRule) else rule(task)
    if name == "mpc":
        return resolve_name("thermogym.agents.planning.mpc:MPC")(task, env)
    if name == "oracle":
        oracle = resolve_name("thermogym.agents.planning.oracle:Oracle")
        return oracle(getattr(env, "unwrapped", env), make("thermostat", env))
    return read(name, task)[0]


def read(name: StrPath, task: Any) -> tuple[Agent, Path]:
    """A trained agent, and the folder that it came from."""
    restore(name)
    plant, folder = find_plant(task.env_id), Path(name)
    if not (folder / "agent.json").exists():
        # Another plant's reader can say better why its agent doesn't fit.
        for owner in (plant, *registered_plants().values()) if folder.is_dir() else ():
            if agent := owner.read_agent and owner.load("read_agent")(folder, task):
                return agent, folder
        if name in plant.trained_agents:
            folder = plant.trained_agents[str(name)]
        elif folder.exists():
            raise InputError(f"{name} is not an agent's folder: it has no agent.json. `thermogym train` writes one.")
        else:
            raise unknown_name("agent or agent folder", str(name), names(plant.name, model=task.model))
    return network.read(folder, str(name), task), folder


@cache
def _combined(mixin: type, thermostat: type) -> type:
    def __reduce__(rule: Any) -> tuple[Any, ...]:
        return _rebuilt, (mixin, thermostat, rule.task, rule.parameters)

    members = {"starts_from": thermostat, "__reduce__": __reduce__, "__module__": thermostat.__module__}
    return type(mixin.__name__, (mixin, thermostat), members)


def _rebuilt(mixin: type, thermostat: type, *arguments: Any) -> Agent:
    return _combined(mixin, thermostat)(*arguments)

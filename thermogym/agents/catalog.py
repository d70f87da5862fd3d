"""A plant's agents by name: rules, trained networks and planners."""

from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from thermogym.agents import network
from thermogym.agents.base import Agent, task_of
from thermogym.agents.rules.as_logged import AS_LOGGED, AsLogged
from thermogym.agents.rules.idle import Off, OutOfReach, RandomAgent
from thermogym.agents.rules.pid import PID
from thermogym.agents.rules.schedule import Schedule
from thermogym.agents.rules.setpoints import Cascade, SetPoints
from thermogym.agents.rules.thermostat import Thermostat
from thermogym.agents.rules.tuning import TunedRule
from thermogym.errors import InputError, unknown_name
from thermogym.model import Model
from thermogym.outputs import StrPath, restore
from thermogym.plant import find_plant, registered_plants

PLANNERS = ("mpc", "oracle")
"""They suit every plant. They take longer than all the others together, so they run only when asked for by name."""
# A fleet's agents are built on these, so they are found by name.
_OF_FLEETS = "thermogym.fleet.control.catalog"


def rules_of(env: str, task: Any = None) -> dict[str, Any]:
    """The classes of a plant's rules, given its name or id. A `task` whose actions are set points has others."""
    if task is not None and task.settings.actions == "setpoint":
        tuned = {"schedule": _combined(Schedule, SetPoints), "pid": _combined(Cascade, SetPoints)}
        return {"thermostat": SetPoints, **tuned, AS_LOGGED: AsLogged, "random": RandomAgent, "off": OutOfReach}
    own = find_plant(env).load("rules")
    thermostat = own.get("thermostat", Thermostat)
    built_on_it = {"schedule": _combined(Schedule, thermostat), "pid": _combined(PID, thermostat)}
    return {"thermostat": thermostat, **built_on_it, **own, AS_LOGGED: AsLogged, "random": RandomAgent, "off": Off}


def names(env: Any, planners: bool = True, model: Model | None = None) -> list[str]:
    """The agents that come with an environment, given its id or its plant. A `model` may add `as-logged`.

    Given the environment itself, they are those that can run in it, with its model, actions and decisions.
    """
    if fleet := _fleet_of(env):
        return resolve_name(f"{_OF_FLEETS}:names")(fleet)
    task = None if isinstance(env, str) else task_of(env)
    env_id, model = (env, model) if task is None else (task.env_id, task.model)
    rules = rules_of(env_id, task)
    found = [name for name in rules if name != AS_LOGGED or (model and model.task.get("thermostat"))]
    found += find_plant(env_id).trained_agents
    return [name for name in found if task is None or _fits(name, rules, task)] + list(PLANNERS) * planners


def make(name: StrPath, env: Any) -> Agent:
    """The agent of this name, or from a folder of `train`, for a single, vector or SB3 environment.

    A rule's or planner's name means that. Otherwise a folder wins: `train --out ppo`, then `ppo`, means that folder.
    """
    if fleet := _fleet_of(env):
        return resolve_name(f"{_OF_FLEETS}:make")(name, fleet)
    task = task_of(env)
    if rule := rules_of(task.env_id, task).get(name) if isinstance(name, str) else None:
        return rule.tuned(task) if issubclass(rule, TunedRule) else rule(task)
    if isinstance(name, str) and name in rules_of(task.env_id):
        raise network.Misfit(
            f'{name} switches the machines itself, so it can\'t run with actions="setpoint". '
            f"These can: {', '.join(names(env))}."
        )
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


def _fleet_of(env: Any) -> Any:
    return getattr(getattr(env, "unwrapped", env), "fleet", None)


def _fits(name: str, rules: dict[str, Any], task: Any) -> bool:
    try:
        if name not in rules:
            network.read(find_plant(task.env_id).trained_agents[name], name, task)
        elif not issubclass(rules[name], TunedRule):
            rules[name](task)
    except network.Misfit:
        return False
    return True


@cache
def _combined(mixin: type, thermostat: type) -> type:
    def __reduce__(rule: Any) -> tuple[Any, ...]:
        return _rebuilt, (mixin, thermostat, rule.task, rule.parameters)

    members = {"starts_from": thermostat, "__reduce__": __reduce__, "__module__": thermostat.__module__}
    return type(mixin.__name__, (mixin, thermostat), members)


def _rebuilt(mixin: type, thermostat: type, *arguments: Any) -> Agent:
    return _combined(mixin, thermostat)(*arguments)

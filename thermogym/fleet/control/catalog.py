"""A fleet's agents by name."""

from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from thermogym.agents import catalog, network
from thermogym.agents.network import Misfit
from thermogym.errors import InputError, unknown_name
from thermogym.fleet.control.alone import Alone
from thermogym.fleet.control.base import FleetAgent
from thermogym.fleet.control.broadcast import Broadcast
from thermogym.fleet.control.priority import Priority
from thermogym.fleet.control.tuning import FleetRule, thermostats
from thermogym.fleet.fleet import Fleet
from thermogym.outputs import StrPath, restore
from thermogym.plant import find_plant

RULES: dict[str, type[FleetRule]] = {"priority": Priority, "broadcast": Broadcast}


def names(fleet: Fleet) -> list[str]:
    """The baselines that suit it. Any other agent of the plant can run on each member too."""
    asked = fleet.grid.capped or fleet.grid.regulated
    if fleet.broadcast:
        return ["thermostat", *["broadcast"] * asked]
    found = ["thermostat", *(RULES if asked else ["schedule"])]
    with suppress(InputError):
        found += ["gradient"] * bool(_trained("gradient", fleet))
    return found


def make(name: StrPath, fleet: Fleet) -> FleetAgent:
    """`agents.make` for a fleet."""
    if name == "thermostat":
        return thermostats(fleet)
    if name in catalog.PLANNERS or (fleet.broadcast and name != "broadcast"):
        control = f'control="{fleet.settings.control}"'
        raise Misfit(f"{name} can't run a fleet with {control}. These can: {', '.join(names(fleet))}.")
    if isinstance(name, str) and name in RULES:
        if fleet.grid.capped or fleet.grid.regulated:
            return RULES[name].tuned(fleet)
        agent = thermostats(fleet)
        agent.description = f"With no demand_cap or regulation, {name} leaves each member to its thermostat."
        return agent
    if name in catalog.rules_of(fleet.env_id):
        return Alone(fleet, [catalog.make(name, SimpleNamespace(task=group.plant)) for group in fleet.groups])
    return _trained(name, fleet)


def _trained(name: StrPath, fleet: Fleet) -> FleetAgent:
    """A network that was trained for a fleet, or for a single plant. The shipped ones for fleets are in subfolders."""
    restore(name)
    shipped = find_plant(fleet.env_id).trained_agents
    if not Path(name).exists() and name not in shipped:
        raise unknown_name("agent or agent folder", str(name), [*RULES, *catalog.rules_of(fleet.env_id), *shipped])
    if name == "gradient" and not Path(name).exists() and (fleet.grid.capped or fleet.grid.regulated):
        for folder in sorted(shipped[name].glob("*/agent.json")):
            with suppress(Misfit):
                return Alone(fleet, [network.read(folder.parent, name, group.member) for group in fleet.groups])  # type: ignore[arg-type]
        raise Misfit("No gradient agent ships for this fleet. `thermogym train --fleet` makes one.")
    return Alone(fleet, [_read(name, group) for group in fleet.groups])


def _read(name: StrPath, group: Any) -> Any:
    try:
        return catalog.read(name, group.member)[0]
    except Misfit as error:
        with suppress(Misfit):
            return catalog.read(name, group.plant)[0]
        raise error from None

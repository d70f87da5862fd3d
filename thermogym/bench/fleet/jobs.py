"""One controller on all of a fleet's test episodes."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from time import process_time
from typing import Any

import numpy as np

from thermogym.agents.learning.training import train_unsaved
from thermogym.agents.rollout import Rollout, asked, joined
from thermogym.bench.running.entrants import Entrant
from thermogym.bench.running.factories import Factory
from thermogym.bench.running.jobs import Outcome, description_of, versions
from thermogym.fleet.central import FleetEnv
from thermogym.fleet.control import catalog
from thermogym.fleet.control.flexibility import flexibility
from thermogym.fleet.fleet import Fleet
from thermogym.plant import Plant

PERCENTILES = (5, 25, 50, 75, 95)
MOST_SAMPLED = 2000


@dataclass(frozen=True, eq=False)
class FleetJob:
    """It records the steps of its first `recorded` episodes. With no entrant, it measures what the fleet can shed."""

    label: str
    entrant: Entrant | None
    plant: Plant
    fleet: Fleet
    seeds: range
    recorded: int = 0
    versions: dict[str, str] = field(default_factory=versions)


def played(job: FleetJob) -> Outcome:
    if job.entrant is None:
        return Outcome(Rollout(flexibility(job.fleet, job.seeds), {}))
    player, env, began_s = job.entrant.player, FleetEnv(job.fleet), process_time()
    with ExitStack() as imported:
        agent = player
        if isinstance(player, Factory):
            agent = imported.enter_context(player.making(FleetEnv(job.fleet)))
        elif isinstance(player, str):
            agent = _trained(job.fleet) if job.entrant.trains else catalog.make(player, job.fleet)
        setup_s = process_time() - began_s
        episodes = [_episode(env, agent, seed, place < job.recorded) for place, seed in enumerate(job.seeds)]
    return Outcome(joined(episodes), description_of(agent, player), setup_s)


def _trained(fleet: Fleet) -> Any:
    return train_unsaved(fleet.task, model=fleet.models, scenario=fleet.scenario, fleet=fleet.size, **fleet.keywords)


def _episode(env: FleetEnv, agent: Any, seed: int, recorded: bool) -> Rollout:
    observation, state, total, decision_s, steps = env.reset(seed=seed)[0], None, 0.0, 0.0, []
    for step in range(env.fleet.episode_steps):
        began_s = process_time()
        action, state = asked(agent, observation, state, step == 0)
        decision_s += process_time() - began_s
        observation, reward, _, _, info = env.step(action)
        total, kpis = total + reward, info.pop("kpis", None)
        if recorded:
            steps.append(info | {"reward": reward} | _spreads(env))
    scores = {name: np.array([value]) for name, value in ({"return": total} | kpis).items()}
    return Rollout(
        scores, {name: np.array([[row[name] for row in steps]]) for name in next(iter(steps), ())}, decision_s
    )


def spread_names(fleet: Fleet) -> dict[str, tuple[Any, str]]:
    """The group and the role behind each temperature that is recorded."""
    several = len(fleet.groups) > 1
    return {
        f"model_{place}_" * several + role: (group, role)
        for place, group in enumerate(fleet.groups, 1)
        for role in group.plant.bands
    }


def _spreads(env: FleetEnv) -> dict[str, float]:
    """Percentiles of the true temperatures, each less its member's shift, and the band's edges."""
    found: dict[str, float] = {}
    for name, (group, role) in spread_names(env.fleet).items():
        members, band = env.run.quantities_of(group), group.plant.bands[role]
        temps = np.sort(members[role][:MOST_SAMPLED] - group.shifts_k[:MOST_SAMPLED])
        found |= {f"{name}_p{share}": temps[share * len(temps) // 100] for share in PERCENTILES}
        found |= {
            f"{name}_{end}": members.get(f"{role}_{end}", [edge])[0]
            for end, edge in zip(("low", "high"), band, strict=True)
        }
    return found

"""A fleet as `train` needs it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thermogym.agents.base import Agent
from thermogym.errors import InputError
from thermogym.fleet.control.alone import Alone
from thermogym.fleet.control.base import FleetAgent, play
from thermogym.fleet.control.learning import MEMBERS, Learner
from thermogym.fleet.control.tuning import thermostats
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.run import Run
from thermogym.seeds import VALIDATION

VALIDATION_EPISODES = 4


class FleetLesson:
    """It has the methods of a `Lesson`. The grid is observed per member, so the network suits a fleet of any size."""

    def __init__(
        self, env: str, algo: str, models: list[Any], scenarios: list[Any], keywords: dict[str, Any], size: int
    ) -> None:
        if algo != "gradient" or keywords.get("control") == "broadcast" or keywords.get("actions") == "discrete":
            raise InputError(
                'A fleet trains with gradient, continuous actions and control="each". '
                'Stable-Baselines3 can learn on make_fleet(control="broadcast") as it is.'
            )
        if len(scenarios) != 1:
            raise InputError("A fleet trains on one scenario, since each has observations of its own.")
        if "models" in keywords:
            raise InputError("Give a fleet's models as model=[...], or by repeating --model.")
        self._fleet = fleet = Fleet(env, size, models, scenarios[0], **keywords)
        self.tasks: list[Any] = [group.member for group in fleet.groups]
        self._judge = Run(fleet.cut_to(min(size, MEMBERS), fleet.episode_steps))

    def learner(self, algorithm: Any, steps: int, seed: int) -> Learner:
        return Learner(self._fleet, steps, seed)

    def validated(self, agent_for: Callable[[Any], Agent]) -> tuple[float, float]:
        return self._return(Alone(self._judge.fleet, list(map(agent_for, self.tasks)))), 0.0

    def thermostats_return(self) -> float:
        return self._return(thermostats(self._judge.fleet))

    def _return(self, agent: FleetAgent) -> float:
        return float(np.mean([play(self._judge, agent, seed)["return"] for seed in VALIDATION[:VALIDATION_EPISODES]]))

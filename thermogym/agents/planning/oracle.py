"""The best plan that we can find for an episode, knowing all of it in advance."""

from typing import Any, NamedTuple

import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.agents.planning.descent import Problem
from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.planning.planner import planner_for
from thermogym.agents.planning.search import random_perturbations, stepped
from thermogym.compiler.broadcasting import stacked
from thermogym.envs.batch import Snapshot
from thermogym.envs.driver import Progress, keywords_of
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.tasks.episode import Episode, Now

WIDTH, SHARP_K = 64, 1e-4


class Attempt(NamedTuple):
    """A relaxed descent, which starts `trust` of the way from half power to the best plan so far. Its limits are
    `easing` times softer at first."""

    trust: float
    rounds: int
    easing: float
    softness_k: float


# From the rival's trajectory, from scratch, and then twice ever closer around the best plan.
ATTEMPTS = [
    Attempt(0.5, 25, 15, 0.03),
    Attempt(0, 55, 150, 0.01),
    *[Attempt(1, 4, 1, 0.03), Attempt(1, 10, 1, 0.02)] * 2,
]


class Plan(NamedTuple):
    """`levels` are [control, the plant's step, episode]. The real plant then gives the `observations`, and its machines
    run at the levels in `ran`."""

    levels: np.ndarray
    ran: np.ndarray
    observations: np.ndarray
    returns: np.ndarray


class Oracle(Agent):
    """It reads each episode's beginning from the environment that it was made with, and acts in no other."""

    description = (
        "The best plan found for each episode, knowing the draw, the true state and the whole future. "
        "No real controller knows as much. It is not a proven bound."
    )

    def __init__(self, env: Any, rival: Agent) -> None:
        """The plan is never worse than what the `rival` does in the same episode."""
        super().__init__(env.task)
        self._env, self._rival, self._planner = env, rival, planner_for(env.task, foreseen=True)
        self._start: tuple[Any, ...] = ()
        self._planned: tuple[Any, Plan] | None = None

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        progress = self._env.progress
        if progress is None or len(progress.seeds) != len(observations):
            raise InputError("The oracle acts only in the environment that it was made with, once that is reset.")
        if (beginning := progress.beginning) is None:
            raise InputError("The oracle plans from an episode's start, so set_state with a seed rules it out.")
        if (start := beginning.episodes.start) != self._start:
            self._start, self._planner = start, planner_for(progress.task, foreseen=True)
        episodes = start, beginning.episodes.given.tobytes(), beginning.state.tobytes()
        if self._planned is None or self._planned[0] != episodes:
            self._planned = episodes, self.plan(progress)
        plan, step = self._planned[1], progress.step
        if not np.allclose(observations, plan.observations[step].T, atol=1e-3):
            raise InputError(
                f"The observation at step {step} is not the one that the oracle planned for. It acts only in the "
                "environment that it was made with, from an episode's start, with actions and observations unchanged."
            )
        return self._planner.actions(plan.levels[:, min(step, self.task.episode_steps - 1) * self.task.repeats]), memory

    def plan(self, progress: Progress) -> Plan:
        """Every candidate is replayed on the real plant, and each episode keeps its best."""
        planner, episode, beginning, count = self._planner, progress.episode, progress.beginning, len(progress.seeds)
        envs = NativeVectorEnv(self._env.env_id, count, **keywords_of(self.task))
        envs.set_state(beginning)
        inputs, first = true_inputs(planner.dynamics, episode), dict(envs.hidden_state)
        problem, direct = planner.problem(planner.dynamics, inputs, first), planner.exact is planner.dynamics
        usual = {control.name: control.usual for control in self.task.controls}
        exact = problem if direct else planner.problem(planner.exact, inputs | {"key": episode.key}, usual | first)
        exact, before = exact._replace(softness=exact.softness * SHARP_K), stacked(usual.values(), (count,))

        def better(best: Plan, levels: np.ndarray) -> Plan:
            plan = self._played(envs, beginning, levels)
            return Plan(*(np.where(plan.returns > best.returns, *pair) for pair in zip(plan, best, strict=True)))

        def softened(softness_k: float) -> Problem:
            return problem._replace(softness=problem.softness * softness_k)

        best = self._played(envs, beginning, None)
        for seed, attempt in enumerate(ATTEMPTS):
            guide = planner.blind_guide(
                0.5 + attempt.trust * ((best.levels if direct else best.ran) / planner.highs - 0.5)
            )
            easing = np.geomspace(attempt.easing, 1, attempt.rounds)
            guide = planner.descend(softened(attempt.softness_k), guide, easing * attempt.softness_k / 10, easing)
            perturbations = random_perturbations(planner.exact, WIDTH, seed)
            best = better(best, planner.search(exact, guide, perturbations, before, best.levels))
            if direct and self.task.repeats == 1 and not all(stepped(planner.dynamics, c) for c in self.task.controls):
                best = better(best, self._polished(softened(3 * SHARP_K), best.levels))
        return best

    def _polished(self, problem: Problem, levels: np.ndarray) -> np.ndarray:
        """The best continuous levels for the same switching."""
        dynamics, highs = self._planner.dynamics, self._planner.highs
        lows = np.array([[[control.low]] for control in dynamics.controls])
        free = (levels > 0) & ~np.array([[[stepped(dynamics, control)]] for control in self.task.controls])
        base, span = np.where(free, lows, levels), free * (highs - lows)
        fixed = problem._replace(base=base, span=span, relaxed=0 * problem.relaxed)
        guide = self._planner.blind_guide((levels - base) / np.where(free, span, 1.0))
        guide = self._planner.descend(fixed, guide, np.geomspace(3e-3, 1e-4, 20), np.geomspace(30, 1, 20))
        return base + span * np.nan_to_num(guide.shares)

    def _played(self, envs: NativeVectorEnv, beginning: Snapshot, levels: np.ndarray | None) -> Plan:
        """Without `levels`, the rival plays."""
        task, taken = self.task, []
        actions = None if levels is None else self._planner.actions(levels[:, :: task.repeats])
        seen, ran, state = [envs.set_state(beginning)], [], None
        returns = np.zeros(envs.num_envs)
        for step in range(self.task.episode_steps):
            action, state = self._rival.predict(seen[-1], state) if actions is None else (actions[step], None)
            observations, rewards, _, _, info = envs.step(action)
            seen.append(observations)
            ran.append([info[name] for name in task.plant.action_names])
            taken.append(action)
            returns += rewards
        mean_levels = np.array(ran).swapaxes(0, 1).repeat(task.repeats, axis=1)
        if levels is None:
            as_told = task is task.plant and not task.faults.of_machines
            asked = mean_levels if as_told else task.levels(np.array(taken)).repeat(task.repeats, axis=1)
            return self._played(envs, beginning, asked)
        return Plan(levels, mean_levels, np.array(seen).swapaxes(1, 2), returns)


def true_inputs(dynamics: Dynamics, episode: Episode) -> dict[str, np.ndarray]:
    """The model's inputs through these episodes, as they will really be."""
    steps = np.arange(dynamics.task.episode_steps, dtype=float)[:, None]
    now = Now(dynamics.task, episode, steps + np.zeros(len(episode.key)))
    return {
        **episode.params,
        **{name: choice(episode) for name, choice in dynamics.choices.items()},
        **{name: episode.normal(name, steps) for name in dynamics.shocks},
        **{name: now[name] + 0 * now.step for name in dynamics.task.forecasts.uncertain},
        "step": steps,
        "closing": 1.0 * (steps == steps[-1]),
    }

"""A rule and its plant as one compiled loop, which plays many settings of the rule on the same episodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from thermogym.agents.recurrence import Recurrence
from thermogym.compiler.broadcasting import Compiled, stacked
from thermogym.compiler.quantities import Quantity, value_of
from thermogym.compiler.tracing import Stage, Tracer
from thermogym.envs import driver
from thermogym.envs.compile.own_reward import traced_reward
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value
from thermogym.tasks.episode import Episode
from thermogym.tasks.task import Task

# Bounds the memory that a long episode takes.
STEPS_AT_ONCE = 512


class ClosedLoop:
    """It works out nothing but the return, and the weather and noise only once for all settings.

    Observations and actions are rounded as they are in an environment, so the episodes are the same. Making it raises
    an error if the rule or the user's `reward_fn` can't be traced.
    """

    def __init__(self, rule: Any, task: Task, knob_names: Sequence[str]) -> None:
        self.task, self.xp = task, (xp := Tracer())
        self._params = {name: xp.input(Stage.EPISODE) for name in task.draws}
        self._key, self._step = xp.input(Stage.EPISODE), xp.input(Stage.TIME)
        self._knobs = {name: xp.input(Stage.STEP) for name in knob_names}
        agent = rule(task, {name: Quantity(xp, node) for name, node in self._knobs.items()})
        episode = Episode(xp, self._params, self._key)
        state = {name: xp.input(Stage.STEP) for name in task.start(xp, episode)}
        memory = {f"rule's memory {index}": xp.input(Stage.STEP) for index in range(agent.memory_size)}

        observation = task.observation(xp, episode, state, self._step)
        seen = {
            r.name: Quantity(xp, xp.single(value) * r.scale + r.centre)
            for r, value in zip(task.observations, observation, strict=True)
        }
        levels, recalled = agent.respond(seen, tuple(Quantity(xp, node) for node in memory.values()))
        commands = {}
        for control in task.controls:
            level = Quantity(xp, value_of(levels.get(control.name, control.usual)))
            command = value_of(control.command(control.nearest(level) if task.discrete else level))
            commands[control.name] = command if task.discrete else xp.single(command)
        memory_after = dict(zip(memory, map(value_of, recalled), strict=True))
        if task.repeats > 1:
            # The loop goes by the plant's steps, so within a decision it keeps the rule's action and memory.
            held = {f"held {name}": xp.input(Stage.STEP) for name in commands}
            memory_after |= dict(zip(held, commands.values(), strict=True))
            memory, goes_on = memory | held, task.within_decision(xp, self._step)
            memory_after = {name: xp.where(goes_on, memory[name], new) for name, new in memory_after.items()}
            commands = {name: memory_after[f"held {name}"] for name in commands}
        after, self.reward, self.quantities = task.step(xp, episode, state, self._step, commands)
        reward = self.reward if task.settings.reward_fn is None else traced_reward(task, self)[0]  # type: ignore[arg-type]
        if reward is None:
            raise TypeError("reward_fn can't be traced.")
        if task.repeats > 1:
            reward = xp.where(task.within_decision(xp, self._step + 1), 0.0, reward)
        after |= memory_after
        self._recurrence, self._compiled = Recurrence(xp, state | memory, after, [reward]), Compiled(self._advanced)

    def returns(self, settings: Mapping[str, np.ndarray], seeds: Sequence[int]) -> np.ndarray:
        """As [setting, seed], given an array of each knob's values."""
        task, recurrence = self.task, self._recurrence
        episode = driver.begin(task, np.array(seeds, np.uint32), None)[0]
        knobs = np.array([settings[name] for name in self._knobs])[..., None].repeat(len(seeds), axis=-1)
        first = task.start(NUMPY, episode)
        carried = stacked([*(first.get(name, 0.0) for name in recurrence.after), 0.0], knobs.shape[1:])
        given = {node: episode.params[name] for name, node in self._params.items()} | {self._key: episode.key}
        for start in range(0, task.plant.episode_steps, STEPS_AT_ONCE):
            steps = np.arange(start, min(start + STEPS_AT_ONCE, task.plant.episode_steps), dtype=float)[:, None, None]
            rows = recurrence.replayed(NUMPY, recurrence.row, given | {self._step: steps})
            timed = [value for node, value in zip(recurrence.row, rows, strict=True) if node.stage == Stage.TIME]
            fixed = [value for node, value in zip(recurrence.row, rows, strict=True) if node.stage < Stage.TIME]
            groups = stacked(fixed, (len(seeds),)), stacked(timed, (len(steps), 1, len(seeds)))
            (carried,) = self._compiled.scan(carried, knobs, *groups)
        return carried[-1]

    def _advanced(self, xp: Namespace, carried: Any, knobs: Any, fixed: Any, timed: Any) -> list[list[Value]]:
        by_stage = {Stage.EPISODE: iter(fixed), Stage.TIME: iter(timed)}
        row = [next(by_stage[node.stage]) for node in self._recurrence.row]
        after, (reward,) = self._recurrence.step(
            xp, row, carried[:-1], dict(zip(self._knobs.values(), knobs, strict=True))
        )
        return [[*after, carried[-1] + reward]]

"""Play episodes on the exact plant, and find how each one's return changes with each of its actions."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from thermogym.agents.learning.gradient_thermostat import give_slope
from thermogym.envs.driver import keywords_of
from thermogym.envs.functional import FunctionalEnv, State
from thermogym.tasks.controls import Control, SteppedControl
from thermogym.tasks.task import Task

# A switch's slope distorts that of a variable level beside it. Where there are only switches, theirs must overlap.
NARROW_SWITCH, WIDE_SWITCH = 0.1, 0.2
# Slopes are in reward for a unit of action, and the reward of a plant's typical step is −1.
LARGEST_FED_BACK_SLOPE = 0.5

Position = tuple[jax.Array, State]
"""Where episodes stand: their observations and states."""


class Episodes(NamedTuple):
    """Arrays of [step, episode, ...]."""

    observations: jax.Array
    slopes: jax.Array


class Rollouts:
    """A task with straight-through switches, whose violation weighs `caution` times as much.

    Commands are continuous. For a discrete task they are rounded to its levels, straight through too.
    """

    def __init__(self, task: Task, caution: float) -> None:
        self.task, own_reward = task, task.settings.reward_fn is not None
        self._start_weight = 0.0 if own_reward else task.accounts.start_weight
        changes = {
            "actions": "continuous" if task.discrete else task.settings.actions,
            "violation_weight": task.accounts.violation_weight * (1.0 if own_reward else caution),
        }
        switched = task.discrete or any(each.on_off or isinstance(each, SteppedControl) for each in task.controls)
        self._width = WIDE_SWITCH if switched else NARROW_SWITCH
        self._env = FunctionalEnv(task.env_id, "straight-through", self._width, **keywords_of(task) | changes)
        if task.settings.actions == "setpoint":
            give_slope(self._env.task, task)

    def start(self, seeds: jax.Array) -> Position:
        return jax.vmap(self._env.reset, out_axes=(0, self._env.lockstep_axes))(seeds)

    def play(
        self, policy: Callable[[jax.Array], jax.Array], first: Position, noise: jax.Array
    ) -> tuple[Episodes, Position]:
        """`noise` is added to the policy's commands, and has an entry for each step to play, episode and control."""
        axes, names = self._env.lockstep_axes, self.task.action_names
        step = jax.vmap(self._env.step, (axes, 0), (0, axes, 0, 0, 0, 0))
        machines = [machine.name for machine in self.task.machines if machine.counts_starts and machine.name in names]
        # A control's last level feeds straight back into it, with a gain that has no meaning across a switch.
        echoes = np.isin(self.task.observation_names, self.task.plant.action_names)

        def advance(carried: Any, nudge: jax.Array) -> tuple[Any, Any]:
            seen, state = carried
            commands = policy(jnp.where(echoes, stop_gradient(seen), seen))
            commands = _with_limited_slope(commands, LARGEST_FED_BACK_SLOPE * self.task.repeats) + nudge
            observation, after, reward, *_ = step(state, self._rounded(commands) if self.task.discrete else commands)
            equipment = {name: (state.values[f"{name}_running"], state.values[f"{name}_wait"]) for name in machines}
            return (observation, after), (reward, seen, commands, equipment)

        def total(nudges: jax.Array) -> tuple[jax.Array, Any]:
            # Computing each step again on the way back saves storing its hundreds of intermediate values.
            last, recorded = jax.lax.scan(jax.checkpoint(advance, prevent_cse=False), first, nudges)
            return recorded[0].sum(), (last, recorded)

        slopes, (last, (_, observations, commands, equipment)) = jax.grad(total, has_aux=True)(noise)
        for name, (running, wait) in equipment.items():
            index = names.index(name)
            margin = commands[..., index] - self.task.controls[index].threshold
            saved = starts_saved(margin, running > 0, wait <= 0, self._width)
            slopes = slopes.at[..., index].add(self._start_weight * saved)
        return Episodes(observations, slopes), last

    def _rounded(self, commands: jax.Array) -> jax.Array:
        columns = [
            jnp.asarray(control.command(control.levels), jnp.float32)[(column[:, None] > boundaries(control)).sum(1)]
            for control, column in zip(self.task.controls, commands.T, strict=True)
        ]
        runs = commands > np.array([control.threshold for control in self.task.controls], np.float32)
        return stop_gradient(jnp.where(runs, jnp.stack(columns, 1), commands)) + (commands - stop_gradient(commands))


def boundaries(control: Control) -> np.ndarray:
    """The commands at which each of a control's discrete levels gives way to the next."""
    running = control.command(control.levels[1:])
    return np.append(control.threshold, (running[1:] + running[:-1]) / 2)


def starts_saved(margin: jax.Array, running: jax.Array, free: jax.Array, width: float) -> jax.Array:
    """The slope of the starts that longer cycles save, in each command.

    Putting off a switch only moves it, so straight-through gradients see no gain, and machines learn to cycle as fast
    as they may. But one more step in spells of n steps stretches the cycle by 1/n, and so saves 1/n of a start.
    """
    starts, soft = (running[1:] & ~running[:-1]).sum(0), jax.nn.sigmoid(margin / width)
    per_step = jnp.where(running, starts / (running.sum(0) + 1), -starts / ((~running).sum(0) + 1))
    return free * per_step * soft * (1 - soft) / width


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def _with_limited_slope(commands: jax.Array, limit: float) -> jax.Array:
    """A stiff loop that is stable only because its actuators saturate would otherwise blow the gradient up."""
    return commands


_with_limited_slope.defvjp(
    lambda commands, _: (commands, None),
    lambda limit, _, slopes: (jnp.clip(slopes, -limit, limit),),
)

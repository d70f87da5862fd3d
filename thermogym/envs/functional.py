"""The driver for JAX: pure `reset` and `step`, for `jit`, `vmap`, `scan` and `grad`."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.compiler.tracing import CONDITIONS, Node, Stage, cut
from thermogym.envs import driver
from thermogym.envs.compile.forecast import leads, outlook
from thermogym.envs.compile.trace import Trace
from thermogym.envs.options import read_options
from thermogym.errors import InputError, require_known
from thermogym.physics import noise
from thermogym.physics.namespace import Arrays
from thermogym.physics.values import Value, Values
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.keywords import merged, number
from thermogym.tasks.research.forecasts import steps_in
from thermogym.tasks.research.parameters import KEYWORDS, Changes, by_name
from thermogym.tasks.task import Task

MOST_REPEATED_OPERATIONS = 12
OPERATIONS_IN = {"stairs": 20, "uniform": 14, "switch": 2}
NEVER_REPEATED = ("divide", "exp", "expm1", "log", "lookup", "normal")
SWITCH_MODES = ("exact", "straight-through", "smooth")


class State(NamedTuple):
    """One environment. A planner may `_replace` its `params`, `values` or noise `key` with its own beliefs."""

    values: dict[str, jax.Array]
    params: dict[str, jax.Array]
    step: jax.Array
    key: jax.Array
    draw: jax.Array


class _Relaxed(Arrays):
    """Switches with a logistic slope: in the gradient alone, or in the value too."""

    def __init__(self, smooth: bool, width: float) -> None:
        super().__init__(jnp)
        self.smooth, self.width = smooth, width

    def switch(self, margin: Value) -> Value:
        soft = jax.nn.sigmoid(margin / self.width)
        return soft if self.smooth else super().switch(margin) + (soft - jax.lax.stop_gradient(soft))

    def timer(self, value: Value) -> Value:
        return value if self.smooth else jax.lax.stop_gradient(value)


class FunctionalEnv(driver.Driver):
    """What `thermogym.make_jax` builds. See docs/environments.md."""

    lockstep_axes: Any = State(0, 0, None, 0, 0)  # type: ignore[arg-type]
    """`vmap` axes for states that were reset together. Sharing the step count saves work."""

    def __init__(self, env_id: str, switch_mode: str = "exact", switch_width: float = 0.2, **keywords: Any) -> None:
        super().__init__(env_id, keywords)
        require_known("switch_mode", switch_mode, among=SWITCH_MODES)
        width = number("switch_width", switch_width, 1e-6)
        self._relaxation = None if switch_mode == "exact" else (switch_mode == "smooth", width)
        self.observation_space, self.action_space = driver.observation_space(self.task), driver.action_space(self.task)

    @property
    def _xp(self) -> Arrays:
        return _Relaxed(*self._relaxation) if self._relaxation else Arrays(jnp)

    def reset(self, key: Any, draw: Any = None, options: Any = None) -> tuple[jax.Array, State]:
        """Start an episode from a JAX key, or from an integer: the seed that gives the same episode in any driver.

        `options` may have `params`, `param_scale` and `state`, whose values can be traced and differentiated.
        """
        given = merged(
            "options, whose start is a keyword here,", options or {}, dict.fromkeys(("draw", *KEYWORDS, "state"))
        )
        draw = given["draw"] if draw is None else draw
        if draw is not None and not isinstance(draw, jax.core.Tracer):
            draw = self.task.checked_draw(draw)
        return self._reset(_seed_of(key, self.task), draw, *_changes_and_temps(self.task, given))

    def step(
        self, state: State, action: Any
    ) -> tuple[jax.Array, State, jax.Array, jax.Array, jax.Array, dict[str, Any]]:
        """It never resets. `info["kpis"]` holds the KPIs so far."""
        task = self.task
        if not isinstance(state, State):
            raise InputError(f"step takes the state from reset or the last step, then the action, not {state!r:.60}.")
        if not any(isinstance(part, jax.core.Tracer) for part in jax.tree.leaves(action)):
            driver.checked_actions(task, action, ())
            # A number too large for float32 is still finite.
            action = np.clip(np.asarray(action, float), -1e30, 1e30)
        action = jnp.asarray(action, float)
        if action.shape != self.action_space.shape:
            raise InputError(f"The action must have shape {self.action_space.shape}, not {action.shape}. Use jax.vmap.")
        return self._step(state, action)

    def forecast(self, state: State, hours: float = 24.0) -> dict[str, jax.Array]:
        """As the other drivers' `forecast`. Under `jit`, `hours` must be static."""
        if not isinstance(state, State):
            raise InputError(f"forecast takes the state from reset or the last step, then hours, not {state!r:.60}.")
        return self._forecast(state, steps_in(self.task, hours))

    @partial(jax.jit, static_argnums=(0, 2))
    def _forecast(self, state: State, count: int) -> dict[str, jax.Array]:
        task, repeats = outlook(self.task, count).task, self.task.repeats
        now = Now(task, Episode(Arrays(jnp), state.params, state.key), (state.step * repeats).astype(float))
        steps, *weights = jnp.asarray(leads(task.step_s, count))
        found = _floats(task.forecasts.ahead(now, steps, weights))
        return task.forecasts.per_decision({name: jnp.broadcast_to(v, count) for name, v in found.items()}, repeats)

    @partial(jax.jit, static_argnums=0)
    def _reset(
        self, seed: jax.Array, draw: jax.Array | None, changes: Changes, temps: Values
    ) -> tuple[jax.Array, State]:
        xp, task, key = self._xp, self.task, noise.episode_key(jnp, seed)
        draw = jnp.asarray(task.pick_draw(xp, key) if draw is None else draw, jnp.int32)
        # A traced draw can't be refused, so one out of range gives NaN and not some other draw's results.
        row = jnp.asarray(np.column_stack(list(task.draws.values()))).at[draw].get(mode="fill")
        episode = task.parameters.applied(Episode(xp, dict(zip(task.draws, row, strict=True)), key), changes)
        values, step = _floats(task.start(xp, episode, temps)), jnp.zeros((), jnp.int32)
        observation = _vector(task.observation(xp, episode, values, step.astype(float)))
        return observation, State(values, dict(episode.params), step, key, draw)

    @partial(jax.jit, static_argnums=0)
    def _step(self, state: State, action: jax.Array) -> tuple[Any, ...]:
        task = self.task
        trace, first = Trace(task), state.step * task.repeats

        def held(offset: Value, results: Any) -> Any:
            values, seen, reward, quantities = _replay(
                self._xp, trace, state._replace(values=results[0], step=first + offset), action
            )
            return (
                _floats(values),
                [jnp.asarray(each, float) for each in seen],
                jnp.asarray(reward, float),
                _floats(quantities),
            )

        if task.repeats == 1:
            results = held(0, [state.values])
        else:
            blank = jax.tree.map(lambda _: jnp.zeros(()), (trace.observation, trace.reward, trace.quantities))
            results = jax.lax.fori_loop(0, task.repeats, held, (state.values, *blank))
        values, observation, reward, quantities = results
        if task.settings.reward_fn is not None:
            reward = task.own_reward(quantities, reward)
        # Traced actions can't be refused either, and NaN would otherwise pass for "off".
        valid = jnp.isfinite(action).all()
        if task.discrete:
            valid = action == jnp.clip(jnp.floor(action), 0, task.action_count - 1)
        reward = jnp.where(valid, reward, jnp.nan).astype(float)
        state = state._replace(values=values, step=state.step + 1)
        info = {**quantities, "kpis": task.kpis(state.values)}
        return _vector(observation), state, reward, jnp.zeros((), bool), state.step >= task.episode_steps, info


def _replay(xp: Arrays, trace: Trace, state: State, action: jax.Array) -> tuple[Any, ...]:
    """Run the traced step on JAX."""
    step = state.step.astype(float)
    known = trace.fixed(state.params, state.key) | {trace.step: step}
    known |= {node: state.values[name] for name, node in trace.state.items()}
    one = jnp.minimum(step + 1, 1.0)
    # Each command is picked out once, as a loop that reads every third number isn't vectorised.
    known |= {node: command / one for node, command in zip(trace.action, action.reshape(-1), strict=True)}
    _work_out(xp, cut(trace.results, Stage.EPISODE)[0], trace.results, known, one)
    results = (trace.after, trace.observation, trace.reward, trace.quantities)
    return jax.tree.map(lambda value: known.get(value, value), results)


def _work_out(xp: Arrays, nodes: list[Node], results: list[Value], known: dict[Value, Value], one: Value) -> None:
    """Add each node's value to `known`.

    On a CPU, XLA computes a shared expression again for each result that needs it, unless it ends in a division.
    So long shared expressions are divided by `one`, a 1 that XLA can't see through, which changes no value.
    """
    uses = Counter([*set(results), *(value for node in nodes for value in set(node.operands))])
    repeated: dict[Node, set[Node]] = {}
    for node in nodes:
        known[node] = getattr(xp, node.operation)(*(known.get(value, value) for value in node.operands))
        if node.stage > Stage.EPISODE and node.operation not in NEVER_REPEATED:
            work = {node}.union(*(repeated.get(value, ()) for value in node.operands))
            wasted = (uses[node] - 1) * sum(OPERATIONS_IN.get(each.operation, 1) for each in work)
            if wasted > MOST_REPEATED_OPERATIONS and node.operation not in CONDITIONS:
                known[node] = known[node] / one
            else:
                repeated[node] = work


def _changes_and_temps(task: Task, options: dict[str, Any]) -> tuple[Changes, Values]:
    """A traced value can't be checked, so a usual one stands in for it while the rest are."""
    checkable, traced = {}, {}
    for option in (*KEYWORDS, "state"):
        given = by_name(option, options[option], None)
        traced[option] = {name: value for name, value in given.items() if isinstance(value, jax.core.Tracer)}
        usual = {name: task.draws.get(name, [1.0])[0] if option == "params" else 1.0 for name in traced[option]}
        checkable[option] = jax.tree.map(lambda v: np.asarray(v) if isinstance(v, jax.Array) else v, {**given, **usual})
    asked = read_options(task, checkable, 1)
    changes = {name: tuple(change[:, 0]) for name, change in asked.changes.items()}
    changes |= {name: (0.0, 0.0, value, value) for name, value in traced["params"].items()}
    changes |= {name: (value, value, 0.0, 0.0) for name, value in traced["param_scale"].items()}
    return changes, {name: values[0] for name, values in asked.temps.items()} | traced["state"]


def _seed_of(key: Any, task: Task) -> jax.Array:
    if np.ndim(key) == 0 and not isinstance(key, jax.Array):
        return jnp.asarray(np.uint32(driver.chosen_seed(task, np.asarray(key).item())))
    if key.ndim == 0 and jnp.issubdtype(key.dtype, jnp.integer):
        return key.astype(jnp.uint32)
    return task.clock.seed_like(jax.random.bits(key, dtype=jnp.uint32))


def _floats(values: dict[str, Value]) -> dict[str, jax.Array]:
    return {name: jnp.asarray(value, float) for name, value in values.items()}


def _vector(values: list[Value]) -> jax.Array:
    return _stacked([jnp.asarray(value, jnp.float32) for value in values])


# `jnp.stack`, but under `vmap` it joins whole rows and transposes them, which XLA can often do for nothing.
_by_rows = jax.custom_batching.custom_vmap(lambda values: jnp.stack(values))
_by_rows.def_vmap(lambda size, _, rows: (jnp.stack([jnp.broadcast_to(row, size) for row in rows]).T, True))
_stacked: Any = jax.custom_jvp(_by_rows)
_stacked.defjvp(lambda values, slopes: (_stacked(*values), jnp.stack(*slopes)))

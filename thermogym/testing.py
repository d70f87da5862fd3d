"""Check that a plant, yours or ours, does what every driver, rule and planner relies on."""

import pickle
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import jax
import numpy as np
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

from thermogym.agents.catalog import rules_of
from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.planning.oracle import true_inputs
from thermogym.envs import driver
from thermogym.envs.functional import FunctionalEnv
from thermogym.physics.namespace import NUMPY
from thermogym.plant import Plant, find_plant, register
from thermogym.tasks import Task, make_task

SEED, MOST_STEPS = 7, 150


def check_plant(plant: Plant | str, model: Any = None, **keywords: Any) -> None:
    """Raise an `AssertionError` that names the first rule which the plant breaks.

    It checks that heat is conserved, that every driver and the planners see the same episode, that noise depends on the
    seed alone, and that Gymnasium's checker and the rule-based agents accept the environment.

    Args:
        plant: A `Plant`, or the name of a registered one.
        model: The model to check, such as a folder from `fit`. By default, each that comes with the plant.
        keywords: Go to the environment.
    """
    plant = register(plant) if isinstance(plant, Plant) else find_plant(plant)
    for name, each in plant.models.items() if model is None else [(model, model)]:
        played = _Played(plant.env_id, {"model": each, **keywords})
        for check in _CHECKS:
            try:
                check(played)
            except Exception as error:
                raise AssertionError(f"{plant.name} with the model {name} breaks this rule: {check.__doc__}") from error


class _Played:
    """The start of one episode of random actions in `gym.make`'s environment, which the checks compare with."""

    def __init__(self, env_id: str, keywords: dict[str, Any]) -> None:
        task = make_task(env_id, **keywords)
        self.env_id = env_id
        self.keywords: Any = keywords | {"episode_hours": min(task.episode_steps, MOST_STEPS) * task.step_s / 3600}
        self.env: Any = gym.make(env_id, **self.keywords).unwrapped
        self.task = self.env.get_wrapper_attr("task")
        self.env.action_space.seed(0)
        self.actions = np.array([self.env.action_space.sample() for _ in range(self.task.episode_steps)])
        self.observations, self.rewards, self.infos = self.play(self.env, self.actions)
        self.episode = driver.begin(self.task, np.array([SEED], np.uint32), None)[0]

    def play(self, env: Any, actions: Any) -> tuple[np.ndarray, np.ndarray, list[dict[str, Any]]]:
        first, _ = env.reset(seed=SEED)
        observations, rewards, _, _, infos = zip(*(env.step(action) for action in actions), strict=True)
        return np.array([first, *observations]), np.array(rewards), list(infos)


def _passes_gymnasiums_checker(played: _Played) -> None:
    """Gymnasium's checker accepts it without a warning, with continuous and with discrete actions."""
    for actions in ("continuous", "discrete"):
        with warnings.catch_warnings(action="error"):
            env = gym.make(played.env_id, **played.keywords | {"actions": actions})
            check_env(env.unwrapped, skip_render_check=True)


def _conserves_heat(played: _Played) -> None:
    """`stored_heat_j` changes by the sum of the steps' `gained_j`."""
    task, episode, last = played.task, played.episode, played.env.hidden_state
    before_j, after_j = (task.stored_heat_j(episode.params, state) for state in (task.start(NUMPY, episode), last))
    assert_allclose(after_j - before_j, last["heat_gained_j"], rtol=1e-6, atol=1e-6 * task.typical_power_w)


def _adds_up_its_kpis(played: _Played) -> None:
    """Power is never negative, `energy_kwh` is its sum, and every other KPI but the peak is the sum of the steps'."""
    kpis, power_w = played.infos[-1]["kpis"], np.array([info["power_w"] for info in played.infos])
    assert_array_equal(power_w >= 0, True)
    assert_allclose(kpis["energy_kwh"], power_w.sum() * played.task.step_s / 3.6e6)
    for name in kpis.keys() - {"peak_kw"}:
        assert_allclose(kpis[name], sum(info[name] for info in played.infos), atol=1e-12, err_msg=name)


def _runs_as_written(played: _Played) -> None:
    """The compiled step gives what the task's own code gives on NumPy."""
    task, episode = played.task, played.episode
    state = task.start(NUMPY, episode)
    for step, action in enumerate(played.actions):
        state, seen, reward, _ = task.transition(NUMPY, episode, state, float(step), np.ravel(action).astype(float))
        assert_allclose(np.hstack(seen), played.observations[step + 1], rtol=1e-6, atol=1e-6)
        assert_allclose(reward, played.rewards[step], rtol=1e-8, atol=1e-8)


def _is_the_same_in_a_batch(played: _Played) -> None:
    """A batch plays the same episode, and so does a pickled copy."""
    for env, actions in (
        (gym.make_vec(played.env_id, 1, **played.keywords), played.actions[:, None]),
        (pickle.loads(pickle.dumps(played.env)), played.actions),
    ):
        observations, rewards, _ = played.play(env, actions)
        assert_allclose(observations.squeeze(), played.observations, rtol=1e-6, atol=1e-6)
        assert_allclose(rewards.squeeze(), played.rewards, rtol=1e-6, atol=1e-8)


def _is_the_same_in_jax(played: _Played) -> None:
    """JAX plays the same episode, to single precision."""
    env = FunctionalEnv(played.env_id, **played.keywords)

    def advance(state: Any, action: Any) -> Any:
        observation, state, reward, *_ = env.step(state, action)
        return state, (observation, reward)

    seen, paid = jax.jit(lambda actions: jax.lax.scan(advance, env.reset(SEED)[1], actions)[1])(played.actions)
    assert_allclose(seen, played.observations[1:], atol=2e-3)
    assert_allclose(paid, played.rewards, rtol=1e-3, atol=2e-2)


def _is_the_same_for_the_planners(played: _Played) -> None:
    """All that chance decides is declared, so the planners' model follows the episode when it is told of it."""
    dynamics, task = Dynamics(played.task), played.task
    inputs, state = true_inputs(dynamics, played.episode), task.start(NUMPY, played.episode)
    for step, info in enumerate(played.infos):
        now = {name: values[step] if np.ndim(values) == 2 else values for name, values in inputs.items()}
        state, _, excesses = dynamics.predict(now, state, [info[name] for name in task.action_names])
        beyond_k = np.maximum(np.hstack(excesses[: 2 * len(task.bands)]), 0)
        assert_allclose(beyond_k.sum() * task.step_s / 3600, info["violation_kh"], atol=1e-6)
    last = played.env.hidden_state
    assert_allclose(np.hstack(list(state.values())), [last[name] for name in state], rtol=1e-6, atol=1e-6)


def _answers_each_machine(played: _Played) -> None:
    """Each machine moves a temperature that has a band."""
    task, steps = played.task, played.task.episode_steps
    full = {control.name: control.high for control in task.controls}
    ends = [
        played.play(gym.make(played.env_id, **played.keywords), [task.action(full | off)] * steps)[2][-1]
        for off in ({}, *({name: 0.0} for name in full))
    ]
    for name, end in zip(full, ends[1:], strict=True):
        assert_array_equal(any(end[role] != ends[0][role] for role in task.bands), True, name)


def _has_scenarios_alike(played: _Played) -> None:
    """Every scenario has the same observations and actions, so one agent suits all, and they start near ±1."""
    names = played.task.scenarios
    tasks: list[Task] = [make_task(played.env_id, **played.keywords | {"scenario": name}) for name in names]
    assert_array_equal(len({(task.observations, task.controls) for task in tasks}), 1)
    assert_array_equal(np.abs(played.observations[0]) < 5, True)


def _suits_its_rules(played: _Played) -> None:
    """`thermostat`, `schedule` and `pid` give valid actions."""
    rules = rules_of(played.env_id)
    for rule in (rules[name] for name in ("thermostat", "schedule", "pid")):
        agent = rule(played.task, {name: knob.value(0.6) for name, knob in rule.knobs(played.task).items()})
        driver.checked_actions(played.task, agent.predict(played.observations)[0], (len(played.observations),))


_CHECKS: tuple[Callable[[_Played], None], ...] = (
    _conserves_heat,
    _adds_up_its_kpis,
    _runs_as_written,
    _is_the_same_in_a_batch,
    _is_the_same_in_jax,
    _is_the_same_for_the_planners,
    _answers_each_machine,
    _has_scenarios_alike,
    _suits_its_rules,
    _passes_gymnasiums_checker,
)

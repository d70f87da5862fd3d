"""A `reward_fn` is compiled only where that gives what calling it would."""

import gymnasium as gym
import numpy as np
import pytest

from thermogym.envs.compile.program import Program
from thermogym.errors import InputError
from thermogym.tasks import make_task

FRIDGE = "thermogym/Fridge-v0"
WEIGHT = 2.0


def with_names(step, weight=3):
    total = sum(abs(step[name]) for name in ("cost", "violation_kh"))
    total -= WEIGHT * weight * np.where(step["fresh_temp"] >= 3, np.exp(-step["price"]), 1) ** 2
    return total + np.clip(step["reward"], -2, 0) * (step["power_w"] > 30)


def with_a_branch(step):
    return -1.0 if np.all(step["power_w"] > 30) else step["reward"]


def with_a_rescue(step):
    try:
        return step["reward"] * float(np.abs(step["price"]))
    except TypeError:
        return step["reward"] * step["price"]


COMPILED = [lambda step: -step["emissions_kg"] - step["violation_kh"], with_names]
CALLED = [
    with_a_branch,
    with_a_rescue,
    lambda step: step["reward"] - np.mean(step["power_w"]),
    lambda step: step["reward"] + np.cbrt(step["fresh_temp"] - 3),
]


def rewards(reward_fn, count, steps=30, between=lambda: None):
    env = gym.make_vec(FRIDGE, count, reward_fn=reward_fn) if count > 1 else gym.make(FRIDGE, reward_fn=reward_fn)
    env.reset(seed=0)
    env.action_space.seed(0)
    return np.array([(between(), env.step(env.action_space.sample())[1])[1] for _ in range(steps)])


def called(function):
    """The same function behind an object, which is never compiled."""
    return type("Wrapped", (), {"__call__": lambda self, step: function(step)})()


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("function", [*COMPILED, *CALLED, lambda step: 1.0 * (step["starts"] == 1)])
def test_it_gives_what_python_does(function, count):
    np.testing.assert_allclose(rewards(function, count), rewards(called(function), count), rtol=1e-12)


def test_element_wise_arithmetic_is_compiled():
    functions = [*COMPILED, *CALLED, called(COMPILED[0])]
    assert [f for f in functions if Program(make_task(FRIDGE, reward_fn=f), 1).reward_is_compiled()] == COMPILED


@pytest.mark.parametrize("count", [1, 3])
def test_a_weight_that_changes_during_training_is_followed(count, monkeypatch):
    weight, weights = 0.0, [0.0]

    def raise_them():
        nonlocal weight
        weight = weights[0] = weight + 1
        monkeypatch.setitem(globals(), "WEIGHT", weight)

    prices = rewards(lambda step: step["price"], count, 3).T
    functions = (lambda s: s["price"] * weight, lambda s: s["price"] * weights[0], lambda s: s["price"] * WEIGHT)
    for function in functions:
        weight = 0.0
        np.testing.assert_allclose(rewards(function, count, 3, raise_them).T, prices * [1, 2, 3])


def test_a_weight_may_become_one_for_each_environment(monkeypatch):
    found = rewards(lambda s: s["price"] * WEIGHT, 3, 1, lambda: monkeypatch.setitem(globals(), "WEIGHT", np.arange(3)))
    np.testing.assert_allclose(found, rewards(lambda step: step["price"], 3, 1) * np.arange(3))


def test_effects_and_chance_happen_in_each_step_and_at_no_other_time():
    seen = []
    found = rewards(lambda step: (seen.append(step["price"]), step["price"] + np.random.default_rng().random())[1], 1)
    assert len(seen) == len(set(found)) == 30


@pytest.mark.parametrize("count", [1, 3])
def test_a_compiled_reward_that_is_not_finite_is_refused(count):
    with pytest.raises(InputError, match="reward_fn returned"):
        rewards(lambda step: np.log(-step["power_w"]), count)

import jax
import numpy as np
import pytest

import thermogym
from thermogym.errors import ThermogymError


def test_it_plays_the_episode_of_make_jax_and_then_starts_the_next():
    keywords = {"model": "fermenter", "step_s": 600, "episode_hours": 0.5}
    env, plain = thermogym.make_gymnax("fridge", **keywords), thermogym.make_jax("fridge", **keywords)
    first, later = jax.random.split(jax.random.key(0), (2, 4))
    action, params = np.ones((4, env.num_actions), np.float32), env.default_params
    step, plain_step = jax.jit(jax.vmap(env.step, (0, 0, 0, None))), jax.jit(jax.vmap(plain.step))
    _, state = jax.vmap(env.reset, (0, None))(first, params)
    expected_state, ends = state, []
    for _ in range(params.max_steps_in_episode):
        observation, state, reward, _, truncated, info = step(later, state, action, params)
        expected, expected_state, expected_reward, *_ = plain_step(expected_state, action)
        np.testing.assert_allclose(reward, expected_reward, rtol=1e-5)
        np.testing.assert_allclose(info["final_observation"], expected, atol=1e-5)
        ends.append(bool(truncated.all()))
    assert ends == [False, False, True]
    assert not state.step.any()
    np.testing.assert_allclose(observation, jax.vmap(plain.reset)(later)[0], atol=1e-5)


def test_single_done_gives_five_values():
    env = thermogym.make_gymnax("fridge", single_done=True, actions="discrete")
    key = jax.random.key(0)
    *_, reward, done, info = five = jax.eval_shape(lambda: env.step(key, env.reset(key)[1], 0))
    assert (len(five), reward.dtype, done.dtype, "final_observation" in info) == (5, np.float32, bool, True)


@pytest.mark.parametrize("steps", [2, 5])
def test_params_replace_makes_episodes_shorter_or_longer(steps):
    env = thermogym.make_gymnax("fridge", model="fermenter", step_s=600, episode_hours=0.5)
    params, key = env.default_params.replace(max_steps_in_episode=steps), jax.random.key(0)
    state, step, ends = env.reset(key, params)[1], jax.jit(env.step), []
    for _ in range(2 * steps):
        _, state, _, _, truncated, _ = step(key, state, np.ones(env.num_actions), params)
        ends.append(bool(truncated))
    assert np.flatnonzero(ends).tolist() == [steps - 1, 2 * steps - 1]
    with pytest.raises(ThermogymError, match="not traced"):
        jax.jit(lambda count: params.replace(max_steps_in_episode=count))(3)

"""The environments in other processes, behind Gymnasium's wrappers, and as copies."""

import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

import thermogym
from thermogym.envs import ENVIRONMENTS, make_task

FRIDGE, STEPS = "thermogym/Fridge-v0", 6
each_plant = pytest.mark.parametrize("env_id", ENVIRONMENTS)


def short(env_id):
    return {"episode_hours": STEPS * make_task(env_id).step_s / 3600, "start_hour": "random"}


def actions(space, count, *batch):
    return np.random.default_rng(0).uniform(-1, 1, (count, *batch, *space.shape)).astype(np.float32)


def carry_on(env, remaining):
    """To the episode's end, and into the next one."""
    return [env.step(action) for action in remaining], env.reset()


@each_plant
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"])
@pytest.mark.parametrize("make", [gym.make, partial(gym.make_vec, num_envs=2)], ids=["single", "vector"])
def test_a_copy_has_the_same_future_and_goes_its_own_way(env_id, clone, make):
    env = clone(make(env_id, **short(env_id)))
    env.reset(seed=0)
    first, *rest = actions(env.action_space, STEPS)
    env.step(first)
    twin, rebel = clone(env), clone(env)
    elsewhere = carry_on(rebel, np.negative(rest))
    future = carry_on(env, rest)
    np.testing.assert_equal(carry_on(twin, rest), future)
    assert np.all(future[0][-1][4]["kpis"]["cost"] != elsewhere[0][-1][4]["kpis"]["cost"])


def test_an_sb3_batch_and_a_jax_environment_survive_pickling():
    venv = thermogym.make_sb3(FRIDGE, 2, seed=0, **short(FRIDGE))
    venv.reset()
    first, *rest = actions(venv.action_space, 2 * STEPS, 2)
    venv.step(first)
    twin = pickle.loads(pickle.dumps(venv))
    np.testing.assert_equal(*([each.step(action)[:3] for action in rest] for each in (venv, twin)))

    env = thermogym.make_jax(FRIDGE, model="fermenter")
    state = env.reset(0)[1]
    twin, twins_state = pickle.loads(pickle.dumps((env, state)))
    assert twin.step(twins_state, [1, 0])[2] == env.step(state, [1, 0])[2]


@each_plant
def test_async_vector_env_plays_the_native_episodes(env_id):
    # A new process knows nothing of this one's registry, hence the prefix.
    make = partial(gym.make, f"thermogym:{env_id}", **short(env_id))
    native, remote = gym.make_vec(env_id, 1, **short(env_id)), gym.vector.AsyncVectorEnv([make], context="spawn")
    try:
        np.testing.assert_allclose(remote.reset(seed=3)[0], native.reset(seed=3)[0], atol=1e-6)
        for action in actions(native.action_space, STEPS + 3):
            (*theirs, info), (*ours, expected) = remote.step(action), native.step(action)
            np.testing.assert_allclose(
                np.hstack([*map(np.ravel, theirs)]), np.hstack([*map(np.ravel, ours)]), atol=1e-6
            )
            assert info.get("kpis", {}).get("cost") == pytest.approx(expected.get("kpis", {}).get("cost"))
    finally:
        remote.close()


def test_subproc_vec_env_plays_the_native_episodes():
    from stable_baselines3.common.vec_env import SubprocVecEnv

    native = thermogym.make_sb3(FRIDGE, 1, seed=3, **short(FRIDGE))
    remote = SubprocVecEnv([partial(gym.make, f"thermogym:{FRIDGE}", **short(FRIDGE))], "spawn")
    try:
        remote.seed(3)
        np.testing.assert_allclose(remote.reset(), native.reset(), atol=1e-6)
        for action in actions(native.action_space, 2 * STEPS, 1):
            theirs, ours = remote.step(action), native.step(action)
            np.testing.assert_allclose(theirs[0], ours[0], atol=1e-6)
        assert theirs[3][0]["kpis"] == pytest.approx(ours[3][0]["kpis"])
    finally:
        remote.close()


@each_plant
@pytest.mark.parametrize(
    ("make", "usual"), [(gym.make, wrappers), (partial(gym.make_vec, num_envs=2), wrappers.vector)]
)
def test_the_usual_wrappers_change_no_result(env_id, make, usual):
    plain, env = (make(env_id, **short(env_id)) for _ in range(2))
    env = usual.ClipAction(usual.RescaleAction(usual.RecordEpisodeStatistics(env), np.float32(0), np.float32(1)))
    env = usual.NormalizeReward(usual.NormalizeObservation(usual.FlattenObservation(env)))
    if usual is wrappers:
        env = wrappers.FrameStackObservation(wrappers.TimeAwareObservation(wrappers.TimeLimit(env, STEPS)), 3)
    total = 0
    plain.reset(seed=0), env.reset(seed=0)
    for action in actions(plain.action_space, STEPS):
        _, reward, _, _, expected = plain.step(action)
        observation, _, _, truncated, info = env.step((action + 1) / 2)
        total += reward
    assert np.all(truncated) and observation.shape == env.observation_space.shape and np.isfinite(observation).all()
    assert info["episode"]["r"] == pytest.approx(total, 1e-5)
    assert info["kpis"]["cost"] == pytest.approx(expected["kpis"]["cost"], 1e-5)


def test_a_batchs_infos_split_into_a_list():
    envs = wrappers.vector.DictInfoToList(gym.make_vec(FRIDGE, 2, **short(FRIDGE)))
    assert [info["seed"] for info in envs.reset(seed=4)[1]] == [4, 5]
    infos = [envs.step(action)[4] for action in actions(envs.action_space, STEPS)]
    assert infos[-1][1]["kpis"]["cost"] == pytest.approx(sum(step[1]["cost"] for step in infos))


def test_human_rendering_shows_the_chart_in_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame = pytest.importorskip("pygame")
    with pytest.warns(UserWarning, match="HumanRendering"):
        env = gym.make(FRIDGE, render_mode="human")
    env.reset(seed=0)
    env.step(np.ones(3))
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    np.testing.assert_array_equal(shown, env.unwrapped.render())
    env.close()

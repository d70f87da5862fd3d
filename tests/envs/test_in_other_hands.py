"""The environments in other processes, behind Gymnasium's wrappers, and as copies."""

import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

import thermogym
from thermogym.tasks import make_task

FRIDGE, STEPS = "thermogym/Fridge-v0", 6
each_plant = pytest.mark.parametrize("env_id", [each.env_id for each in thermogym.registered_plants().values()])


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
        env = wrappers.FrameStackObservation(wrappers.TimeAwareObservation(env), 3)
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


def test_a_batch_renders_each_environment_as_it_would_look_alone():
    keywords = short(FRIDGE) | {"render_mode": "rgb_array"}
    envs, venv = gym.make_vec(FRIDGE, 2, **keywords), thermogym.make_sb3(FRIDGE, 2, seed=4, **keywords)
    alone = gym.make(FRIDGE, **keywords)
    envs.reset(seed=4), venv.reset(), alone.reset(seed=5)
    for action in actions(envs.action_space, 3):
        envs.step(action), venv.step(action), alone.step(action[1])
    first, second = envs.render()
    assert (first != second).any()
    np.testing.assert_array_equal(second, alone.render())
    np.testing.assert_array_equal(venv.get_images(), [first, second])


def test_a_seed_of_none_goes_on_as_in_gymnasiums_own_vector_env():
    native, theirs = (gym.make_vec(FRIDGE, 3, mode) for mode in ("vector_entry_point", "sync"))
    assert native.reset(seed=[1, None, 2])[1]["seed"][[0, 2]].tolist() == [1, 2]
    for seeds in (7, [1, None, 2], [None, 3, None]):
        assert native.reset(seed=seeds)[1]["seed"].tolist() == theirs.reset(seed=seeds)[1]["seed"].tolist()


def test_the_spec_tells_the_episodes_length_and_builds_it_again():
    env = gym.make(FRIDGE, **short(FRIDGE))
    timed = wrappers.TimeAwareObservation(env, normalize_time=True)
    timed.reset(seed=0)
    assert [timed.step(action)[0][-1] for action in actions(env.action_space, STEPS)][-1] == 1
    assert gym.make(env.spec).spec.max_episode_steps == gym.make_vec(env.spec, 2).task.episode_steps == STEPS


def test_sb3_options_may_pin_the_draw_of_some_environments_for_one_reset():
    venv = thermogym.make_sb3(FRIDGE, 3)

    def draws(options):
        venv.seed(0), venv.set_options(options) if options else None, venv.reset()
        return [info["draw"] for info in venv.reset_infos]

    usual = draws(None)
    assert draws([{"draw": 1}, {}, {"draw": 2}]) == [1, usual[1], 2]
    assert draws({"draw": 3}) == [3, 3, 3]
    assert draws(None) == usual


@pytest.mark.filterwarnings("ignore:.*is set to None")
@pytest.mark.parametrize("infos", [False, True])
def test_minaris_collector_records_episodes_that_replay(tmp_path, monkeypatch, infos):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    keywords = {"record_infos": True, "step_data_callback": thermogym.MinariSteps} if infos else {}
    collector = minari.DataCollector(gym.make(FRIDGE, **short(FRIDGE)), **keywords)
    for options in (None, {"minari_autoseed": False}):
        collector.reset(options=options)
        powers = [collector.step(action)[4]["power_w"] for action in actions(collector.action_space, STEPS)]
    dataset = collector.create_dataset("fridge-v0")
    env, (about,) = dataset.recover_environment(), dataset.storage.get_episode_metadata([0])
    env.reset(seed=int(about["seed"]))
    assert [env.step(action)[1] for action in dataset[0].actions] == pytest.approx(dataset[0].rewards)
    if infos:
        assert dataset[1].infos["power_w"][1:] == pytest.approx(powers)

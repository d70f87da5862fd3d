"""What every environment must do: `check_plant` on each model, shipped and fitted, and the drivers' duties."""

import pickle
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import thermogym
from thermogym.compiler import threads
from thermogym.errors import InputError
from thermogym.tasks import make_task
from thermogym.testing import check_plant

# `unforced`: keywords under which nothing overrides an action. `busy`: the scenario with the most going on.
# `small`, if any: keywords under which a gradient compiles quickly.
PLANTS = {
    "thermogym/Fridge-v0": {"unforced": {"defrost": None}, "busy": "heavy-use"},
    "thermogym/PCMRoom-v0": {"unforced": {}, "busy": "time-of-use"},
    "thermogym/DXUnit-v0": {"unforced": {}, "busy": "demand-response", "small": {"units": 1}},
}
FITTED = Path(__file__).parents[1] / "released" / "4bc2c5b" / "models"
MODELS = [
    pytest.param(plant.env_id, model, id=f"{plant.name}-{name}")
    for plant in thermogym.registered_plants().values()
    for name, model in {**plant.models, "fitted": FITTED / plant.name}.items()
]

each_plant = pytest.mark.parametrize("env_id", PLANTS)
each_model = pytest.mark.parametrize(("env_id", "model"), MODELS)
each_action_kind = pytest.mark.parametrize("actions", ["continuous", "discrete"])


def for_gradients(env_id):
    return PLANTS[env_id]["unforced"] | PLANTS[env_id].get("small", {})


def sampled(space, count):
    space.seed(0)
    return [space.sample() for _ in range(count)]


def play(env, seed=None, **options):
    """Observations, rewards and infos of one episode of random actions."""
    first, _ = env.reset(seed=seed, options=options)
    steps = [env.step(action) for action in sampled(env.action_space, env.unwrapped.task.episode_steps)]
    assert [step[2:4] for step in steps] == [(False, False)] * (len(steps) - 1) + [(False, True)]
    return np.array([first, *(step[0] for step in steps)]), np.array([step[1] for step in steps]), [s[4] for s in steps]


@each_model
def test_every_plant_and_model_passes_check_plant(env_id, model):
    check_plant(env_id, model, scenario=PLANTS[env_id]["busy"], start_hour="random")


def test_a_room_that_heats_and_cools_passes_check_plant():
    model = thermogym.load_model(FITTED / "room")
    cooling = {"name": "cooling", "drives": {"cooling": 1.0}, "range": [0.3, 1.0], "min_on_s": 1800, "min_off_s": 0}
    changes = {
        "structure": model.structure | {"inputs": ["cooling", "heating"]},
        "draws": model.draws | {"cooling_w": model.draws["heating_w"]},
        "task": model.task | {"controls": [cooling, *model.task["controls"]]},
    }
    check_plant("room", replace(model, **changes))


@each_plant
@each_action_kind
def test_sb3s_checker_and_gymnasiums_check_of_rendering_pass_without_warnings(env_id, actions):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    env = gym.make(env_id, actions=actions).unwrapped
    with warnings.catch_warnings(action="error"):
        check_env(env, skip_render_check=actions == "discrete" or "Fridge" not in env_id)
        check_for_sb3(env)


@each_plant
def test_jax_plays_a_whole_discrete_episode_and_stays_finite_past_its_end(env_id):
    keywords = {"actions": "discrete", "scenario": "time-of-use", "start_hour": "random"}
    env, functional = gym.make(env_id, **keywords), thermogym.make_jax(env_id, **keywords)
    observations, rewards, infos = play(env, seed=7)

    def advance(state, action):
        observation, state, reward, terminated, truncated, info = functional.step(state, action)
        return state, (observation, reward, terminated, truncated, info["kpis"])

    @jax.jit
    def episode(seed, actions):
        first, state = functional.reset(seed)
        return first, jax.lax.scan(advance, state, actions)[1]

    count = len(rewards)
    first, (seen, paid, terminated, truncated, kpis) = episode(7, np.array(sampled(env.action_space, count + 600)))
    np.testing.assert_allclose(np.vstack([first, seen[:count]]), observations, atol=2e-3)
    np.testing.assert_allclose(paid[:count], rewards, rtol=1e-3, atol=2e-2)
    assert {name: float(kpi[count - 1]) for name, kpi in kpis.items()} == pytest.approx(infos[-1]["kpis"], 1e-3, 1e-3)
    assert np.argmax(truncated) == count - 1
    assert not terminated.any()
    assert np.isfinite(seen).all() and np.isfinite(paid).all()


def assert_same(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_same(ours[key], theirs[key])
    elif isinstance(ours, tuple) or ours.dtype == object:
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


def stepped(native, looped, action):
    """Only the native batch has a step's quantities on the step that resets."""
    (*ours, info), theirs = native.step(action), looped.step(action)
    return (*ours, {key: info[key] for key in theirs[-1]} if "seed" in info else info), theirs


@each_model
@pytest.mark.parametrize(
    ("actions", "mode"), [("continuous", AutoresetMode.NEXT_STEP), ("discrete", AutoresetMode.SAME_STEP)]
)
def test_native_vector_matches_sync_across_autoreset(env_id, model, actions, mode):
    keywords = {"model": model, "actions": actions, "scenario": PLANTS[env_id]["busy"]}
    keywords["episode_hours"] = 12 * make_task(env_id, model=model).step_s / 3600
    native = gym.make_vec(env_id, 3, autoreset_mode=mode, **keywords)
    looped = gym.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, **keywords)
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    assert_same(native.reset(seed=0), looped.reset(seed=0))
    for action in sampled(native.action_space, 40):
        assert_same(*stepped(native, looped, action))


@each_plant
@pytest.mark.parametrize("start_hour", [0, "random"])
def test_threads_and_lanes_leave_no_seam(env_id, start_hour, monkeypatch):
    monkeypatch.setattr(threads, "LEAST_OPERATIONS", 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    keywords = {"start_hour": start_hour, "episode_hours": 12 * make_task(env_id).step_s / 3600}
    native, looped = gym.make_vec(env_id, 27, **keywords), gym.make_vec(env_id, 27, "sync", **keywords)
    assert_same(native.reset(seed=0), looped.reset(seed=0))
    actions = sampled(native.action_space, 20)
    spoilt = actions[0].copy()
    spoilt[-1, -1] = np.nan
    with pytest.raises(InputError, match="finite"):
        native.step(spoilt)
    # Compared afterwards, so that a later step that overwrote an earlier result would show.
    assert_same(*zip(*(stepped(native, looped, action) for action in actions), strict=True))


@pytest.mark.parametrize("make", [gym.make, lambda env_id: gym.make_vec(env_id, 2)])
def test_an_interrupted_step_refuses_to_go_on_and_resets_cleanly(make):
    envs, untouched = (make("thermogym/Fridge-v0").unwrapped for _ in range(2))
    envs.reset(seed=0)
    program, action = envs._batch.program, sampled(envs.action_space, 1)[0]
    with patch.object(program, "step", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        envs.step(action)
    with pytest.raises(ResetNeeded, match="interrupted"):
        envs.step(action)
    np.testing.assert_equal(*((each.reset(seed=0), each.step(action)) for each in (envs, untouched)))


@each_plant
def test_vector_takes_repeated_seeds_and_pinned_draws(env_id):
    envs, env = gym.make_vec(env_id, 3), gym.make(env_id)
    _, info = envs.reset(seed=[5, 9, 5], options={"draw": [2, 1, 2]})
    assert info["draw"].tolist() == [2, 1, 2]
    for action in sampled(env.action_space, envs.task.episode_steps):
        *_, info = envs.step(np.stack([action] * 3))
    for index, (seed, draw) in enumerate([(5, 2), (9, 1), (5, 2)]):
        kpis = play(env, seed, draw=draw)[2][-1]["kpis"]
        assert {name: info["kpis"][name][index] for name in kpis} == pytest.approx(kpis)


@each_plant
def test_sb3_matches_its_own_loop(env_id):
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv

    native = thermogym.make_sb3(env_id, 3, seed=4, stagger=True, episode_hours=1)
    looped = DummyVecEnv([lambda: Monitor(gym.make(native.env_id, **native.make_kwargs))] * 3)
    looped.seed(4)
    first = native.reset()
    assert_same(first, looped.reset())
    assert len(set(native.readings(first)["hour_sin"])) == 3
    for actions in np.reshape(
        sampled(native.action_space, 6 * native.task.episode_steps), (-1, 3, len(native.action_names))
    ):
        (*ours, our_infos), (*theirs, their_infos) = native.step(actions), looped.step(actions)
        assert_same(tuple(ours), tuple(theirs))
    for mine, other in zip(our_infos, their_infos, strict=True):
        assert_same(mine["terminal_observation"], other["terminal_observation"])
        assert mine["TimeLimit.truncated"] is other["TimeLimit.truncated"] is True
        assert mine["kpis"] == pytest.approx(other["kpis"])
        assert mine["episode"] | {"t": 0} == pytest.approx(other["episode"] | {"t": 0})


@each_plant
@pytest.mark.parametrize("seed", [0, 2**40])
def test_a_seed_fixes_the_episodes_after_it(env_id, seed):
    env = gym.make(env_id, episode_hours=1)
    runs = [[play(env, first)[0] for first in (seed, None, None)] for _ in range(2)]
    np.testing.assert_array_equal(*runs)
    assert len({episode.tobytes() for episode in runs[0]}) == 3
    observation, info = env.reset()
    np.testing.assert_array_equal(env.reset(seed=info["seed"])[0], observation)


@each_model
@each_action_kind
def test_each_action_shows_in_the_very_next_observation_and_reward(env_id, model, actions):
    env = gym.make(env_id, model=model, actions=actions, **PLANTS[env_id]["unforced"])
    task = env.unwrapped.task
    for control in task.controls:
        results = []
        for level in control.levels:
            env.reset(seed=0)
            observation, reward, *_ = env.step(
                task.action({c.name: c.high for c in task.controls} | {control.name: level})
            )
            readings = task.readings(observation)
            assert readings[control.name] == pytest.approx(level, abs=1e-5)
            results.append((reward, tuple(readings[role] for role in task.bands)))
        assert all(len(set(column)) == len(control.levels) for column in zip(*results, strict=True))


@each_plant
def test_reset_clears_everything(env_id):
    used, fresh = (gym.make(env_id, scenario=PLANTS[env_id]["busy"]) for _ in range(2))
    play(used, seed=1)
    used.reset()
    used.step(np.ones(used.action_space.shape))
    assert play(used, seed=2)[2] == play(fresh, seed=2)[2]


@each_plant
def test_reward_fn_replaces_the_reward_in_every_driver(env_id):
    def reward_fn(step):
        return step["reward"] - step["power_w"]

    plain, env = gym.make(env_id), gym.make(env_id, reward_fn=reward_fn)
    envs, functional = gym.make_vec(env_id, 1, reward_fn=reward_fn), thermogym.make_jax(env_id, reward_fn=reward_fn)
    action = np.ones(env.action_space.shape)
    for each in (plain, env, envs):
        each.reset(seed=0)
    _, reward, _, _, info = plain.step(action)
    on_jax = jax.jit(lambda: functional.step(functional.reset(0)[1], action)[2])()
    assert [env.step(action)[1], envs.step(action[None])[1][0], on_jax] == pytest.approx(
        [reward - info["power_w"]] * 3, 1e-4
    )


@each_plant
def test_smoothed_gradients_match_finite_differences(env_id):
    smooth = thermogym.make_jax(env_id, switch_mode="smooth", **for_gradients(env_id))
    actions, direction = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 20, *smooth.action_space.shape))

    def total(actions):
        return jax.lax.scan(lambda s, a: smooth.step(s, a)[1:3], smooth.reset(0)[1], actions)[1].sum()

    with jax.enable_x64(True):
        value_and_grad = jax.jit(jax.value_and_grad(total))
        rise = value_and_grad(actions + 1e-6 * direction)[0] - value_and_grad(actions - 1e-6 * direction)[0]
        assert float((value_and_grad(actions)[1] * direction).sum()) == pytest.approx(float(rise) / 2e-6, 1e-4)


@each_plant
def test_straight_through_is_exact_forward_and_has_a_slope_when_off(env_id):
    results = {}
    for mode in ("exact", "straight-through"):
        env = thermogym.make_jax(env_id, switch_mode=mode, **for_gradients(env_id))
        reward = jax.value_and_grad(lambda action, env=env: env.step(env.reset(jax.random.key(0))[1], action)[2])
        results[mode] = jax.jit(reward)(np.full(env.action_space.shape, -0.7, np.float32))
    assert float(results["exact"][0]) == pytest.approx(float(results["straight-through"][0]), 1e-5)
    assert not results["exact"][1].any()
    assert results["straight-through"][1].any()


@each_plant
def test_rendering_follows_the_episode(env_id):
    env = gym.make(env_id, render_mode="rgb_array", episode_hours=2)
    env.reset(seed=0)
    empty = env.render()
    play(env, seed=0)
    assert empty.dtype == np.uint8 and empty.shape[2] == 3
    assert (pickle.loads(pickle.dumps(env)).render() != empty).any()
    env.reset(seed=0)
    np.testing.assert_array_equal(env.render(), empty)


@each_plant
def test_misuse_gets_a_clear_error(env_id):
    env, envs = gym.make(env_id, episode_hours=1).unwrapped, gym.make_vec(env_id, 2)
    discrete, good = gym.make(env_id, actions="discrete").unwrapped, env.action_space.sample()
    for each, action in ((env, good), (envs, [good, good])):
        with pytest.raises(ResetNeeded, match="before step"):
            each.step(action)
    for each in (env, envs, discrete):
        each.reset(seed=0)
    for each, action, message in [
        (env, good * np.nan, "finite"),
        (env, good + np.inf, "finite"),
        (env, [*good, 0], "shape"),
        (env, good[None], "shape"),
        (env, "on", "numbers"),
        (envs, good, "shape"),
        (envs, [good, good * np.nan], "finite"),
        (discrete, -1, "whole number"),
        (discrete, 0.5, "whole number"),
        (discrete, discrete.action_space.n, "whole number"),
    ]:
        with pytest.raises(InputError, match=message):
            each.step(action)
    for options, message in [({"draw": 10**6}, "draw must"), ({"draw": -1}, "draw must"), ({"drow": 1}, "'draw'")]:
        with pytest.raises(InputError, match=message):
            env.reset(options=options)
    play(env)
    with pytest.raises(ResetNeeded, match="ended"):
        env.step(good)


@each_plant
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("make", [gym.make, lambda *given, **keywords: gym.make_vec(*given, 2, **keywords)])
def test_finite_actions_are_clipped(env_id, sign, make):
    env, results = make(env_id, **PLANTS[env_id]["unforced"]), []
    for size in (1.0, 1e308):
        env.reset(seed=0)
        results.append(env.step(np.full(env.action_space.shape, sign * size)))
    np.testing.assert_equal(*results)


def test_sb3s_batch_refuses_bad_actions_and_goes_on_unharmed():
    venv, untouched = (thermogym.make_sb3("fridge", 2, seed=0) for _ in range(2))
    good = np.ones((2, 3))
    with pytest.raises(ResetNeeded, match="before step"):
        venv.step(good)
    venv.reset(), untouched.reset()
    for action, message in [(good * np.nan, "finite"), (good * np.inf, "finite"), (good[0], "shape")]:
        with pytest.raises(InputError, match=message):
            venv.step(action)
    np.testing.assert_equal(venv.step(5 * good), untouched.step(good))


def test_jax_refuses_a_bad_action_that_it_can_see_and_pays_nan_for_one_that_is_traced():
    keywords = {"model": "fermenter", "episode_hours": 1}
    env, discrete = (thermogym.make_jax("fridge", actions=kind, **keywords) for kind in ("continuous", "discrete"))
    state = env.reset(0)[1]
    for given, message in [((state, [np.nan, 0]), "finite"), ((state, [0]), "shape"), ((None, [0, 0]), "from reset")]:
        with pytest.raises(InputError, match=message):
            env.step(*given)
    with pytest.raises(InputError, match="shape"):
        jax.jit(env.step)(state, np.zeros(3))
    assert env.step(state, [1e308, -1e308])[2] == env.step(state, [1, -1])[2]
    for each, actions in [(env, [[1, 0], [np.nan, 0], [0, np.inf]]), (discrete, [3, 4, -1, 0.5, np.nan])]:
        good, *bad = jax.vmap(each.step, (None, 0))(state, np.array(actions))[2]
        assert np.isfinite(good) and np.isnan(bad).all()


@each_plant
@pytest.mark.filterwarnings("error")
def test_no_keyword_takes_nonsense(env_id):
    model = make_task(env_id).model
    for keyword in ("model", "scenario", *vars(make_task(env_id).settings)):
        for value in (np.nan, 10**400, "nonsense", [[1], [2, 3]], {"nonsense": 1}):
            with pytest.raises(InputError):
                make_task(env_id, **{"model": model, keyword: value})

from dataclasses import replace

import gymnasium as gym
import jax
import numpy as np
import pytest

import thermogym
from thermogym.errors import InputError

FRIDGE, ROOM, DX = "thermogym/Fridge-v0", "thermogym/PCMRoom-v0", "thermogym/DXUnit-v0"
STRENGTH = {FRIDGE: "cooling_w", ROOM: "cooling_w", DX: "capacity_scale"}


def played(env, steps=40, seed=3, **options):
    env.reset(seed=seed, options=options)
    action = np.full(env.action_space.shape, 0.8, np.float32)
    return np.array([[*observation, reward] for observation, reward, *_ in (env.step(action) for _ in range(steps))])


@pytest.mark.parametrize("env_id", STRENGTH)
def test_a_set_parameter_is_the_same_as_a_model_that_has_it(env_id):
    model = gym.make(env_id).unwrapped.task.model
    name, value = STRENGTH[env_id], 0.6 * float(np.median(model.draws[STRENGTH[env_id]]))
    by_hand = gym.make(env_id, model=replace(model, draws=model.draws | {name: np.full(model.draw_count, value)}))
    as_keyword, as_option = (
        played(gym.make(env_id, params={name: value})),
        played(gym.make(env_id), params={name: value}),
    )
    np.testing.assert_array_equal(as_keyword, as_option)
    np.testing.assert_allclose(as_keyword[:, :-1], played(by_hand)[:, :-1], atol=1e-6)
    assert not np.allclose(as_keyword, played(gym.make(env_id)), atol=1e-3)


def test_ranges_are_drawn_evenly_and_scales_multiply_the_draw():
    ranged = {"params": {"cooling_w": {"uniform": [60, 120]}}, "param_scale": {"fresh_j_per_k": {"uniform": [1, 2]}}}
    usual, drawn = (gym.make_vec(FRIDGE, 2000, **each).reset(seed=0)[1]["params"] for each in ({}, ranged))
    assert np.quantile(drawn["cooling_w"], [0, 0.25, 0.5, 1]) == pytest.approx([60, 75, 90, 120], abs=2)
    factors = drawn["fresh_j_per_k"] / usual["fresh_j_per_k"]
    assert np.quantile(factors, [0, 0.5, 1]) == pytest.approx([1, 1.5, 2], abs=0.03)
    assert abs(np.corrcoef(factors, drawn["cooling_w"])[0, 1]) < 0.07
    np.testing.assert_array_equal(drawn["freezer_j_per_k"], usual["freezer_j_per_k"])


def test_each_environment_may_have_its_own_and_the_next_episode_forgets_them():
    envs = gym.make_vec(FRIDGE, 3, params={"cooling_w": 70}, observe_params=["cooling_w"])
    seen, info = envs.reset(seed=0, options={"params": {"cooling_w": [50, None, {"uniform": [90, 90]}]}})
    assert info["params"]["cooling_w"].tolist() == [50, 70, 90]
    assert envs.unwrapped.observation_names[-1] == "cooling_w"
    assert envs.unwrapped.readings(seen)["cooling_w"] == pytest.approx([50, 70, 90])
    assert envs.reset()[1]["params"]["cooling_w"].tolist() == [70] * 3
    venv = thermogym.make_sb3(FRIDGE, 2, params={"cooling_w": 70})
    venv.set_options([{"params": {"cooling_w": 55}}, {}])
    venv.reset()
    assert [info["params"]["cooling_w"] for info in venv.reset_infos] == [55, 70]


def test_an_observed_parameter_reads_alike_whatever_its_range():
    tasks = (gym.make(FRIDGE, observe_params=["cooling_w"], params={"cooling_w": w}).unwrapped.task for w in (50, 90))
    assert len({task.observations for task in tasks}) == 1


def test_they_apply_after_room_and_factory():
    room = gym.make(ROOM, room={"cooling_w": 1000}, param_scale={"cooling_w": 0.5})
    factory = gym.make(DX, factory={"shell_w_per_k": 400}, param_scale={"shell_w_per_k": 2})
    assert (room.reset()[1]["params"]["cooling_w"], factory.reset()[1]["params"]["shell_w_per_k"]) == (500, 800)


def test_a_weaker_machine_settles_at_a_lower_cop_unless_that_is_given():
    def cop(**keywords):
        return gym.make(FRIDGE, model="kegerator", **keywords).reset(seed=0)[1]["params"]["nominal_cop"]

    assert cop(param_scale={"cooling_w": 0.5}) / cop() == pytest.approx(0.5)
    assert cop(param_scale={"fresh_wall_w_per_k": 2, "evaporator_j_per_k": 0.1}) == pytest.approx(cop())
    assert cop(param_scale={"cooling_w": 0.5}, params={"nominal_cop": 2}) == 2


def test_jax_plays_the_same_episode_and_differentiates_by_a_parameter():
    keywords = {"param_scale": {"cooling_w": {"uniform": [0.5, 0.9]}}}
    env = thermogym.make_jax(FRIDGE, **keywords)

    @jax.jit
    def rewards(wall_w_per_k):
        state = env.reset(3, options={"params": {"fresh_wall_w_per_k": wall_w_per_k}})[1]
        return jax.lax.scan(lambda state, _: env.step(state, np.full(3, 0.8))[1:3], state, length=20)[1].sum()

    def on_numpy(value):
        return played(gym.make(FRIDGE, **keywords), 20, params={"fresh_wall_w_per_k": value})[:, -1].sum()

    value, slope = jax.value_and_grad(rewards)(1.0)
    assert value == pytest.approx(on_numpy(1.0), rel=1e-3)
    assert slope == pytest.approx((on_numpy(1.001) - on_numpy(0.999)) / 0.002, rel=0.02)


@pytest.mark.parametrize("plant", thermogym.registered_plants().values(), ids=lambda plant: plant.name)
def test_every_listed_parameter_has_a_unit_and_a_meaning(plant):
    for model in plant.models:
        env = gym.make(plant.env_id, model=model)
        listed = env.unwrapped.parameters
        assert listed.keys() == env.reset()[1]["params"].keys()
        assert [name for name, each in listed.items() if not each.unit or each.meaning == name.replace("_", " ")] == []


@pytest.mark.parametrize(
    ("env_id", "given", "message"),
    [
        (FRIDGE, {"params": {"fresh_j_per_k": -5}}, "fresh_j_per_k must be above 0"),
        (FRIDGE, {"param_scale": {"fresh_j_per_k": {"uniform": [0, 1]}}}, "fresh_j_per_k must be above 0"),
        (FRIDGE, {"params": {"cooling_w": float("nan")}}, "finite"),
        (FRIDGE, {"params": {"coling_w": 5}}, "cooling_w"),
        (FRIDGE, {"params": {"tail_dof": 5}}, "tail_dof"),
        (FRIDGE, {"params": {"cooling_w": [60, 120]}}, "uniform|one for each"),
        (FRIDGE, {"params": {"cooling_w": {"uniform": [9, 1]}}}, "lowest value first"),
        (FRIDGE, {"params": {"cooling_w": 5}, "param_scale": {"cooling_w": 2}}, "both"),
        (FRIDGE, {"params": {"standby_power_w": -5}}, "0 or more"),
        (FRIDGE, {"params": 5}, "dict"),
        (DX, {"params": {"leak_kg_s": 0}}, "leak_kg_s at 0.*finite"),
    ],
)
def test_bad_values_are_refused_as_keywords_and_as_options(env_id, given, message):
    for attempt in (lambda: gym.make(env_id, **given), lambda: gym.make(env_id).reset(options=given)):
        with pytest.raises(InputError, match=message):
            attempt()


def test_a_model_in_memory_is_checked_too():
    model = thermogym.load_model("household")
    with pytest.raises(InputError, match="fresh_j_per_k must be above 0"):
        gym.make(FRIDGE, model=replace(model, draws=model.draws | {"fresh_j_per_k": -model.draws["fresh_j_per_k"]}))

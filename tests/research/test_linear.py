"""`linearize`, against the environment's own steps."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

import thermogym
from thermogym.errors import InputError

FRIDGE, ROOM, DX = (f"thermogym/{name}-v0" for name in ("Fridge", "PCMRoom", "DXUnit"))


def quiet(env_id, **keywords):
    """Without random loads, errors in forecasts, or limits on switching."""
    names = [name for name in gym.make(env_id, **keywords).unwrapped.parameters if name.endswith("_sd_w")]
    calm = {"params": dict.fromkeys(names, 1e-9), "forecast_error": 0, "min_on_s": 0, "min_off_s": 0}
    return gym.make(env_id, **calm, **keywords).unwrapped


@pytest.mark.parametrize(
    ("model", "decision_s"), [("house", None), ("office", 1800), ("heat-pump-house", None), ("pcm-house", None)]
)
def test_it_predicts_each_next_step_of_a_fitted_room(model, decision_s):
    env, rng, errors_k = quiet(ROOM, model=model, decision_s=decision_s), np.random.default_rng(0), []
    env.reset(seed=0)
    for _ in range(env.task.episode_steps):
        m, ahead = env.linearize(), env.forecast(1)
        *_, info = env.step(rng.uniform(-1, 1, 1))
        u, d = [info[name] for name in m.inputs], [ahead[name][0] for name in m.disturbances]
        x = m.A @ m.x + m.B @ u + m.E @ d + m.offset
        errors_k.append((m.C @ x + m.output_offset)[m.outputs.index("indoor_temp")] - info["indoor_temp"])
        assert_allclose(x, [env.hidden_state[name] for name in m.states], atol=0.01)
    assert np.abs(errors_k).max() < 1e-6


def test_a_model_for_each_step_follows_a_whole_day():
    env, rng = quiet(ROOM, model="house"), np.random.default_rng(0)
    env.reset(seed=0)
    m = env.linearize(24)
    x = m.x
    assert np.ptp(m.offset[:, m.states.index("indoor_temp")]) > 0.01
    for k in range(144):
        *_, info = env.step(rng.uniform(-1, 1, 1))
        u = [info["cooling"]]
        assert m.power_x[k] @ x + m.power_u[k] @ u + m.power_d[k] @ m.d[k] + m.power_offset[k] == pytest.approx(
            info["power_w"], abs=1e-6
        )
        x = m.A[k] @ x + m.B[k] @ u + m.E[k] @ m.d[k] + m.offset[k]
        assert_allclose(x, [env.hidden_state[name] for name in m.states], atol=1e-6)


@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [(FRIDGE, {"doors": None, "defrost": None}), (ROOM, {}), (DX, {"doors": None, "start_lag_s": 0})],
)
def test_the_slopes_are_those_of_a_plant_that_is_not_linear(env_id, keywords):
    env = quiet(env_id, start_hour=12, **keywords)
    env.reset(seed=0)
    controls = env.task.controls
    highs = {control.name: control.high for control in controls}
    env.step(env.task.action(highs))
    levels = highs | {controls[0].name: (controls[0].low + controls[0].high) / 2}
    # The DX units run only at their steps, so there the model is checked at one of them alone.
    for change in (0.0,) if env_id == DX else (0.0, 0.01):
        state, m = env.get_state(), env.linearize(levels=highs if env_id == DX else levels)
        u = m.u + change * np.eye(len(m.u))[0]
        *_, info = env.step(env.task.action(dict(zip(m.inputs, u, strict=True))))
        true, moved = np.array([env.hidden_state[name] for name in m.states]), abs(m.B[:, 0]).max() * change
        assert_allclose(m.A @ m.x + m.B @ u + m.E @ m.d + m.offset, true, atol=0.02 * moved + 1e-6)
        power_w = m.power_x @ m.x + m.power_u @ u + m.power_d @ m.d + m.power_offset
        assert power_w == pytest.approx(info["power_w"], abs=0.02 * m.power_u[0] * change + 1e-2)
        env.set_state(state)


@pytest.mark.parametrize("plant", thermogym.registered_plants().values(), ids=lambda plant: plant.name)
def test_a_batch_has_each_environments_own_model(plant):
    env, envs = gym.make(plant.env_id).unwrapped, gym.make_vec(plant.env_id, 3)
    env.reset(seed=2)
    envs.reset(seed=0)
    one, three = env.linearize(2), envs.linearize(2)
    for name in ("x", "d", "A", "B", "E", "C", "offset", "power_u"):
        assert_allclose(getattr(three, name)[2], getattr(one, name), err_msg=name)
    assert not np.allclose(three.B[0], three.B[1])


def test_a_switch_has_the_same_slope_at_both_ends_and_bad_levels_are_refused():
    env = gym.make(ROOM, model="house").unwrapped
    env.reset(seed=0)
    assert_allclose(*(env.linearize(levels={"cooling": level}).B for level in (0, 1)))
    for levels in ({"coling": 1}, {"cooling": 2}, [1]):
        with pytest.raises(InputError, match="level"):
            env.linearize(levels=levels)
